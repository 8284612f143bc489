"""Runs commands as processes, and measures them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psycopg

from ad_assets_tests.servers import AWS_ENVIRONMENT
from benchmarks.s3 import S3

OWN_TIMING = "own_timing.json"
"""A command that leaves this file in its folder has timed the part of itself that matters."""
_NO_TELEMETRY = {"DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


class Failed(Exception):
    """A command failed or its rows are wrong, so its time means nothing."""


class Timing(NamedTuple):
    wall: float
    cpu: float
    peak: float
    server_cpu: float
    s3_requests: float
    wal: float


@dataclass
class Command:
    arguments: Sequence[object]
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    before: Sequence[Sequence[object]] = ()
    """Untimed commands that put things back as they were."""
    s3: S3 | None = None

    def run(self) -> Timing:
        for arguments in self.before:
            self._call(arguments)
        result, own = self.folder / "timing.json", self.folder / OWN_TIMING
        own.unlink(missing_ok=True)
        # The servers are threads of this process, which does nothing else meanwhile.
        wal, requests, server_cpu = self._wal(), self._requests(), time.process_time()
        self._call([sys.executable, "-IS", Path(__file__).with_name("stopwatch.py"), result, *self.arguments])
        cost = json.loads(result.read_text()) | (json.loads(own.read_text()) if own.exists() else {})
        cost |= {"server_cpu": time.process_time() - server_cpu, "s3_requests": self._requests() - requests}
        return Timing(**cost, wal=self._wal() - wal)

    @property
    def output(self) -> str:
        """Of the last command that ran in the folder."""
        return (self.folder / "output.txt").read_text()

    def script(self) -> str:
        """A shell script that does the same. Its arguments, such as a profiler, go before the command."""
        lines = [
            "#!/bin/sh -e",
            *(f"unset {name}" for name in os.environ.keys() - _inherited().keys()),
            *(f"export {name}={shlex.quote(value)}" for name, value in self._own_variables().items()),
            f"cd {shlex.quote(str(self.folder))}",
            *(shlex.join(map(str, arguments)) for arguments in self.before),
            f'exec "$@" {shlex.join(map(str, self.arguments))}',
        ]
        return "\n".join(lines) + "\n"

    def _own_variables(self) -> dict[str, str]:
        return {**AWS_ENVIRONMENT, **_NO_TELEMETRY, **self.variables}

    def _requests(self) -> int:
        return self.s3.requests if self.s3 else 0

    def _wal(self) -> float:
        """The bytes that Postgres has logged so far."""
        if "DATABASE_URL" not in self.variables:
            return 0
        with psycopg.connect(self.variables["DATABASE_URL"]) as connection:
            return float(next(connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'"))[0])

    def _call(self, arguments: Sequence[object]) -> None:
        words, environment = list(map(str, arguments)), _inherited() | self._own_variables()
        with (self.folder / "output.txt").open("w") as output:
            done = subprocess.Popen(
                words, cwd=self.folder, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            done.wait()
        except KeyboardInterrupt:
            os.killpg(done.pid, signal.SIGKILL)  # the stopwatch, and what it started
            done.wait()
            raise
        if done.returncode:
            raise Failed(f"`{shlex.join(words)}` ended with status {done.returncode}:\n{self.output[-3000:]}")


def race(commands: Mapping[str, Command], repeats: int) -> dict[str, Timing]:
    """Medians. The commands take turns, so that a busy spell falls on all alike."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            runs[name].append(timing := command.run())
            print(f"  {name}: {timing.wall:.2f} s", file=sys.stderr)
    return {name: Timing(*map(median, zip(*timings, strict=True))) for name, timings in runs.items()}


def _inherited() -> dict[str, str]:
    """Without the developer's own settings and accounts."""
    private = ("AD_ASSETS_", "AWS_", "DAGSTER_")
    return {name: value for name, value in os.environ.items() if not name.startswith(private)}
