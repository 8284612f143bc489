"""The results, as Markdown."""

import os
import platform
import re
from pathlib import Path

from benchmarks.bench import Contest
from benchmarks.targets import GB, Timings, Verdict

_COLUMNS = "Command", "Wall", "CPU", "Peak", "Server CPU", "S3 requests", "WAL", "Result", "Target"


def preamble(scale: float, repeats: int) -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GB
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}. "
        f"Scale {scale:g}, medians of {repeats}. Peak is that of the command's largest process. "
        "Server CPU is the simulated vendors' and S3's. Postgres's own CPU and memory are in no column.\n"
    )


def section(contest: Contest, timings: Timings, verdicts: list[Verdict], checked: str) -> str:
    rows = [_COLUMNS, ("---", *["--:"] * 6, "---", "---")]
    for name, timing in timings.items():
        own = [verdict for verdict in verdicts if verdict.row == name]
        rows.append(
            (
                name,
                f"{timing.wall:.2f} s",
                f"{timing.cpu:.2f} s",
                f"{timing.peak / GB:.2f} GB",
                f"{timing.server_cpu:.2f} s",
                f"{timing.s3_requests:,.0f}" if contest.commands[name].s3 else "",
                f"{timing.wal / GB:.2f} GB" if timing.wal else "",
                "; ".join(verdict.found for verdict in own),
                "; ".join(f"{each.wanted}: {'met' if each.met else '**missed**'}" for each in own),
            )
        )
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    notes = f"{contest.method} {checked}".strip()
    return f"### {contest.title}\n\n{table}\n" + (f"\n{notes}\n" if notes else "")
