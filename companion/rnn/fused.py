"""The fast path: torch's own cells, handed to whole-sequence operators.

Those operators (torch's, and our own for a GRU) take a rectangle of frames and know nothing of
lengths. So the rows are sorted, longest first, and covered by a few rectangles, each with fewer
rows than the one before. A row that ends inside a rectangle runs on over zeros, and its final ``h``
is read from the outputs. An LSTM's ``c`` is not among the outputs, so one more input feature marks
the padding and drives the gates to exactly 0 and 1, which copies ``c`` through unchanged.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from companion.rnn.batch import Batch
from companion.rnn.cells import Cell, StackedCells, has_torch_forward, same_container
from companion.rnn.gru import gru_states
from companion.rnn.modes import is_plain_call
from companion.rnn.nest import Nest

# A rectangle ends before it would hold more frames of padding than this: about what the
# set-up of one more call costs.
_MAX_PADDING = 192

# What the padding feature adds to the input, forget, candidate and output gates.
_GATES_WHEN_ENDED = (-1e30, 1e30, 0.0, -1e30)

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class _Rectangle(NamedTuple):
    start: int
    stop: int
    num_rows: int


def can_fuse(cell: Cell, batch: Batch, state: Nest) -> bool:
    """Whether :func:`fused_rnn` can stand in for the loop with nobody the wiser.

    Arguments that do not fit the cell give False too: the loop has the messages for them.
    """
    inputs = batch.inputs
    if batch.known_lengths is None or not isinstance(inputs, Tensor) or inputs.dim() != 3:
        return False
    tensors, width = [inputs], inputs.shape[2]
    layers = _layers(cell, state)
    for layer, layer_state in layers:
        if not _is_fusable_cell(layer) or layer.weight_ih.shape[1] != width:
            return False
        width = layer.hidden_size
        tensors += _weights(layer)
        if layer_state is not None:
            parts = _state_parts(layer, layer_state)
            wanted = [(batch.num_rows, width)] * _num_state_parts(layer)
            if [getattr(part, "shape", None) for part in parts] != wanted:
                return False
            tensors += parts
    # cuDNN has no second derivative, and in half precision the operators round differently.
    return (
        inputs.dtype in (torch.float32, torch.float64)
        and all(tensor.is_cpu and tensor.dtype == inputs.dtype for tensor in tensors)
        and is_plain_call(tensors)
    )


def fused_rnn(cell: Cell, batch: Batch, state: Nest) -> tuple[Tensor, Nest]:
    """What ``dynamic_rnn`` returns, for arguments that :func:`can_fuse` accepts."""
    layout = _Layout(batch)
    blocks = layout.cut(batch.inputs)
    final_states = []
    for layer, layer_state in _layers(cell, state):
        if layer_state is None:
            zeros = batch.inputs.new_zeros(batch.num_rows, layer.hidden_size)
            initial = [zeros] * _num_state_parts(layer)
        else:
            initial = _state_parts(layer, layer_state)
        blocks, final_c = _run_layer(layer, blocks, layout, initial)
        # Every output frame, then the initial h, then a frame of zeros.
        frames = [block.flatten(0, 1) for block in blocks]
        table = torch.cat([*frames, initial[0], torch.zeros_like(initial[0][:1])])
        h = table.index_select(0, layout.final_index)
        final_states.append(h if final_c is None else same_container(layer_state, (h, final_c)))
    outputs = table.index_select(0, layout.output_index).unflatten(0, batch.inputs.shape[:2])
    if isinstance(cell, StackedCells):
        return outputs, same_container(state, final_states)
    return outputs, final_states[0]


class _Layout:
    """Where each frame of the batch lies in the rectangles."""

    def __init__(self, batch: Batch) -> None:
        lengths, self.order = batch.lengths.sort(descending=True, stable=True)
        self.rectangles = _rectangles(lengths.tolist())
        size = batch.num_rows * batch.num_frames
        numbers = torch.arange(size).view(batch.inputs.shape[:2]).movedim(batch.time_axis, 0)
        sorted_numbers = numbers[:, self.order]
        padding = torch.arange(batch.num_frames)[:, None] >= lengths
        windows = [(slice(start, stop), slice(rows)) for start, stop, rows in self.rectangles]
        self.is_padding = [padding[window].unsqueeze(2) for window in windows]
        self._source = torch.cat([sorted_numbers[window].flatten() for window in windows])
        self._is_padding = torch.cat([mask.flatten() for mask in self.is_padding])

        # Indices into the table of fused_rnn.
        num_cut = len(self._source)
        real = (~self._is_padding).nonzero().squeeze(1)
        self.output_index = torch.full((size,), num_cut + batch.num_rows)
        self.output_index[self._source[real]] = real
        rows = torch.arange(batch.num_rows)
        last_output = self.output_index[numbers[batch.lengths - 1, rows]]
        self.final_index = torch.where(batch.lengths > 0, last_output, num_cut + rows)

    def cut(self, inputs: Tensor) -> list[Tensor]:
        """The frames of each rectangle, time-major, with zeros for padding."""
        frames = inputs.flatten(0, 1).index_select(0, self._source)
        frames.index_fill_(0, self._is_padding.nonzero().squeeze(1), 0)
        sizes = [(stop - start, rows) for start, stop, rows in self.rectangles]
        parts = frames.split([steps * rows for steps, rows in sizes])
        return [part.unflatten(0, size) for part, size in zip(parts, sizes, strict=True)]


def _rectangles(lengths: list[int]) -> list[_Rectangle]:
    """Covers rows of these lengths, which fall and are not all zero."""
    rectangles = []
    start = padding = 0
    num_rows = sum(length > 0 for length in lengths)
    # The rows below num_live go on from frame `end` to frame `next_end`.
    ends = pairwise(reversed(lengths[:num_rows]))
    for num_live, (end, next_end) in zip(range(num_rows - 1, 0, -1), ends, strict=True):
        padding += (num_rows - num_live) * (next_end - end)
        if padding > _MAX_PADDING:
            rectangles.append(_Rectangle(start, end, num_rows))
            start, padding, num_rows = end, 0, num_live
    return [*rectangles, _Rectangle(start, lengths[0], num_rows)]


def _run_layer(
    cell: Any, blocks: list[Tensor], layout: _Layout, initial: list[Tensor]
) -> tuple[list[Tensor], Tensor | None]:
    """The outputs in each rectangle and, for an LSTM, the final ``c``."""
    weights = _weights(cell)
    options = {
        "has_biases": len(weights) == 4,
        "num_layers": 1,
        "dropout": 0.0,
        "train": torch.is_grad_enabled(),
        "bidirectional": False,
        "batch_first": False,
    }
    h, *rest = (part.index_select(0, layout.order).unsqueeze(0) for part in initial)
    outputs = []
    if isinstance(cell, nn.GRUCell):
        for block in blocks:
            outputs.append(h := gru_states(block, h[-1, : block.shape[1]], weights))
        return outputs, None
    if isinstance(cell, nn.RNNCell):
        for block in blocks:
            output, h = torch.rnn_tanh(block, h[:, : block.shape[1]], weights, **options)  # type: ignore[call-overload]
            outputs.append(output)
        return outputs, None

    (c,) = rest
    gates = c.new_tensor(_GATES_WHEN_ENDED).repeat_interleave(cell.hidden_size)
    weights[0] = torch.cat([weights[0], gates.unsqueeze(1)], dim=1)
    ended = []
    for block, is_padding in zip(blocks, layout.is_padding, strict=True):
        rows = block.shape[1]
        ended.append(c[0, rows:])
        marked = torch.cat([block, is_padding.to(block.dtype)], dim=2)
        output, h, c = torch.lstm(marked, (h[:, :rows], c[:, :rows]), weights, **options)  # type: ignore[call-overload]
        outputs.append(output)
    return outputs, torch.cat([c[0], *reversed(ended)]).index_select(0, layout.order.argsort())


def _layers(cell: Cell, state: Nest) -> list[tuple[Any, Nest]]:
    """The cells of a plain stack, each with its state; anything else is one layer."""
    if type(cell) is StackedCells and not _is_hooked(cell) and "forward" not in cell.__dict__:
        states = [None] * len(cell.cells) if state is None else state
        if isinstance(states, tuple | list) and len(states) == len(cell.cells):
            return list(zip(cell.cells, states, strict=True))
    return [(cell, state)]


def _is_fusable_cell(cell: Any) -> bool:
    # A parametrisation changes the type. With relu, a state could overflow on the padding.
    return (
        type(cell) in (nn.LSTMCell, nn.GRUCell, nn.RNNCell)
        and getattr(cell, "nonlinearity", "tanh") == "tanh"
        and (cell.bias_ih is None) == (cell.bias_hh is None)
        and has_torch_forward(cell)
        and not _is_hooked(cell)
    )


def _is_hooked(module: nn.Module) -> bool:
    return any(getattr(module, name) or getattr(torch_module, f"_global{name}") for name in _HOOKS)


def _weights(cell: Any) -> list[Tensor]:
    weights = [cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh]
    return [weight for weight in weights if weight is not None]


def _num_state_parts(cell: nn.Module) -> int:
    return 2 if isinstance(cell, nn.LSTMCell) else 1


def _state_parts(cell: nn.Module, state: Nest) -> list[Any]:
    is_pair = isinstance(cell, nn.LSTMCell) and isinstance(state, tuple | list)
    return list(state) if is_pair else [state]
