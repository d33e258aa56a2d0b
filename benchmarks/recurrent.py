"""``dynamic_rnn`` with a cell beside torch's layer of the same kind, packed and padded."""

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from benchmarks.measure import in_turn, table
from companion import rnn

ROWS, FRAMES = 32, 200
#: The kind of cell, its input features and its units.
CASES = [("LSTM", 80, 256), ("LSTM", 256, 256), ("GRU", 8, 64), ("GRU", 80, 256)]


def _speedups(kind: str, features: int, units: int) -> list[tuple[object, ...]]:
    torch.manual_seed(0)
    cell = getattr(torch.nn, f"{kind}Cell")(features, units)
    layer = getattr(torch.nn, kind)(features, units, batch_first=True)
    layer.load_state_dict({f"{name}_l0": value for name, value in cell.state_dict().items()})
    inputs = torch.randn(ROWS, FRAMES, features, requires_grad=True)
    lengths = torch.linspace(FRAMES / 2, FRAMES, ROWS).long()[torch.randperm(ROWS)]

    def packed() -> torch.Tensor:
        rows = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(layer(rows)[0], batch_first=True)[0]

    def padded() -> torch.Tensor:
        """The same outputs, but no final state for the rows that end early."""
        return layer(inputs)[0] * (torch.arange(FRAMES) < lengths[:, None])[:, :, None]

    forwards = [
        padded,
        packed,
        lambda: rnn.dynamic_rnn(cell, inputs, lengths)[0],
        lambda: rnn.dynamic_rnn(rnn.as_cell(cell), inputs, lengths)[0],
    ]
    for forward in forwards[1:]:
        torch.testing.assert_close(forward(), padded())
    times = in_turn(*(lambda f=f: f().square().sum().backward() for f in forwards), rounds=9)
    name = f"{kind}Cell({features}, {units})"
    return [
        (name, path, *(f"{theirs / ours:.1f}×" for theirs in times[:2]))
        for path, ours in zip(("fast path", "general loop"), times[2:], strict=True)
    ]


def run() -> str:
    header = ["Cell", "Ours", "Speed, against padded", "Against packed"]
    return table(header, [row for case in CASES for row in _speedups(*case)])
