"""One table, saved as programs and people save it, gives one result."""

import bz2
import gzip
import lzma
import zipfile
from compression import zstd
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jaxtrees import DecisionTreeRegressor
from jaxtrees.datasets import File, delimited, reading, typed_files, unpacking, workbooks


@pytest.fixture
def table(rng):
    return pd.DataFrame(
        {
            "size": np.where(rng.random(60) < 0.1, np.nan, rng.uniform(0, 5000, 60).round(2)),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, 60), "D"),
            "town": rng.choice(["Bonn", "Köln", "Bad Ems"], 60),
            "deck": rng.choice(["1st", "2nd", "3+"], 60),
            "y": rng.normal(size=60).round(3),
        }
    )


def read(path, **keys):
    return File(name="file", path=str(path), **{"target": "y"} | keys)


def from_text(tmp_path, text, **keys):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    return read(tmp_path / "t.csv", **keys)


def assert_reads_as(file, table):
    expected = DecisionTreeRegressor(max_depth=1).fit(table.drop(columns="y"), table["y"])
    assert file.table.schema.names == expected.schema_.names
    np.testing.assert_array_equal(file.table.X, expected.encode(table.drop(columns="y")))
    np.testing.assert_array_equal(file.table.y, table["y"])


def csv(table, **options):
    return table.to_csv(index=False, **options)


def zipped(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tables/t.csv", csv(table))
        archive.writestr("README.md", "About the table")
        archive.writestr("__MACOSX/tables/._t.csv", "")


def arff(table, path):
    head = "% notes\n@relation t\n@attribute size numeric\n@attribute day date 'yyyy-MM-dd'\n"
    head += "@attribute town {Bonn,Köln,'Bad Ems'}\n@attribute deck string\n@attribute y real\n"
    rows = csv(table, header=False, na_rep="?").replace("Bad Ems", "'Bad Ems'")
    path.write_text(f"{head}@data\n{rows}", "utf-8")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.csv", pd.DataFrame.to_csv),
        ("t.xlsx", pd.DataFrame.to_excel),
        ("t.xlsx", lambda t, path: t.to_excel(path, index=False, startrow=3, startcol=2)),
        ("t.feather", pd.DataFrame.to_feather),
        ("t.parquet", lambda t, path: t.set_axis(t.index * 7 % 61).to_parquet(path)),
        ("t.zip", zipped),
        ("t.arff", arff),
        ("t.csv.gz", lambda t, path: path.write_bytes(gzip.compress(csv(t).encode()))),
        ("t.csv.bz2", lambda t, path: path.write_bytes(bz2.compress(csv(t).encode("cp1252")))),
        ("t.tsv.xz", lambda t, path: path.write_bytes(lzma.compress(csv(t, sep="\t").encode()))),
        ("t.csv.zst", lambda t, path: path.write_bytes(zstd.compress(csv(t).encode("utf-16")))),
    ],
)
def test_formats(tmp_path, table, name, save):
    save(table, tmp_path / name)
    assert_reads_as(read(tmp_path / name), table)


@pytest.mark.parametrize(
    ("write", "told"),
    [
        (lambda t: t.to_csv(), "row names"),
        (lambda t: t.to_csv(index_label=False, na_rep="NA", quoting=2), "row names"),
        (lambda t: t.to_csv(index_label=False, sep=" ", na_rep="NA"), "row names"),
        (lambda t: csv(t, sep=";", decimal=","), "decimal comma"),
        (lambda t: csv(t, float_format="{:,}".format), "grouped by ','"),
        (lambda t: csv(t, date_format="%d/%m/%Y"), "day first"),
        (lambda t: csv(t, date_format="%d.%m.%Y %H:%M"), "day first"),
        (lambda t: csv(t, date_format="%m/%d/%Y"), "month first"),
        (lambda t: csv(t, date_format="%d %b %Y"), "date"),
        (lambda t: csv(t, date_format="%B %d, %Y"), "date"),
        (lambda t: csv(t, date_format="%d-%b-%y"), "date"),
        (lambda t: "Sales, by town\n\n" + csv(t), "above row 3"),
        (lambda t: "Sales, by town, by deck, 2024\n" + csv(t), "above row 2"),
        (lambda t: t.reset_index(names="Unnamed: 0").to_csv(), "row names"),
        (lambda t: csv(t, date_format="%Y-%m-%d %H:%M:%S UTC"), "date"),
        (lambda t: "Sales,,,,\n,,,,\n" + csv(t), "above row 3"),
        *[(lambda t, mark=mark: csv(t, na_rep=mark), "number") for mark in ("null", "None", r"\N")],
    ],
)
def test_text_with_one_reading_needs_no_key(tmp_path, table, write, told):
    file = from_text(tmp_path, write(table))
    assert_reads_as(file, table)
    said = [line["read as"] for line in file.summary.columns] + file.summary.notes
    assert any(told in words for words in said)


