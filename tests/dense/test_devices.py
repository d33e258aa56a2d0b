"""What can be shown of the GPU path with no GPU."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import companion as k2
from benchmarks import gpu
from benchmarks.losses import Size
from companion.dense import torch_ops
from companion.fst.devices import upload
from tests.own_process import ROOT, printed_by

CPU, SMALL = torch.device("cpu"), [Size(2, 9, 5, 3)]


def test_the_gpu_command_needs_only_the_numerical_libraries():
    code = """
import runpy, sys
absent = "graphviz pygraphviz matplotlib optree jiwer rapidfuzz praatio xopen pynini sklearn"
absent += " webencodings"
sys.modules.update(dict.fromkeys(absent.split()))
sys.argv[1:] = ["gpu"]
runpy.run_module("benchmarks", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| ok |") >= 8 and "WRONG" not in done.stdout


def test_the_gpu_command_finds_a_wrong_gradient(monkeypatch):
    def too_large(*arguments):
        sums = torch_ops.torch_sums(*arguments)
        return sums._replace(occupancy=1.001 * sums.occupancy)

    monkeypatch.setattr("companion.dense.engine.torch_sums", too_large)
    report, right = gpu.check(CPU, ["torch"], SMALL)
    assert not right and "WRONG" in report


def test_the_gpu_commands_race_runs():
    assert gpu.race(CPU, ["torch"], SMALL, rounds=1).count("×") == 2


def test_arrays_of_every_kind_are_packed_with_their_shapes():
    arrays = np.ones(3, bool), np.zeros((0, 2)), np.arange(6).reshape(2, 3).T, np.ones(1, "f4")
    for sent, array in zip(upload(torch.device("meta"), *arrays), arrays, strict=True):
        assert (sent.shape, sent.dtype) == (array.shape, torch.from_numpy(array).dtype)


PRETEND = """
import torch
from tests.dense.pretend_gpu import DEVICE, counts
import companion as k2
from benchmarks import gpu
from benchmarks.losses import Size, batch
from companion import ctc, losses
from companion.fst import devices

devices.WITHOUT_FLOAT64.add(DEVICE.type)
torch.autograd.set_multithreading_enabled(False)
report, right = gpu.check(DEVICE, ["torch", "cpu"], [Size(2, 60, 5, 8)])
assert right, report
assert not counts["logaddexp"]

def counted(loss, frames):
    scores, *rest = batch(Size(2, frames, 5, 3))
    scores, graphs = scores.to(DEVICE).requires_grad_(), k2.ctc_graph([[1], [2]], device=DEVICE)
    counts.clear()
    loss(scores, graphs, rest).backward()
    return counts.copy()

def from_targets(x, graphs, rest):
    return ctc.fst_loss(x, *rest)

def from_graphs(x, graphs, rest):
    return k2.ctc_loss(graphs, k2.DenseFsaVec(x.transpose(0, 1)))

for loss in (from_targets, from_graphs):
    short, long = counted(loss, 20), counted(loss, 30)
    print(long["reads"], long["uploads"], long["operations"] - short["operations"])

for device in ("cpu", DEVICE):
    frames = k2.DenseFsaVec(batch(Size(1, 300, 4, 3))[0][:, 0].to(device).requires_grad_())
    small = k2.union(k2.linear_fsa([[1, 0, 2], [1, 3]])).to(device)
    small.scores = -torch.arange(small.num_arcs).float().to(device).requires_grad_()
    graphs = [k2.intersect_dense(k2.ctc_topo(3), frames), small, k2.shortest_path(small)]
    graphs += [f(small) for f in (k2.remove_epsilon, k2.push_weights, k2.determinize)]
    graphs += [k2.minimize(graphs[-1])]
    values = [k2.best_strings(small, 1)[0][1]]
    for graph in graphs:
        values += [graph.get_tot_scores(), graph.get_forward_scores(), graph.get_arc_post()]
    total = sum(value.exp().sum() for value in values)
    total.backward()
    print(total.item())
"""


def test_on_a_device_with_no_float64():
    from_targets, from_graphs, on_cpu, on_device = printed_by(PRETEND).splitlines()
    (reads, uploads, steps), moved = (
        list(map(int, x.split())) for x in (from_targets, from_graphs)
    )
    assert (reads, uploads) == (0, 3)
    assert moved == [0, 2, steps]
    assert float(on_device) == pytest.approx(float(on_cpu), rel=1e-5)


ELSEWHERE = """
import threading
import torch
from tests.dense.pretend_gpu import DEVICE, OnDevice
import companion as k2
from companion import ctc, losses
from companion.fst import devices

devices.WITHOUT_FLOAT64.add(DEVICE.type)
torch.autograd.set_multithreading_enabled(False)
torch.set_num_threads(2)
readers, read = set(), OnDevice.numpy
OnDevice.numpy = lambda self, **how: readers.add(threading.get_ident()) or read(self, **how)
scores = torch.randn(400, 8, 30).log_softmax(-1).to(DEVICE)
x, cost = scores[:6, :1, :4].requires_grad_(), torch.tensor(0.5).to(DEVICE)
padded = lambda: k2.ctc_topo(2) @ k2.Fsa.from_str("0 1 0 0.5\\n1 2 1 0\\n2 3 -1 0\\n3")
dense, rest = k2.DenseFsaVec(x.transpose(0, 1)), ([[1, 2]], [6], [2])
calls = [
    lambda: k2.ctc_loss(
        k2.ctc_graph([[*range(1, 30)] * 2] * 8), k2.DenseFsaVec(scores.transpose(0, 1)), 10
    ),
    lambda: ctc.fst_loss(x, *rest),
    lambda: ctc.fst_loss(x[:, 0], [1, 2], 6, 2, from_logits=True, backend="cpu"),
    lambda: ctc.hand_loss(x, *rest),
    lambda: losses.asg_loss(x, *rest, x[:4, 0]),
    lambda: losses.mmi_loss(x, *rest, k2.trivial_graph(3)),
    lambda: losses.rnnt_loss(x.reshape(1, 2, 3, 4), [[1, 2]], [2], [2]),
    lambda: k2.total_scores(padded(), dense),
    lambda: k2.intersect_dense(padded(), dense, 5.0).get_tot_scores(),
    lambda: k2.minimize(k2.determinize(k2.Fsa.from_dict(padded().as_dict()))).scores.sum(),
    lambda: k2.string_map([("a", "b", cost), ("c", "d", 1.0)]).get_tot_scores(),
    lambda: k2.edit_transducer("ab", substitution=cost).scores.sum(),
]
usual = [call().item() for call in calls]
torch.set_default_device(DEVICE)
assert [call().item() for call in calls] == usual
assert readers == {threading.get_ident()}, "another thread would not share the caller's stream"
print(len(usual))
"""


def test_a_default_device_changes_nothing_and_only_the_callers_thread_reads_from_one():
    assert printed_by(ELSEWHERE).split() == ["12"]


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e308])
@pytest.mark.parametrize("on_an_arc", [False, True])
def test_no_nan_reaches_the_maximum_that_hangs_apples_gpus(value, on_an_arc):
    given = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if "scatter_reduce" in str(operation):
                given.append(bool(args[3].isnan().any()))
            return operation(*args, **(kwargs or {}))

    graph, scores = k2.ctc_topo(2), torch.zeros(1, 5, 3, dtype=torch.float64)
    graph.scores = graph.scores.double()
    (graph.scores if on_an_arc else scores.view(-1))[4:9] = value
    with Watch():
        total = k2.total_scores(graph, k2.DenseFsaVec(scores.requires_grad_()), backend="torch")
    assert total.isnan().all() and given and not any(given)
