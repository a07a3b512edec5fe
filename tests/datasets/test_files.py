import numpy as np
import pandas as pd
import pytest

from jaxtrees.datasets import File

CLEAN = "größe,b,kind\n1.5,2,x\n-3,4e2,y\n5,6,x\n"


def load(tmp_path, content, **settings):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return File(name="file", path=str(path), **{"target": "kind"} | settings).table


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "\n" + CLEAN.replace("\n", ",\n") + ",,,\n\n",
        CLEAN.replace("1.5", '"1.5"'),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " "),
        "Survey,,\n" + CLEAN,
    ],
)
def test_ordinary_variants_read_alike(tmp_path, content):
    X, y, classes, _ = load(tmp_path, content)
    assert X.tolist() == [[1.5, 2], [-3, 400], [5, 6]]
    assert classes[y].tolist() == ["x", "y", "x"]


def test_decimal_commas_on_request(tmp_path):
    text = CLEAN.replace(",", ";").replace(".", ",")
    assert load(tmp_path, text, decimal=",").X[0, 0] == 1.5


def test_parquet_and_every_digit(tmp_path, rng):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "kind"])
    frame.to_parquet(tmp_path / "t.parquet")
    parquet = File(name="file", path=str(tmp_path / "t.parquet"), target="kind").table
    np.testing.assert_array_equal(parquet.X, load(tmp_path, frame.to_csv(index=False)).X)
    assert parquet.classes is None


def test_whole_numbers_are_classes_unless_told_otherwise(tmp_path):
    assert load(tmp_path, "a,kind\n1,3\n2,5\n").classes.tolist() == [3, 5]
    assert load(tmp_path, "a,kind\n1,3\n2,5\n", task="regression").classes is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ",00"), "'größe', row 2: '1,005'.*data.decimal"),
        (CLEAN.replace("4e2", '"1,400"'), "'b', row 3: '1,400'"),
        (CLEAN.replace("6", "6 kg"), "'b', row 4: '6 kg'"),
        (CLEAN.replace("kind\n", "kind\ncm,kg,name\n"), "'größe', row 2: 'cm'"),
        (CLEAN.replace("-3", "inf"), "'größe', row 3: the value is infinite"),
        (CLEAN.replace("y", ""), "'kind', row 3: the value is missing"),
        (CLEAN.replace(",b,", ",,"), "row 1: column 2 has no name"),
        (CLEAN.replace("b", "kind"), "two columns named 'kind'"),
        (CLEAN.replace("kind", "Kind"), "Did you mean 'Kind'"),
        (CLEAN + "1,2,x,9\n", "line 5"),
        ("a,kind\n01,x\n2,y\n1,x\n", "row 4: '1' and '01' would be read as one number"),
        (f"a,kind\n{10**17},x\n{10**17 + 1},y\n", "row 3: .* one number.*data.categorical"),
        (CLEAN.replace("y", "NA"), "If 'NA' is a level, add data.blanks"),
        (CLEAN + "3,408,Total (3 rows)\n", "row 5: .* row of totals"),
        ("a,kind\n" + "".join(f"{i},x\n-,y\n-,y\n" for i in range(13)), "row 3: '-'"),
        *[
            (f"a,kind\n{form.format(1.5)},x\n{form.format(2)},y\n", "row 2: .* not a plain number")
            for form in ("{} m2", "{}m2", "{} sq ft", "{} l/100km", "USD {}", "R$ {}")
        ],
        ("a,kind\n", "no rows"),
        ("", "Cannot read"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, content)


def test_addresses_and_ranges_stay_levels(tmp_path):
    streets = ["Main St", "Elm Rd", "Oak Ave", "Mill Way", "High St", "Park Ln", "Bay Dr"]
    rows = "".join(f"{i + 1} {street},{i}0-{i}9,x\n" for i, street in enumerate(streets))
    assert load(tmp_path, "address,age,kind\n" + rows).schema.levels.tolist() == [8, 8]


def test_a_mark_of_blanks_can_be_a_level(tmp_path):
    assert load(tmp_path, "a,kind\n1,NA\n,EU\n", blanks=[]).classes.tolist() == ["EU", "NA"]
    assert np.isnan(load(tmp_path, "a,kind\n-,x\n2,y\n", blanks="-").X[0, 0])


def test_a_second_row_of_totals_is_found_too(tmp_path):
    text = CLEAN + "3,408,Total\n1,136,Average\n"
    with pytest.raises(ValueError, match="footer_rows=2"):
        load(tmp_path, text, footer_rows=1)
    assert len(load(tmp_path, text, footer_rows=2).y) == 3


def test_regression_on_text_names_the_cell(tmp_path):
    with pytest.raises(ValueError, match=r"'kind', row 2: .*not 'x'"):
        load(tmp_path, CLEAN, task="regression")


def test_a_category_of_numbers_survives_parquet(tmp_path):
    pd.DataFrame({"a": pd.Categorical([10, 30]), "kind": [0, 1]}).to_parquet(tmp_path / "t.parquet")
    table = File(name="file", path=str(tmp_path / "t.parquet"), target="kind").table
    assert table.schema.columns[0].levels == (10, 30)
