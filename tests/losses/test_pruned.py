import itertools
import json
import math
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import companion as k2
from benchmarks import pruning
from companion import losses
from tests.dense.test_engine import frames
from tests.losses.pruned_cases import CASES, answer
from tests.own_process import printed_by

RECORDED = json.loads(Path(__file__).with_name("k2_pruned_answers.json").read_text())
TYPES = st.sampled_from(["regular", "modified"])
#: For each row, its number of frames and its target.
ROWS = st.lists(
    st.tuples(st.integers(1, 5), st.lists(st.integers(1, 2), max_size=7)), min_size=1, max_size=3
)


def padded(rows):
    symbols = [target + [-7] * (7 - len(target)) for _, target in rows]
    return symbols, [[0, 0, len(target), length] for length, target in rows]


def with_gradients(loss, *inputs):
    inputs = [values.clone().requires_grad_() for values in inputs]
    value = loss(*inputs)
    return value.detach(), *torch.autograd.grad(value.sum(), inputs)


def by_listing(log_probs, target, ranges, rnnt_type, penalty):
    """One row's loss, from every choice of a frame for each token."""
    length, regular, scores = len(log_probs), rnnt_type == "regular", []
    choose = itertools.combinations_with_replacement if regular else itertools.combinations
    for times in choose(range(length), len(target)):
        moves = [(t, u, target[u]) for u, t in enumerate(times)]
        quiet = (t for t in range(length) if regular or t not in times)
        moves += [(t, sum(time <= t for time in times), 0) for t in quiet]
        if all(u in ranges[t] for t, u, _ in moves):
            bonus = penalty * sum((length - 1) / 2 - t for t in times)
            scores.append(bonus + sum(log_probs[move] for move in moves))
    return -torch.stack(scores).logsumexp(0) if scores else math.inf + 0 * log_probs.sum()


@pytest.mark.parametrize("name", CASES)
def test_k2s_answers(engine, name):
    found = answer(k2, name, engine[1], backend=engine[0])
    assert found["ranges"] == RECORDED[name]["ranges"]
    assert_close(found, RECORDED[name], rtol=1e-6, atol=1e-6)


@settings(max_examples=8)
@given(ROWS, st.sampled_from([1, 30, 1000]))
def test_the_simple_loss_is_the_full_loss_of_a_sum_whatever_the_padding(engine, rows, spread):
    (backend, device), (symbols, boundary) = engine, padded(rows)
    lm, am = spread * frames(len(rows), 8, 3), spread * frames(len(rows), 5, 3, seed=1)
    _, _, tokens, lengths = zip(*boundary, strict=True)

    def full(lm, am):
        logits = am[:, :, None] + lm[:, None]
        return losses.rnnt_loss(logits, symbols, lengths, tokens, 0, reduction="none")

    def simple(lm, am):
        how = {"reduction": "none", "backend": backend}
        return k2.rnnt_loss_simple(lm.to(where), am.to(where), symbols, 0, boundary, **how).cpu()

    where = device if spread < 1000 else "cpu"  # Only there can a sum go below float64's range.
    expected = with_gradients(full, lm, am)
    for n, (length, target) in enumerate(rows):
        lm[n, len(target) + 1 :], am[n, length:] = math.nan, math.inf
    assert_close(with_gradients(simple, lm, am), expected, rtol=1e-9, atol=1e-9)


@settings(max_examples=12)
@given(ROWS, TYPES, st.integers(1, 8), st.sampled_from([0.0, 0.4]), st.integers(0, 99))
def test_the_pruned_loss_sums_the_paths_in_any_band(engine, rows, rnnt_type, width, penalty, seed):
    (backend, device), (symbols, boundary) = engine, padded(rows)
    starts = frames(len(rows), 5, 1, seed=seed).abs().cumsum(1).long().clamp(max=8 - width)
    ranges, logits = starts - starts[:, :1] + torch.arange(width), frames(len(rows), 5, 8, 3)

    def listed(logits):
        scores, kept = logits.log_softmax(3), ranges.tolist()
        each = (
            by_listing(scores[n, :length], target, kept[n], rnnt_type, penalty)
            for n, (length, target) in enumerate(rows)
        )
        return torch.stack([*each])

    def pruned(logits):
        band = logits.gather(2, ranges[..., None].expand(-1, -1, -1, 3)).to(device)
        options = boundary, rnnt_type, penalty, "none"
        return k2.rnnt_loss_pruned(band, symbols, ranges, 0, *options, backend=backend).cpu()

    expected = with_gradients(listed, logits)
    for n, (length, target) in enumerate(rows):
        logits[n, length:], logits[n, :, len(target) + 1 :] = math.nan, math.inf
    assert_close(with_gradients(pruned, logits), expected, rtol=1e-10, atol=1e-10)


