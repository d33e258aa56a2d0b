"""Each problem can be solved, its check tells right from wrong, and no solution is published."""

import re
import zipfile
from itertools import groupby

import nbformat
import pytest

from companion.tutor import check_problem
from companion.tutor.problems import trial, verdicts
from publish.notebooks import readers_copy
from publish.pages import cells_of, pages
from publish.problem_sets import problems_of
from publish.wheel import build_wheel
from tests.coursework.solutions import FUNCTIONS, PROBLEMS, SETS, answer, code, defined, given_away

#: A likely slip, as a change to the model answer.
SLIPS = [
    ("multiples", "rest * base + d", "rest + d"),
    ("multiples", "[(0, divisor, -1, 0)]", "[(0, divisor, -1, 0)] * 2"),
    ("rotation", "(0, written)", "(written,)"),
    ("rotation", "(first, written, 0, first)", "(first, written, 0, 1)"),
    ("second_best", "reference.topological_order(graph)", "range(graph.num_states)"),
    ("second_best", "best[arc.dst] + arriving", "[*{*best[arc.dst], *arriving}, -math.inf]"),
    ("second_best", "in best[state]]", "in best[state][:1]]"),
    ("length_distribution", "label not in (0, last)", "label != 0"),
    ("length_distribution", "label not in (0, last)", "label != last"),
    ("start_times", " - stayed[t]", ""),
    ("start_times", " / total", ""),
    ("draw_alignments", " and label != states[s - 2]", ""),
    ("draw_alignments", "column[s] for", "column[s] > 0 for"),
    ("draw_alignments", "[draw() for _ in range(count)]", "[draw()] * count"),
    ("pool_frames", "x.where(real, 0)", "(x * real)"),
    ("pool_frames", "counts.clamp(min=1)", "size"),
    ("pool_frames", "(lengths + size - 1)", "lengths"),
    ("shrinking_loop", "lengths > t", "lengths >= t"),
    ("shrinking_loop", "max(lengths)", "x.shape[1]"),
    ("shrinking_loop", "live, new)", "live, new.detach())"),
    ("best_so_far", "+ a[reach:], b", "+ a[:-reach], b"),
    ("best_so_far", "return b", "return b.detach()"),
    ("any_order", "token, 0))", "token, 0)); arcs += arcs[-1:] * (counts[token] - state[i] - 1)"),
    ("unstutter", "math.log(1 - stutter)", "0"),
    ("unstutter", "label[u + 1 : u + 2] == [token]", "u + 1 < len(label)"),
    ("brief_topology", "if c != last:", "if c != last or age == longest:"),
    ("brief_topology", "number + 1, c, 0", "number, c, 0"),
    ("keyword_probability", "(end, final, -1, 0), ", ""),
    ("keyword_probability", "else spoilt", "else 0"),
    ("keyword_probability", "(state, token) == (end, delimiter)", "state == end"),
    ("entropies", "log_semiring=True), log_semiring=True)", "log_semiring=True))"),
    ("entropies", "graph.get_tot_scores(log_semiring=True) ", ""),
    ("lattice_by_hand", "after[0] + math.log(least)", "math.log(least)"),
    ("lattice_by_hand", ", log_semiring=True", ""),
    ("lattice_by_hand", "k2.determinize", "(lambda graph, **_: graph)"),
    ("prior_loss", ".detach()", ""),
    ("prior_loss", "log_probs[real]", "log_probs.flatten(0, 1)"),
    ("prior_loss", ".exp().mean(0)", ".mean(0).exp()"),
    ("pruned", "below = so_far.", "below = model."),
    ("pruned", "range(2, model.order + 1)", "range(model.order, 1, -1)"),
    ("pruned", "(s, 0.0) for g, (s, _)", "(s, b) for g, (s, b)"),
    ("area_under_curve", "bisect_right(wrong, c) for", "bisect_left(wrong, c) for"),
    ("area_under_curve", "(len(good) * len(wrong))", "len(confidences) ** 2"),
    ("live_band", "token == tokens[u - 1]", "False"),
    ("live_band", "transcript[::-1]", "transcript"),
    ("in_reverse", "math.isqrt(frames) + 1", "1"),
    ("in_reverse", "stretch[-1], t", "stretch[-1], t - start"),
    ("log_power", "(a[:, :, None] + b[None]).logsumexp(1)", "(a.exp() @ b.exp()).log()"),
    ("log_power", "logsumexp(1)", "amax(1)"),
    ("within_edits", "k2.minimize", ""),
    ("within_edits", "in range(tokens + 1)", "in range(1, tokens + 1)"),
    ("witness", "in_a != in_b", "in_a and not in_b"),
    ("witness", "return string", "return string[::-1]"),
    ("replacer", "old[:held], end", "[], end"),
    ("replacer", "seen[:cut], len(seen) - cut", "seen, 0"),
    ("piece_counts", " / after[0]", ""),
    ("piece_counts", "reversed(arcs)", "arcs"),
    ("in_time", "< budget", "<= budget"),
    ("in_time", " and needed[state] < budget", ""),
    ("longest_first", "+ longer + anything", "+ longer + symbol"),
    ("longest_first", "symbol | writing(opening) |", "symbol |"),
    ("transition_counts", "return counts", "return counts.T"),
    ("transition_counts", "transitions).logsumexp(0)", "transitions).exp().sum(0).log()"),
    ("monotonic_loss", "frame[u, 0]", "frame[0, 0]"),
    ("monotonic_loss", "-alpha[-1]", "-alpha[-1].item()"),
    ("boosted_mmi", "total(truth, log_probs)", "total(truth, log_probs + boost * wrong)"),
    ("boosted_mmi", "grammar & ", ""),
    ("band_loss", "logaddexp", "maximum"),
    ("band_loss", "here[0]", "frame[0, 0]"),
    ("likeliest_text", "heapq.heappop(queue)", "min(queue); queue.clear()"),
    ("likeliest_text", "return tokens[:-1]", "return ctc.greedy_decode(log_probs)"),
]

