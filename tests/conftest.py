import gc
import importlib.util
import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from publish.garbage import collect_garbage_seldom

collect_garbage_seldom()

# Seeded, so that a failure repeats; no deadline, since a first call compiles its kernels.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Only `make test-browser` installs it.
collect_ignore = [] if importlib.util.find_spec("playwright") else ["browser"]
collect_ignore += ["dense/pretend_gpu.py"]  # Importing it changes torch.

# The tests are of compiled code. tests/kernels holds the uncompiled to that.
os.environ["COMPANION_COMPILE_AT_ONCE"] = "1"

HAS_CUDA = torch.cuda.is_available()
if not HAS_CUDA:
    os.environ["TRITON_INTERPRET"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)  # The workers already fill the cores.

needs_triton = pytest.mark.skipif(
    importlib.util.find_spec("triton") is None, reason="Triton runs only on Linux"
)

#: Each back end with a device that it runs on here. Every one must pass the same tests.
ENGINES = [
    pytest.param(("cpu", "cpu"), id="cpu"),
    pytest.param(("torch", "cpu"), id="torch"),
    pytest.param(("triton", "cuda" if HAS_CUDA else "cpu"), id="triton", marks=needs_triton),
    *[pytest.param(("torch", "cuda"), id="torch-cuda")] * HAS_CUDA,
]


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    return request.param


def pytest_collection_finish():
    gc.freeze()  # Or each gc.collect() goes through all that was imported.
