"""A small synthetic example: the daily sales of eight kiosks, and what their owner knows."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..data import TaskData
from ..errors import InputError
from ..knowledge import Order, Sign
from ..storage.atomic import atomic_group
from ..storage.knowledge_file import write_knowledge
from ..storage.table_file import write_table

FILES = ("sales.csv", "new.csv", "knowledge.csv")
TASK, TARGET = "kiosk", "sales"
TRAINING_DAYS, NEW_DAYS = 10, 50
"""The rows of each kiosk to fit and to predict. With so few to fit, sharing strength matters."""
# Each feature's mean and standard deviation.
FEATURES = {
    "temperature": (18, 6),
    "sunshine": (7, 2),
    "wind": (15, 4),
    "price": (3, 0.4),
    "tourists": (200, 50),
    "commuters": (500, 100),
}
# The change in sales for one standard deviation of each feature, by where a kiosk stands.
OUTDOORS, INDOORS = (12, 9, -6, -5, 8, 0), (-5, -6, 4, -5, 0, 12)
KIOSKS = dict.fromkeys(("beach", "pier", "park", "zoo"), OUTDOORS) | dict.fromkeys(
    ("station", "mall", "cinema", "airport"), INDOORS
)
KNOWLEDGE = (
    Order(("beach", "pier"), ("beach", "mall"), confidence=1.0),
    Order(("park", "zoo"), ("park", "station"), confidence=1.0),
    Order(("mall", "cinema"), ("mall", "zoo"), confidence=1.0),
    Order(("station", "airport"), ("station", "pier"), confidence=1.0),
    Sign(("beach", "cinema"), -1),
)


def example_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw the days to learn from, and new days to test on."""
    rng = np.random.default_rng(0)
    mean, sd = np.array(list(FEATURES.values())).T
    n_days = TRAINING_DAYS + NEW_DAYS
    frames = []
    for kiosk, effects in KIOSKS.items():
        standard = rng.normal(size=(n_days, len(FEATURES)))
        own_effects = effects + rng.normal(0, 1, len(FEATURES))
        sales = rng.normal(120, 10) + standard @ own_effects + rng.normal(0, 8, n_days)
        features = dict(zip(FEATURES, (mean + sd * standard).round(1).T, strict=True))
        frames.append(pd.DataFrame({TASK: kiosk, **features, TARGET: sales.round(1)}))
    days = pd.concat(frames, ignore_index=True)
    is_past = days.index % n_days < TRAINING_DAYS
    return days[is_past], days[~is_past]


def example_data(binary: bool = False) -> TaskData:
    """The training days. With `binary`, the target is whether sales beat the kiosk's median."""
    days = example_tables()[0]
    if binary:
        days = days.assign(
            **{TARGET: days[TARGET] > days.groupby(TASK)[TARGET].transform("median")}
        )
    return TaskData.from_frame(days, TASK, TARGET)


def write_example(folder: Path) -> tuple[Path, Path, Path]:
    """Write the table, the new days and the knowledge file, and give their paths."""
    table, new, knowledge = paths = tuple(folder / name for name in FILES)
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} exists, and is left alone. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_group():
        for frame, path in zip(example_tables(), (table, new), strict=True):
            write_table(frame, path)
        write_knowledge(KNOWLEDGE, knowledge)
    return table, new, knowledge