@given(ROWS, TYPES, st.integers(1, 9))
def test_the_ranges_hold_a_path_if_any_band_so_wide_could(rows, rnnt_type, width):
    (symbols, boundary), options = padded(rows), {"rnnt_type": rnnt_type, "reduction": "none"}
    lm, am = 5 * frames(len(rows), 8, 3), 5 * frames(len(rows), 5, 3, seed=1)
    whole, occupancy = k2.rnnt_loss_simple(
        lm, am, symbols, 0, boundary, **options, return_grad=True
    )
    if rnnt_type == "regular" and any(len(y) > t * (width - 1) for t, y in rows):
        with pytest.raises(ValueError, match=f"s_range is {width}, but must be at least"):
            k2.get_rnnt_prune_ranges(*occupancy, boundary, width)
        return
    ranges = k2.get_rnnt_prune_ranges(*occupancy, boundary, width)
    logits = sum(k2.do_rnnt_pruning(am, lm, ranges))
    kept = k2.rnnt_loss_pruned(logits, symbols, ranges, 0, boundary, **options)
    assert torch.equal(kept.isfinite(), whole.isfinite()) and (kept >= whole - 1e-9).all()
    if width >= 8:
        assert_close(kept, whole)


def test_parts_that_disagree_beyond_float32s_range():
    lm, am = torch.tensor([[[0.0, -200], [0, -200]]]), torch.tensor([[[-200.0, 0], [-1, 0]]])
    full = with_gradients(
        lambda lm, am: losses.rnnt_loss(am[:, :, None] + lm[:, None], [[1]], [2], [1], 0), lm, am
    )
    assert_close(with_gradients(lambda *both: k2.rnnt_loss_simple(*both, [[1]], 0), lm, am), full)


@pytest.mark.parametrize("scales", [(0, 0), (1, 0), (0, 1), (0.9, 0.1), (0.2, 0.3)])
def test_a_forbidden_class_is_as_good_as_absent(scales):
    def loss(lm, am):
        return k2.rnnt_loss_smoothed(lm, am, [[1, 2]], 0, *scales)

    parts = frames(1, 3, 3), frames(1, 4, 3)
    value, *grads = with_gradients(loss, *parts)
    wider = (torch.nn.functional.pad(part, (0, 1), value=-math.inf) for part in parts)
    expected = value, *(torch.nn.functional.pad(grad, (0, 1)) for grad in grads)
    assert_close(with_gradients(loss, *wider), expected)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_occupancy_is_the_same_in_every_mode(mode):
    def call():
        lm, am = (frames(2, length, 5).bfloat16().requires_grad_() for length in (3, 4))
        return k2.rnnt_loss_simple(lm, am, [[1, 2], [3, 3]], 0, return_grad=True)

    expected = call()
    with mode():
        assert_close(call(), expected, rtol=0, atol=0)
    assert expected[0].dtype == torch.float32 and not expected[1][0].requires_grad


@pytest.mark.parametrize(("rows", "length", "tokens"), [(0, 3, 2), (2, 0, 0), (2, 3, 0)])
def test_a_step_with_no_rows_frames_or_tokens(engine, rows, length, tokens):
    lm, am = (torch.zeros(rows, n, 2, device=engine[1]) for n in (tokens + 1, length))
    symbols, how = torch.ones(rows, tokens).long(), {"reduction": "none", "backend": engine[0]}
    simple, occupancy = k2.rnnt_loss_simple(
        lm.requires_grad_(), am, symbols, 0, return_grad=True, **how
    )
    ranges = k2.get_rnnt_prune_ranges(*occupancy, None, 2)
    pruned = k2.rnnt_loss_pruned(sum(k2.do_rnnt_pruning(am, lm, ranges)), symbols, ranges, 0, **how)
    (simple + pruned).sum().backward()
    assert simple.tolist() == pruned.tolist() == pytest.approx([length * math.log(2)] * rows)


def test_a_step_stays_on_its_inputs_device():
    lm, am = (torch.empty(1, n, 4, device="meta", requires_grad=True) for n in (4, 5))
    simple, occupancy = k2.rnnt_loss_smoothed(lm, am, [[1, 2, 3]], 0, return_grad=True)
    ranges = k2.get_rnnt_prune_ranges(*occupancy, None, 2)
    pruned = k2.rnnt_loss_pruned(sum(k2.do_rnnt_pruning(am, lm, ranges)), [[1, 2, 3]], ranges, 0)
    (simple + pruned).backward()
    assert ranges.is_meta and pruned.is_meta and lm.grad.is_meta


