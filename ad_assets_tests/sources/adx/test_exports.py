import csv
import gzip
import io
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.engine.imports.file import ImportFile, ImportOptions
from ad_assets.errors import Problem
from ad_assets.lake.ledger import FORMAT
from ad_assets.sources.adx.imports import read_import
from ad_assets.sources.adx.settings import AdxReportSettings
from ad_assets.sources.adx.tables import own_report, revenue_report

REVENUE = revenue_report()
STAMPED = ["network_code", "currency", "time_zone"]
ROWS = [
    (
        date(2026, 4, 3),
        "news.example",
        "Smartphone",
        "21700000001",
        "top, wide",
        12,
        431000,
        Decimal("1234.56"),
    ),
    (date(2026, 4, 13), "(Not applicable)", "Desktop", "21700000002", "Total", 0, 15, Decimal("0.07")),
    (date(2026, 4, 13), "blog.example", "Tablet", "21700000003", "side (300)", 1500, 1234, Decimal("-27.78")),
]
UI = ["Date", "Site", "Device category", "Ad unit ID", "Ad unit"]
UI += ["Ad Exchange clicks", "Ad Exchange impressions", "Ad Exchange revenue"]
OURS = ["date", "site", "device_category", "ad_unit_id", "ad_unit_name", "clicks", "impressions", "revenue"]
SOAP = [
    *(f"Dimension.{name}" for name in ("DATE", "SITE_NAME", "DEVICE_CATEGORY_NAME", "AD_UNIT_ID", "AD_UNIT_NAME")),
    *(f"Column.AD_EXCHANGE_LINE_ITEM_LEVEL_{name}" for name in ("CLICKS", "IMPRESSIONS", "REVENUE")),
]
OLD_SOAP = [
    *(f"Dimension.AD_EXCHANGE_{n}" for n in ("DATE", "SITE_NAME", "DEVICE_CATEGORY", "DFP_AD_UNIT_ID", "DFP_AD_UNIT")),
    *(f"Column.AD_EXCHANGE_{name}" for name in ("CLICKS", "IMPRESSIONS", "ESTIMATED_REVENUE")),
]
PROPERTIES = [
    ["Report name", "Daily"],
    ["Publisher network", "Example Media (1234567)"],
    ["Report currency", "EUR"],
    ["Time zone", "Europe/Berlin"],
    [],
]
FLAGS = {"account": "1234567", "currency": "EUR", "time_zone": "Europe/Berlin"}
NO_FLAGS = dict.fromkeys(FLAGS)


