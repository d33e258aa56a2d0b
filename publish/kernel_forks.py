"""Starts each chapter's kernel as a fork of one process, which has imported the slow libraries."""

import multiprocessing
import os
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from publish.garbage import collect_garbage_seldom

_SLOW = [
    "publish.pages",  # Each fork runs the main module again, which imports these two.
    "nbclient",
    "ipykernel.kernelapp",
    "IPython.core.completerlib",
    "torch",
    "numba",
    "scipy.sparse.csgraph",
    "matplotlib.pyplot",
    "matplotlib.backends.backend_agg",
    "torch._dynamo",  # Every optimiser imports it.
    "sklearn.datasets",
]
_context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")


def _serve(connection_file: str, folder: str) -> None:
    from ipykernel.kernelapp import IPKernelApp

    collect_garbage_seldom()
    multiprocessing.set_start_method(None, force=True)  # As in any other kernel.
    os.chdir(folder)
    parent = f"--IPKernelApp.parent_handle={os.getppid()}"
    IPKernelApp.launch_instance(["-f", connection_file, parent, "--log-level=ERROR"])


class _Fork(_context.Process):
    """As much of ``subprocess.Popen`` as Jupyter uses."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self) -> int | None:
        self.join()
        return self.exitcode

    def send_signal(self, number: int) -> None:
        os.kill(self.pid, number)


class _Provisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        _context.set_forkserver_preload(_SLOW)
        fork: Any = _Fork(target=_serve, args=(cmd[cmd.index("-f") + 1], options["cwd"]))
        fork.start()
        self.process, self.pid = fork, fork.pid
        return self.connection_info


class ForkedKernel(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.provisioner = _Provisioner(kernel_spec=self.kernel_spec, parent=self)
