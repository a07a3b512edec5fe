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
        (CLEAN.replace(",", ";").replace(".", ","), "'größe', row 2: '1,5'.*data.decimal"),
        (CLEAN.replace("4e2", '"1,400"'), "'b', row 3: '1,400'"),
        (CLEAN.replace("6", "6 kg"), "'b', row 4: '6 kg'"),
        (CLEAN.replace("kind\n", "kind\ncm,kg,name\n"), "'größe', row 2: 'cm'"),
        (CLEAN.replace("-3", "inf"), "'größe', row 3: the value is infinite"),
        (CLEAN.replace("y", ""), "'kind', row 3: the value is missing"),
        ("Survey,,\n" + CLEAN, "row 1: column 2 has no name"),
        (CLEAN.replace("b", "kind"), "two columns named 'kind'"),
        (CLEAN.replace("kind", "Kind"), "Did you mean 'Kind'"),
        (CLEAN + "1,2,x,9\n", "line 5"),
        ("a,kind\n", "no rows"),
        ("", "Cannot read"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, content)