def test_a_file_without_a_header_asks_for_names(tmp_path, table):
    with pytest.raises(ValueError, match=r"row 1: .*looks like data.*data\.columns"):
        _ = from_text(tmp_path, csv(table, header=False)).table
    assert_reads_as(from_text(tmp_path, csv(table, header=False), columns=list(table)), table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n20,1000,a\n21,1007,b\n35,900,a\n", "line 2: 3 cells"),
        ("x,y\nSmith, J,n\nJones, K,p\n", "line 2: 3 cells"),
        ('n,v,y\na,1,0\n"b,2,1\nc,3,0\n\nc,3\n"d,4,1\ne,5,0\n', "line 3.*data.quotes"),
        ('n,v,y\na,1,0\n",2,1\n",3,0\nb,4,1\n', "line 3.*data.quotes"),
        ('v,y,n\n1,0,a\n2,1,"\n3,0,"\n4,1,b\n', "line 3.*data.quotes"),
        ("x,y\n1,1.5\n2,2.5\n3,3.5\n4,4.5\n10,12\n2.5,3\n", "row 6.*footer_rows=2"),
        ("2024-01-01,ann,y\n2024-01-02,bob,y\n2024-01-03,cy,u\n", "looks like data"),
        ("x,y\n1.10.12,a\n2.11.13,b\n", "'1.10.12'.*data.categorical"),
        ("a;b;y\n1.25;1,2;n\n2.5;2,3;p\n", "'b', row 2: '1,2'"),
    ],
)
def test_text_with_two_readings_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        _ = from_text(tmp_path, text).frame


@pytest.mark.parametrize(
    ("text", "keys", "last"),
    [
        ("w\n73,11\n61,5\n", {"decimal": ",", "target": None}, [61.5]),
        ("my town\nNew York\nSan Jose\n", {"target": None}, ["San Jose"]),
        ('y,x\nn,ok\np,"fine \n"\n', {}, ["p", "fine"]),
        ("450,550,y\n1.5,2.5,a\n3.5,4.5,b\n", {}, [3.5, 4.5, "b"]),
        ('x,y\nok,n\n"Hi, all\nbye, Bo",p\n', {}, ["Hi, all\nbye, Bo", "p"]),
        ("x,y\ngood,1\npoor,2\ngood,2\naverage,4\n", {}, ["average", 4]),
        ("x,y\n" + "".join(f"{2**i},a\n" for i in range(12)), {}, [2048, "a"]),
        ('x,y\n"(0, 10]",a\n"(10, 20]",b\n', {}, ["(10, 20]", "b"]),
    ],
)
def test_ordinary_text_is_not_mistaken_for_a_fault(tmp_path, text, keys, last):
    assert from_text(tmp_path, text, **keys).frame.iloc[-1].tolist() == last


