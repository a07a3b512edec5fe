import re
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jaxtrees.datasets import File

ROWS = [
    ["size", "day", "town", "y"],
    [1234.5, datetime(2024, 2, 1), "Bonn", 1.5],
    [None, datetime(2024, 3, 15), "Köln", 2.5],
    [7, datetime(2023, 12, 31), None, 0.25],
]
CSV = "size,day,town,y\n1234.5,2024-02-01,Bonn,1.5\n,2024-03-15,Köln,2.5\n7,2023-12-31,,0.25\n"
DAY_FIRST = CSV.replace("2024-02-01", "01/02/2024").replace("2024-03-15", "15/03/2024")
DAY_FIRST = DAY_FIRST.replace("2023-12-31", "31/12/2023")


def file_of(path, content, edit=None, **settings):
    if isinstance(content, str):
        (path := path / "t.csv").write_text(content, "utf-8")
    else:
        book = openpyxl.Workbook()
        for row in content:
            book.active.append(row)
        if edit:
            edit(book)
        book.save(path := path / "t.xlsx")
    return File(name="file", path=str(path), target="y", **settings)


def add_notes(book):
    book.create_sheet("Notes", 0).append(["about"])


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (CSV, {}),
        (CSV.replace(",", "\t"), {}),
        ("sep=;\n" + CSV.replace(",", ";"), {}),
        (CSV.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
        (
            CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
            {"decimal": ",", "thousands": "."},
        ),
        (DAY_FIRST, {"date_format": "%d/%m/%Y"}),
        (f"Survey\n\n{CSV},,Total,4.25\n", {"header_row": 3, "footer_rows": 1}),
        (ROWS, {}),
        (ROWS, {"decimal": ","}),
        (ROWS, {"edit": add_notes}),
        (ROWS, {"edit": lambda book: book.copy_worksheet(book.active), "sheet": "Sheet"}),
        ([[], *([None, *row] for row in ROWS)], {}),
        ([["Survey"], *ROWS], {"header_row": 2, "edit": lambda b: b.active.merge_cells("A1:D1")}),
    ],
)
def test_twins_read_alike(tmp_path, content, settings):
    X, y, _, schema = file_of(tmp_path, content, **settings).table[:4]
    days = np.array([row[1] for row in ROWS[1:]], "M8[us]").astype(float)
    np.testing.assert_array_equal(X.T, [[1234.5, np.nan, 7], days, [1, 2, 0]])
    assert y.tolist() == [1.5, 2.5, 0.25]
    assert [column.kind for column in schema.columns] == ["number", "date", "category"]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (re.sub("(15|31)/", "04/", DAY_FIRST), {}, "'day', row 2: '01/02/2024'.*data.date_format"),
        (CSV.replace("2023-12-31", "soon"), {}, "'day', row 4: 'soon'"),
        (CSV.replace("1234.5", '"12,34"'), {"thousands": ","}, "'size', row 2: '12,34'"),
        (CSV + ",,Total,4.25\n", {}, "'town', row 5: 'Total'.*data.footer_rows"),
        (CSV + CSV, {}, "row 5: the header is repeated"),
        (CSV + "1,2\n", {}, "line 5: 2 cells"),
        ("Survey,y\n" + CSV, {}, "data.header_row"),
        (CSV, {"drop": ["twon"]}, "Did you mean 'town'"),
        (
            ROWS,
            {"edit": lambda book: book.copy_worksheet(book.active)},
            "Choose one with data.sheet",
        ),
        (ROWS, {"sheet": "Data"}, "no sheet 'Data'"),
        (ROWS, {"edit": lambda book: book.active.merge_cells("C2:C3")}, "C2:C3 are merged"),
        ([*ROWS, ["=A2*2", None, None, 1]], {}, "cell A5: the formula has no stored result"),
        ([*ROWS, [1, None, "#REF!", 1]], {}, "'town', row 5: '#REF!'"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, content, settings, message):
    with pytest.raises(ValueError, match=message):
        _ = file_of(tmp_path, content, **settings).table


def test_the_summary_says_how_each_column_was_read(tmp_path):
    file = file_of(tmp_path, CSV.replace("7,", "007,"), drop="town", categorical=["size"])
    summary = pd.DataFrame(file.summary.columns)
    assert summary["read as"].tolist() == ["category", "date", "not used", "number (target)"]
    labels = file_of(tmp_path, "x,y\n1,0\n2,1\n").summary.columns
    assert labels[1]["read as"] == "classes (target)"
    assert summary["blanks"].tolist() == [1, 0, "", 0]
    assert summary["values"][1] == "2023-12-31 to 2024-03-15"
    assert file.table.schema.columns[0].levels == ("007", "1234.5")


@pytest.mark.parametrize("town", ["Köln", "Zoë", "№ 9 µm", "東京"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, town):
    frame = file_of(tmp_path, CSV.replace("Köln", town).replace("0.25", "−0.25")).frame
    assert (frame["town"][3], frame["y"][4]) == (town, -0.25)


def test_every_digit_survives_a_workbook(tmp_path, rng):
    values = rng.normal(size=(40, 2)) * 10.0 ** rng.integers(-20, 20, (40, 1))
    file = file_of(tmp_path, [["x", "y"], *values.tolist()])
    np.testing.assert_array_equal(file.frame, pd.read_excel(file.path, dtype=float))
