import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mtrlcvx.errors import InputError
from mtrlcvx.tables import tables
from mtrlcvx.tables.formats import ReadOptions
from mtrlcvx.tables.tables import Table

PLAIN = "shop,sales,price\n007,1234.5,-1.25\nCafé,2.25,3\nNA,4,0.5\n"
SHOPS = ["007", "Café", "NA"]
VALUES = [[1234.5, -1.25], [2.25, 3.0], [4.0, 0.5]]


def read(path, **options):
    table = Table(path, ["shop", "sales"], ReadOptions(**options))
    table.may_end_in_totals = True
    return table.read(text=["shop"], numbers=["sales", "price"])


def assert_plain(frame):
    assert frame["shop"].tolist() == SHOPS
    assert frame[["sales", "price"]].to_numpy().tolist() == VALUES


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


SAME_TABLE = {
    "plain": PLAIN,
    "byte order mark": "\ufeff" + PLAIN,
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces after commas": PLAIN.replace(",", ", "),
    "decimal comma": PLAIN.replace(",", ";").replace(".", ","),
    "thousands comma": PLAIN.replace("1234.5", '"1,234.5"'),
    "thousands point": PLAIN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "typographic minus": PLAIN.replace("-", "−"),
    "decomposed accent": PLAIN.replace("é", "e\u0301"),
    "title": "Sales; by shop\nExported,today,at,noon\n\n" + PLAIN,
    "header case": PLAIN.replace("shop,sales", " SHOP ,Sales "),
    "empty rows": PLAIN.replace("\nCafé", "\n\n  \nCafé") + ",,\n",
    "trailing commas": PLAIN.replace("\n", ",\n"),
    "totals": PLAIN + "Total,1240.75,2.25\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_ways_to_save_one_table(saved, form):
    assert_plain(read(saved(SAME_TABLE[form])))


def test_compressed_csv(tmp_path):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    assert_plain(read(tmp_path / "table.csv.gz"))


def test_another_encoding_must_be_named(saved):
    path = saved(PLAIN, encoding="cp1252")
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(path)
    assert_plain(read(path, encoding="cp1252"))


def test_workbook_with_a_notes_sheet_a_title_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["These", "are", "only", "some", "notes"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], ["shop", "sales", "price"], ["007", "1234.5", -1.25]]:
        sheet.append([None, *row])
    sheet.append([None, "Café", 2.25, 3])
    sheet.append([None, "NA", 4, 0.5])
    book.save(tmp_path / "table.XLSX")
    frame = read(tmp_path / "table.XLSX")
    assert_plain(frame)
    assert frame.index.tolist() == [4, 5, 6]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read(tmp_path / "table.XLSX", sheet="date")


def test_a_stored_number_is_not_regrouped_by_a_decimal_comma(tmp_path):
    frame = pd.DataFrame({"shop": [7, 8], "sales": [1.234, "2,5"], "price": 1})
    frame.to_excel(tmp_path / "table.xlsx", index=False)
    frame = read(tmp_path / "table.xlsx", decimal=",")
    assert frame["sales"].tolist() == [1.234, 2.5]
    assert frame["shop"].tolist() == ["7", "8"]


def test_parquet_types(tmp_path):
    frame = pd.DataFrame(
        {
            "shop": pd.array([2**60 + 1, None], dtype="Int64"),
            "sales": np.array([0.5, np.nan], dtype="float32"),
            "price": pd.array([True, None], dtype="boolean"),
            "day": pd.to_datetime(["2024-01-31", "2024-02-01"]),
        }
    )
    frame.to_parquet(tmp_path / "table.parquet")
    table = Table(tmp_path / "table.parquet")
    got = table.read(["shop", "day"], ["sales", "price"])
    assert got["shop"].tolist() == [str(2**60 + 1), ""]
    np.testing.assert_array_equal(got[["sales", "price"]], [[0.5, 1], [np.nan, np.nan]])
    assert got["day"].tolist() == ["2024-01-31", "2024-02-01"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("2.25", "about 2"), "row 3, column 'sales': 'about 2' is not a number"),
        ("Title\n\n" + PLAIN.replace("\nNA,4", "\n\nNA,inf"), "row 7, column 'sales': 'inf'"),
        (PLAIN.replace("2.25", "TRUE"), "row 3, column 'sales': 'TRUE'"),
        (PLAIN.replace("2.25", '"2,25"'), "row 3, column 'sales': '2,25' .* --decimal"),
        ("shop;sales;price\na;1,234;2\n", "'1,234' is not a number.* --decimal"),
        ("shop;sales;price\n" + "a;1.234;2\n" * 20 + "b;2,5;2\n", "row 22, column 'sales'"),
        (PLAIN.replace("2.25", "2,25"), "row 3: there are more cells"),
        (PLAIN.replace("2.25,3", "2,25,3,0"), "row 3: there are more cells"),
        (PLAIN.replace("Café", '"Café'), "quote that is never closed"),
        (PLAIN.replace("price", "cost"), "Unknown column 'price'.* 'shop', 'sales', 'cost'"),
        (PLAIN.replace("price", "sales"), "more than one column named 'sales'"),
        ("", "is empty"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_a_file_that_is_not_what_it_is_called(saved, name):
    with pytest.raises(InputError, match="damaged"):
        read(saved(PLAIN, name))


def test_parquet_keeps_an_empty_row_and_takes_lists_as_text(tmp_path):
    frame = pd.DataFrame({"tags": [[1, 2], None], "sales": [1.0, None]})
    frame.to_parquet(tmp_path / "table.parquet")
    table = Table(tmp_path / "table.parquet")
    table.may_end_in_totals = True
    assert table.read(["tags"], ["sales"])["tags"].tolist() == ["[1 2]", ""]


def test_a_category_called_total_is_kept(saved):
    table = Table(saved("shop,sales\na,1\nTotal,2\na,3\nTotal,4\n"))
    table.may_end_in_totals = True
    assert table.read(numbers=["sales"])["sales"].tolist() == [1, 2, 3, 4]


def test_chunks_keep_row_numbers_and_check_every_cell(saved, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 6)
    monkeypatch.setattr(tables, "SAMPLE_CELLS", 6)
    monkeypatch.setattr(tables, "LEAST_ROWS", 1)
    assert_plain(read(saved(PLAIN)))
    with pytest.raises(InputError, match="row 5, column 'price': 'high'"):
        read(saved(PLAIN + "b,1,high\n"))
    with pytest.raises(InputError, match="row 4: there are more cells"):
        read(saved(PLAIN.replace("4,0.5", "4,0,5,1")))
