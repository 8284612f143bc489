"""What went wrong or looks doubtful in a run, and the notes of it that the planner reads later."""

from collections.abc import Container, Iterable
from datetime import date, datetime
from enum import StrEnum

import msgspec

from ad_assets.credentials import scrub
from ad_assets.days import describe, now
from ad_assets.errors import Problem
from ad_assets.lake.lake import Lake, notes_name
from ad_assets.lake.table import Check, Table

_NAMED_AT_MOST = 10


class Severity(StrEnum):
    """What a finding means for the run and for the days that it names."""

    FAILED = "failed"
    UNAVAILABLE = "unavailable"
    """The account may not use what the table reports on. It holds for all days."""
    POSTPONED = "postponed"
    """The work was not reached, and waits for a later run."""
    WARNING = "warning"


class FailedCheck(Problem):
    """A failure that counts against a check, if it names one."""

    def __init__(self, message: str, check: Check | None = None) -> None:
        super().__init__(message)
        self.check = check


class Finding(msgspec.Struct, omit_defaults=True):
    """A failure, refusal or warning, and the table, account and days that it concerns."""

    severity: Severity = msgspec.field(name="level")
    message: str
    at: datetime
    table: str = ""
    account: str = ""
    days: list[date] = []
    check: Check | None = None

    @classmethod
    def of(
        cls,
        severity: Severity,
        message: object,
        table: Table | None = None,
        account: str = "",
        days: Iterable[date] = (),
    ) -> "Finding":
        """The message may be an error, which may name the check that has failed."""
        check = message.check if isinstance(message, FailedCheck) else None
        return cls(severity, scrub(message), now(), table.name if table else "", account, sorted(days), check)


def notes(lake: Lake, table: Table) -> dict[str, list[Finding]]:
    """Returns the failures and refusals that still stand, by account."""
    return lake.state(notes_name(table), list[Finding])


def update_notes(
    lake: Lake, table: Table, tried: dict[str, set[date]], answered: Container[str], findings: Iterable[Finding]
) -> None:
    """What a run found replaces what was known of the days that it tried. Any answer ends an account's refusal."""
    own = [finding for finding in findings if finding.table == table.name]
    found = [finding for finding in own if finding.severity in (Severity.FAILED, Severity.UNAVAILABLE)]
    refused = {finding.account for finding in found if finding.severity is Severity.UNAVAILABLE}
    postponed = {(f.account, day) for f in own if f.severity is Severity.POSTPONED for day in f.days}

    def still_standing(note: Finding) -> list[date]:
        if note.severity is Severity.UNAVAILABLE:
            return [] if note.account in answered or note.account in refused else note.days
        days = tried.get(note.account, ())
        return [day for day in note.days if day not in days or (note.account, day) in postponed]

    def change(known: dict[str, list[Finding]]) -> dict[str, list[Finding]]:
        old = (note for of_account in known.values() for note in of_account)
        standing = [msgspec.structs.replace(note, days=days) for note in old if (days := still_standing(note))]
        by_account: dict[str, list[Finding]] = {}
        for note in standing + found:
            by_account.setdefault(note.account, []).append(note)
        return by_account

    lake.update_state(notes_name(table), list[Finding], change)


def summarize(findings: Iterable[Finding]) -> list[str]:
    """Returns one line for each cause, however many tables and days it touched."""
    causes: dict[str, list[Finding]] = {}
    for finding in findings:
        causes.setdefault(finding.message, []).append(finding)
    lines = []
    for message, alike in causes.items():
        tables = sorted({finding.table for finding in alike} - {""})
        where = ", ".join(tables) if len(tables) <= 3 else f"{len(tables)} tables"
        days = describe({day for finding in alike for day in finding.days})
        lines.append(f"{where}{f' ({days})' if days else ''}: {message}" if where else message)
    return lines


def listed(items: Iterable[str], separator: str = "; ") -> str:
    """Joins the first few items, and says how many more there are."""
    named = list(items)
    if (more := len(named) - _NAMED_AT_MOST) > 0:
        named[_NAMED_AT_MOST:] = [f"and {more} more"]
    return separator.join(named)
