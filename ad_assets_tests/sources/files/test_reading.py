"""Ledgers as people keep them and as other tools export them. Each gives its exact sum, or is refused by name."""

import io
from datetime import date, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_assets.errors import Problem
from ad_assets.sources.files.reading import read_file
from ad_assets.sources.files.settings import FileFormat
from ad_assets_tests.sources.adx.test_exports import as_csv
from ad_assets_tests.spreadsheet.test_files import workbook

HEADER = ["Day", "Name", "Fee"]
ONE, TWO = date(2026, 5, 4), date(2026, 5, 5)
BODY = f"{ONE},a,10\n{ONE},b,25\n{TWO},a,7\n{TWO},b,8\n"
CLEAN = "Day,Name,Fee\n" + BODY


def total(content, is_named=True, is_lenient=False, amount="Fee", **keys):
    columns = {"date": "Day", "amount": amount} | ({"campaign": "Name"} if is_named else {})
    payload = content.encode() if isinstance(content, str) else content
    rows, bad_rows = read_file(payload, "f", FileFormat(columns=columns, currency="USD", **keys), is_lenient)
    if bad_rows:
        raise Problem(bad_rows[-1].message)
    return sum(rows["amount"].to_pylist())


def edited(change, **tabs):
    book = openpyxl.load_workbook(io.BytesIO(workbook(**tabs or {"Fees": [HEADER, [ONE, "a", 20], [None, "b", 30]]})))
    change(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def formatted(code):
    def change(book):
        book["Fees"]["C2"].number_format = code

    return edited(change, Fees=[HEADER, [ONE, "a", 50]])


def with_formula(result, label=ONE):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([HEADER, [str(ONE), "a", 50 - result], [str(label), "b"]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=C2", value=result)
    return saved.getvalue()


MONTHS = {"May": [HEADER, [ONE, "a", 20]], "June": [["June"], HEADER[::-1], [30, "a", date(2026, 6, 1)]]}
HIDDEN = edited(lambda book: setattr(book["Old"], "sheet_state", "hidden"), Old=[HEADER, [ONE, "a", 9]], **MONTHS)
SPANS = f"Day,Ends,Name,Fee\n{ONE},{TWO},,50\n{ONE},{ONE},a,20\n{TWO},{TWO},b,30\n"
READ = {
    "subtotals with their day": f"Day,Name,Fee\n{ONE},a,10\n{ONE},b,25\n{ONE},Total,35\n{TWO},a,15\n{TWO},TOTAL:,15\n",
    "subtotals above their rows": f"Day,Name,Fee\nMay total,,35\n{ONE},a,10\n{ONE},b,25\nJune total,,15\n{TWO},a,15\n",
    "totals of parts, in a column that is not read": "State,Day,Name,Fee\n"
    + "".join(f"On,{line}\n" for line in BODY.split())
    + f"Total: Account,{ONE}, --,35\nTotal: Video,{ONE},,10\nTotal: Account,{TWO},,15\n",
    "a summary that spans the days": SPANS,
    "a first row without a name, which is not": f"Day,Name,Fee\n{ONE},,3\n{ONE},a,20\n{TWO},b,27\n",
    "subtotals by other words": f"Day,Name,Fee\n{ONE},a,35\n{ONE},Day total,35\n{TWO},a,15\n{TWO},TOTAL(USD),15\n",
    "a month as a heading, and a template's rows": "Day,Name,Fee\nMay 2026,,\n" + BODY + ",,0\n,, $ - \n",
    "a merged amount": edited(
        lambda book: book["Fees"].merge_cells("C2:C3"), Fees=[HEADER, [ONE, "a", "$50.00"], [ONE, "b"]]
    ),
    "a bare sum": CLEAN + ",,50\n",
    "a sum in another language": CLEAN + "Razem,,50\n",
    "a short totals row with dashes": "Day,Name,Fee,Note\n" + BODY.replace("\n", ",x\n") + "Total, --,50\n",
    "a name that mentions a total": CLEAN.replace(",a,", ",Total Gym,"),
    "scientific notation": CLEAN.replace(",10\n", ",1.00E+01\n").replace(",25\n", ",2.5E+01\n"),
    "accountants' zero": CLEAN + f"{TWO},c, $ -  \n",
    "months": "Day,Name,Fee\n2026-05,a,10\nMay 2026,b,15\n06/2026,a,25\n",
    "a tab for each month": workbook(Notes=[["Ask Finance"]], **MONTHS),
    "a hidden old tab": HIDDEN,
    "a merged date": edited(lambda book: book["Fees"].merge_cells("A2:A3")),
    "formats in dollars": formatted('_("$"* #,##0.00_)'),
    "a format with a language and no currency": formatted("[$-409]0.00"),
    "a calculated formula": with_formula(25),
    "a total that was never calculated": with_formula(0, "Total"),
}


@pytest.mark.parametrize("form", READ)
def test_a_ledger_gives_its_sum(form):
    assert total(READ[form]) == 50


@pytest.mark.parametrize("content", ["Day,Name,Fee,Note\n", workbook(Fees=[[*HEADER, "Note"]])], ids=["CSV", "XLSX"])
def test_a_header_alone_has_no_rows(content):
    assert total(content) == 0


def test_a_summary_is_known_without_a_column_of_names_and_tabs_can_be_named():
    assert total(SPANS, is_named=False) == 50
    with pytest.raises(Problem, match="row 2: it may be the total"):
        total(f"Day,Name,Fee,Order\n{ONE},Ann,50,\n{ONE},Bo,20,x\n{TWO},Cy,30,y\n", is_named=False)
    assert total(HIDDEN, sheets=["old", "June"]) == 39


REFUSED = {
    "row 3, column 'Day': an empty cell": f"Day,Name,Fee\n{ONE},a,35\n,b,35\n",
    "row 3: it has no date, or else is the total of one row": f"Day,Name,Fee\n{ONE},a,35\n,,35\n",
    "row 6: it stands as the total, with 19": CLEAN + f"{TWO},Total,19\n",
    "row 6: it stands as the total, with 12.5": CLEAN + f"{TWO},Average,12.5\n",
    "row 6: it has over 100,000 characters": CLEAN + f"{TWO},c,1,{' ' * 100_000},2\n",
    "row 6: it stands as the total, with 9": CLEAN + f"{TWO},Total: Video,9\n",
    "row 2: it stands as the total, with 55": SPANS.replace("50", "55"),
    "row 2: it may be the total of the rows": f"Day,Name,Fee\n{ONE},,50\n" + BODY,
    "tab 'Months', row 2.*total of its month": workbook(**MONTHS, Months=[HEADER, ["2026-05", "any", 20]]),
    "row 3: it has no date": f"Day,Name,Fee\n{ONE},a,5\n,Total Gym,5\n",
    "row 6: it may be the total": CLEAN + f"{TWO},,15\n",
    "row 7: it may be the total": CLEAN + f"{TWO},c,1\n{TWO},All names,16\n",
    "'1,200' can be read as thousands": f"Day;Name;Fee\n{ONE};a;1,200\n{ONE};b;35,5\n",
    "is in €, another currency": CLEAN.replace("Fee", "Fee €"),
    "is in ¥, another currency": formatted("[$¥-411]#,##0"),
    "is in EUR, another currency": formatted('#,##0.00\\ "EUR"'),
    "row 3, column 'Fee'.*never calculated": with_formula(0),
    "row 2, column 'Fee'.*never calculated": workbook(Fees=[HEADER, [ONE, "a", "=2*3"]]),
    "row 2.*may be the total": f"Day,Name,Fee\nMay 2026,,35\n{ONE},a,10\n{TWO},b,25\nJune 2026,,1\n",
    "row 6: it stands as the total, with 40": CLEAN + "2026-05-31,May total,40\n",
    "row 3, column 'Day': 'tbc'": f"Day,Name,Fee,Note\n{ONE},a,5,\ntbc,b,5,lump sum\n",
    "row 6.*cell": CLEAN + "2026-05-06;c;4\n",
    "row 2, column 'Note'.*holds another row": f'Day,Name,Fee,Note\n{ONE},a,5,"\n{TWO},b,6,"\n',
    "row 3, .*more cells": f"Day,Name,Fee,Note\n{ONE},a,5,\n{TWO},b,1,200,\n",
    "row 2, .*more cells": f"Day,Name,Fee,Note\n{ONE},a,1,200\n{TWO},b,5\n",
    "is in CAD, another currency": formatted("[$$-1009]#,##0.00"),
    "is in kr, another currency": formatted('#,##0.00\\ "kr"'),
    r"tab 'July' has figures.*sheets = \[": workbook(**MONTHS, July=[["Date", "Name", "Cost"], [TWO, "a", 1]]),
    "reach to column XFD and row 1048576": edited(lambda book: book["Fees"].cell(1048576, 16384, "x")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_could_be_misread_is_refused(message):
    with pytest.raises(Problem, match=f"^f.*{message}"):
        total(REFUSED[message])


@pytest.mark.parametrize("header", ["Fee (USD '000)", "Fee ($000s)", "Fee in thousands", "Fee ($k)", "Fee (USD m)"])
def test_amounts_in_thousands_are_refused(header):
    with pytest.raises(Problem, match=r"row 1: .* is in thousands or millions"):
        total(CLEAN.replace("Fee", header), amount=header)


def test_what_an_earlier_release_archived_still_gives_its_rows():
    assert total(workbook(May=MONTHS["May"], July=[["Date", "Cost"], [TWO, 1]]), is_lenient=True) == 20
    assert total(CLEAN + f"{TWO},Total,19\n", is_lenient=True) == 69
    assert total(formatted("[$¥-411]#,##0"), is_lenient=True) == 50
    assert total(f"Day,Name,Fee\n{ONE},a,35\n,,35\n", is_lenient=True) == 35


# Few amounts, so that a row often equals the sum of others by chance.
entries = st.lists(st.tuples(st.sampled_from(["a", "b", "Total Gym", ""]), st.integers(-1, 4)), min_size=1, max_size=4)


@st.composite
def tabs(draw, first):
    """Returns a tab's rows and their sum."""
    subtotal = draw(st.sampled_from([None, "dated", "undated", "of parts", "unlabelled"]))
    rows, whole = [], 0
    for number, of_day in enumerate(draw(st.lists(entries, min_size=1, max_size=4))):
        day, amount = first + timedelta(number), sum(cents for _, cents in of_day) * Decimal("12.25")
        rows += [[day, name or ("c" if not rows else None), units * Decimal("12.25")] for name, units in of_day[:1]]
        rows += [[day, name or None, units * Decimal("12.25")] for name, units in of_day[1:]]
        lines = {
            "dated": [[day, "Total", amount]],
            "undated": [[f"{day} Total", None, amount]],
            "of parts": [[day, "Total: All", amount], [day, "Total: Some", 1]],
            "unlabelled": [[None, None, amount]],
        }
        rows += lines.get(subtotal, []) + [[]] * draw(st.integers(0, 1))
        whole += amount
    rows += draw(st.sampled_from([[], [["Total", None, whole]], [[None, "Grand total", whole]], [[None, None, whole]]]))
    title = draw(st.sampled_from([[], [["Fees"], []], [["Report", "Fees", "2026"], ["Printed", first]]]))
    return [*title, HEADER, *rows, *draw(st.sampled_from([[], [[], ["All rights reserved"]]]))], whole


def test_a_random_ledger_gives_its_exact_sum_or_is_refused():
    outcomes = []

    @settings(derandomize=True, database=None, deadline=None, max_examples=150)
    @given(st.tuples(tabs(ONE), tabs(date(2026, 6, 1))), st.sampled_from([",", ";", "\t", 1, 2]), st.booleans())
    def check(ledgers, kind, is_named):
        ledgers = ledgers[: 2 if kind == 2 else 1]
        as_tabs = {f"Tab {number}": rows for number, (rows, _) in enumerate(ledgers)}
        try:
            found = total(as_csv(ledgers[0][0], kind) if isinstance(kind, str) else workbook(**as_tabs), is_named)
        except Problem as problem:
            assert ", row " in str(problem)
            outcomes.append(False)
        else:
            assert found == sum(whole for _, whole in ledgers)
            outcomes.append(True)

    check()
    assert sum(outcomes) > len(outcomes) / 2
