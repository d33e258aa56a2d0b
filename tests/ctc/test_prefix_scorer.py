import math
from collections import defaultdict
from itertools import product

import numpy as np
import pytest
import torch

from benchmarks import prefixes as benchmark
from companion import ctc, reference
from companion.dense import log_algebra
from tests.own_process import printed_by

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def frames(*shape, seed=0, scale=1):
    generator = torch.Generator().manual_seed(seed)
    return (scale * torch.randn(shape, generator=generator, dtype=torch.float64)).log_softmax(-1)


def after(scorer, prefix):
    state = scorer.start()
    for token in prefix:
        state = scorer.advance(state, token)
    return state


def listed(log_probs, blank):
    """For each prefix, what ``scores`` should give, from every alignment."""
    size, classes = log_probs.shape
    terms, table = defaultdict(lambda: [[-math.inf] for _ in range(classes)]), log_probs.tolist()
    for alignment in product(range(classes), repeat=size):
        score = sum(frame[label] for frame, label in zip(table, alignment, strict=True))
        text = reference.collapse(alignment, blank)
        for end, label in enumerate([*text, blank]):
            terms[tuple(text[:end])][label].append(score)
    return lambda prefix: torch.tensor([np.logaddexp.reduce(own) for own in terms[prefix]])


KINDS = {
    "flat": lambda x: x,
    "peaked": lambda x: (900 * x).log_softmax(1),
    "not normalised": lambda x: x + 3 * x.flip(0).exp(),
    "zeros": lambda x: x.masked_fill(x < -1.5, -math.inf),
    "masks": lambda x: x.masked_fill(x < -1.5, -1e30),
    "a class that never comes": lambda x: x.index_fill(1, torch.tensor(1), -math.inf),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "blank"), [(0, 0), (1, 2), (2, 0), (3, 1), (5, 0), (6, 2)])
def test_every_prefix_against_a_listing(kind, size, blank, device):
    log_probs = KINDS[kind](frames(size, 3, seed=size))
    scorer, right = ctc.PrefixScorer(log_probs.to(device), blank), listed(log_probs, blank)
    tokens, state, prefixes = [c for c in range(3) if c != blank], scorer.start(), [()]
    torch.testing.assert_close(scorer.scores(state).cpu(), right(()))
    for _ in range(size + 1):
        parents, added = zip(*product(range(len(prefixes)), tokens), strict=True)
        state = scorer.advance(state, added, parents)
        prefixes = [(*prefixes[k], c) for k, c in zip(parents, added, strict=True)]
        expected = torch.stack([right(prefix) for prefix in prefixes])
        torch.testing.assert_close(scorer.scores(state).cpu(), expected, rtol=1e-12, atol=1e-12)


def test_the_reference_has_the_forward_tables_rows_and_the_same_scores():
    log_probs, prefix = frames(23, 4), [2, 2, 1, 3, 3, 3, 1]
    probs, scorer = log_probs.exp().tolist(), ctc.PrefixScorer(log_probs)
    rows = [[0] * 24, [1, *log_probs[:, 0].cumsum(0).exp().tolist()]]
    alpha = np.array(reference.alpha_table(probs, prefix)).T
    for u, token in enumerate(prefix):
        begins, rows = reference.grow_prefix(probs, rows, [0, *prefix][u], token)
        np.testing.assert_allclose(np.array(rows)[:, 1:], alpha[2 * u + 1 : 2 * u + 3])
        found = scorer.scores(after(scorer, prefix[:u]))[token]
        assert found.item() == pytest.approx(math.log(begins), abs=1e-12)


def test_a_long_input_in_float32_adds_up_and_ends_with_the_loss():
    log_probs, text = frames(5001, 6, scale=8).float(), [1, 1, 5, 2, 2, 3] * 5
    scorer = ctc.PrefixScorer(log_probs)
    state, begins = scorer.start(), torch.zeros(())
    for token in text:
        scores = scorer.scores(state)
        torch.testing.assert_close(scores.logsumexp(0), begins, rtol=1e-6, atol=1e-4)
        state, begins = scorer.advance(state, token), scores[token]
    loss = ctc.fst_loss(log_probs, text, 5001, len(text), reduction="sum")
    torch.testing.assert_close(scorer.scores(state)[0], -loss, rtol=1e-6, atol=0)


