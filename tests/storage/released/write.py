"""Write this folder's model files from synthetic data, and record what the release gave for them.

It was run once with each release on the path, as ``python write.py FOLDER``. The files stand for
those that users hold, so they are never written again by later code.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import mtrlcvx as mx

sys.path.append(str(Path(__file__).parent))
from observations import SHOPS, observe, table

PAIRS = ("a", "b"), ("a", "f")
KNOWLEDGE = [
    mx.Order(*PAIRS),
    mx.Similar(("a", "b"), ("b", "c"), tolerance=0.2),
    mx.Sign(("a", "b"), 1, confidence=0.5),
    mx.Bound(("c", "d"), lower=-0.3, upper=0.3),
    mx.Independent(("b", "f"), confidence=0.3),
    mx.MustLink(("e", "f"), 0.5),
    mx.Ranking([("d", "e"), ("d", "f"), ("a", "e")], confidence=1.0),
    mx.Decay(["a", "b", "c"]),
    mx.EqualVariances(["a", "b"]),
    mx.Clusters([["a", "b"], ["e", "f"]], confidence=1.0),
    mx.NearPrior(np.eye(6) / 6, 0.6, tasks=SHOPS),
]
OMEGA = pd.DataFrame(np.eye(6) + 0.5, SHOPS[::-1], SHOPS[::-1])
CHAIN = sparse.eye_array(6, k=1) + sparse.eye_array(6, k=-1)
PLAIN, MIXED = ["shop", "price", "sun"], ["shop", "price", "sky", "day", "wind"]


def case(target="sales", model=None, columns=PLAIN, **parameters):
    kind = mx.MultiTaskClassifier if target in ("sold", "size") else mx.MultiTaskRegressor
    task = {"task_column": "shop"} if "shop" in columns else {}
    return kind(model, **task | parameters), columns, target


def cases_of_both_formats():
    return {
        "squared": case(columns=MIXED),
        "logistic": case("sold"),
        "hinge": case("sold", mx.default_model("hinge")),
        "knowledge": case(knowledge=KNOWLEDGE),
        "shared_design": case(["sales", "cost"], columns=["price", "sun"]),
        "kmtrl": case(model=mx.KMTRL(0.1, 0.1, KNOWLEDGE, epsilon=0.01)),
        "emtrl": case(model=mx.EMTRL(0.1, 0.1, OMEGA)),
        "graph": case(model=mx.GraphRegularized(0.1, 0.1, CHAIN)),
        "dirty": case(model=mx.Dirty(0.1, 0.05, shared=mx.Shared(0.1, 0.1))),
        "iaso": case(model=mx.IASO(0.1, 0.1, 1)),
        "tuned_ridge": case(model=mx.Ridge(), cv=2, random_state=3),
        "own_constraint": case(model=mx.KMTRL(1, 1, [lambda omega: [omega[0, 1] <= 0]])),
    }


def cases_of_format_2():
    unset = {"weighting": "rows", "shared": mx.Shared()}
    return {
        "huber": case(loss="huber"),
        "quantile": case(loss=mx.Quantile(0.8)),
        "poisson": case("visits", loss="poisson"),
        "attributes": case(columns=[*PLAIN, "area", "grade"]),
        "attributes_and_knowledge": case("sold", None, [*PLAIN, "area"], knowledge=KNOWLEDGE[:3]),
        "three_classes": case("size"),
        "three_classes_ridge": case("size", mx.Ridge(0.1, loss="hinge")),
        "spelt_out_default": case(model=mx.KMTRL(constraints=KNOWLEDGE[:1], **unset)),
        "unstandardised_default": case(standardize=False, cv=2),
        "two_task_columns": case(columns=[*PLAIN, "sky"], task_column=["shop", "sky"]),
        "mtfl": case(model=mx.MTFL(0.1, 0.1, loss=mx.Huber(2.0), fit_intercept=False)),
        "splitter": case(model=mx.Lasso(), cv=mx.WithinTaskKFold("shop", 2)),
    }


def command(*words):
    subprocess.run([sys.executable, "-m", "mtrlcvx", *words], check=True, capture_output=True)


def write_with_commands(folder, is_format_2):
    """In a folder of their own, so that the files name their table by a relative path."""
    rows, written = table("past"), {"command": PLAIN, "interview": PLAIN}
    rows[[*PLAIN, "sales"]].to_csv("sales.csv", index=False)
    roles = ["sales.csv", "--task", "shop", "--target", "sales"]
    command("interview", *roles, "--questions", "2", "--write-sheet", "sheet.csv")
    sheet = pd.read_csv("sheet.csv").assign(answer="1")
    sheet.to_csv("sheet.csv", index=False)
    command("interview", *roles, "--read-sheet", "sheet.csv", "--out", "interview.mtrl")
    if is_format_2:
        rows[["shop", "area"]].drop_duplicates().to_csv("shops.csv", index=False)
        roles += ["--task-table", "shops.csv"]
        table("added")[[*PLAIN, "area", "sales"]].to_csv("added.csv", index=False)
        written |= dict.fromkeys(["command", "added_tasks"], (*PLAIN, "area"))
    command("fit", *roles, "--out", "command.mtrl")
    if is_format_2:
        command("add-tasks", "command.mtrl", "added.csv", "--out", "added_tasks.mtrl")
    for name in written:
        (folder / f"{name}.mtrl").write_bytes(Path(f"{name}.mtrl").read_bytes())
    return {name: (list(columns), "sales") for name, columns in written.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, is_format_2 = Path(sys.argv[1]).resolve(), "Quantile" in dir(mx)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        roles = write_with_commands(folder, is_format_2)
        os.chdir(folder)
    cases = cases_of_both_formats() | (cases_of_format_2() if is_format_2 else {})
    for name, (estimator, columns, target) in cases.items():
        rows = table("past")
        mx.save_model(estimator.fit(rows[columns], rows[target]), f"{name}.mtrl")
        roles[name] = columns, target
    lines = []
    for name, (columns, target) in roles.items():
        found = observe(mx.load_model(f"{name}.mtrl"), columns, target, refit=is_format_2)
        entry = {"columns": columns, "target": target, "gave": found}
        lines.append(f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}")
    Path("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