#: Another right way, or another form of the result.
VARIANTS = [
    ("multiples", "k2.Fsa(arcs)", "k2.minimize(k2.connect(k2.Fsa(arcs)))"),
    ("rotation", "transducer(arcs)", "k2.union([transducer(arcs)])"),
    ("second_best", "best[-1][1]", "__import__('torch').tensor([best[-1][1]])"),
    (
        "length_distribution",
        "[sum(table.get((c, n), 0) for c in classes) for n in range(len(probs) + 1)]",
        "(round(sum(table.get((c, n), 0) for c in classes), 4) for n in range(len(probs) + 1))",
    ),
    ("start_times", "return table", "probs.clear(); return __import__('numpy').array(table)"),
    ("draw_alignments", "return labels", "return tuple(labels)"),
    (
        "pool_frames",
        "(lengths + size - 1) // size",
        "[math.ceil(n / size) for n in lengths.tolist()]",
    ),
    ("shrinking_loop", "lengths > t)", "lengths > t); live = live.flip(0)"),
    (
        "any_order",
        "return k2.Fsa(",
        "return (lambda arcs: k2.project(transducer([(*a[:3], a[2]) for a in arcs])))(",
    ),
    (
        "brief_topology",
        "return transducer(arcs)",
        "g = transducer(arcs); g.labels_blank = True; return g",
    ),
    ("keyword_probability", "(log_probs)).exp()", "(log_probs.float())).exp().item()"),
    ("prior_loss", "scaled).sum()", "scaled).float().sum(0, keepdim=True)"),
    ("in_reverse", "reversed(stretch)", "stretch[::-1]"),
    ("log_power", "return result", "return result.tolist()"),
    ("witness", "return string", "return tuple(string)"),
    ("transition_counts", "def transition_counts", "@torch.no_grad()\ndef transition_counts"),
]

#: An answer that is right, but is what the problem says to do without, and a word of the verdict.
SHORT_CUTS = {
    "second_best": ("graph: sorted(p.score for p in k2.paths(graph))[-2]", "call paths"),
    "replacer": ("old, new, tokens: k2.rewrite(k2.linear_fsa(old), '', '', old)", "call rewrite"),
    "shrinking_loop": ("*given: __import__('companion.rnn').rnn.dynamic_rnn(*given)", "call dyn"),
    "draw_alignments": ("p, y, n: reference.alpha_table(p, y)", "call alpha_table"),
    "lattice_by_hand": ("*_: k2.prune_on_arc_post(k2.linear_fsa([1]), 0.1)", "call prune_on"),
    "transition_counts": ("s, t: (t.requires_grad_().sum().backward(), t.grad)[1]", "call backw"),
    "best_so_far": (
        "a, b: torch.stack([h := b[0]] + [h := (h + x).max(y) for x, y in zip(a[1:], b[1:])])",
        "tensor operations",
    ),
}


def verdict(name, source, seed=0):
    return check_problem(name, defined(FUNCTIONS[name], source)[name], seed=seed)


def changed(name, old, new):
    source = code(FUNCTIONS[name])
    assert source.count(old) == 1
    return source.replace(old, new)


