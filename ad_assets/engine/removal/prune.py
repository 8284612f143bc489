"""Finds and removes the archived answers that nothing rests on any more."""

from collections import Counter
from datetime import date
from typing import NamedTuple

from ad_assets.days import CURRENT, DAY, now
from ad_assets.engine.imports.archived import IMPORTED
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source
from ad_assets.engine.survey import Survey
from ad_assets.lake.archive import Archived, ArchiveListing, Manifest, Scope
from ad_assets.lake.ledger import Ledger
from ad_assets.threads import side_by_side


class Prunable(NamedTuple):
    """What `prune` would remove of one source, and how many answers each table has."""

    answers: list[Archived]
    payloads: list[str]
    total: Counter[str]


def prunable(source: Source, unsettled_too: bool) -> Prunable:
    contents = source.context.archive.contents(source.declared_tables())
    answers = []
    for table in dict.fromkeys(answer.table for answer in contents.answers):
        # An older answer is the only way back for a day whose own has gone from the archive.
        own = [answer for answer in contents.answers if answer.table is table]
        intact = {each.manifest.origin for each in own if contents.payloads.keys() >= set(each.manifest.payloads)}
        days = _Days(
            source.lake.ledgers(table, damaged={}), intact, {} if unsettled_too else Survey(source, table).policies
        )
        answers += [answer for answer in own if days.can_do_without(answer.manifest)]
    keys = {answer.key for answer in answers}
    left = ArchiveListing([answer for answer in contents.answers if answer.key not in keys], contents.payloads)
    theirs = {key for answer in answers for key in answer.manifest.payloads}
    # A young payload without a manifest may be about to get one.
    payloads = [each.key for each in left.orphans() if each.key in theirs or each.modified < (now() - DAY).timestamp()]
    return Prunable(answers, payloads, Counter(answer.table.name for answer in contents.answers))


def prune(source: Source, found: Prunable) -> None:
    """Manifests go first, so that none is left whose payloads are gone."""
    for keys in ([answer.key for answer in found.answers], found.payloads):
        side_by_side(source.lake.storage.delete, keys)


class _Days(NamedTuple):
    ledgers: dict[date, Ledger]
    intact: set[str]
    policies: dict[str, FetchPolicy]

    def can_do_without(self, manifest: Manifest) -> bool:
        """Imports and acceptances are the user's own, and stay."""
        outdone = (self._is_outdone(manifest, scope, day) for scope in manifest.scopes for day in scope.days)
        return manifest.format != IMPORTED and not manifest.accepted and all(outdone)

    def _is_outdone(self, manifest: Manifest, scope: Scope, day: date) -> bool:
        entry, policy = self.ledgers.get(day, {}).get(scope.account), self.policies.get(scope.account)
        if entry is None or entry.imported or entry.origin not in self.intact:  # an import may be undone
            return False
        is_settled = policy is None or day == CURRENT or policy.settled(day)
        is_needed = manifest.origin == entry.confirmed_by or (entry.word and scope.version == entry.word.kept)
        return is_settled and scope.version < entry.version and not is_needed
