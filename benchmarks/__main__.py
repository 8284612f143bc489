"""Times whole commands beside their peers, and prints Markdown. Exits 1 if one fails or the rows differ."""

import argparse
import compileall
import os
import re
import signal
import sys
from contextlib import suppress

import ad_assets
from benchmarks import report
from benchmarks.bench import Bench, Contest
from benchmarks.cases import CASES, DEFAULT
from benchmarks.timing import Failed, race


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    # As pip does, and as the peers have it. With PYTHONDONTWRITEBYTECODE, each command would compile our source anew.
    compileall.compile_dir(ad_assets.__path__[0], quiet=1)
    print(report.preamble(options.scale, options.repeats), flush=True)
    status = 0
    for name in CASES if "all" in options.cases else options.cases or DEFAULT:
        print(name, file=sys.stderr)
        try:
            with Bench(options.scale, options.repeats) as bench:
                for contest in CASES[name](bench):
                    (_offer if options.keep else _run)(bench, contest)
                if options.keep:
                    print(f"The servers stay up until Ctrl-C or `kill {os.getpid()}`.", flush=True)
                    with suppress(KeyboardInterrupt):
                        signal.pause()
        except Failed as failure:
            print(f"### {name}: failed\n\n```\n{failure}\n```\n", flush=True)
            status = 1
    return status


def _run(bench: Bench, contest: Contest) -> None:
    timings = race(contest.commands, bench.repeats)
    checked = contest.check() if contest.check else ""
    verdicts = [target(timings) for target in contest.targets]
    print(report.section(contest, timings, verdicts, checked), flush=True)


def _offer(bench: Bench, contest: Contest) -> None:
    print(f"{contest.title}. A script's arguments go before its command: SCRIPT python -m cProfile -o FILE")
    folder = bench.folder()
    for name, command in contest.commands.items():
        script = folder / ("-".join(re.findall(r"\w+", name)) + ".sh")
        script.write_text(command.script())
        script.chmod(0o700)
        print(f"  {script}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    further = ", ".join(name for name in CASES if name not in DEFAULT)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"Default: {', '.join(DEFAULT)}. Also: {further}, or all."
    )
    parser.add_argument("--scale", type=float, default=1, help="The share of full size, such as 0.02.")
    parser.add_argument("--repeats", type=int, default=3, help="Runs of each command. Default: 3.")
    parser.add_argument(
        "--keep",
        action="store_true",
        help="Time nothing: leave the servers up, and print a script per command.",
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - {*CASES, "all"}:
        parser.error(f"{', '.join(sorted(unknown))} is not a case. Choose from {', '.join(CASES)}.")
    if options.scale <= 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be above 0.")
    return options


sys.exit(main())
