"""The fast path gives what the loop gives, and stands aside when it could not."""

import optree
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from companion import rnn
from companion.rnn import dynamic as dynamic_module
from companion.rnn import fused as fused_module
from tests.rnn.support import (
    TORCH_CELLS,
    looped,
    loss_of,
    random_state,
    spoil_padding,
    with_gradients,
)

LENGTHS = [3, 9, 0, 1, 9, 5, 4]
TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12}


def assert_near(actual, exact, tolerance):
    """Each tensor's error is small beside the tensor's largest entry."""
    for ours, theirs in zip(optree.tree_leaves(actual), optree.tree_leaves(exact), strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()


@pytest.fixture
def fused_calls(monkeypatch):
    """Counts calls of the fast path, and has it cut even a small batch into rectangles."""
    calls = []

    def spy(*arguments):
        calls.append(arguments)
        return fused_module.fused_rnn(*arguments)

    monkeypatch.setattr(dynamic_module, "fused_rnn", spy)
    monkeypatch.setattr(fused_module, "_MAX_PADDING", 3)
    return calls


@given(st.lists(st.integers(0, 400), min_size=1, max_size=40).filter(any))
def test_rectangles_cover_every_real_frame_and_little_else(lengths):
    lengths.sort(reverse=True)
    rectangles = fused_module._rectangles(lengths)
    assert [r.start for r in rectangles] + [lengths[0]] == [0] + [r.stop for r in rectangles]
    for start, stop, num_rows in rectangles:
        assert start < stop and num_rows == sum(length > start for length in lengths)
        assert (
            sum(max(0, stop - length) for length in lengths[:num_rows]) <= fused_module._MAX_PADDING
        )


@pytest.mark.parametrize("cell_type", TORCH_CELLS)
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("bias", [True, False])
def test_same_values_and_first_and_second_derivatives(fused_calls, cell_type, dtype, bias):
    cells = [cell_type(3, 5, bias, dtype=dtype), nn.LSTMCell(5, 4, bias, dtype=dtype)]
    stack, state = rnn.StackedCells(cells), [random_state(cell, 7) for cell in cells]
    x = spoil_padding(torch.randn(7, 10, 3, dtype=dtype), LENGTHS, torch.nan)

    def derivatives(cell, x, state):
        sources = [x, *optree.tree_leaves(state), *stack.parameters()]
        results = rnn.dynamic_rnn(cell, x, LENGTHS, state)
        loss = loss_of(results)
        first = torch.autograd.grad(loss, sources, retain_graph=True)
        again = torch.autograd.grad(loss, sources, create_graph=True)
        penalty = sum(gradient.square().sum() for gradient in again)
        return results, first, again, torch.autograd.grad(penalty, sources)

    actual = derivatives(stack, x, state)
    exact = derivatives(looped(stack.double()), *optree.tree_map(torch.Tensor.double, (x, state)))
    assert_near(actual, exact, TOLERANCE[dtype])
    assert len(fused_calls) == 1


@given(
    cell_type=st.sampled_from(TORCH_CELLS),
    lengths=st.lists(st.integers(0, 3), min_size=1, max_size=3).filter(any),
    width=st.integers(1, 2),
    units=st.integers(1, 2),
)
def test_float32_with_axes_of_size_one_and_odd_strides(cell_type, lengths, width, units):
    cell, steps = cell_type(width, units), max(lengths)
    source = torch.randn(width, len(lengths), 2 * steps, requires_grad=True)
    start = torch.randn(units, requires_grad=True)

    def run(runner):
        x, h = source.permute(2, 1, 0)[::2], start.expand(len(lengths), units)
        state = (h, h) if cell_type is nn.LSTMCell else h
        return with_gradients(rnn.dynamic_rnn(runner, x, lengths, state, True), source, start, cell)

    assert_close(run(cell), run(looped(cell)))


@pytest.mark.parametrize("cell_type", [nn.LSTMCell, nn.GRUCell])
def test_a_batch_of_realistic_size(cell_type):
    cell, lengths = cell_type(40, 64), torch.randint(1, 101, (32,))
    assert len(fused_module._rectangles(sorted(lengths.tolist(), reverse=True))) > 1
    x = spoil_padding(torch.randn(32, 100, 40), lengths, torch.inf)
    actual = with_gradients(rnn.dynamic_rnn(cell, x, lengths), x, cell)
    expected = with_gradients(rnn.dynamic_rnn(looped(cell.double()), x.double(), lengths), x, cell)
    assert_near(actual, expected, TOLERANCE[torch.float32])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_gates_copy_c_exactly(dtype, mode):
    cell, x = nn.LSTMCell(3, 20, dtype=dtype), torch.randn(2, 150, 3, dtype=dtype)
    with mode():
        # One rectangle each time, in which row 1 waits for 0 and for 148 frames.
        (_, short), (outputs, long) = (rnn.dynamic_rnn(cell, x, [n, 2]) for n in (2, 150))
    assert_close(long[1][1], short[1][1], atol=torch.finfo(dtype).eps, rtol=0)
    assert torch.equal(long[0][1], outputs[1, 1]) and not outputs[1, 2:].any()


def test_frozen_weights_eval_mode_and_a_loss_on_part_of_the_result(fused_calls):
    cell = nn.LSTMCell(3, 4).eval().requires_grad_(False)
    x = torch.randn(7, 9, 3, requires_grad=True)
    for part in range(3):
        fast, slow = (
            with_gradients(optree.tree_leaves(rnn.dynamic_rnn(c, x, LENGTHS))[part], x)
            for c in (cell, looped(cell))
        )
        assert_close(fast, slow)
    assert len(fused_calls) == 3


@pytest.mark.parametrize("frozen", ["nothing", "weight_ih", "weight_hh", "bias_hh", "inputs"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_grus_own_backward_pass_takes_a_batch_of_gradients(fused_calls, frozen, create_graph):
    cell, x = nn.GRUCell(3, 4).double(), torch.randn(7, 9, 3).double().requires_grad_()
    first = torch.randn(4, 7).double().requires_grad_()
    tensors = {"inputs": x, "first": first, **dict(cell.named_parameters())}
    tensors.pop(frozen, torch.zeros(1)).requires_grad_(False)
    above = torch.randn(5, 7, 9, 4).double()

    def gradients(runner):
        outputs, _ = rnn.dynamic_rnn(runner, x, LENGTHS, first.T)
        how = {"is_grads_batched": True, "create_graph": create_graph}
        return torch.autograd.grad(outputs, [*tensors.values()], above, **how)

    assert_near(gradients(cell), gradients(looped(cell)), TOLERANCE[torch.float64])
    assert len(fused_calls) == 1


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_gru_under_checkpointing_with_gates_that_saturate(reentrant):
    cell, x = nn.GRUCell(3, 4).double(), (1e4 * torch.randn(7, 9, 3).double()).requires_grad_()

    def gradients(run):
        cell.zero_grad()
        (outputs := run(x)).square().sum().backward()
        return outputs, [weight.grad.clone() for weight in cell.parameters()]

    def fast(x):
        return checkpoint(rnn.dynamic_rnn, cell, x, LENGTHS, use_reentrant=reentrant)[0]

    assert_close(gradients(fast), gradients(lambda x: rnn.dynamic_rnn(looped(cell), x, LENGTHS)[0]))


def override_forward(cell):
    cell.forward = lambda x, state: nn.LSTMCell.forward(cell, 2 * x, state)


CHANGES = {
    "forward hook": lambda c: c.register_forward_hook(lambda _, __, s: (2 * s[0], s[1])),
    "forward pre-hook": lambda c: c.register_forward_pre_hook(lambda _, a: (2 * a[0], a[1])),
    "backward hook": lambda c: c.register_full_backward_hook(lambda *_: None),
    "parametrisation": lambda c: parametrizations.weight_norm(c, "weight_hh"),
    "pruning": lambda c: prune.l1_unstructured(c, "weight_hh", 0.5),
    "forward on the instance": override_forward,
    "one bias only": lambda c: setattr(c, "bias_hh", None),
}


@pytest.mark.filterwarnings("ignore:For backward hooks to be called")
@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_cell_takes_the_loop(fused_calls, name):
    cell, x = nn.LSTMCell(3, 4), torch.randn(7, 9, 3)
    CHANGES[name](cell)
    assert_close(rnn.dynamic_rnn(cell, x, LENGTHS), rnn.dynamic_rnn(looped(cell), x, LENGTHS))
    rnn.dynamic_rnn(rnn.StackedCells([cell]), x, LENGTHS)
    assert not fused_calls


def test_hooks_on_a_stack_and_on_every_module_are_called():
    stack, calls = rnn.StackedCells([nn.GRUCell(3, 4)]), []
    with stack.register_forward_hook(lambda *_: calls.append("stack")):
        rnn.dynamic_rnn(stack, torch.ones(1, 2, 3))
    with nn.modules.module.register_module_forward_hook(lambda *_: calls.append("any")):
        rnn.dynamic_rnn(stack.cells[0], torch.ones(1, 2, 3))
    assert calls == ["stack", "stack", "any", "any"]


def test_relu_takes_the_loop(fused_calls):
    cell, x = nn.RNNCell(3, 4, nonlinearity="relu"), torch.randn(7, 9, 3)
    assert rnn.dynamic_rnn(cell, x, LENGTHS)[0].min() == 0
    assert not fused_calls
