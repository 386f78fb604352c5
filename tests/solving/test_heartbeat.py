"""`progress` during a conic solve. The stand-in for the solver waits until it has been called."""

import math
import threading

import pytest

import mtrlcvx as mx
from mtrlcvx.exact import route
from mtrlcvx.solving import heartbeat
from tests.solving import oracle

DATA = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [10, 12]))


@pytest.fixture
def called(monkeypatch):
    event, run = threading.Event(), route.run

    def silent_solver(*arguments):
        assert event.wait(30)
        return run(*arguments)

    monkeypatch.setattr(heartbeat, "SILENCE", 0.01)
    monkeypatch.setattr(route, "run", silent_solver)
    return event


def test_progress_is_called_while_a_solver_is_silent(called):
    calls, threads = [], threading.active_count()
    mx.solve(mx.Lasso(0.1), DATA, "exact", progress=lambda *at: (calls.append(at), called.set()))
    assert set(calls) == {(0, math.inf)}
    assert threading.active_count() <= threads


def test_an_error_in_that_call_reaches_the_caller(called):
    def progress(*_):
        called.set()
        raise KeyError("stop")

    with pytest.raises(KeyError, match="stop"):
        mx.solve(mx.Lasso(0.1), DATA, "exact", progress=progress)


def test_the_last_report_is_the_one_repeated(called):
    calls = []

    def progress(*at):
        calls.append(at)
        if calls.count((7, 0.5)) == 3:
            called.set()

    with heartbeat.with_heartbeat(progress) as report:
        report(7, 0.5)
        assert called.wait(30)
    assert calls[-3:] == [(7, 0.5)] * 3
