"""`ad-assets ui` or `demo` as a shell runs it, and what it leaves behind."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ad_assets_tests.servers import free_port, wait_until


def _parents():
    """Of every process that has not ended."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="], text=True)
    return {int(pid): int(parent) for pid, parent, state in map(str.split, listing.splitlines()) if state[0] != "Z"}


def is_alive(pid):
    return pid in _parents()


class Served:
    def __init__(self, site, command, temporary):
        port, self._log, self._temporary = free_port(), site.folder / "terminal.log", temporary
        self.url = f"http://127.0.0.1:{port}"
        with self._log.open("w") as log:
            environment = os.environ | {"TMPDIR": str(temporary)}
            self.process = site.start(
                command, "--port", port, stdout=log, stderr=log, env=environment, preexec_fn=_as_a_background_job
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, 240)
        assert text in self.output, self.output

    def stop(self, first=signal.SIGINT, second=None):
        """Returns the exit status, once it has left no process and no temporary file."""
        family, parents = [self.process.pid], _parents()
        for member in family:
            family += [pid for pid, parent in parents.items() if parent == member]
        self.process.send_signal(first)
        if second:
            self.wait_for("Stopping Dagster")
            self.process.send_signal(second)
        status = self.process.wait(120)
        wait_until(lambda: not _parents().keys() & family)
        assert list(self._temporary.iterdir()) == []
        return status


def _as_a_background_job():
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the harder case: a shell starts them deaf to it


@contextmanager
def serve(site, command="ui", until="Dagster is at"):
    # Not in pytest's folder, whose path is too long for Dagster's sockets.
    with tempfile.TemporaryDirectory() as temporary:
        served = Served(site, command, Path(temporary))
        try:
            served.wait_for(until)
            yield served
        finally:
            served.process.terminate()
            served.process.wait(120)
            print(served.output)  # pytest shows it for a test that fails


def days_shown_as(page, status):
    """Narrows the open list of partitions to one status, and reads it."""
    page.get_by_text(re.compile(rf"^{status} \([1-9]")).wait_for()
    for label in page.get_by_text(re.compile(r"^[A-Z][A-Za-z ]+ \([1-9]\d*\)$")).filter(visible=True).all():
        if not label.inner_text().startswith((status, "Checks")):
            label.click()
    rows = page.locator("[class*=assetListRow] [title]")
    return sorted(row.get_attribute("title") for row in rows.all())
