"""The benchmarks of mixed units and against Eigen run and check. No time is asserted."""

import pytest

from benchmarks import eigen
from benchmarks.__main__ import main

TINY = ["--block-mb", "0.002", "--budget", "0"]


def test_units_are_timed_for_each_kind(capsys):
    assert main(["units", "--only", "lu_solve", "--sizes", "3", *TINY]) == 0
    printed = capsys.readouterr().out
    assert "covariances |" in printed and "| lu_solve 3, 1e±6 " in printed


@pytest.mark.skipif(not eigen.compiler_command(), reason="needs g++ and Eigen")
def test_eigens_results_agree(capsys):
    assert main(["eigen", *TINY]) == 0
    assert "| inv 4 x 4, float32 " in capsys.readouterr().out


def test_without_a_compiler_the_benchmark_says_what_it_needs(monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert main(["eigen", *TINY]) == 0
    assert "needs g++ and Eigen" in capsys.readouterr().out
