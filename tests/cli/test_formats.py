"""One table gives one answer, in whatever format and spelling, by command or in Python."""

import datetime
import decimal
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest

import mtrlcvx as mx
from mtrlcvx.tables import tables

ALPHA, N_ROWS = 0.1, 48
FIT = f"--task shop --target y --model ridge --alpha {ALPHA} --tol 1e-12 --out model"
DATES = (
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%y", "%Y%m%d", "%d %b %Y"),
    *("%B %d, %Y", "%d-%b-%y", "%d%b%Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%a, %d %b %Y"),
)
CODES = ("{}", "{}.0", "00{}", "Shop {}", "2024-0{}-15")


def random_table(rng):
    """The first rows' dates fit either order of day and month, and their `size` is digits."""
    early = np.arange(N_ROWS) < 25
    table = pd.DataFrame(
        {
            "shop": rng.permutation(N_ROWS) % 3 + 1,
            "price": (2000 * rng.normal(size=N_ROWS)).round(2),
            "day": pd.Timestamp("2024-03-01")
            + pd.to_timedelta(np.where(early, 0, 12) + rng.integers(12, size=N_ROWS), "D"),
            "sky": rng.choice(["blue", "grey", "red"], N_ROWS),
            "open": rng.random(N_ROWS) < 0.5,
            "y": rng.normal(size=N_ROWS).round(3),
        }
    )
    table["size"] = np.where(np.arange(N_ROWS) < 21, "01", rng.choice(["L", "XL"], N_ROWS))
    table.loc[rng.choice(N_ROWS, 4), "price"] = np.nan
    return table


def ridge_by_hand(table):
    X = pd.get_dummies(table.drop(columns=["shop", "y"]).assign(gap=table["price"].isna()))
    X = X.assign(day=X["day"].dt.day).astype(float)
    X, y = X.fillna(X.mean()).to_numpy(), table["y"].to_numpy()
    predictions = np.empty(len(table))
    for rows in table.groupby("shop").indices.values():
        centred, ridge = X[rows] - X[rows].mean(axis=0), len(rows) * ALPHA / 2 * np.eye(X.shape[1])
        w = np.linalg.solve(centred.T @ centred + ridge, centred.T @ y[rows])
        predictions[rows] = centred @ w + y[rows].mean()
    return predictions


def spelt(table, rng, dates, code):
    """All as text, with a random decimal mark, grouping, word for a gap, and order of columns."""
    marks = str.maketrans(".,", rng.choice([".,", ",."]))
    form, gap = rng.choice(["{:.2f}", "{:,.2f}"]), str(rng.choice(["", "NA", "N/A", "null"]))
    text = table.assign(
        shop=table["shop"].map(code.format),
        price=[gap if np.isnan(x) else form.format(x).translate(marks) for x in table["price"]],
        day=table["day"].dt.strftime(dates),
        open=table["open"].astype(str).map(rng.choice([str.upper, str.lower, str])),
        y=table["y"].map(lambda y: f"{y:.3f}".translate(marks)),
    )
    return text[rng.permutation(text.columns)]


def write_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/t.csv", table.to_csv(index=False))
        archive.writestr("__MACOSX/data/._t.csv", "\0")


def write_xls(table, path):
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    plain, dated = xlwt.easyxf(), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for i, row in enumerate([table.columns, *table.astype(object).to_numpy()]):
        for j in np.flatnonzero(pd.notna(row)).tolist():
            sheet.write(i, j, row[j], dated if isinstance(row[j], datetime.date) else plain)
    book.save(path)


def write_folder(table, path):
    for part, rows in table.groupby(np.arange(len(table)) // 4):
        Path(path).mkdir(exist_ok=True)
        rows.to_parquet(f"{path}/part{part}.parquet", index=False)
    for name in ("_SUCCESS", ".DS_Store"):
        Path(path, name).write_text("not a table")


def write_arff(table, path):
    table = table.astype({"open": int})
    kinds = dict.fromkeys(table, "numeric") | {"day": 'date "yyyy-MM-dd"'}
    kinds |= {name: "{" + ",".join(table[name].unique()) + "}" for name in ("sky", "size")}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    rows = table.to_csv(index=False, header=False, na_rep="?")
    Path(path).write_text(f"@relation shops\n{header}@data\n{rows}")


def write_spss(table, path):
    pytest.importorskip("pyreadstat").write_sav(table, path)


def write_decimals(table, path):
    prices = [None if np.isnan(x) else decimal.Decimal(f"{x:.3f}") for x in table["price"]]
    table.assign(price=prices, day=table["day"].dt.date).to_parquet(path)


def write_csv(separator):
    return lambda table, path: table.to_csv(path, sep=separator, index=False)


WRITERS = {
    "t.csv": write_csv(","),
    "t.tsv": write_csv("\t"),
    "t.txt": write_csv(";"),
    "t.csv.gz": write_csv("|"),
    "t.csv.xz": write_csv(";"),
    "t.zip": write_zip,
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.xls": write_xls,
    "t.parquet": lambda table, path: table.to_parquet(path),
    "folder": write_folder,
    "t.dta": lambda table, path: table.to_stata(path, write_index=False),
    "t.sav": write_spss,
    "t.arff": write_arff,
    "decimals.parquet": write_decimals,
}


def in_polars(table):
    return pytest.importorskip("polars").from_pandas(table)


FRAMES = (pd.DataFrame, pyarrow.Table.from_pandas, in_polars, lambda rows: rows.set_index("shop"))


@pytest.mark.filterwarnings("ignore::mtrlcvx.DataWarning")
@pytest.mark.parametrize(("seed", "name"), list(enumerate(WRITERS)))
def test_every_format_and_spelling(command, printed_table, monkeypatch, seed, name):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 1)
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    expected = pytest.approx(ridge_by_hand(table), abs=1e-4)
    code = CODES[seed % len(CODES)]
    text, other = (spelt(table, rng, DATES[seed - shift], code) for shift in (0, 5))
    other["shop"] = other["shop"].str.upper() if "-" in code or "S" in code else table["shop"]
    other.to_csv("other.csv", index=False)

    for saved in [table] if name in ("t.arff", "decimals.parquet") else [table, text]:
        WRITERS[name](saved, name)
        for way in ("--stream", "--no-stream"):
            command(f"fit {name} {FIT} {way}")
            assert printed_table(f"predict model {name}")["prediction"].to_numpy() == expected
    if saved is text:
        assert printed_table("predict model other.csv")["prediction"].to_numpy() == expected
        assert mx.load_model("model").predict(other) == expected

    frame, X = FRAMES[seed % len(FRAMES)], text.drop(columns="y")
    y = table["y"].to_numpy()
    chunks = [(frame(X[at : at + 20]), y[at : at + 20]) for at in range(0, N_ROWS, 20)]
    regressor = mx.MultiTaskRegressor(mx.Ridge(ALPHA), "shop", tol=1e-12)
    assert regressor.fit(frame(X), y).predict(frame(other)) == expected
    assert regressor.fit_chunks(lambda: chunks).predict(frame(text)) == expected
    mx.save_model(regressor, "model")
    assert printed_table("predict model other.csv")["prediction"].to_numpy() == expected