def test_a_column_of_lists_is_refused(tmp_path):
    pd.DataFrame({"x": [[1], [2, 3]], "y": [0, 1]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match=r"'x', row 2: .*data\.drop"):
        _ = read(tmp_path / "t.parquet").frame


def test_two_stray_quotes_do_not_swallow_rows(tmp_path, table):
    table.loc[[10, 40], "town"] = ["QOld Town", "New TownQ"]
    text = csv(table).replace("Q", '"')
    with pytest.raises(ValueError, match=r"line 12: .* line 42.*data\.quotes=false"):
        _ = from_text(tmp_path, text).table
    assert len(from_text(tmp_path, text, quotes=False).table.y) == 60


def test_a_cell_may_hold_lines_and_delimiters(tmp_path, table):
    table.loc[10, "town"] = 'Main St 01, "rear"\nBonn'
    assert_reads_as(from_text(tmp_path, csv(table)), table)


def test_an_unlabelled_row_of_sums_is_refused(tmp_path, table):
    text = f"{csv(table)}{table['size'].sum():.2f},,,,{table['y'].sum():.3f}\n"
    with pytest.raises(ValueError, match=r"'size', row 62: .*sum.*data\.footer_rows=1"):
        _ = from_text(tmp_path, text).table
    assert_reads_as(from_text(tmp_path, text, footer_rows=1), table)


@pytest.mark.parametrize(
    "ordered",
    [
        ["9:05", "14:05", "23:59"],
        ["12:10 AM", "9:05 AM", "1:00 PM"],
        ["2021-07", "2021-11", "2022-01"],
        ["Jul 2021", "Nov 2021", "Jan 2022"],
        ["07/2021", "11/2021", "01/2022"],
        ["2021Q2", "2021Q4", "2022Q1"],
        ["31/12/2023", "02/01/2024", "01/02/2024"],
    ],
)
def test_times_are_ordered_in_files_and_in_frames(tmp_path, ordered):
    frame = pd.DataFrame({"t": ordered, "y": [0.5, 1.5, 2.5]})
    file = from_text(tmp_path, csv(frame))
    assert_reads_as(file, frame)
    assert file.table.schema.levels.tolist() == [0]
    assert (np.diff(file.table.X[:, 0]) > 0).all()


def test_classes_that_look_like_months_keep_their_spelling(tmp_path):
    file = from_text(tmp_path, "x,y\n1,2021-07\n2,2021-08\n")
    assert file.table.classes.tolist() == ["2021-07", "2021-08"]


def test_parquet_gives_decimals_as_numbers_and_a_named_index_as_a_column(tmp_path, table):
    exact = table.assign(y=[Decimal(str(value)) for value in table["y"]])
    exact.set_index("town").to_parquet(tmp_path / "t.parquet")
    assert_reads_as(read(tmp_path / "t.parquet"), table[["size", "day", "deck", "town", "y"]])


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.xlsx", "t.parquet"])
def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    table, path = pd.DataFrame({"x": [1] * 20_000, "y": 2}), tmp_path / name
    save = {".xlsx": table.to_excel, ".parquet": table.to_parquet}.get(path.suffix, table.to_csv)
    save(path, index=False)
    assert len(read(path).frame) == 20_000
    monkeypatch.setattr(unpacking, "FREE_BYTES", 1000)
    monkeypatch.setattr(workbooks, "MAX_BYTES", 10_000)
    monkeypatch.setattr(typed_files, "MAX_CELLS", 1000)
    with pytest.raises(ValueError, match="would expand"):
        _ = read(path).frame


@pytest.mark.parametrize("seed", range(150))
def test_reading_at_once_and_in_pieces_agree(tmp_path, monkeypatch, seed):
    """With one odd cell or row, which mostly lies beyond the rows that suggest the types."""
    rng = np.random.default_rng(seed)
    kinds = [["1", "2", "30"], ["0.5", "-1e3", ""], ["a", "b c", '"d,e"'], ["TRUE", "FALSE"]]
    kinds += [["007", "012"], ["2024-01-15", "2023-12-01", "NA"]]
    columns = [kinds[kind] for kind in rng.integers(len(kinds), size=3)]
    rows = [[str(rng.choice(cells)) for cells in columns] for _ in range(300)]
    odd = ["01", " 02", '"030"', "x", "NA", "None", "inf", "nan", "1,2", "", " ", '"', '"a\nb"']
    odd += [str(10**17), "-0", "1_0", "0x1", "1\x002", "True", "+1", "1e", "１"]
    row = rows[rng.integers(len(rows))]
    row[rng.integers(3)] = str(rng.choice(odd))
    del row[rng.choice([0, 2, 3, 3, 3, 3, 3, 3]) :]
    text = "a,b,c\n" + "".join(",".join(row) + "\n" for row in rows)

    def outcome():
        try:
            return from_text(tmp_path, text, target=None).frame.astype(str).to_csv()
        except ValueError as error:
            return str(error)

    monkeypatch.setattr(delimited, "_BLOCK_BYTES", (500, 500))
    at_once = outcome()
    monkeypatch.setattr(reading, "read_regular", lambda *_: None)
    assert at_once == outcome()
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", (2**20, 2**20))
    assert at_once == outcome()
