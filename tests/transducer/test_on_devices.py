"""What can be shown of the searches on a GPU, with or without one."""

import pytest
import torch

from benchmarks import transducer_search
from tests.dense.test_devices import CPU
from tests.own_process import printed_by

PRETEND = """
import torch
from tests.dense.pretend_gpu import DEVICE, counts
from benchmarks.transducer_search import RandomTransducer, check_searches
from companion import transducer

report, right = check_searches(DEVICE)
assert right, report

model = RandomTransducer(DEVICE)
encoded = model.speech(8, 12).to(DEVICE)
for search in (transducer.greedy_search, transducer.beam_search):
    arguments = encoded, [12] * 8, model.predictor, model.joiner, model.blank
    usual = search(*arguments)
    counts.clear()
    with torch.device(DEVICE):
        assert search(*arguments) == usual
    assert counts["reads"] == counts["_log_softmax"] >= 12, "one read a step, for all the rows"
    assert counts["uploads"] <= 2 * counts["reads"]
print("done")
"""


def test_on_a_device_with_no_float64():
    assert printed_by(PRETEND).split() == ["done"]


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_gpu_commands_searches_run(device):
    assert transducer_search.check_searches(torch.device(device))[1]
    assert transducer_search.race_searches(torch.device(device), 1, 3).count("×") == 4


def test_the_gpu_command_finds_a_wrong_search(monkeypatch):
    monkeypatch.setattr(torch, "manual_seed", lambda seed: None)  # The two sides then differ.
    report, right = transducer_search.check_searches(CPU)
    assert not right and "WRONG" in report
