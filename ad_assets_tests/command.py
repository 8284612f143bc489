"""The command line in a process of its own, on the test's clock. It is forked, which spares the imports."""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import time_machine

from ad_assets.cli import main
from ad_assets.days import now

_KIB = 1 if sys.platform == "darwin" else 1024  # the unit of ru_maxrss, in bytes
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "ad_assets.cli.app",
        "ad_assets.cli.sync",
        "ad_assets.sources.adx.job",
        "ad_assets.sources.amazon.source",
        "ad_assets.postgres.replica",
        "ad_assets.lake.query",
        "dagster._core.storage.event_log",
        "dagster._core.storage.runs",
        "dagster._core.storage.schedules",
        "pandas",
    ]
)


class Command:
    def __init__(self, folder, arguments, largest_file=None, most_memory=None):
        handle, name = tempfile.mkstemp(".output", dir=folder)
        os.close(handle)
        self._output = Path(name)
        start = (list(map(str, arguments)), dict(os.environ), now(), name, largest_file, most_memory)
        self._process = _FORKS.Process(target=_run, args=start)
        self._process.start()

    @property
    def running(self):
        return self._process.is_alive()

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    def send(self, number):
        if self.running:
            os.kill(self._process.pid, number)

    def wait(self, seconds=200):
        """The exit status, of a command that printed no traceback and left no process behind."""
        self._process.join(seconds)
        assert not self.running, f"still running after {seconds} s:\n{self.output}"
        assert "Traceback" not in self.output, self.output
        assert not _is_group(self._process.pid)
        return self._process.exitcode

    def expect(self, status):
        assert self.wait() == status, self.output
        return self.output


def _is_group(leader):
    try:
        os.killpg(leader, 0)
    except ProcessLookupError:
        return False
    return True


def _run(arguments, environment, moment, output, largest_file, most_memory):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if most_memory:
        threading.Thread(target=_cap_memory, args=(most_memory,), daemon=True).start()
    time_machine.travel(moment).start()
    sys.argv = ["ad-assets", *arguments]
    main()


def _cap_memory(most):
    """As a container does. RLIMIT_AS would count the address space that Arrow reserves and never uses."""
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _KIB < most:
        time.sleep(0.01)
    os.write(2, b"Killed: over the memory cap\n")
    os.kill(os.getpid(), signal.SIGKILL)
