"""Print every table of docs/performance.md."""

import subprocess
import sys

from .timing import data_folder

ON_PUBLIC_DATA = (
    "kmtrl",
    "formulations",
    "term_tuning",
    "knowledge",
    "models",
    "losses",
    "sparse",
    "l21_path",
    "prediction_path",
    "default_speed",
)

if __name__ == "__main__":
    folder = str(data_folder(__doc__))
    # Each runs in a process of its own, so that none inherits another's caches or memory.
    for arguments in [
        *([name, folder] for name in (*ON_PUBLIC_DATA, "answers_speed")),
        ["softmax"],
        ["interfaces"],
        ["streaming"],
        ["startup"],
    ]:
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.{arguments[0]}", *arguments[1:]], check=True
        )
