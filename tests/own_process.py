"""Runs code in a process of its own: a fork of one that has imported torch, and none of ours."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import traceback
from pathlib import Path

import torch

from publish.garbage import collect_garbage_seldom

ROOT = Path(__file__).resolve().parent.parent
START_METHOD = "spawn" if os.name == "nt" else "forkserver"
multiprocessing.set_forkserver_preload(["torch", "torch._dynamo", "scipy.sparse.csgraph"])


def _run(code, folder, env, threads, printed):
    collect_garbage_seldom()
    torch.set_num_threads(threads)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    with printed.open("w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
        try:
            exec(code, {"__name__": "__main__"})
        except Exception:
            traceback.print_exc(file=file)
            sys.exit(1)


def printed_by(code, folder=ROOT, **env):
    """What the code prints, with ``companion`` taken from ``folder``. None unsets a variable."""
    env = {name: value for name, value in (os.environ | env).items() if value is not None}
    with tempfile.TemporaryDirectory() as place:
        printed = Path(place, "printed")
        arguments = code, folder, env, torch.get_num_threads(), printed
        process = multiprocessing.get_context(START_METHOD).Process(target=_run, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == 0, printed.read_text("utf-8")
        return printed.read_text("utf-8")
