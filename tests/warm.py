"""Python in a process of its own, without the four seconds that importing Lightning takes.

The process is forked from one that has imported our dependencies and nothing of ours. So it shows
nothing about imports or the interpreter's exit: tests of those start `sys.executable`.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing.connection import Connection

DEPENDENCIES = "pytorch_lightning torch._dynamo torchaudio hydra matplotlib.figure jinja2 av"


def python(*words, **variables):
    """Start `python SCRIPT ...` or `python -m MODULE ...` like `Popen`, with more `variables`."""
    words, environment = list(map(str, words)), os.environ | variables
    if sys.platform == "win32":  # which cannot fork
        return subprocess.Popen([sys.executable, *words], env=environment)
    return _Forked(words, environment)


class _Forked:
    def __init__(self, words, environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(DEPENDENCIES.split())
        with Connection(os.dup(1)) as out, Connection(os.dup(2)) as err:
            self.process = context.Process(target=_run, args=(words, environment, out, err))
            self.process.start()
        self.kill = self.process.kill

    def poll(self):
        return self.process.exitcode

    def wait(self, timeout=300):
        self.process.join(timeout)
        if self.poll() is None:
            self.kill()
            raise TimeoutError
        return self.poll()


def _run(words, environment, out, err):
    import torch.multiprocessing

    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    start = torch.multiprocessing.start_processes

    def fork_ranks(*arguments, **options):
        return start(*arguments, **options | {"start_method": "fork"})

    torch.multiprocessing.start_processes = fork_ranks
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")
