"""The console's reports and other tools' tables become the rows of a report's table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.sheets import Headers, grouped, is_from_a_loader, squash
from ad_assets.errors import Problem
from ad_assets.lake.conform import stamp
from ad_assets.lake.table import ColumnType
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.sources.amazon.catalogue import ReportType, column_kinds, snake_case
from ad_assets.sources.amazon.entities.portfolios import PORTFOLIO
from ad_assets.sources.amazon.imports.columns import check_headers, missing_grain, products_shown, synonym, without_unit
from ad_assets.sources.amazon.imports.profiles import CURRENCY_COLUMN, given_profile, profile_facts
from ad_assets.sources.amazon.imports.unified import (
    DATE_PARTS,
    PRODUCTS,
    Sieve,
    is_unified,
    product_of,
    three_part_date,
)
from ad_assets.spreadsheet import Field, Format, Identified, Rows, Sheet, SheetColumn, as_mask

_FORMATS: dict[ColumnType, Format] = {
    **{ColumnType.COUNT: "count", ColumnType.MONEY: "money", ColumnType.RATIO: "float", ColumnType.DATE: "date"}
}
_PROFILE = "profile_id"
_OF_THE_FETCH = ("api", "run_date")
_NAME_AN_ACCOUNT = {
    *("country", "countrycode", "marketplace", "marketplaceid", "profilename"),
    *("accountid", "accountname", "advertiserid", "advertisername", "advertiseraccountid", "advertiseraccountname"),
}


def table_rows(report: ReportType, profiles: Mapping[str, Profile], file: ImportFile) -> Iterator[pa.Table]:
    layout, repeats, sieve = _Layout(report, file), _Repeats(report), Sieve(report, file)
    owners: dict[tuple[str, str], set[str]] = defaultdict(set)
    for part in layout.read():
        if layout.is_from_a_loader:
            if _PROFILE not in part.values and len(profiles) > 1 and not (file.is_archived or file.options.marketplace):
                raise Problem(
                    "it is a loader's table, which holds all of a login's profiles, and has no column profile_id. "
                    "Add that column, which Fivetran has in campaign_history. Or, if all rows are this profile's, "
                    "say so with --marketplace and its country's code"
                )
            repeats.add(part)
        for stated, rows in grouped(part, (_PROFILE, "currency", "time_zone")):
            if not file.takes(profile_id := stated.get(_PROFILE) or given_profile(file)):
                continue
            if layout.is_unified and _PROFILE not in stated:
                profile, code = profiles.get(profile_id), stated.get("currency", "").upper() or None
                currency = profile.currency if profile else file.options.currency or code or ""
                if not len(
                    (rows := sieve.own(rows, code, currency, profile.country_code if profile else None)).values["date"]
                ):
                    continue
            for column in (column for column in rows.others if squash(column.header) in _NAME_AN_ACCOUNT):
                if not (layout.is_unified and squash(column.header) == "country"):
                    _check_one_owner(column, owners[profile_id, column.header], is_split=_PROFILE in stated)
            signs = [*(sign for _, sign in rows.currencies()), stated.get("currency", "")]
            signs += rows.values.get(CURRENCY_COLUMN, pa.array([])).unique().drop_null().to_pylist()
            facts = profile_facts(file, profile_id, profiles, signs, stated.get("time_zone"))
            values, added = _with_figures(report, rows, facts, file)
            yield stamp(layout.as_table(rows, values), {_PROFILE: profile_id} | added)
    repeats.check(file.name)
    file.warnings += sieve.left_out()


def _with_figures(
    report: ReportType, rows: Rows, facts: Mapping[str, Any], file: ImportFile
) -> tuple[dict[str, pa.Array], dict[str, object]]:
    """Returns the columns as a vendor's answer would fill them, and the values that are the same in every row."""
    values, length = dict(rows.values), len(rows.values["date"])

    def sources(window: int | None) -> dict[str, str]:
        names = {figure: snake_case(name) for figure, name in report.console_columns(window).items()}
        return {figure: name for figure, name in names.items() if name in values}

    shown = [days for days in (7, 14) if sources(days)]
    window = report.window(facts["type"]) or (shown[0] if len(shown) == 1 else None)
    values = {figure: values[name] for figure, name in sources(window).items()} | values
    if shown and not sources(window) and "sales" not in values:
        file.warnings.append(
            f"`sales` stays empty: its conversions are not those of the profile's window ({window or 'unknown'} days). "
            "Check that it is this ad product's report, or name the column with --column THEIRS=sales."
        )
    if "campaign_id" not in values and "campaign_name" in values:  # A name that stands for an id needs one spelling.
        values["campaign_name"] = pc.utf8_normalize(values["campaign_name"], "NFC")
    values |= {name: pa.nulls(length) for name in map(snake_case, report.required) if name not in values}
    added = {key: facts[key] for key in ("currency", "time_zone", "api")}
    return values, added | ({"attribution_days": window} if window and "attribution_days" not in values else {})


def _check_one_owner(column: SheetColumn, seen: set[str], is_split: bool) -> None:
    """Two marketplaces can share a currency, so that nothing else would tell."""
    seen.update(column.text().unique().drop_null().to_pylist())
    if len(seen) > 1 and not is_split:
        raise Problem(
            f"its column {column.header!r} has {' and '.join(sorted(seen)[:2])}, so it holds more than one profile. "
            "Save each as a file of its own, or add a column profile_id"
        )


