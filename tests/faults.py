"""Runs a command in a process of its own, which may be killed or find its disk full."""

import io
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from pathlib import Path

from tests.support import activity, posture

_PROCESSES = multiprocessing.get_context("forkserver")
# Each command then starts at once.
_PROCESSES.set_forkserver_preload(
    ["tests.faults", "experiments.activity.pipeline", "experiments.posture.pipeline", "experiments.training"]
)


class Command:
    def __init__(self, arguments, *, killed_at_write=None, largest_file=None):
        self.pipe, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(
            target=_run, args=(arguments, killed_at_write, largest_file, theirs)
        )
        self.process.start()
        theirs.close()

    def finish(self):
        try:
            self.writes, self.messages = self.pipe.recv()
        except EOFError:
            self.writes, self.messages = None, ""
        self.process.join()
        return self.process.exitcode


def _is_of_output(file):
    return not {"out", ".draft-out"}.isdisjoint(Path(file).parts)


def _run(arguments, killed_at_write, largest_file, pipe):
    os.setsid()
    writes = itertools.count()

    def count_writes(event, details):
        changes = event == "os.rename" or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        ours = changes and not isinstance(details[0], int) and _is_of_output(os.fsdecode(details[0]))
        if ours and next(writes) == killed_at_write:
            os.killpg(0, signal.SIGKILL)

    sys.addaudithook(count_writes)
    sys.stdout = sys.stderr = io.StringIO()
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    try:
        status = {"activity": activity, "posture": posture}[arguments[0]](*arguments[1:])
    except Exception:
        status = traceback.print_exc() or 2
    pipe.send((next(writes), sys.stderr.getvalue()))
    sys.exit(status)
