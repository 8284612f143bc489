"""A run's config, and what it asks of the engine."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date

import dagster as dg
from pydantic import Field

from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest, check_accounts
from ad_assets.engine.settling import shown
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.table import Table
from ad_assets.orchestration.names import ONLY_DUE_TAG


class SyncConfig(dg.Config):
    """The run config of every group's step."""

    accounts: list[str] = Field([], description="The ids of the accounts to fetch. Others stay as they are.")
    profiles: list[str] = Field([], description="Another name for `accounts`.")
    accept_empty: bool = Field(False, description="Let a newer answer without rows empty a held or doubtful day.")
    accept_figures: bool = Field(False, description="The vendor's figures for the held and doubtful days are right.")
    shown: str = Field("", description="The mark that an alert gives with the figures. No others are then accepted.")
    keep_stored: bool = Field(False, description="The stored rows of the held days are right.")
    first_day: str | None = Field(None, description="For a run without partitions: fetch from this day again.")
    last_day: str | None = Field(None, description="And up to this day. With neither, the run does what is due.")

    @classmethod
    def of(cls, request: SyncRequest) -> "SyncConfig":
        return cls(
            accounts=list(request.accounts),
            profiles=[],
            accept_empty=request.accept_empty,
            accept_figures=request.accept_figures,
            shown=request.shown,
            keep_stored=request.keep_stored,
            first_day=str(request.days[0]) if request.days else None,
            last_day=str(request.days[-1]) if request.days else None,
        )

    def request(self, group: TableGroup, tables: Sequence[Table], tags: Mapping[str, str]) -> SyncRequest:
        """Raises `BadUsage` if it cannot be what the user meant."""
        of_run = partitions(group, tags)
        days = of_run or None
        if self.first_day or self.last_day:
            days = _within(group, self.first_day, self.last_day)
            if of_run and days != of_run:
                raise BadUsage(
                    f"first_day and last_day give {days[0]} to {days[-1]}, but the run's partitions are "
                    f"{of_run[0]} to {of_run[-1]}. Leave them out of a run that has partitions."
                )
        elif tables and not any(table.partitioned for table in tables) and ONLY_DUE_TAG not in tags:
            days = days or []  # Current state that is asked for by hand is fetched again.
        if (self.accept_figures or self.keep_stored) and days is None:
            key = "accept_figures" if self.accept_figures else "keep_stored"
            raise BadUsage(f"{key} needs days. Choose partitions, or give first_day and last_day.")
        word = self.model_dump(include={"accept_empty", "accept_figures", "keep_stored", "shown"})
        request = SyncRequest(tables, days, [*self.accounts, *self.profiles], **word)
        if request.shown:
            shown(group, request)
        if request.accounts and _has_discovered(group):
            check_accounts(group, request)
        return request


def partitions(group: TableGroup, tags: Mapping[str, str]) -> list[date]:
    """Returns the run's own partitions, if it has any. Dagster does not check a range against those that exist."""
    first = tags.get("dagster/asset_partition_range_start") or tags.get("dagster/partition")
    return _within(group, first, tags.get("dagster/asset_partition_range_end") or first) if first else []


def _within(group: TableGroup, first: str | None, last: str | None) -> list[date]:
    try:
        start, end = date.fromisoformat(first or str(date.min)), date.fromisoformat(last or str(date.max))
    except ValueError:
        raise BadUsage(f"{first} to {last} is not a range of days. Write them as 2026-12-31.") from None
    if start > end:
        raise BadUsage(f"The first day, {first}, is after the last, {last}. Swap them.")
    if days := [day for day in group.context.days() if start <= day <= end]:
        return days
    raise BadUsage(
        f"{first or last} is not among the partitions. Choose days from {group.context.start_date} to today."
    )


def _has_discovered(group: TableGroup) -> bool:
    with suppress(Problem):  # The run meets the problem again, and records it.
        group.discover_once()
        return True
    return False
