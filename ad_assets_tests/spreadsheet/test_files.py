import gzip
import io
from datetime import date

import openpyxl
import pytest

from ad_assets.errors import Problem
from ad_assets.spreadsheet import Field, Hints, Layout, RowReader, SheetFile, files, fold

CLEAN = "day,name,amount\n2026-04-03,café,1.5\n2026-04-04,b,2\n"
CELLS = {"day": ["2026-04-03", "2026-04-04"], "name": ["café", "b"], "amount": ["1.5", "2"]}
ROWS = [["day", "name", "amount"], [date(2026, 4, 3), "café", 1.5], [date(2026, 4, 4), "b", 2]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


class Columns(Layout):
    def __init__(self, fields):
        self.fields = fields

    def is_header(self, cells):
        return len(set(map(fold, cells)) & self.fields.keys()) > 1

    def identify(self, sheet):
        known = {self.fields[column.header]: column for column in sheet.columns if column.header in self.fields}
        return known, [column for column in sheet.columns if column.header not in self.fields]


FIELDS = {"day": Field("day", "date"), "name": Field("name", "text"), "amount": Field("amount", "money")}


@pytest.fixture
def read(tmp_path):
    def read(content, **hints):
        (path := tmp_path / "no-extension").write_bytes(content.encode() if isinstance(content, str) else content)
        (file := SheetFile(path, "f.csv", Hints(**hints))).whole()
        return next(iter(list(RowReader(file, Columns(FIELDS)))))

    return read


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "padding": CLEAN.replace(",", " , "),
    "no last line end": CLEAN.rstrip(),
    "title": 'sep=,\n"A title, with; marks"\na,b,c,d,e\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n,,,,\n"),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "separator after the header": CLEAN.replace("amount", "amount,"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "footer and repeated header": CLEAN + "day,name,amount\n\n© Example\n",
    "an unused header twice": "day,x,name,x,amount\n2026-04-03,1,café,2,1.5\n2026-04-04,1,b,2,2\n",
    "a last, unused cell left out": CLEAN.replace("amount", "amount,note"),
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(Notes=[["see the next sheet"]], Data=ROWS),
    "workbook with margins": workbook(Data=[["Title"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells(read, form):
    assert {column.header: column.cells.to_pylist() for column in read(FORMS[form]).cells.values()} == CELLS


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    rows = read('Title\n\nday,name,amount\n\n2026-04-03,"two\nlines",1\n \n2026-04-04,b,2\n')
    assert list(rows.cells["day"].rows) == [5, 7]


def test_another_encoding_is_named(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").values["name"].to_pylist() == CELLS["name"]
    with pytest.raises(Problem, match="unknown encoding: latin-99"):
        read(CLEAN, encoding="latin-99")


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_header_alone_is_a_table_without_rows(read, ending):
    assert [len(column.cells) for column in read("day,name,amount" + ending).cells.values()] == [0, 0, 0]


REFUSED = {
    "is empty": b"",
    "--encoding cp1252": CLEAN.encode("cp1252"),
    "is damaged": gzip.compress(CLEAN.encode())[:-9],
    "Download or save it again": workbook(Data=ROWS)[:-40],
    "row 4, .* fewer cells": CLEAN + "2026-04-05,c",
    "row 4, .* more cells": CLEAN + "2026-04-05,c,1,5\n",
    "row 1: .* above the header": "2026-04-02,a,7\n" + CLEAN,
    "row 2, column 'column 4': '5' has no header": "day,name,amount\n2026-04-05,c,1,5\n",
    "row 2: a quote is opened": 'day,amount,name\n1,2,"a\n3,4,b\n',
    "tab 'May', row 2.*tab 'April' has too": workbook(April=ROWS, May=ROWS),
    "tab 'May' has figures, but not the columns.*--sheet April": workbook(April=ROWS, May=[["when", "sum"], ["x", 1]]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, message):
    with pytest.raises(Problem, match=f"^f.csv.*{message}"):
        read(REFUSED[message])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda text: workbook(Data=[[text.decode()]])])
def test_the_size_limit_applies_once_unpacked(read, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_BYTES", 30_000)
    with pytest.raises(Problem, match="limit"):
        read(pack(b"x" * 30_001))
