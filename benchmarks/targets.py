"""What the timings of a contest should show."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from benchmarks.timing import Timing

OURS = "ad-assets"
GB = 10**9


class Verdict(NamedTuple):
    row: str
    """The command beside which it is printed."""
    found: str
    wanted: str
    met: bool


Timings = Mapping[str, Timing]
Target = Callable[[Timings], Verdict]


def faster(times: float, *peers: str, start_up: Callable[[], float] | None = None) -> Target:
    """Than the fastest of the peers. A start-up is taken off our time alone: the peers load no Dagster."""

    def judge(timings: Timings) -> Verdict:
        peer = min(peers, key=lambda name: timings[name].wall)
        ours, theirs = timings[OURS].wall, timings[peer].wall
        found = f"ours is {theirs / ours:.2f}x as fast"
        if start_up is None:
            return Verdict(peer, found, f"{times:g}x", theirs >= ours * times)
        net = ours - start_up()
        found += f", {theirs / net:.2f}x net of {start_up():.2f} s" if net > 0 else ", all of it start-up"
        return Verdict(peer, found, f"{times:g}x net", net > 0 and theirs >= net * times)

    return judge


def within(times: float, base: str, row: str = OURS, measure: str = "wall") -> Target:
    def judge(timings: Timings) -> Verdict:
        ratio = getattr(timings[row], measure) / getattr(timings[base], measure)
        return Verdict(row, f"{measure} {ratio:.2f}x that of {base}", f"within {times:g}x", ratio <= times)

    return judge


def under_a_gigabyte(timings: Timings) -> Verdict:
    return Verdict(OURS, f"peak {timings[OURS].peak / GB:.2f} GB", "under 1 GB", timings[OURS].peak < GB)
