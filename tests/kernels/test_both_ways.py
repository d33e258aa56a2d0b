"""Every kernel gives the very same results compiled and uncompiled."""

import importlib
import pkgutil
import tempfile
from pathlib import Path

import numba
import pytest
import torch

import companion as k2
from benchmarks import small_jobs
from companion import ctc, data, kernels, lm, losses
from companion.kernels.graphs import pair_walk
from companion.kernels.runtime import jit, uncompiled
from tests.own_process import printed_by


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def extreme_losses():
    scores = (60 * noise(20, 3, 5)).log_softmax(2)
    scores[3, 0, 1], scores[5, 1, :] = -torch.inf, -1e30
    batch = [[1, 2, 1], [3, 3, 0], [1, 1, 1]], [20, 18, 4], [3, 2, 3]
    loss = ctc.fst_loss(scores.requires_grad_(), *batch, reduction="none")
    return loss.tolist(), torch.autograd.grad(loss[:2].sum(), scores)[0].tolist()


def large_lattice():
    scores = noise(40, 8).requires_grad_()
    total = k2.intersect_dense(k2.ctc_topo(7), k2.DenseFsaVec(scores), 30).get_tot_scores()
    return total.tolist(), torch.autograd.grad(total.sum(), scores)[0].tolist()


def cycles():
    graph = k2.Fsa([(0, 1, 1, -1.0), (1, 0, 0, -0.5), (1, 2, 0, -0.25), (2, 3, -1, 0.0)])
    totals = [graph.get_tot_scores(log_semiring=log).tolist() for log in (False, True)]
    torch.manual_seed(0)
    return totals, k2.remove_epsilon(graph).arcs, k2.sample_paths(graph, 5)


def search_with_epsilons():
    graph = k2.Fsa([(0, 1, 1, -1.0), (1, 0, 0, -0.5), (1, 2, -1, 0.0)])
    graph.labels_epsilon = graph.labels == 0
    return k2.intersect_dense_pruned(graph, k2.DenseFsaVec(noise(5, 3)), 9.0, 9.0, 1, 50).arcs


def hashed_words():
    """Their labels are near 2**31, where 32-bit arithmetic would overflow."""
    pairs = [(["cat", "sat"], ["chat"]), (["cat", "ran"], ["chat", "court"]), (["dog"], ["chien"])]
    return k2.minimize(k2.determinize(k2.string_map(pairs), on="inputs")).arcs


def products():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_walk, "_FEW_PAIRS", 0)
        patch.setattr(pair_walk, "_SHARE_BEFORE_COUNTING", 0)
        patch.setattr("companion.fst.ops.product.MAX_STATES", 5000)
        patch.setattr("companion.fst.core.derive.MANY_ARCS", 0)
        return k2.compose(k2.ctc_topo(30), k2.linear_fsa([*range(1, 31)] * 10)).arcs


def stream():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("companion.ctc.decoding.search._FIRST_STEPS", 1100)
        patch.setattr("companion.ctc.decoding.settled._FEWEST_STEPS", 10)
        decoder, frames = small_jobs.decoder_and_frames()
        going = decoder.stream(hot_words={"queen of": 2.0})
        partial = [going.feed(chunk) or going.partial().words for chunk in frames.split(20)]
        return partial, going.finish().words


def half_precision():
    logits = noise(1, 4, 3, 11).bfloat16().requires_grad_()
    loss = losses.rnnt_loss(logits, [[1, 2]], [4], [2])
    return loss.item(), torch.autograd.grad(loss, logits)[0].tolist()


def written_model():
    lines = ["uncharacteristically long words", "short ones", "long ones", "é"]
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text")).write_text("\n".join(lines), "utf-8")
        lm.write_arpa(lm.estimate(text), path := Path(folder, "model.arpa"))
        return path.read_bytes(), dict(lm.read_arpa(path).ngrams)


def keywords():
    clip = data.clip("cards-002")
    return ctc.find_keywords(clip.log_probs, ["of", "four queen"], clip.vocabulary, 0.02)


JOBS = [*small_jobs.JOBS.values(), extreme_losses, large_lattice, cycles, hashed_words]
JOBS += [products, stream, half_precision, written_model, keywords, search_with_epsilons]


def compare_both_ways():
    """Prints the number of kernels and helpers compared. It leaves them all uncompiled."""
    assert not numba.config.BOUNDSCHECK
    compiled, reached = [repr(job()) for job in JOBS], set()

    def plainly(kernel, *arguments):
        reached.update(name for name, _ in uncompiled._translated(kernel).parts)
        return uncompiled.run(kernel, *arguments)

    jit._Kernel.__call__ = plainly
    for job, expected in zip(JOBS, compiled, strict=True):
        assert repr(job()) == expected, job.__name__

    names = (found.name for found in pkgutil.walk_packages(kernels.__path__, "companion.kernels."))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    sources = (value.py_func for value in values if isinstance(value, jit._Helper))
    assert {f"{source.__module__}.{source.__name__}" for source in sources} - reached == set()
    print(len(reached))


def test_each_kernel_gives_the_same_bits_either_way():
    """As users get them, with no bounds checks. Uncompiled, Python checks every index."""
    code = "from tests.kernels.test_both_ways import compare_both_ways; compare_both_ways()"
    assert int(printed_by(code, NUMBA_BOUNDSCHECK=None)) > 50
