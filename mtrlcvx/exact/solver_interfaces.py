"""What differs between SCS, Clarabel and OSQP: their settings, their answers, and Ctrl-C.

SCS installs a signal handler of its own while it factorises its linear system, and forgets what
that handler caught. So the factorisation runs in another thread, while the main one keeps Python's
handler in place. The iterations that follow do report an interrupt.
"""

import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..tolerances import FEASIBLE
from .cone_program import ConeProgram, PrimalDual, SolverData

T = TypeVar("T")
Options: TypeAlias = Mapping[str, object]
RawAnswer: TypeAlias = Any
"""A solver's own answer: a dict from SCS, and an object of its own class from any other."""

SCS_NAMES = {"max_iter": "max_iters", "time_limit": "time_limit_secs"}
POLL_SECONDS = 0.001
"""SCS's signal handler is in place for about this long."""


def settings_for(solver: str, accuracy: float, options: Options) -> dict[str, object]:
    """The settings that ask for this accuracy, then `options`, all under the solver's own names."""
    settings: dict[str, object] = {}
    if solver in ("SCS", "OSQP"):
        settings = {"eps_abs": accuracy, "eps_rel": accuracy, "max_iter": 200_001}
    elif solver == "CLARABEL":
        # An interior-point method that is asked for more than is needed can lose feasibility.
        settings = {"tol_feas": min(accuracy, FEASIBLE / 10)}
        settings |= dict.fromkeys(("tol_gap_abs", "tol_gap_rel"), accuracy / 100)
    names = SCS_NAMES if solver == "SCS" else {}
    return {names.get(name, name): x for name, x in [*settings.items(), *options.items()]}


def read_iterate(solver: str, raw: RawAnswer, program: ConeProgram) -> PrimalDual:
    """The solver's last variables, multipliers and slacks. OSQP gives no slacks of its own."""
    if solver == "SCS":
        return PrimalDual(raw["x"], raw["y"], raw["s"])
    if solver == "CLARABEL":
        return PrimalDual(*map(np.asarray, (raw.x, raw.z, raw.s)))
    slack = (program.b - program.A @ raw.x).clip(0)
    slack[: program.n_equations] = 0
    return PrimalDual(raw.x, raw.y, slack)


def with_fields(raw: RawAnswer, **changes: object) -> RawAnswer:
    """A copy of a solver's answer, with some fields changed."""
    if isinstance(raw, dict):
        return raw | changes
    fields = {name: getattr(raw, name) for name in dir(raw) if not name.startswith("_")}
    return SimpleNamespace(**fields | changes)


def raise_if_interrupted(solver: str, raw: RawAnswer) -> None:
    """SCS and OSQP catch Ctrl-C while they iterate, and return as if they had failed."""
    if solver in ("SCS", "OSQP"):
        status = raw["info"]["status"] if solver == "SCS" else raw.info.status
        if status.lower() == "interrupted":
            raise KeyboardInterrupt


def solve_with_scs(data: SolverData, settings: Options) -> RawAnswer:
    """Set SCS up and then run it, which CVXPY would do in a single call."""
    import scs

    dims = data["dims"]
    cones = {"z": dims.zero, "l": dims.nonneg, "q": dims.soc, "s": dims.psd}
    cones |= {"ep": dims.exp, "p": dims.p3d}
    matrices = {name: data[name] for name in ("P", "A", "b", "c") if name in data}
    return _interruptibly(lambda: scs.SCS(matrices, cones, **settings)).solve()


def _interruptibly(work: Callable[[], T]) -> T:
    """Do the work in another thread, and keep putting Python's handler for Ctrl-C back."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        return work()  # Python handles no signal here.
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work)
        while not wait([future], POLL_SECONDS).done:
            signal.signal(signal.SIGINT, handler)
        return future.result()
    finally:
        pool.shutdown(wait=False)