class _Layout(Headers):
    """Identifies a file's columns, and keeps what its header says."""

    def __init__(self, report: ReportType, file: ImportFile) -> None:
        super().__init__(report.table, file)
        self._report = report
        self._ids = {snake_case(name) for name, kind in column_kinds().items() if kind == "id"} | {_PROFILE}
        self.is_from_a_loader = self.is_unified = False

    def name_of(self, header: str) -> str | None:
        return self.chosen(header) or self._by_us(header) or synonym(self._report, header)

    def is_header(self, cells: Sequence[str]) -> bool:
        return len(set(map(self.name_of, cells)) - {None}) + (DATE_PARTS[-1] in map(squash, cells)) > 1

    def identify(self, sheet: Sheet) -> Identified:
        def but_spend(header: str) -> str | None:
            """The API has both `cost` and `spend`. Where a file has only `Spend`, it is the cost."""
            return None if (name := self._by_us(header)) == "spend" else name

        known, others = self.sort(sheet, but_spend, lambda header: synonym(self._report, header), self._by_us)
        known = {name: column for name, column in known.items() if name not in _OF_THE_FETCH}
        if "date" not in known and (days := three_part_date(others) or _day_of_a_summary(others)):
            known["date"] = days
        headers, is_new = [column.header for column in sheet.columns], not self.file.is_lenient
        self.is_from_a_loader = is_from_a_loader(sheet)
        self.is_unified = is_new and is_unified(headers) and not self.is_from_a_loader
        check_headers(self._report, [column.header for column in others])
        if is_new:
            self._check_product(headers, has_ids=not self._ids.isdisjoint(known))
        needed = ["date", "cost"] if "cost" in self.table.by_name else ["date"]
        self.require(sheet, [name for name in needed if name not in known] + missing_grain(self._report, known))
        others = [replace(c, header=PORTFOLIO) if squash(c.header) == squash(PORTFOLIO) else c for c in others]
        return {self._field(name): column for name, column in known.items()}, others

    def _check_product(self, headers: Sequence[str], has_ids: bool) -> None:
        """The console's reports of Brands and of Display have the same columns, or nearly."""
        own, said, shown = product_of(self._report), self.file.options.ad_product, products_shown(headers)
        if said not in (None, own) or (shown == {"sp"} and own != "sp"):
            other = PRODUCTS["sp" if said in (None, own) else str(said)]
            raise Problem(f"it is of another ad product than {self.table.name}: {other}. Check the table's name")
        if not (said or has_ids or self.is_unified or own in shown):
            raise Problem(
                f"its columns do not show that it is of {PRODUCTS[own]}, and it may be of another ad product. "
                f"Check the table's name. If that is right, add --ad-product {own}"
            )

    def _by_us(self, header: str) -> str | None:
        """The console writes its rates on another scale than the API, and as `<5%`. They stay text."""
        name = self.own(header) or self.own(without_unit(header))
        return None if name and self.table.by_name[name].kind is ColumnType.RATIO and " " in header else name

    def _field(self, name: str) -> Field:
        written = "id" if name in self._ids else _FORMATS.get(self.table.by_name[name].kind, "text")
        adds_up, is_scope = name in ("cost", "clicks", "impressions"), name in (_PROFILE, "currency", "time_zone")
        return Field(name, written, name in ("date", "cost", _PROFILE), adds_up, is_scope)


def _day_of_a_summary(others: list[SheetColumn]) -> SheetColumn | None:
    """A summary of a single day is as good as a daily report. Its columns of days are taken out of `others`."""
    by_name = {squash(column.header): column for column in others}
    start, end = by_name.get("startdate"), by_name.get("enddate")
    if span := by_name.get("daterange"):
        start, end = (
            replace(span, cells=pc.replace_substring_regex(span.cells, cut, "")) for cut in (" - .*", ".* - ")
        )
    if not (start and end):
        return None
    end.refuse(
        as_mask(pc.not_equal(start.cells, end.cells)),
        "is not the row's first day, so this is a summary. Download the report by day.",
    )
    others[:] = [column for column in others if column.header not in (start.header, end.header)]
    return start


class _Repeats:
    """Finds a row that a loader has appended again with each of its syncs."""

    def __init__(self, report: ReportType) -> None:
        self._grain = [snake_case(name) for name in report.grain]
        self._hashes, self._rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]

    def add(self, rows: Rows) -> None:
        if any(name.endswith("_id") and name in rows.cells for name in self._grain):
            names = (
                "date",
                _PROFILE,
                *self._grain,
                "ad_group_name",
                "keyword",
                "keyword_text",
                "targeting",
                "match_type",
            )
            keys = pc.binary_join_element_wise(*(rows.cells[name].cells for name in names if name in rows.cells), "\n")
            self._hashes.append(np.fromiter(map(hash, keys.to_pylist()), np.int64))
            self._rows.append(rows.cells["date"].rows)

    def check(self, name: str) -> None:
        hashes, rows = np.concatenate(self._hashes), np.concatenate(self._rows)
        order = np.argsort(hashes, kind="stable")
        if len(repeated := np.flatnonzero(np.diff(hashes[order]) == 0)):
            first, second = rows[order[repeated[0] : repeated[0] + 2]]
            raise Problem(
                f"{name}, row {second}: it has the same date and {', '.join(self._grain)} as row {first}, and would "
                "count twice. Export only the newest sync's row of each."
            )
