"""Sources that have left the settings. The lake remembers their sections, so that their stored days still count."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import msgspec

from ad_assets.credentials import scrub
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import TableGroup
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source, SourceSettings
from ad_assets.engine.states import State
from ad_assets.errors import Problem
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.storage import ABSENT
from ad_assets.lake.table import Table

_KEY = "raw/ads/sources.json"
_REFERENCE = re.compile(r"(env|file|aws-secret):.*", re.DOTALL)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/]*@")

OpenSource = Callable[[str, Any], Source]
"""It opens a source from its name and the keys of its section."""


class _Section(msgspec.Struct):
    """The last section that declared these tables."""

    source: str
    keys: Any
    tables: list[str]


class _Undecided(FetchPolicy):
    def absence(self, day: date) -> State:
        return State.LOST


class RetiredSource(TableGroup):
    """A source with no table switched on, so that its days survey as `ended`."""

    tables = ()

    def __init__(self, source: Source, names: Collection[str], switched_off: Collection[str]) -> None:
        super().__init__(source.context)
        self.name, self.label, self.source = source.name, source.label, source
        self._declared = [table for table in source.declared_tables() if table.name in names]
        self._undecided = [
            each for each in self._declared if source.asks_when_removed and each.name not in switched_off
        ]

    def declared_tables(self) -> Sequence[Table]:
        return self._declared

    def policies(self, table: Table) -> Iterable[FetchPolicy]:
        return ()

    def policies_in_force(self, table: Table) -> Iterable[FetchPolicy]:
        return [_Undecided(why_lost=_question(table))] if table in self._undecided else []

    def troubles(self) -> Iterator[str]:
        for table in self._declared:
            summaries = self.lake.summaries(table)
            if table in self._undecided and any(each.currencies for each in summaries.values()):
                yield _question(table)
            if not self.lake.files(table) and self.context.archive.manifests(table, date.min, date.max):
                yield (
                    f"{table.name} has left the settings, and its files are gone while its archive is not. Bring them "
                    f"back with `ad-assets rebuild {table.name}`, or run `ad-assets forget --table {table.name}`."
                )

    def witnesses(self, table: Table) -> Sequence[Table]:
        return self.source.witnesses(table)

    def may_lack(self, table: Table, network: str) -> bool:
        return self.source.may_lack(table, network)

    def feeds(self) -> list[Feed]:
        return [feed for feed in self.source.feeds() if feed.table in self._declared]

    def account_details(self) -> Iterable[AccountDetails]:
        return self.source.account_details()


def _question(table: Table) -> str:
    return (
        f"[{table.name}] has left the settings, and its stored money still counts. If that is right, add the section "
        f"again with only `enabled = false`. If it was renamed, run `ad-assets forget --table {table.name}`."
    )


def retired_sources(lake: Lake, live: Sequence[Source], open_source: OpenSource) -> list[RetiredSource]:
    """Returns those that have left anything in the lake."""
    retired, switched_off = [], {name for source in live for name in source.switched_off}
    for section in _without(_read(lake)[0], live):
        folders = (lake.storage.names(f"{place}/{section.source}/") or () for place in ("tables", "raw"))
        if stored := {f"{section.source}.{name}" for names in folders for name in names}.intersection(section.tables):
            try:
                retired.append(RetiredSource(open_source(section.source, section.keys), stored, switched_off))
            except (Problem, ValueError) as error:
                raise Problem(
                    f"The stored days of {section.source} still count in ads.*, but the source cannot be opened: "
                    f"{error} To give those days up, run `ad-assets forget --table {section.source}`."
                ) from None
    return retired


@retry_on_change
def forget_sections(lake: Lake, names: Collection[str]) -> None:
    """Drops what is remembered of these tables."""
    before, tag = _read(lake)
    if (after := _without_tables(before, names)) != before:
        lake.storage.put(_KEY, msgspec.json.encode(after), expect=tag)


@retry_on_change
def remember_sections(lake: Lake, live: Sequence[Source], sections: Mapping[str, SourceSettings]) -> None:
    before, tag = _read(lake)
    after = _without(before, live) + [
        _Section(source.name, _public_keys(sections[source.name]), [table.name for table in source.declared_tables()])
        for source in live
    ]
    if after != before:
        lake.storage.put(_KEY, msgspec.json.encode(after), expect=tag)


def _public_keys(section: SourceSettings) -> Any:
    """Returns the keys as the settings file has them, without any secret or the way to one."""

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: public(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(public, value))
        if isinstance(value, str):
            return "env:WITHHELD" if _REFERENCE.fullmatch(value) else _LOGIN_IN_URL.sub("", scrub(value))
        return value

    return public(section.model_dump(mode="json", by_alias=True, exclude_defaults=True))


def _without(sections: list[_Section], live: Sequence[Source]) -> list[_Section]:
    return _without_tables(sections, {table.name for source in live for table in source.declared_tables()})


def _without_tables(sections: list[_Section], names: Collection[str]) -> list[_Section]:
    left = ((section, [name for name in section.tables if name not in names]) for section in sections)
    return [_Section(section.source, section.keys, kept) for section, kept in left if kept]


@retry_on_change
def _read(lake: Lake) -> tuple[list[_Section], str]:
    if (opened := lake.storage.open(_KEY)) is None:
        return [], ABSENT
    try:
        return msgspec.json.decode(opened.file.read(), type=list[_Section]), opened.tag
    except msgspec.DecodeError as error:
        raise Problem(
            f"{lake.storage.url}/{_KEY} is damaged ({error}). Restore it from a backup, or delete it: then the "
            "sources that are no longer in the settings stop counting in ads.*."
        ) from None
