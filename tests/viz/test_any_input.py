"""Every plot takes any name, and tensors wherever they are."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.text import Text

from companion import data, viz
from companion.rnn import Span, Timeline
from tests.own_process import printed_by

NAMED = {
    "curves": lambda name: viz.training.curves({name: [1, 2], "b": [2, 1]}, "loss"),
    "magnitudes": lambda name: viz.speed.magnitudes({name: [0, -2], "b": [0, -3]}, "frame"),
    "race": lambda name: viz.speed.race({"b": 1.0, name: 2.0}, "b"),
    "state_changes": lambda name: viz.rnn.state_changes({name: torch.ones(2, 2)}, 1),
    "growth": lambda name: viz.rnn.growth([1, 2], {"cost": {name: [1, 2]}}),
    "timelines": lambda name: viz.rnn.timelines({"a": Timeline((Span(name, 0, 0.0, 0.1),))}),
}


@pytest.mark.parametrize("plot", NAMED)
@pytest.mark.parametrize("name", ["_blank", "$a^$", 1234])
def test_any_name_is_shown(plot, name):
    figure = NAMED[plot](name)
    figure.savefig(io.BytesIO(), format="raw")
    assert str(name) in [text.get_text() for text in figure.findobj(Text)]


def pictures(place):
    """The pixels of each plot, whose tensors have all been through ``place``."""
    table, pair = place(torch.tensor([[0.5, 0.25, 0.25]] * 2)), place(torch.tensor([1.0, 2.0]))
    counts, digits = place(torch.tensor([2, 1])), data.digit_strings(1)
    digits = replace(digits, frames=place(digits.frames.round()), lengths=place(digits.lengths))
    for figure in (
        viz.ctc.collapsing([counts]),
        viz.ctc.heat_maps({"a": table, "b": list(table)}),
        viz.ctc.peaks({"a": table}, image=table),
        viz.ctc.tables(counts[1:], {"a": table}),
        viz.ctc.trellis([counts], counts[0], highlight=counts),
        viz.training.curves({"a": list(pair), "b": pair, "c": {counts[0]: pair[0]}}, "loss"),
        viz.training.strings(digits, ["a"]),
        viz.speed.race({"a": pair[0], "b": pair[1]}, "a"),
        viz.speed.errors(counts, pair, list(pair)),
        viz.speed.magnitudes({"a": pair}, "frame"),
        viz.rnn.heat_maps({"a": table}, counts[1]),
        viz.rnn.state_changes({"a": table}, counts[1]),
        viz.rnn.work({"a": counts}, counts, counts[0]),
        viz.rnn.growth(counts, {"a": {"b": pair}}),
    ):
        figure.savefig(pixels := io.BytesIO(), format="raw", dpi=30)
        yield np.frombuffer(pixels.getvalue(), np.uint8)
    yield viz.play.beam(table.float().log())._repr_html_().count("0.25")
    yield viz.play.forward(table.float().log(), counts[1:])._repr_html_().count("0.25")


def assert_same_pictures(place):
    for found, expected in zip(pictures(place), pictures(lambda tensor: tensor), strict=True):
        assert np.array_equal(found, expected)


def test_tensors_may_be_in_half_precision_and_need_gradients():
    assert_same_pictures(lambda x: x.bfloat16().requires_grad_() if x.is_floating_point() else x)


def test_tensors_may_be_on_a_device_with_no_float64():
    code = (
        "from tests.dense.pretend_gpu import DEVICE\n"
        "from tests.viz.test_any_input import assert_same_pictures\n"
        "assert_same_pictures(lambda tensor: tensor.to(DEVICE))"
    )
    assert printed_by(code) == ""
