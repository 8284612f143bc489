"""What the page shows. Every query narrows to the profile, so no other client's rows reach the template."""

from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Any

from ad_assets.days import between, today
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.query import View, sql
from ad_assets.models.recipes import macros
from ad_assets.models.tables import DAILY, TABLES
from ad_assets.project import Project
from ad_assets.report.words import day
from ad_assets.sources.amazon.profiles import PROFILES

Rows = list[dict[str, Any]]

_DEFAULT_DAYS = 30


@dataclass
class Figures:
    first: date
    last: date
    currency: str
    cut: str
    """Says so if the days are fewer than were asked for."""
    profiles: list[str]
    profile_names: dict[str, str]
    sources: set[str]
    """Those that are switched on, also if they have never answered."""
    daily: Rows
    totals: dict[str, Any]
    networks: Rows
    campaigns: Rows
    sites: Rows
    restatements: Rows
    missing_rates: Rows
    coverage: Rows


def gather(project: Project, profiles: list[str], first: date | None, last: date | None) -> Figures:
    days, recipes = _days(project, first, last), project.models.recipes
    views = {table.name: View(table, days) for table in TABLES} | {PROFILES.name: View(PROFILES)}
    parameters = {"accounts": profiles, "feeds": recipes.feeds, "currency": recipes.currency}

    def query(name: str) -> Rows:
        return run(_text(name))

    def top(name: str) -> Rows:
        return run(f"WITH candidates AS ({_text(name)}) {_text('top')}")

    def run(text: str) -> Rows:
        return sql(project.lake, macros() + _text("macros") + text, views, parameters).to_pylist()

    if others := query("other_currencies"):
        raise Problem(
            f"The ads.* tables are in {others[0]['currency']}, but the settings say {recipes.currency}. "
            "Run `ad-assets sync ads` first."
        )
    narrowed: list[str | None] = [*profiles] if profiles else [None]
    coverage = query("coverage")
    sources = {row["source"] for row in coverage}
    for profile in set(profiles) - {row["account_id"] for row in coverage if row["source"] == "amazon"}:
        raise BadUsage(
            f"{profile} is not an Amazon profile whose campaign reports are switched on. "
            '`ad-assets sql "FROM amazon.profiles"` lists the profiles.'
        )
    if not any(row["has_answer"] for row in coverage):
        raise Problem(
            f"No spend or revenue is stored for {days[0]} to {days[-1]}. Run `ad-assets sync` first; "
            "`ad-assets status` shows what is missing."
        )
    return Figures(
        first=days[0],
        last=days[-1],
        currency=recipes.currency,
        cut=_cut(days, first, last),
        profiles=profiles,
        profile_names={row["profile_id"]: row["name"] for row in query("profiles")},
        sources=sources,
        daily=_added([recipes.compute(DAILY, days, each).sort_by("date").to_pylist() for each in narrowed]),
        totals=query("totals")[0],
        networks=top("networks"),
        campaigns=top("campaigns"),
        sites=top("sites"),
        restatements=query("restatements"),
        missing_rates=query("missing_rates"),
        coverage=coverage,
    )


def _days(project: Project, first: date | None, last: date | None) -> list[date]:
    if first and last and first > last:
        raise BadUsage(f"--from {first} is after --to {last}. Swap them.")
    stored = project.lake.files(DAILY)
    if not stored:
        raise Problem("The lake holds no ads.* tables to report on. Run `ad-assets sync` first.")
    last = min(last or max(stored), today())
    days = between(max(first or date.min, min(stored)), last)
    if not days:
        raise BadUsage(f"The lake holds {min(stored)} to {max(stored)}. Choose --from and --to within that.")
    return days if first else days[-_DEFAULT_DAYS:]


def _cut(days: list[date], first: date | None, last: date | None) -> str:
    ends = [f"before {day(days[0])}"] * bool(first and first < days[0])
    ends += [f"after {day(days[-1])}"] * bool(last and last > days[-1])
    return f"The period is shorter than was asked for: nothing is stored {' or '.join(ends)}." if ends else ""


def _added(dailies: list[Rows]) -> Rows:
    """The days of several profiles as one."""

    def total(rows: tuple[dict[str, Any], ...], column: str) -> Any:
        amounts = [row[column] for row in rows]
        return None if None in amounts else sum(amounts)

    return [
        {"date": rows[0]["date"], "complete": all(row["complete"] for row in rows)}
        | {column: total(rows, column) for column in DAILY.totals}
        for rows in zip(*dailies, strict=True)
    ]


def _text(query: str) -> str:
    return files(__package__).joinpath("queries", f"{query}.sql").read_text("utf-8")
