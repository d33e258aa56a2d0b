"""A GRU over a rectangle of frames, as one node of autograd.

On a CPU ``torch.gru`` records a dozen operations for each frame, and works out the weights'
gradients frame by frame. Here the loops hold only what depends on the frame before.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear


def _by_torch(frames: Tensor, first: Tensor, *weights: Tensor) -> Tensor:
    has_biases = len(weights) == 4
    return torch.gru(frames, first[None], weights, has_biases, 1, 0.0, True, False, False)[0]


def _differentiable_gradients(inputs: list[Tensor], above: Tensor) -> tuple[Tensor | None, ...]:
    # Through views, since one input may depend on another, and that path is autograd's to add.
    views = [tensor.view_as(tensor) for tensor in inputs]
    wanted = [view for view in views if view.requires_grad]
    found = iter(torch.autograd.grad(_by_torch(*views), wanted, above, create_graph=True))
    return tuple(next(found) if view.requires_grad else None for view in views)


class _Gru(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, frames: Tensor, first: Tensor, *weights: Tensor) -> Tensor:
        input_weight, state_weight, *biases = weights
        units, recurrent = first.shape[1], state_weight.T.contiguous()
        gates = linear(frames, input_weight, *biases[:1])
        # The last third of the gates is kept for the state's share, which the reset gate scales.
        gated, share = gates.split(2 * units, dim=2)
        candidates = share.clone(memory_format=torch.contiguous_format)
        share.zero_()
        if biases:
            gates += biases[1]
        states, state = torch.empty_like(candidates), first
        tables = gates, gated, *gates.split(units, dim=2), candidates, states
        for row, both, reset, keep, own, candidate, out in zip(*tables, strict=True):
            row.addmm_(state, recurrent)
            both.sigmoid_()
            state = torch.lerp(candidate.addcmul_(reset, own).tanh_(), state, keep, out=out)
        ctx.save_for_backward(gates, candidates, states, frames, first, *weights)
        return states

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        gates, candidates, states, *inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return _differentiable_gradients(inputs, above)
        frames, first, input_weight, state_weight = inputs[:4]
        (reset, keep, own), before = gates.chunk(3, dim=2), torch.cat([first[None], states[:-1]])
        # The slope of each new state in its own unit's sums, before their sigmoids and tanh.
        by_candidate = torch.ops.aten.tanh_backward(1 - keep, candidates)
        by_reset = torch.ops.aten.sigmoid_backward(by_candidate * own, reset)
        by_keep = torch.ops.aten.sigmoid_backward(before - candidates, keep)
        slopes = torch.stack([by_reset, by_keep, by_candidate * reset], dim=2)
        carried, to_states, to_gates = torch.zeros_like(first), [], []
        for direct, slope, kept in [*zip(above, slopes, keep, strict=True)][::-1]:
            to_states.append(total := direct + carried)
            to_gates.append((total.unsqueeze(1) * slope).reshape(len(first), -1))
            carried = torch.addmm(total * kept, to_gates[-1], state_weight)
        sums = torch.cat(to_gates[::-1])
        of_state = sums.T @ before.flatten(0, 1), sums.sum(dim=0)
        # The input's share of the candidate is not scaled by the reset gate.
        sums[:, 2 * first.shape[1] :] = torch.cat(to_states[::-1]) * by_candidate.flatten(0, 1)
        of_input = sums.T @ frames.flatten(0, 1), sums.sum(dim=0)
        to_frames = (sums @ input_weight).view(frames.shape) if ctx.needs_input_grad[0] else None
        gradients = to_frames, carried, of_input[0], of_state[0], of_input[1], of_state[1]
        return gradients[: len(inputs)]


def gru_states(frames: Tensor, first: Tensor, weights: list[Tensor]) -> Tensor:
    """The state after each of (T, N, ·) frames. The weights are a ``GRUCell``'s, in its order."""
    return _Gru.apply(frames, first, *weights)