def test_each_part_ends_with_a_set_from_a_proof_to_a_project():
    parts = [[*own] for part, own in groupby(pages(), lambda page: page.part) if ": " in part]
    assert [own[-1] for own in parts] == [*SETS.values()] and len(parts) == 8
    for letter, page in SETS.items():
        problems = problems_of(page)
        assert 4 <= len(problems) <= 12
        assert {problem.kind for problem in problems} == {"proof", "function", "project"}
        text = "\n".join(cell.source for cell in cells_of(page.source))
        numbers = [f"{letter}{n + 1}" for n in range(len(problems))]
        assert re.findall(r"^## (\w+)", text, re.M) == [p.number for p in problems] == numbers
    assert sorted(FUNCTIONS) == sorted(verdicts.problems()) == sorted({slip[0] for slip in SLIPS})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_starter_fails_and_the_model_answer_passes(name):
    cells = cells_of(SETS[FUNCTIONS[name][0]].source)
    (starter,) = (cell for cell in cells if cell.source.startswith(f"def {name}("))
    assert starter.source.endswith(f'check_problem("{name}", {name})')
    assert verdict(name, starter.source).problem == f"{name} returns nothing yet."
    assert starter.source.splitlines()[0] in code(FUNCTIONS[name])
    for seed in range(2):
        assert verdict(name, code(FUNCTIONS[name]), seed).problem is None


@pytest.mark.parametrize(("name", "old", "new"), SLIPS)
def test_a_slip_is_caught_by_its_result(name, old, new):
    for seed in range(2):
        found = verdict(name, changed(name, old, new), seed)
        assert not found and found.problem.startswith(f"{name}(")
        assert not re.search("NameError|SyntaxError|TypeError", found.problem)


@pytest.mark.parametrize(("name", "old", "new"), VARIANTS)
def test_another_right_form_passes(name, old, new):
    assert verdict(name, changed(name, old, new)).problem is None


@pytest.mark.parametrize("name", SHORT_CUTS)
def test_a_forbidden_short_cut_is_named(name):
    function, word = SHORT_CUTS[name]
    assert word in verdict(name, f"{name} = lambda {function}").problem


def test_a_listing_is_stopped_on_the_long_input(monkeypatch):
    listing = """
import itertools, math
def length_distribution(probs):
    found = [0] * (len(probs) + 1)
    for a in itertools.product(range(len(probs[0])), repeat=len(probs)):
        length = sum(label != 0 for label, _ in itertools.groupby(a))
        found[length] += math.prod(frame[label] for frame, label in zip(probs, a))
    return found
"""
    monkeypatch.setattr(trial, "MOST_CALLS", 50_000)
    found = verdict("length_distribution", listing)
    assert "quicker way" in found.problem and len(found.arguments[0]) == 40


def test_a_loop_that_reads_nothing_is_named():
    source = changed("multiples", "d + 1, 0)", "d, 0)")
    assert "the label 0 reads nothing" in verdict("multiples", source).problem


def test_the_seed_chooses_the_inputs():
    def first_input(seed):
        return check_problem("length_distribution", lambda probs: 0, seed=seed).arguments

    assert first_input(1) == first_input(1) != first_input(2)


@pytest.mark.parametrize("junk", ["0.5", {}, [[1], 2], float("nan"), (1, 2), len, [None]])
def test_a_result_of_the_wrong_kind_gets_a_verdict(junk):
    for name in FUNCTIONS:
        assert not check_problem(name, lambda *_: junk)


def test_a_wrong_call_says_what_is_wrong():
    assert "without calling it" in check_problem("multiples", 3).problem
    with pytest.raises(ValueError, match="no problem 'A1'"):
        check_problem("A1", len)


@pytest.mark.parametrize("number", [n for n in PROBLEMS if n not in FUNCTIONS.values()])
def test_what_a_person_marks_has_notes_and_a_projects_program_runs(number):
    assert "**Marking, out of 10.**" in answer(number)
    if PROBLEMS[number].kind == "proof":
        (statement,) = (c for c in cells_of(SETS[number[0]].source) if f"## {number}" in c.source)
        parts = [re.findall(r"^\d\.", text, re.M) for text in (statement.source, answer(number))]
        assert parts[0] == parts[1] != []
        return
    # Each program asserts what must hold at any size.
    small = {"A": (60, 20), "B": (10,), "C": (2048,), "D": (2, 1), "E": (2, [1.0]), "F": (20, 1)}
    source = "\n".join(code(other) for other in PROBLEMS if other[0] == number[0])
    assert defined(number, source)["experiment"](*small.get(number[0], [200]))


def test_no_model_answer_is_in_a_page_a_notebook_or_the_wheel(tmp_path):
    assert given_away(answer("A2") + answer("B1")) == ["A2", "B1"]
    assert not any("coursework" in page.source.parts[-3:] for page in pages())
    copies = (nbformat.reads(readers_copy(page), 4).cells for page in pages())
    assert given_away("\n".join(cell.source for cells in copies for cell in cells)) == []
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        assert not any("coursework" in name for name in wheel.namelist())
        texts = (wheel.read(name).decode(errors="ignore") for name in wheel.namelist())
        assert given_away("\n".join(texts)) == []
