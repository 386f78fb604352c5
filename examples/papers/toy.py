"""The three-task toy of Lin and Zhou, Section IV-A: noise can teach MTRL the wrong relations.

The paper shows one draw of the noise. This counts how often such a draw occurs.
"""

import numpy as np

import mtrlcvx as mx
from mtrlcvx.data import Array

from .command import Options, Table, parser
from .protocol import EPSILON, paper_may_fall_short
from .synthetic import TOY_SLOPES, toy

PUBLISHED = {"MTRL": [-3.7283, -2.6605, 3.0105], "eMTRL": [0.6850, -0.3878, 2.5840]}
PENALTIES = 0.01, 0.05
TRUE_OMEGA = np.outer(TOY_SLOPES, TOY_SLOPES) / (TOY_SLOPES @ TOY_SLOPES)

METHODS = {
    "MTRL, paper's algorithm": lambda data: mx.solve(
        mx.KMTRL(*PENALTIES, epsilon=EPSILON), data, method="paper"
    ),
    "MTRL, optimum": lambda data: mx.solve(mx.MTRL(*PENALTIES), data),
    "eMTRL": lambda data: mx.solve(mx.EMTRL(*PENALTIES, TRUE_OMEGA), data),
    "our default": lambda data: mx.choose(data).solve(data),
}


def add_row(table: Table, name: str, draws: Array) -> None:
    """With one feature, two tasks have a correlation of +1 or −1, as their slopes' signs agree."""
    for slopes in draws:
        table.add(name, {"distance from the true slopes": np.linalg.norm(slopes - TOY_SLOPES)})
    has_wrong_sign = np.ptp(np.sign(draws * TOY_SLOPES), axis=1) > 0
    table.add(name, {"share with a wrong relation": has_wrong_sign.mean()})


def main(options: Options) -> None:
    table = Table(f"The toy, over {len(options.seeds)} draws", digits=2)
    for name, slopes in PUBLISHED.items():
        add_row(table, f"{name}, published draw", np.array([slopes]))
    for name, method in options.wanted(METHODS).items():
        with paper_may_fall_short():
            add_row(table, name, np.array([method(toy(seed)).W[0] for seed in options.seeds]))
    table.print()


if __name__ == "__main__":
    main(parser(__doc__, splits=100).parse_args(namespace=Options()))
