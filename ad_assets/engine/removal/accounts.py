"""Removes the forgotten accounts from one source's tables and archive."""

import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.checks.rows import without_accounts
from ad_assets.engine.events import Event
from ad_assets.engine.rebuild import archived_answers
from ad_assets.engine.removal.days import drop_rows, others_slices, rewrite_day
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import Archive, Archived, Manifest
from ad_assets.lake.ledger import History, Ledger, Review
from ad_assets.lake.query import View, sql
from ad_assets.lake.table import Table
from ad_assets.threads import side_by_side

_UPLOADED_WITHIN = timedelta(hours=1)
"""A younger payload without a manifest may be another account's, from a run that is about to write one."""


def stored_rows(source: Source, tables: Sequence[Table]) -> dict[str, Counter[str]]:
    """Returns how many rows the lake holds, by account and table. Accounts that only the archive knows have none."""
    answers = source.context.archive.contents(tables).answers
    found = {scope.account: Counter[str]() for answer in answers for scope in answer.manifest.scopes if scope.account}
    files = side_by_side(source.lake.files, tables)
    for table in tables:
        if table.account:
            ledgers = source.lake.ledgers(table, files=files[table])
            counts = [(a, entry.rows) for ledger in ledgers.values() for a, entry in ledger.items()]
        elif table.owner and files[table]:
            owner = f'coalesce("{table.owner}", $name)'
            query = f'SELECT {owner}, count(*) FROM "{table.source}"."{table.short_name}" GROUP BY 1'
            rows = sql(source.lake, query, {table.name: View(table)}, {"name": table.short_name})
            counts = list(zip(*rows.to_pydict().values(), strict=True))
        else:
            continue
        for account, count in counts:
            found.setdefault(account, Counter())[table.name] += count
    return found


def archived_owners(source: Source, tables: Sequence[Table]) -> set[str]:
    """Returns the accounts that have rows in any archived answer of a table that is not kept by account."""
    archive, found = source.context.archive, set[str]()
    for table, _, manifest in archive.contents([table for table in tables if table.owner]).answers:
        with suppress(Problem):
            for stream in source.decode(table, manifest, archive.payloads(manifest)) if manifest.format else ():
                found.update(name for rows in stream if len(rows) for name in rows[table.owner].drop_null().to_pylist())
    return found


def check_archive(source: Source, tables: Sequence[Table], scratch: Path) -> None:
    """Refuses unless every answer that other accounts share can be taken apart. It writes only scratch files."""
    if tables and not any(table.account or table.owner for table in source.declared_tables()):
        raise BadUsage(
            f"The tables of {source.name} are not kept by account, so nothing was changed. "
            f"`ad-assets forget --table {source.name}` removes them all."
        )
    archive = source.context.archive
    side_by_side(archive.check_logs, tables)
    for answer in archive.contents(tables).answers:
        if not _is_theirs(source, answer):
            try:
                _redacted(source, answer, scratch)
            except Problem as problem:
                raise Problem(f"Nothing was changed, since {answer.key} cannot be taken apart. {problem}") from None


def clear_archive(source: Source, tables: Sequence[Table], scratch: Path) -> Counter[str]:
    """Returns how many files of each kind were changed."""
    archive, gone, done = source.context.archive, source.forgotten, Counter[str]()
    contents = archive.contents(tables)
    theirs = [each for each in contents.answers if _is_theirs(source, each)]
    orphans = {each.key: each.modified < (now() - _UPLOADED_WITHIN).timestamp() for each in contents.orphans()}
    # The manifests go last, so that a killed command finds their payloads again.
    payloads = [key for each in theirs for key in each.manifest.payloads]
    side_by_side(archive.storage.delete, payloads + [key for key, is_old in orphans.items() if is_old])
    side_by_side(archive.storage.delete, [each.key for each in theirs])
    done["archived answers deleted"] += len(theirs)
    done["unfinished uploads left, which may be anyone's: run this again in an hour"] += list(orphans.values()).count(
        False
    )
    for answer in (each for each in contents.answers if not _is_theirs(source, each)):
        if redacted := _redacted(source, answer, scratch):
            archive.overwrite(answer, *redacted)
            done["archived answers rewritten"] += 1

    def clear_logs(table: Table) -> None:
        archive.rewrite_changes(table, lambda account, changes: [] if account in gone else changes)

    side_by_side(clear_logs, tables)
    for table, keys in side_by_side(archive.displaced, tables).items():
        for key in keys:
            _clear_displaced(archive, table, key, gone)
    return done


