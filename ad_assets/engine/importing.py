"""Files that users already have join the path at decode."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from tempfile import NamedTemporaryFile

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.days import describe, now, today
from ad_assets.engine.checks import DayChecker, dates_of
from ad_assets.engine.events import Answer, Event, Progress
from ad_assets.engine.source import ImportOptions, Source
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.conform import Rejected, conform
from ad_assets.lake.ledger import Entry, Rank, version
from ad_assets.lake.table import Table

IMPORTED = "import"


@dataclass
class ImportedFile:
    path: Path
    account: str
    answer: Manifest
    entries: dict[date, Entry]
    verdicts: dict[date, str]
    """"new", "replaces", "unchanged" or "outranked"."""

    @property
    def days_to_load(self) -> list[date]:
        return [day for day, verdict in self.verdicts.items() if verdict in ("new", "replaces")]


def examine(
    source: Source, table: Table, paths: Sequence[Path], options: ImportOptions, displace: bool
) -> tuple[list[ImportedFile], list[Problem]]:
    """What the files hold and what would change. A file with any problem is left out whole."""
    files, problems = [], []
    for path in dict.fromkeys(paths):
        try:
            files.append(_examine(source, table, path, options, displace))
        except BadUsage:
            raise
        except Problem as problem:
            named = str(problem) if path.name in str(problem) else f"{path}: {str(problem).rstrip('.')}."
            problems.append(Problem(f"{named} Nothing of this file was loaded."))
    clashing = set()
    for position, one in enumerate(files):
        for other in files[:position]:
            shared = one.entries.keys() & other.entries.keys() if one.account == other.account else set()
            if shared:
                clashing |= {one.path, other.path}
                message = f"{other.path} and {one.path} both hold {describe(shared)} for account {one.account}."
                problems.append(Problem(f"{message} Neither was loaded: import only one of them."))
    return [file for file in files if file.path not in clashing], problems


def answers(table: Table, files: Sequence[ImportedFile], scratch: Path) -> Iterator[Event]:
    for file in files:
        if days := file.days_to_load:
            yield Progress(f"{table.name}: importing {file.path}")
            copy = Path(shutil.copyfile(file.path, scratch / uuid.uuid4().hex))
            manifest = replace(file.answer, scopes=[replace(file.answer.scopes[0], days=days)])
            suffix = "".join(part for part in file.path.suffixes[-2:] if part[1:].isalnum())
            yield Answer(table, manifest, [copy], f".import{suffix}")


def decode_import(
    source: Source, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
) -> Iterator[Stream]:
    (payload,) = payloads
    with NamedTemporaryFile(dir=scratch) as copy:
        payload.download(copy.name, buffer_size=8 << 20)
        options = ImportOptions(**manifest.facts["options"])
        yield from ([rows] for rows in source.read_file(table, Path(copy.name), manifest.facts["name"], options)[1])


def _examine(source: Source, table: Table, path: Path, options: ImportOptions, displace: bool) -> ImportedFile:
    account, batches = source.read_file(table, path, str(path), options)
    scope = Scope(account, [], version(Rank.VENDOR if displace else Rank.IMPORT, now()), open_from=today())
    facts = {"name": path.name, "options": asdict(options) | {"account": account}}
    answer = Manifest(scopes=[scope], fetched_at=now(), format=IMPORTED, facts=facts)
    checker = DayChecker(table, answer)
    for rows, days in _checked(table, iter(batches)):
        checker.scopes |= {(day, account): scope for day in days}
        checker.check(rows)
    entries = {day: entry for day, _, entry in sorted(checker.entries(), key=lambda found: found[0])}
    if not entries:
        raise Problem("it has no rows")
    if future := [day for day in entries if (day - today()).days > 1]:
        raise Problem(f"it holds days in the future ({describe(future)}). Check its dates and --date-order")
    stored = {day: ledger.get(account) for day, ledger in source.lake.ledgers(table, entries).items()}
    verdicts = {day: _verdict(stored.get(day), entry, displace) for day, entry in entries.items()}
    if clashes := [day for day, verdict in verdicts.items() if verdict == "clashes"]:
        raise Problem(
            f"another file was imported for {describe(clashes)} and account {account}. Use --replace to displace it"
        )
    return ImportedFile(path, account, answer, entries, verdicts)


def _checked(table: Table, batches: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, list[date]]]:
    seen = 0
    for rows in batches:
        try:
            days = dates_of(table, rows)[1] if rows.num_rows else []
            conform(table, rows.drop_columns("date"))
        except Rejected as rejection:
            raise Problem(
                f"row {seen + rejection.row + 1}: {rejection}. Correct it, or check the table's name"
            ) from None
        seen += rows.num_rows
        yield rows, days


def _verdict(stored: Entry | None, offered: Entry, displace: bool) -> str:
    if stored is None:
        return "new"
    if stored.digest == offered.digest:
        return "unchanged"
    if displace:
        return "replaces"
    return "clashes" if ".import" in stored.origin else "outranked"
