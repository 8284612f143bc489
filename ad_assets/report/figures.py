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
from ad_assets.sources.amazon.profiles import PROFILES

Rows = list[dict[str, Any]]

_DEFAULT_DAYS = 30


@dataclass
class Figures:
    first: date
    last: date
    currency: str
    profile: str | None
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


def gather(project: Project, profile: str | None, first: date | None, last: date | None) -> Figures:
    days, recipes = _days(project, first, last), project.models.recipes
    views = {table.name: View(table, days) for table in TABLES} | {PROFILES.name: View(PROFILES)}
    parameters = {"account": profile, "feeds": recipes.feeds, "currency": recipes.currency}

    def query(name: str) -> Rows:
        text = files(__package__).joinpath("queries", f"{name}.sql").read_text("utf-8")
        return sql(project.lake, macros() + text, views, parameters).to_pylist()

    if others := query("other_currencies"):
        raise Problem(
            f"The ads.* tables are in {others[0]['currency']}, but the settings say {recipes.currency}. "
            "Run `ad-assets sync ads` first."
        )
    coverage = query("coverage")
    sources = {row["source"] for row in coverage}
    if profile is not None and sources != {"amazon"}:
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
        profile=profile,
        profile_names={row["profile_id"]: row["name"] for row in query("profiles")},
        sources=sources,
        daily=recipes.compute(DAILY, days, profile).sort_by("date").to_pylist(),
        totals=query("totals")[0],
        networks=query("networks"),
        campaigns=query("campaigns"),
        sites=query("sites"),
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
