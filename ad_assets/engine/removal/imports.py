"""Undoes an import: its days become what they would be if the file had never come."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from ad_assets.days import describe
from ad_assets.engine.imports.archived import ArchivedImport
from ad_assets.engine.removal.days import rewrite_day
from ad_assets.engine.removal.proof import check_sound, offer_archived, restorable
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest
from ad_assets.lake.ledger import Change, Entry, History, Ledger, Review
from ad_assets.lake.table import Table


class Undoing:
    """The import stays in the archive until `finish`, so that a killed command finds it again."""

    def __init__(self, source: Source, table: Table, imported: ArchivedImport) -> None:
        self._source, self._table, self._imported, self._lake = source, table, imported, source.lake
        self._origins = {manifest.origin for manifest in imported.manifests.values()}
        self._versions = {scope.version for manifest in imported.manifests.values() for scope in manifest.scopes}

    def check(self, scratch: Path) -> None:
        """Refuses unless the answers that the import has displaced can still be read."""
        source, table, days = self._source, self._table, self._imported.days
        check_sound(self._lake, [table], days[0], days[-1])
        reviews = source.context.archive.reviews(table, self._review_without)
        offers, lost = restorable(source, table, days, scratch, self._is_earlier, reviews), set()
        for day, (ledger, history) in self._lake.of_files(table, days, lambda f: (f.ledger, f.history)).items():
            for account in (account for account, entry in ledger.items() if entry.origin in self._origins):
                earlier, offer = self._others(history.get(account, [])), offers.get((day, account))
                if earlier and (offer is None or offer.totals != earlier[-1].totals):
                    lost.add(day)
        if lost:
            raise Problem(
                f"Nothing was changed: the archive has no sound copy of what the import replaced in {table.name} for "
                f"{describe(lost)}. Restore it from a backup, or fetch those days with `sync --from --to` first."
            )

    def undo(self, run: Run) -> None:
        """What the import displaced comes back first. The answers that it held out are then judged against that."""
        archive, table, days = self._source.context.archive, self._table, self._imported.days
        archive.rewrite_changes(table, lambda _, changes: self._others(changes))
        archive.rewrite_reviews(table, lambda _day, _account, review: self._review_without(review))
        for day in days:
            rewrite_day(self._lake, table, day, run.scratch, self._without_import)
        run.touched[table].update(days)
        offer_archived(run, self._source, table, days, self._is_earlier)
        offer_archived(run, self._source, table, days, lambda manifest: manifest.origin not in self._origins)

    def finish(self) -> None:
        """Removes the import, and the files of the days that it alone had brought."""
        lake, table = self._lake, self._table
        for day in (day for day, ledger in lake.ledgers(table, self._imported.days).items() if not ledger):
            lake.storage.delete(lake.key(table, day))
        for key, manifest in self._imported.manifests.items():
            self._source.context.archive.remove(key, manifest.payloads)

    def _is_earlier(self, manifest: Manifest) -> bool:
        return manifest.origin not in self._origins and manifest.scopes[0].version < max(self._versions)

    def _without_import(self, ledger: Ledger, history: History) -> tuple[Ledger, History]:
        """An entry that the vendor has written since stays, and so do its rows."""
        steps: History = defaultdict(list, {a: kept for a, all in history.items() if (kept := self._others(all))})
        left = {
            a: self._cleansed(e, history.get(a, []), steps[a])
            for a, e in ledger.items()
            if e.origin not in self._origins
        }
        return left, {account: kept for account, kept in steps.items() if kept}

    def _cleansed(self, entry: Entry, history: list[Change], others: list[Change]) -> Entry:
        review = self._review_without(Review(entry.hold, entry.word))
        entry = replace(entry, hold=review.hold, word=review.word)
        if entry.newest_empty in self._versions:
            entry = replace(entry, newest_empty="")
        if entry.confirmed_by in self._origins:
            entry = replace(entry, confirmed=[], confirmed_by="")
        if others and others != history:
            entry = replace(entry, first_stored_at=others[0].at, changed_at=others[-1].at, most={}, baseline={})
        return entry

    def _others(self, changes: list[Change]) -> list[Change]:
        return [change for change in changes if change.origin not in self._origins]

    def _review_without(self, review: Review) -> Review:
        """Drops what was decided about the import, or in its favour."""
        hold, word = review.hold, review.word
        if hold and not self._versions.isdisjoint((hold.version, hold.kept)):
            hold = None
        if word and (word.version in self._versions or (word.refused and word.kept in self._versions)):
            word = None
        return Review(hold, word)
