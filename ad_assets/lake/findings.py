"""What went wrong or looks doubtful in a run, and the notes of it that the planner reads later."""

from collections.abc import Iterable
from datetime import date, datetime
from enum import StrEnum

import msgspec

from ad_assets.credentials import scrub
from ad_assets.days import describe, now
from ad_assets.lake.lake import Lake, notes_name
from ad_assets.lake.table import Check, Table


class Severity(StrEnum):
    FAILED = "failed"
    UNAVAILABLE = "unavailable"
    """The account may not use what the table reports on. It holds for all days."""
    WARNING = "warning"


class Finding(msgspec.Struct, omit_defaults=True):
    severity: Severity = msgspec.field(name="level")
    message: str
    at: datetime
    table: str = ""
    account: str = ""
    days: list[date] = []
    check: Check | None = None

    @classmethod
    def of(cls, severity: Severity, message: object) -> "Finding":
        return cls(severity, scrub(message), now())


def notes(lake: Lake, table: Table) -> dict[str, list[Finding]]:
    """By account: the failures and refusals that still stand."""
    return lake.state(notes_name(table), list[Finding])


def update_notes(lake: Lake, table: Table, tried: dict[str, set[date]], findings: Iterable[Finding]) -> None:
    """What a run found replaces what was known of the days that it tried."""
    found = [f for f in findings if f.table == table.name and f.severity is not Severity.WARNING]

    def change(known: dict[str, list[Finding]]) -> dict[str, list[Finding]]:
        for account, days in tried.items():
            known[account] = [
                msgspec.structs.replace(note, days=rest)
                for note in known.get(account, [])
                if (rest := [day for day in note.days if day not in days])
            ]
        for finding in found:
            known[finding.account] = [*known.get(finding.account, []), finding]
        return {account: standing for account, standing in known.items() if standing}

    lake.update_state(notes_name(table), list[Finding], change)


def summarize(findings: Iterable[Finding]) -> list[str]:
    """One line for each cause, however many tables and days it touched."""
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
