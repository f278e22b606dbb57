"""Samples are sized by time, and whatever does not end is stopped.

The clock of these tests moves only when their functions say so.
"""

import threading
import time

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._api.explain import comparison, investigation, timing
from dasklinalg._api.explain.clock import Clock
from dasklinalg._runtime import BlockTask
from tests.api.explain.helpers import normal, text_of
from tests.runtime.cluster.clusters import PATIENCE


class Time:
    """A class is not copied with a function that uses it."""

    passed = 0.0


def spend(seconds):
    Time.passed += seconds


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """The real limits hold, and all that was stopped must end."""
    monkeypatch.setattr(Time, "passed", 0.0)
    monkeypatch.setattr(Clock, "now", lambda clock: Time.passed)
    monkeypatch.setattr(timing, "_MOST_ITEMS", 4096)
    threads = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - threads:
        thread.join(PATIENCE)
        assert not thread.is_alive()


@pytest.fixture
def costs(monkeypatch):
    """Gives each call of a task a fixed time, and a time for each item."""

    def install(fixed, each):
        run = BlockTask.__call__

        def timed(task, place, *blocks):
            spend(fixed + each * len(blocks[0]))
            return run(task, place, *blocks)

        monkeypatch.setattr(BlockTask, "__call__", timed)

    return install


def taking(seconds):
    """A function that takes so long for each item of a plain loop."""

    def slow(x):
        if type(x[0]) is np.float64:
            spend(seconds)
        return x.sum()

    return slow


def test_our_time_is_without_the_fixed_cost_of_a_call(costs, on_lapack):
    costs(2e-3, 3e-6)
    report = dl.explain(dl.det, normal(100, 2, 2))
    assert report.seconds == pytest.approx(3e-6)
    assert "Time 3 \N{MICRO SIGN}s per item." in text_of(report)


@pytest.mark.parametrize("each", [1e-4, 0.01, 0.1, 0.5])
def test_our_sample_is_sized_by_time(each, costs, on_lapack):
    costs(0, each)
    report = dl.explain(dl.det, normal(5000, 2, 2))
    assert report.seconds == pytest.approx(each) and report.matches_loop is True
    assert Time.passed < 1.5


@pytest.mark.parametrize("seconds", [0.003, 0.1, 1.0])
def test_the_loop_is_sized_by_time(seconds, monkeypatch, on_lapack):
    det = np.linalg.det
    monkeypatch.setattr(np.linalg, "det", lambda a: spend(seconds) or det(a))
    report = dl.explain(dl.det, normal(5000, 2, 2))
    assert report.loop_seconds == pytest.approx(seconds) and report.matches_loop is True
    assert Time.passed < 1.1


def test_a_plain_loop_of_a_second_per_item_runs_once():
    function = dl.vectorize(taking(1.0), signature="(n)->()")
    report = dl.explain(function, normal(5000, 3), backend="python")
    assert report.seconds == report.loop_seconds == pytest.approx(1.0)
    assert Time.passed < 2


def tick():
    time.sleep(0.001)
    spend(0.01)


def settle(x):
    while x > 1:
        x = x * 0.5 if x < 99 else x
    return x


def settle_in_python(x):
    while x == 99:
        tick()
    return x


def test_a_plain_loop_that_does_not_end_is_stopped():
    x = np.ones(40)
    x[0] = 99
    report = dl.explain(dl.vectorize(settle_in_python, signature="()->()"), x, backend="python")
    assert report.matches_loop is True and "was stopped" in text_of(report)


def ends_only_by_the_clock(monkeypatch, is_stuck):
    """Lets time pass whenever the clock is read while the work is stuck."""

    def now(clock):
        spend(0.05 * bool(is_stuck()))
        return Time.passed

    monkeypatch.setattr(Clock, "now", now)


def test_an_item_without_end_fails_here_and_is_stopped_in_the_loop(monkeypatch):
    running, timed = [], comparison.Comparison._timed

    def noting(self, operands):
        running[:] = [x for x in operands.values() if x == 99]
        return timed(self, operands)

    monkeypatch.setattr(comparison.Comparison, "_timed", noting)
    ends_only_by_the_clock(monkeypatch, lambda: running)
    x = np.full(20, 8.0)
    x[7] = 99
    report = dl.explain(dl.vectorize(settle, signature="()->()"), x)
    assert report.backend == "simd" and report.matches_loop is True
    assert "19 items compared" in text_of(report) and "At item [7]: " in text_of(report)
    assert "The plain loop was stopped at item [7]" in text_of(report)
    assert Time.passed < investigation._LOOP_DEADLINE


@pytest.mark.parametrize("name", ["simd", "lapack"])
def test_a_kernel_that_does_not_end_is_stopped(name, monkeypatch):
    stuck, run = [], BlockTask.__call__

    def noting(task, place, x, **into):
        stuck[:] = x[x == 99]
        try:
            return run(task, place, x, **into)
        finally:
            stuck.clear()

    monkeypatch.setattr(BlockTask, "__call__", noting)
    ends_only_by_the_clock(monkeypatch, lambda: stuck)
    x = np.full(20, 8.0)
    x[7] = 99
    function = dl.vectorize(settle, signature="()->()", max_iterations=2**62)
    report = dl.explain(function, x, backend=name)
    assert report.matches_loop is True and "A run of 20 items was stopped" in text_of(report)
    assert function(x[:7], backend=name).compute().tolist() == [1] * 7


def test_what_the_work_raises_comes_through():
    with pytest.raises(ZeroDivisionError):
        Clock().finishes(lambda: 1 / 0, 1)
