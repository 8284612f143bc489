"""Removes accounts from one source's tables, archive and working state."""

import io
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from ad_assets.engine.checks.rows import without_accounts
from ad_assets.engine.removal.days import drop_entries, drop_rows
from ad_assets.engine.source import Source
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import Archive, Archived
from ad_assets.lake.findings import Finding
from ad_assets.lake.lake import notes_name
from ad_assets.lake.query import View, sql
from ad_assets.lake.table import Table
from ad_assets.threads import side_by_side


def stored_rows(source: Source) -> dict[str, Counter[str]]:
    """By account and table: how many rows the lake holds."""
    found: dict[str, Counter[str]] = {}
    for table in source.declared_tables():
        if table.account:
            counts = [(a, entry.rows) for ledger in source.lake.ledgers(table).values() for a, entry in ledger.items()]
        elif table.owner and source.lake.files(table):
            query = f'SELECT "{table.owner}", count(*) FROM {table.name} GROUP BY 1'
            counts = list(zip(*sql(source.lake, query, {table.name: View(table)}).to_pydict().values(), strict=True))
        else:
            continue
        for account, rows in counts:
            found.setdefault(account, Counter())[table.name] += rows
    return found


def check_can_forget(source: Source) -> None:
    if not any(table.account or table.owner for table in source.declared_tables()):
        raise BadUsage(
            f"The tables of {source.name} are not kept by account, so nothing was changed. Take the rows out of its "
            f"files, run `sync`, and delete raw/{source.name}/ in the lake."
        )


def forget_accounts(source: Source, scratch: Path) -> Counter[str]:
    """Those that are listed as `source.forgotten`. Returns how many files of each kind were changed."""
    done = Counter[str]()
    _clear_archive(source, scratch, done)
    for table in source.declared_tables():
        done["day files rewritten"] += _clear_table(source, table, scratch)
    source.forget_state()
    return done


def _clear_archive(source: Source, scratch: Path, done: Counter[str]) -> None:
    archive, gone = source.context.archive, source.forgotten
    contents = archive.contents(source.declared_tables())
    theirs = [each for each in contents.answers if all(scope.account in gone for scope in each.manifest.scopes)]
    side_by_side(lambda key: archive.remove(key, ()), [each.key for each in theirs])
    done["archived answers deleted"] += len(theirs)
    their_keys = {each.key for each in theirs}
    contents = contents._replace(answers=[each for each in contents.answers if each.key not in their_keys])
    side_by_side(archive.storage.delete, [orphan.key for orphan in contents.orphans()])
    for answer in contents.answers:
        done["archived answers rewritten"] += _redact(source, answer, scratch)
    for table in source.declared_tables():
        archive.rewrite_logs(table, lambda account, _: account not in gone)
        for key in archive.displaced(table):
            _clear_displaced(archive, table, key, gone)


def _redact(source: Source, answer: Archived, scratch: Path) -> bool:
    archive, (table, key, manifest) = source.context.archive, answer
    scopes = [scope for scope in manifest.scopes if scope.account not in source.forgotten]
    redacted = source.redacted(table, manifest, map(archive.open, manifest.payloads), scratch)
    if redacted:
        archive.keep(key, replace(redacted.manifest, scopes=scopes), redacted.payloads)
    elif scopes != manifest.scopes:
        if manifest.payloads and type(source).redacted is Source.redacted:
            raise Problem(f"{key} holds other accounts too, and the source {source.name} cannot take them apart.")
        archive.storage.put(key, msgspec.json.encode(replace(manifest, scopes=scopes)))
    return bool(redacted) or scopes != manifest.scopes


def _clear_displaced(archive: Archive, table: Table, key: str, gone: Collection[str]) -> None:
    """A copy that is too damaged to read may hold anyone's rows."""
    try:
        rows, content = pq.read_table(archive.open(key)), io.BytesIO()
    except (pa.ArrowException, OSError):
        archive.storage.delete(key)
        return
    pq.write_table(without_accounts(table, rows, gone).replace_schema_metadata(), content)
    archive.storage.put(key, content.getvalue())


def _clear_table(source: Source, table: Table, scratch: Path) -> int:
    lake, gone = source.lake, source.forgotten
    lake.update_state(notes_name(table), list[Finding], lambda notes: {a: n for a, n in notes.items() if a not in gone})
    if table.account:
        days = [day for day, ledger in lake.ledgers(table).items() if not gone.isdisjoint(ledger)]
        side_by_side(
            lambda day: drop_entries(lake, table, day, gone, lambda a, _: a not in gone, scratch),
            days,
            lake.requests_at_once,
        )
    else:
        days = list(lake.files(table)) if table.owner else []
        side_by_side(lambda day: drop_rows(lake, table, day, gone, scratch), days, lake.requests_at_once)
    return len(days)