def clear_tables(source: Source, tables: Sequence[Table], scratch: Path) -> int:
    """Returns how many files were written again."""
    lake, gone, archive = source.lake, source.forgotten, source.context.archive

    def without_entries(ledger: Ledger, history: History) -> tuple[Ledger, History]:
        return {a: e for a, e in ledger.items() if a not in gone}, {a: h for a, h in history.items() if a not in gone}

    def days_of(table: Table) -> list[date]:
        if table.account:
            return [day for day, ledger in lake.ledgers(table).items() if not gone.isdisjoint(ledger)]
        return list(lake.files(table)) if table.owner else []

    def rewrite(file: tuple[Table, date]) -> bool:
        if file[0].account:
            return rewrite_day(lake, *file, scratch, without_entries)
        return drop_rows(lake, *file, gone, scratch)

    def clear_reviews(table: Table) -> None:
        archive.rewrite_reviews(table, lambda _, account, review: Review() if account in gone else review)

    side_by_side(clear_reviews, [table for table in tables if table.account])
    days = side_by_side(days_of, tables, lake.requests_at_once)
    files = [(table, day) for table in tables for day in days[table]]
    return sum(side_by_side(rewrite, files, lake.requests_at_once).values())


def judged_again(run: Run, source: Source, table: Table, can_be_read: bool) -> Iterator[Event]:
    """A table without accounts holds a day for all its owners at once. Without the forgotten ones it may pass."""
    archive, ledgers = source.context.archive, source.lake.ledgers(table)
    held = [
        day
        for day, reviews in archive.reviews(table).items()
        if day in ledgers and (hold := reviews[""].hold) and hold.version >= ledgers[day][""].version
    ]

    def cleared(day: date, _: str, review: Review) -> Review:
        if day in ledgers:
            return Review(word=review.word and ledgers[day][""].word)
        if hold := review.hold:  # The day's file is gone, and a rebuild must still keep that answer out.
            amounts = others_slices(hold.amounts, source.forgotten)
            hold = replace(hold, amounts=amounts, reason="A newer answer was not believed.")
        return Review(hold, review.word)

    archive.rewrite_reviews(table, cleared)
    if held and can_be_read:
        yield from archived_answers(run, source, table, min(held), max(held))


def _is_theirs(source: Source, answer: Archived) -> bool:
    return all(scope.account in source.forgotten for scope in answer.manifest.scopes)


def _redacted(source: Source, answer: Archived, scratch: Path) -> tuple[Manifest, Sequence[Path | bytes] | None] | None:
    """Returns the manifest and the payloads without the forgotten accounts, or None if they are not in it."""
    archive, (table, _, manifest) = source.context.archive, answer
    scopes = [scope for scope in manifest.scopes if scope.account not in source.forgotten]
    if redacted := source.redacted(table, manifest, archive.payloads(manifest), scratch):
        return replace(redacted.manifest, scopes=scopes), redacted.payloads
    is_shared = scopes != manifest.scopes or (table.owner and not table.account)
    if is_shared and manifest.payloads and type(source).redacted is Source.redacted:
        raise Problem(f"It holds other accounts too, and the source {source.name} has no way to do that.")
    return None if scopes == manifest.scopes else (replace(manifest, scopes=scopes), None)


def _clear_displaced(archive: Archive, table: Table, key: str, gone: Collection[str]) -> None:
    """A copy that is too damaged to read may hold anyone's rows."""
    try:
        rows, content = pq.read_table(archive.open(key)), io.BytesIO()
    except (pa.ArrowException, OSError):
        archive.storage.delete(key)
        return
    pq.write_table(without_accounts(table, rows, gone).replace_schema_metadata(), content)
    archive.storage.put(key, content.getvalue())