def as_csv(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue().encode()


def as_xlsx(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def in_micros(rows):
    return [[*row[:-1], int(row[-1] * 10**6)] for row in rows]


def with_total(rows):
    return [*rows, ["Total", "", "", "", "", *(sum(row[i] for row in rows) for i in (5, 6, 7))]]


def formatted(rows, day_format, marks=".,"):
    swap = str.maketrans(".,", marks)
    return [
        [row[0] if row[0] == "Total" else row[0].strftime(day_format), *row[1:5]]
        + [f"{number:,}".translate(swap) for number in row[5:]]
        for row in rows
    ]


def tuples(export):
    names = [name for name in export.column_names if name not in STAMPED]
    names.sort(key=lambda name: OURS.index(name) if name in OURS else len(OURS))
    return [tuple(row.values()) for row in export.select(names).to_pylist()]


def stamps(export):
    return tuple(export[name][0].as_py() for name in STAMPED)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "archived"

    def read(content, report=REVENUE, written_in=FORMAT, **flags):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        file = ImportFile(path, "april.csv", ImportOptions(**FLAGS | flags), written_in=written_in)
        return pa.concat_tables(read_import(report, [], file))

    return read


LEGACY = [*UI[:-1], "Ad Exchange revenue (€)"]
FORMS = {
    "SOAP": lambda rows: as_csv([SOAP, *in_micros(rows)]),
    "SOAP, gzipped, with its own ids": lambda rows: gzip.compress(
        as_csv([[*SOAP, "Dimension.DEVICE_CATEGORY_ID"], *([*row, 30000] for row in in_micros(rows))])
    ),
    "SOAP with a total": lambda rows: as_csv([SOAP, *in_micros(with_total(rows))]),
    "SOAP before 2023": lambda rows: as_csv([OLD_SOAP, *in_micros(rows)]),
    "our own names": lambda rows: as_csv([OURS, *rows]),
    "UI": lambda rows: as_csv([UI, *rows]),
    "UI with properties": lambda rows: as_csv([*PROPERTIES, UI, *rows]),
    "UI workbook": lambda rows: as_xlsx(PROPERTIES, [UI, *([*r[:3], int(r[3]), *r[4:]] for r in rows)]),
    "legacy": lambda rows: as_csv([LEGACY, *formatted(with_total(rows), "%m/%d/%y")]),
    "legacy workbook": lambda rows: as_xlsx([LEGACY, *with_total(rows)]),
    "saved again in German": lambda rows: (
        b"\xef\xbb\xbf"
        + as_csv([[label.upper() for label in LEGACY], [], *formatted(with_total(rows), "%d.%m.%Y", ",.")], ";")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(read, form):
    export = read(FORMS[form](ROWS))
    assert tuples(export) == ROWS
    assert sum(export["revenue"].to_pylist()) == Decimal("1206.85")
    assert sorted(export.column_names) == sorted(OURS + STAMPED)
    assert export.select(OURS).schema.types == [
        pa.date32(),
        *[pa.string()] * 4,
        *[pa.int64()] * 2,
        pa.decimal128(18, 6),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_report_has_no_rows(read, form):
    assert tuples(read(FORMS[form]([]))) == []


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.sampled_from(list(FORMS)),
    st.lists(
        st.tuples(
            st.dates(date(2010, 1, 1), date(2030, 1, 1)),
            *[st.text('ab,;"\t\né', max_size=6).map("x{}x".format)] * 2,
            st.integers(1, 10**12).map(str),
            st.sampled_from(["Total", "Date", "a (0)"]),
            *[st.integers(0, 10**9)] * 2,
            st.decimals(-(10**6), 10**9, places=2),
        ),
        max_size=6,
    ),
)
def test_any_rows_survive_any_form(read, form, rows):
    rows = [*rows, ROWS[1]]  # whose 13th and 0.07 settle the spelling
    assert tuples(read(FORMS[form](rows))) == rows


@pytest.mark.parametrize(
    ("header", "revenue"), [("Column.AD_EXCHANGE_REVENUE", "17.403"), ("Ad Exchange revenue", "17403000")]
)
def test_the_header_decides_the_unit(read, header, revenue):
    assert tuples(read(f"Date,{header}\n2026-04-03,17403000"))[0][1] == Decimal(revenue)


@pytest.mark.parametrize(
    ("headers", "cells", "leaves"),
    [
        ("Dimension.AD_UNIT_NAME", ["top (1) » leaf (2)", "top (1)"], [("2", "leaf"), ("1", "top")]),
        ("Ad unit", ["top\xa0(1)\xa0»\xa0leaf\xa0(2)"], [("2", "leaf")]),
        ("Ad unit,Ad unit ID", ["top (1),1", "side (300),2"], [("1", "top"), ("2", "side (300)")]),
        ("Ad unit (all levels)", ["top » side (300)", "top"], [("side (300)",), ("top",)]),
        ("Ad unit (all levels),Ad unit ID (all levels)", ["top » leaf,1 » 2"], [("2", "leaf")]),
        (
            "Ad unit 1,Ad unit 2,Ad unit ID 1,Ad unit ID 2",
            ["top,leaf,1,2", "top,N/A,1,N/A", "other,-,3,-"],
            [("2", "leaf"), ("1", "top"), ("3", "other")],
        ),
    ],
)
def test_nested_ad_units_give_their_leaf(read, headers, cells, leaves):
    text = f"Date,{headers},Ad Exchange revenue\n" + "".join(f"2026-04-03,{cell},1\n" for cell in cells)
    assert [row[1:-1] for row in tuples(read(text))] == leaves


def test_other_tables_have_other_fields_and_unknown_columns_follow_as_text(read):
    report = own_report(
        "own", AdxReportSettings(dimensions=[], metrics=["AD_EXCHANGE_CTR", "AD_EXCHANGE_AVERAGE_ECPM"])
    )
    text = "Order,Date,Ad Exchange CTR,Ad Exchange average eCPM (€)\n007,2026-04-03,2.5%,1.50\nTotal,,9%,99\n"
    export = read(text, report)
    assert export["Order"].to_pylist() == ["007"]
    assert tuples(export) == [(date(2026, 4, 3), 0.025, Decimal("1.5"), "007")]


def test_a_portuguese_one_day_report_needs_no_date_column_and_no_flags(read):
    properties = [
        ["Rede do publisher", 1234567],
        ["Moeda do relatório", "BRL"],
        ["Fuso horário", "America/Sao_Paulo"],
        ["Período", "set. 10, 2026"],
    ]
    export = read(as_xlsx(properties, [["Site", "Receita do Ad Exchange"], ["a", 1.234]]), **NO_FLAGS)
    assert tuples(export) == [(date(2026, 9, 10), "a", Decimal("1.234"))]
    assert stamps(export) == ("1234567", "BRL", "America/Sao_Paulo")


@pytest.mark.parametrize("dimension", ["Site", "Country"])
@pytest.mark.parametrize("label", ["Total", ""])
def test_a_total_is_not_loaded_from_a_report_without_dates(read, dimension, label):
    text = f"Date range,2026-09-10\n\n{dimension},Ad Exchange revenue,CTR\na,1.5,1\n-,2,1\n{label},3.5,1"
    assert read(text)["revenue"].to_pylist() == [Decimal("1.5"), 2]


def test_a_total_may_differ_by_the_rounding_of_its_rows_and_no_more(read):
    text = "Date,Ad Exchange revenue\n" + "2026-04-03,0.10\n" * 10
    assert len(read(text + "Total,1.04")) == 10
    with pytest.raises(Problem, match=r"row 12: .*1\.1 in 'Ad Exchange revenue'.*add up to 1\."):
        read(text + "Total,1.10")


def test_the_file_can_tell_what_the_flags_leave_out(read):
    export = read(FORMS["UI with properties"](ROWS), **NO_FLAGS)
    assert stamps(export) == tuple(FLAGS.values())
    export = read("Dimension.DATE_PT,Ad Exchange revenue (NOK)\n2026-04-03,1", currency=None, time_zone=None)
    assert stamps(export)[1:] == ("NOK", "America/Los_Angeles")


def test_flags_settle_what_the_file_leaves_open(read):
    text = "Publisher network,Media 2020\nDate;Ad Exchange revenue ($)\n03/04/2026;1,234\n"
    export = read(text, date_order="dmy", decimal_mark=",", currency="cad", time_zone="asia/tokyo")
    assert tuples(export) == [(date(2026, 4, 3), Decimal("1.234"))]
    assert stamps(export) == ("1234567", "CAD", "Asia/Tokyo")


@pytest.mark.parametrize("nothing", ["(none)", "None", ""])
def test_a_filters_line_may_say_that_there_are_none(read, nothing):
    assert tuples(read(as_csv([["Filters", nothing], [], UI, *ROWS]))) == ROWS


def test_a_report_of_its_own_may_be_split_by_key_values(read):
    report = own_report("own", AdxReportSettings(dimensions=["KEY_VALUES_NAME"], metrics=["AD_EXCHANGE_REVENUE"]))
    text = "Date,Key-values,Key-values ID,Ad Exchange revenue\n2026-04-03,a=b,7,2\n"
    assert tuples(read(text, report)) == [(date(2026, 4, 3), "a=b", 2)]


def test_what_the_first_release_took_is_still_read(read):
    text = "Filters,Site is a\n\nDate,Placement,Ad Exchange revenue\n2026-04-03,top,2\n"
    assert tuples(read(text, written_in=1)) == [(date(2026, 4, 3), 2, "top")]


def test_named_columns_open_another_language_and_come_before_googles(read):
    columns = {"日付": "date", "収益 (€)": "Revenue"}
    export = read("日付,Ad Exchange revenue,収益 (€)\n2026/04/03,9,2.5\n合計,9,2.5\n", columns=columns)
    assert tuples(export) == [(date(2026, 4, 3), Decimal("2.5"), "9")]


PLAIN = "Date,Ad Exchange revenue\n"


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (PLAIN, {"account": None}, "does not tell its account.*--account"),
        (PLAIN, {"currency": None}, "does not tell its currency.*--currency"),
        (PLAIN, {"time_zone": None}, "does not tell its time zone.*--time-zone"),
        (PLAIN, {"time_zone": "Berlin"}, "--time-zone 'Berlin' is not valid"),
        ("Date,Ad Exchange revenue ($)\n2026-04-03,1", {"currency": None}, r"says '\$'.*--currency"),
        ("Date,Ad Exchange revenue ($)\n2026-04-03,1", {}, "conflict over the currency"),
        (PLAIN + "2026-04-03,USD 5\n", {}, "conflict over the currency"),
        (as_csv([*PROPERTIES, UI]), {"currency": "USD"}, "'EUR'; --currency says 'USD'"),
        (as_csv([*PROPERTIES, UI]), {"account": "7654321"}, "conflict over the account"),
        ("Dimension.DATE_PT,Ad Exchange revenue\n", {}, "conflict over the time zone"),
        (PLAIN + "03/04/2026,1\n", {}, "row 2, column 'Date'.*--date-order"),
        (PLAIN + '2026-04-03,"1,234"\n', {}, "row 2, column 'Ad Exchange revenue'.*--decimal-mark"),
        (PLAIN + "2026-04-03,\n", {}, "row 2, column 'Ad Exchange revenue': an empty cell"),
        (
            "Ad unit ID," + PLAIN + "2.17E+10,2026-04-03,1\n",
            {},
            "row 2, column 'Ad unit ID'.*digits are lost",
        ),
        (as_xlsx([UI, [*ROWS[0][:5], "#DIV/0!", 1, 1]]), {}, "row 2, column 'Ad Exchange clicks': '#DIV/0!'"),
        (as_csv([UI, *with_total(ROWS)[1:]]), {}, "row 4: .*'Ad Exchange clicks'.*add up to 1,500"),
        ("Datum,Umsatz\n2026-04-03,1\n", {}, "no column for date, revenue. Found: 'Datum', 'Umsatz'.*--column"),
        ("Date,Ad Exchange revenue (%)\n", {}, "no column for revenue"),
        ('Date range,"Sep 1, 2026 - Sep 9, 2026"\nSite,Ad Exchange revenue\n', {}, "no column for date"),
        ("Date range,03/04/2026\nSite,Ad Exchange revenue\n", {}, "--date-order"),
        ("Dimension.DATE," + PLAIN, {}, "both hold date"),
        ("Date,Revenue\n2026-04-03,1\n", {}, "no column for revenue"),
        ("Filters,Site is a.example\n\n" + PLAIN, {}, "is filtered.*'Site is a.example'"),
        (as_xlsx([["Filtros", "País: Brasil"]], [UI]), {}, "is filtered.*'País: Brasil'"),
        *(
            (f"{header}," + PLAIN, {}, f"row 1: it is split by '{header}'")
            for header in ("Key-values", "Placement ID", "Dimension.CUSTOM_CRITERIA", "YIELD_GROUP_NAME", "Targeting")
        ),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_refusal_names_the_file_the_cause_and_the_cure(read, content, flags, message):
    with pytest.raises(Problem, match=f"^april.csv.*{message}"):
        read(content, **flags)
