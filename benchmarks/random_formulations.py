"""Random convex terms on Ω and W, against plain CVXPY with Clarabel. Prints each fault."""

import argparse
import signal
from collections import Counter

from tests.random_formulations.trial import FAULTS, trial


class CutOff(BaseException):
    """A trial has used up its processor time."""


def cut_off(*_: object) -> None:
    raise CutOff


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seconds", type=float, default=5, help="processor time for each trial")
    options = parser.parse_args()
    signal.signal(signal.SIGVTALRM, cut_off)
    outcomes: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        signal.setitimer(signal.ITIMER_VIRTUAL, options.seconds)
        try:
            outcome, details = trial(seed, options.method)
        except CutOff:
            outcome, details = "cut off", ""
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        outcomes[outcome] += 1
        if outcome in (*FAULTS, "unconverged", "cut off"):
            print(f"{seed} {outcome}: {details}", flush=True)
    for outcome, number in outcomes.most_common():
        print(f"{outcome}: {number} ({number / options.count:.1%})")


if __name__ == "__main__":
    main()
