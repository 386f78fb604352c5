"""`fit` and `predict` on a tiny table, where nearly all the time goes to imports."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from mtrlcvx.cli.example import write_example

from .timing import print_table

COMMANDS = {
    "fit": [
        "-m",
        "mtrlcvx",
        "fit",
        "sales.csv",
        "--task",
        "kiosk",
        "--target",
        "sales",
        "--out",
        "kiosks.mtrl",
    ],
    "predict": ["-m", "mtrlcvx", "predict", "kiosks.mtrl", "new.csv", "--keep", "sales"],
}
# The least that a script would pay to read a table and use any estimator of scikit-learn.
PEER = ["-c", "import pandas, sklearn.base"]
REPEATS = 7


def run(arguments: list[str], checkout: Path, folder: Path) -> tuple[float, str]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    start = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        text=True,
        stderr=subprocess.DEVNULL,
    )
    return time.perf_counter() - start, printed


def measure(checkout: Path) -> tuple[dict[str, float], float]:
    """One time for each command and for the peer, and the RMSE of the predictions."""
    with tempfile.TemporaryDirectory() as scratch:
        write_example(Path(scratch))
        lines = COMMANDS | {"peer": PEER}
        results = {name: run(line, checkout, Path(scratch)) for name, line in lines.items()}
    predicted = pd.read_csv(io.StringIO(results["predict"][1]))
    error = ((predicted["prediction"] - predicted["sales"]) ** 2).mean() ** 0.5
    return {name: seconds for name, (seconds, _) in results.items()}, error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    other = parser.parse_args().against
    checkouts = {"this version": Path(__file__).parents[1]} | (
        {"the other": other} if other else {}
    )
    # The versions take turns, so that a busy moment does not fall on one of them.
    rounds = [{name: measure(path) for name, path in checkouts.items()} for _ in range(REPEATS)]
    best = {name: pd.DataFrame([each[name][0] for each in rounds]).min() for name in checkouts}
    ours = best["this version"]
    rows = [
        [
            name,
            *(f"{best[name][c]:.2f} s, {best[name][c] / ours[c]:.1f}x" for c in COMMANDS),
            f"{error:.2f}",
        ]
        for name, (_, error) in rounds[0].items()
    ]
    peer = [f"{ours['peer']:.2f} s, {ours['peer'] / ours[c]:.1f}x" for c in COMMANDS]
    rows.append(["only importing pandas and scikit-learn", *peer, ""])
    print_table("Start-up, on 80 synthetic rows", ["", *COMMANDS, "test RMSE"], rows)