def test_a_batch_gives_each_rows_own_scores_whatever_the_padding():
    log_probs, lengths = frames(3, 7, 4), [7, 0, 4]
    log_probs[1], log_probs[2, 4:] = math.nan, math.inf
    scorer = ctc.PrefixScorer(log_probs, lengths=lengths)
    first = scorer.advance(scorer.start(), [[1, 2], [3, 1], [2, 3]])
    second = scorer.advance(first, [[2, 2, 3]] * 3, parents=[[1, 0, 1], [0, 0, 0], [0, 1, 1]])
    prefixes = [[(2, 2), (1, 2), (2, 3)], [(3, 2), (3, 2), (3, 3)], [(2, 2), (3, 2), (3, 3)]]
    for row, length in enumerate(lengths):
        alone = ctc.PrefixScorer(log_probs[row, :length])
        for state, own in [
            (scorer.start(), alone.start()),
            (scorer.advance(scorer.start(), [1, 2, 3]), after(alone, [row + 1])),
            (second, [after(alone, prefix) for prefix in prefixes[row]]),
        ]:
            torch.testing.assert_close(scorer.scores(state)[row], alone.scores(own))


def test_the_ways_to_name_a_beam_agree():
    scorer = ctc.PrefixScorer(frames(6, 3).numpy())
    beam, singles = scorer.advance(scorer.start(), [1, 2]), [after(scorer, [c]) for c in (1, 2)]
    expected = torch.stack([scorer.scores(after(scorer, [c, 2])) for c in (1, 2)])
    for state in [
        scorer.advance(beam, 2),
        scorer.advance(beam, torch.tensor([2, 2], dtype=torch.int32)),
        scorer.advance(singles, [2, 2]),
        scorer.advance([singles[1], beam], 2, parents=[1, 0]),
    ]:
        torch.testing.assert_close(scorer.scores(state), expected)
    torch.testing.assert_close(scorer.scores(scorer.advance(beam, 2, parents=1)), expected[1])
    assert scorer.scores(scorer.advance(beam, [], parents=[])).shape == (0, 3)


def test_neither_scorer_nor_state_follows_the_callers_tensors():
    log_probs, tokens = frames(5, 3).requires_grad_(), torch.tensor([1, 2])
    scorer = ctc.PrefixScorer(log_probs)
    assert torch.equal(log_probs, frames(5, 3))
    state = scorer.advance(scorer.start(), tokens)
    before = scorer.scores(state)
    tokens.fill_(1), log_probs.detach().zero_(), scorer.advance(state, 1)
    assert torch.equal(scorer.scores(state), before) and not before.requires_grad


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_narrow_floats_give_float32_even_under_autocast(dtype):
    log_probs = frames(40, 5).to(dtype)
    narrow, wide = ctc.PrefixScorer(log_probs), ctc.PrefixScorer(log_probs.double())
    with torch.autocast("cpu"):
        found = narrow.scores(after(narrow, [1, 1]))
    assert torch.equal(found, wide.scores(after(wide, [1, 1])).float())


def test_the_plain_product_is_mended_block_by_block(monkeypatch):
    monkeypatch.setattr(log_algebra, "_CELLS_IN_A_BLOCK", 100)
    left, right = frames(2, 3, 8, scale=150), frames(2, 8, 40, seed=1, scale=150)
    expected = (left[..., None] + right[:, None]).logsumexp(2)
    torch.testing.assert_close(log_algebra.LogMatrix(right).after(left), expected)


