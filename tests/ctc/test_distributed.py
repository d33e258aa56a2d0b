"""A recogniser and its loss give the same gradients in two processes as in one."""

import os
import sys
from dataclasses import astuple
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn

import companion as k2
from companion import ctc, data, rnn
from tests.own_process import START_METHOD

WORLD_SIZE = 2
ROWS = 6
STEPS = 2  # A parameter that is left without a gradient is reported only at the next step.


class Recogniser(nn.Module):
    """Returns CTC's loss plus a denominator's, so that arc scores are among its parameters."""

    def __init__(self):
        super().__init__()
        self.cells = nn.ModuleList(nn.GRUCell(8, 6) for _ in range(2))
        self.classify = nn.Linear(12, 11)
        self.arc_scores = nn.Parameter(torch.randn(k2.ctc_topo(10).num_arcs))

    def forward(self, frames, lengths, targets, target_lengths):
        both, _ = rnn.bidirectional_dynamic_rnn(*self.cells, frames, lengths)
        log_probs = self.classify(torch.cat(both, dim=2)).log_softmax(dim=2)
        graph = k2.ctc_topo(10)
        graph.scores = self.arc_scores
        segments = [(row, 0, length) for row, length in enumerate(lengths.tolist())]
        denominator = k2.total_scores(graph, k2.DenseFsaVec(log_probs, segments)).mean()
        loss = ctc.fst_loss(log_probs.transpose(0, 1), targets, lengths, target_lengths)
        return loss + denominator


def recogniser(seed):
    torch.manual_seed(seed)
    return Recogniser().double()


def gradients(model, rows):
    """Every parameter's gradient at each step of a short training on these rows of each batch."""
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    found = []
    for step in range(STEPS):
        frames, *rest = (part[rows] for part in astuple(data.digit_strings(ROWS, seed=step)))
        optimiser.zero_grad()
        model(frames.double(), *rest).backward()
        found.append([parameter.grad.clone() for parameter in model.parameters()])
        optimiser.step()
    return found


def work(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / "store"), WORLD_SIZE)
    patience = timedelta(minutes=3)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=WORLD_SIZE, timeout=patience)
    try:
        # The wrapper gives every process the weights of rank 0.
        model = nn.parallel.DistributedDataParallel(recogniser(seed=rank))
        torch.save(gradients(model, slice(rank, None, WORLD_SIZE)), folder / f"{rank}.pt")
        dist.barrier()
    finally:
        dist.destroy_process_group()


@pytest.mark.skipif(
    sys.platform == "win32" or not (dist.is_available() and dist.is_gloo_available()),
    reason="needs gloo and a loopback interface with a known name",
)
def test_two_processes_give_the_gradients_of_one(tmp_path):
    expected = gradients(recogniser(seed=0), slice(None))
    unshared = gradients(recogniser(seed=0), slice(0, None, WORLD_SIZE))
    assert not any(map(torch.allclose, expected[0], unshared[0]))

    torch.multiprocessing.start_processes(work, (tmp_path,), WORLD_SIZE, start_method=START_METHOD)

    for rank in range(WORLD_SIZE):
        found = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-12)