LM, AM, RANGES = torch.zeros(1, 3, 4), torch.zeros(1, 2, 4), [[[0, 1], [1, 2]]]
TARGET = {"symbols": [[1, 2]], "termination_symbol": 0}
GOOD = {
    "rnnt_loss_smoothed": {"lm": LM, "am": AM} | TARGET,
    "rnnt_loss_pruned": {"logits": torch.zeros(1, 2, 2, 4), "ranges": RANGES} | TARGET,
    "do_rnnt_pruning": {"am": AM, "lm": LM, "ranges": RANGES},
    "get_rnnt_prune_ranges": {
        "px_grad": torch.zeros(1, 2, 3),
        "py_grad": torch.zeros(1, 3, 2),
        "boundary": None,
        "s_range": 2,
    },
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lm": LM[0]}, r"lm has shape \(3, 4\), but must be \(N, U \+ 1"),
        ({"am": AM.expand(2, 2, 4)}, r"must be \(2, U \+ 1, 4\)|am has 2 rows and lm has 1"),
        ({"logits": AM}, r"\(N, T, s_range, C\)"),
        ({"symbols": [1, 2]}, r"symbols has shape \(2,\)"),
        ({"symbols": [[1, 4]]}, "symbols has 4 at position 1 of row 0"),
        ({"symbols": [[1, 0]]}, "if it is padding, pass boundary"),
        ({"termination_symbol": 4}, "termination_symbol must be in -4..3"),
        ({"boundary": [0, 0, 2, 2]}, r"must be \(1, 4\)"),
        ({"boundary": [[0, 0, 3, 2]]}, r"boundary\[0\] is \[0, 0, 3, 2\].*end_symbol <= 2"),
        ({"boundary": [[0, 2, 2, 1]]}, r"boundary\[0\]"),
        ({"boundary": [[-1, 0, 2, 2]]}, r"boundary\[0\]"),
        ({"rnnt_type": "pruned"}, "rnnt_type must be one of"),
        ({"delay_penalty": -1.0}, "delay_penalty must be finite and at least 0"),
        ({"lm_only_scale": 0.95}, "together they must be at most 1"),
        ({"reduction": None}, "reduction must be one of"),
        ({"ranges": [[[0, 1]]]}, r"ranges has shape \(1, 1, 2\), but must be \(1, 2, "),
        ({"ranges": [[[0, 1], [2, 3]]]}, r"ranges\[0, 1\] is \[2, 3\].*0\.\.2"),
        ({"ranges": [[[-1, 0], [1, 2]]]}, r"ranges\[0, 0\]"),
        ({"ranges": [[[0, 2], [1, 2]]]}, "consecutive"),
        ({"px_grad": torch.zeros(1, 3, 2)}, "px_grad has shape"),
        ({"s_range": 1}, "s_range is 1, but must be at least 2: row 0 has 2 tokens for 2 frames"),
    ],
)
def test_bad_arguments_are_named_by_each_function_that_takes_them(change, message):
    takers = [name for name in GOOD if change.keys() <= getattr(k2, name).__annotations__.keys()]
    assert takers
    for name in takers:
        with pytest.raises(ValueError, match=message):
            getattr(k2, name)(**GOOD[name] | change)


PRETEND = """
import torch
from tests.dense.pretend_gpu import DEVICE, counts
import companion as k2
from benchmarks.pruning import Step
from companion.fst import devices

devices.WITHOUT_FLOAT64.add(DEVICE.type)
torch.autograd.set_multithreading_enabled(False)
size, logits = (2, 9, 6, 5), torch.randn(1, 4, 3, 6).bfloat16().to(DEVICE).requires_grad_()
usual, step = Step(size).pruned(k2), Step(size, DEVICE)
torch.set_default_device(DEVICE)
counts.clear()
k2.losses.tdt_loss(logits, [[1, 2]], [4], [2], [0, 1]).backward()
print(counts["reads"], step.pruned(k2), usual, counts["reads"])
"""


def test_on_a_device_only_the_ranges_are_read_back():
    by_tdt, on_device, on_cpu, reads = map(float, printed_by(PRETEND).split())
    assert on_device == pytest.approx(on_cpu, rel=1e-5)
    assert (by_tdt, reads) == (0, 3)  # By the two functions that check them, and then the loss.


def test_the_gpu_commands_race_of_steps_runs():
    assert pruning.on_device(torch.device("cpu"), ["torch"], (2, 6, 5, 4)).count("×") == 1