GOOD = frames(2, 4, 3)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([GOOD.tolist()], {}, TypeError, "must be a torch.Tensor"),
        ([GOOD.long()], {}, TypeError, "floating-point"),
        ([GOOD[0, 0]], {}, ValueError, r"shape \(3,\)"),
        ([GOOD[0].exp()], {}, ValueError, "these are probabilities"),
        ([GOOD, 3], {}, ValueError, r"blank must be in 0\.\.2"),
        ([GOOD], {"lengths": [4, 5]}, ValueError, r"lengths is \[4, 5\]"),
        ([GOOD[0]], {"lengths": [4]}, ValueError, r"must be \(N, T, C\)"),
        ([GOOD.where(GOOD[1, 2, 0] != GOOD, math.nan)], {}, ValueError, r"row 1: .*\[2, 0\]"),
        ([GOOD.where(GOOD[1, 2, 0] != GOOD, 1e308)], {}, ValueError, r"1e\+308"),
    ],
)
def test_bad_frames(arguments, options, error, message):
    with pytest.raises(error, match=message):
        ctc.PrefixScorer(*arguments, **options)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([0], ValueError, "token is 0, but .* not the blank"),
        ([[[1, 1], [3, 1]]], ValueError, r"token\[1, 0\] is 3"),
        ([-1], ValueError, "token is -1"),
        ([1.0], TypeError, "token must hold integers"),
        ([[1, 1, 1]], ValueError, r"\(2,\) or \(2, K\)"),
        ([[1, 1]], ValueError, "pass parents="),
        ([[[1], [1]], [0, 0]], ValueError, "parents has shape"),
        ([[1, 1], [0, 2]], ValueError, r"parents\[1\] is 2"),
        ([[1, 1], [-1, 0]], ValueError, r"parents\[0\] is -1"),
    ],
)
def test_bad_steps(arguments, error, message):
    scorer = ctc.PrefixScorer(GOOD)
    with pytest.raises(error, match=message):
        scorer.advance(scorer.advance(scorer.start(), [[1, 2], [1, 2]]), *arguments)


def test_a_state_must_be_this_scorers():
    scorer = ctc.PrefixScorer(GOOD)
    with pytest.raises(ValueError, match="another PrefixScorer"):
        scorer.scores(ctc.PrefixScorer(GOOD).start())
    for state in (None, [], [1, 2]):
        with pytest.raises(TypeError, match="state must come from"):
            scorer.scores(state)


def test_the_gpu_command_finds_wrong_scores_and_its_race_runs(monkeypatch):
    cpu, factors, scores = torch.device("cpu"), iter([1.001, 1]), benchmark.ours
    assert benchmark.race_prefixes(cpu, [(12, 3)]).count("×") == 1
    monkeypatch.setattr(benchmark, "ours", lambda *given: next(factors) * scores(*given))
    report, right = benchmark.check_prefixes(cpu)
    assert not right and "WRONG" in report


PRETEND = """
import torch
from tests.dense.pretend_gpu import DEVICE, counts
from benchmarks.prefixes import check_prefixes
from companion import ctc
from companion.fst import devices

torch.manual_seed(0)
tokens = torch.tensor([[1, 2]] * 2)
devices.WITHOUT_FLOAT64.add(DEVICE.type)

def walk(log_probs):
    scorer = ctc.PrefixScorer(log_probs, lengths=[log_probs.shape[1], 9])
    state = scorer.advance(scorer.start(), tokens.to(log_probs.device))
    counts.clear()
    return scorer.scores(scorer.advance(state, [[2, 3, 2]] * 2, [[1, 1, 0]] * 2))

for size in (16, 64, 256):
    log_probs = torch.randn(2, size, 5).log_softmax(2)
    log_probs[:, 3, 2] = -torch.inf
    found = walk(log_probs.to(DEVICE))
    print(counts["reads"], counts["uploads"], counts["operations"])
    assert found.device == DEVICE and not counts["logaddexp"]
    torch.testing.assert_close(found.cpu(), walk(log_probs))
report, right = check_prefixes(DEVICE)
assert right, report
expected = walk(log_probs)
torch.set_default_device(DEVICE)
assert torch.equal(walk(log_probs), expected)
"""


def test_on_a_device_a_step_reads_nothing_back_and_launches_log_t_operations():
    counts = np.array([line.split() for line in printed_by(PRETEND).splitlines()], int)
    assert counts[:, :2].tolist() == [[0, 1]] * 3
    assert counts[2, 2] - counts[1, 2] == counts[1, 2] - counts[0, 2] > 0
