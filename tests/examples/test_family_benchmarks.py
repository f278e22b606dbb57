"""The benchmarks of SciPy's families and of public packages report what they find."""

import ast

import pytest

from benchmarks import family_targets, packages
from benchmarks.lengths import Cell
from benchmarks.markdown import MISS
from benchmarks.one_liners import operands_in
from benchmarks.package_jobs.calls import CALLS
from benchmarks.package_jobs.operands import OPERANDS


def test_a_family_misses_its_target_by_the_length(monkeypatch):
    rows = [
        [Cell("ranks: a", 500, 12, over_axis=1.1), Cell("ranks: a", 10_000, 1.1, over_axis=0.5)],
        [Cell("ranks: b", 500, 12, over_axis=0.9), Cell("ranks: b", 10_000, 0.9)],
        [Cell("ranks: c", 500, 9), Cell("ranks: c", 10_000, trouble="WRONG")],
    ]
    monkeypatch.setattr(family_targets, "measured_rows", lambda *_: rows)
    text, is_right = family_targets.families([""], [500, 10_000], 0, "auto", False)
    assert not is_right and "ranks: a" not in text and text.count(MISS) == 4
    assert "12.0, 9.0; 1 of 3" in text


def test_each_call_of_a_package_has_operands():
    calls = [call.strip() for text in CALLS.values() for call in text.strip().splitlines()]
    assert len(calls) >= 60 and len(CALLS) >= 10
    assert all(ast.parse(call) and operands_in(call, OPERANDS) for call in calls)


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ("astropy.stats.circmean(series), series[:2]", "right"),
        ("scipy.stats.shapiro(series).statistic", "refused"),
        ("no_such_package.mean(series)", "not installed"),
        # The sign of an eigenvector is our own.
        ("np.linalg.eigh(cov).eigenvectors", "WRONG"),
    ],
)
def test_the_verdict_on_a_call(call, verdict):
    assert packages.attempt("", call, 0, "lapack").verdict == verdict
