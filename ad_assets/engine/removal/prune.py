"""Finds and removes the archived answers that nothing rests on any more."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ad_assets.days import CURRENT, DAY, now
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.removal.proof import restorable
from ad_assets.engine.source import Source
from ad_assets.engine.status.survey import survey_of
from ad_assets.lake.archive import Archived, ArchiveListing, Manifest, Scope
from ad_assets.lake.ledger import IMPORTED, Ledger
from ad_assets.lake.table import Table
from ad_assets.threads import side_by_side


class Prunable(NamedTuple):
    """What `prune` would remove of one source, and how many answers each table has."""

    answers: list[Archived]
    payloads: list[str]
    total: Counter[str]


def prunable(source: Source, tables: Sequence[Table], unsettled_too: bool, scratch: Path) -> Prunable:
    contents = source.context.archive.contents(tables)
    answers = []
    for table in dict.fromkeys(answer.table for answer in contents.answers):
        days = _Days(source.lake.ledgers(table, damaged={}), {} if unsettled_too else survey_of(source, table).policies)
        outdone = [each for each in contents.answers if each.table is table and days.can_do_without(each.manifest)]
        answers += _proven(source, table, days.ledgers, outdone, scratch) if outdone else []
    keys = {answer.key for answer in answers}
    left = ArchiveListing([answer for answer in contents.answers if answer.key not in keys], contents.payloads)
    theirs = {key for answer in answers for key in answer.manifest.payloads}
    # A young payload without a manifest may be about to get one.
    payloads = [each.key for each in left.orphans() if each.key in theirs or each.modified < (now() - DAY).timestamp()]
    return Prunable(answers, payloads, Counter(answer.table.name for answer in contents.answers))


def _proven(
    source: Source, table: Table, ledgers: dict[date, Ledger], outdone: list[Archived], scratch: Path
) -> list[Archived]:
    """An older answer is the only way back for a day whose own is damaged or gone, so the rest are read first."""

    def days_of(answer: Archived) -> list[tuple[date, str]]:
        return [(day, scope.account) for scope in answer.manifest.scopes for day in scope.days]

    days, origins = {day for each in outdone for day, _ in days_of(each)}, {each.manifest.origin for each in outdone}
    offers = restorable(source, table, days, scratch, lambda manifest: manifest.origin not in origins)

    def is_safe(day: date, account: str) -> bool:
        entry, offer = ledgers[day][account], offers.get((day, account))
        return offer is not None and (offer.rows, offer.totals) == (entry.rows, entry.totals)

    return [answer for answer in outdone if all(is_safe(*each) for each in days_of(answer))]


def prune(source: Source, found: Prunable) -> None:
    """Manifests go first, so that none is left whose payloads are gone."""
    for keys in ([answer.key for answer in found.answers], found.payloads):
        side_by_side(source.lake.storage.delete, keys)


class _Days(NamedTuple):
    ledgers: dict[date, Ledger]
    policies: dict[str, FetchPolicy]

    def can_do_without(self, manifest: Manifest) -> bool:
        """Imports and acceptances are the user's own, and stay."""
        outdone = (self._is_outdone(manifest, scope, day) for scope in manifest.scopes for day in scope.days)
        return manifest.format != IMPORTED and not manifest.empties_days and all(outdone)

    def _is_outdone(self, manifest: Manifest, scope: Scope, day: date) -> bool:
        entry, policy = self.ledgers.get(day, {}).get(scope.account), self.policies.get(scope.account)
        if entry is None or entry.imported:  # An import may be undone.
            return False
        is_settled = policy is None or day == CURRENT or policy.settled(day)
        is_needed = manifest.origin == entry.confirmed_by or (entry.word and scope.version == entry.word.kept)
        # A held day is asked for daily, and only the newest of those answers counts.
        is_held_again = entry.hold is not None and entry.version < scope.version < entry.hold.version
        return is_settled and (scope.version < entry.version or is_held_again) and not is_needed
