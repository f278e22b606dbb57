"""The benchmark runs, on tiny settings, and judges as it says. No time is asserted."""

import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from matplotlib.image import imread

from benchmarks import loops, results, stacks, sweep, targets
from benchmarks.__main__ import main
from benchmarks.cases import CASES
from benchmarks.compare import Effort, compare
from benchmarks.jobs import JOBS
from benchmarks.peers import Peer
from benchmarks.report import entry
from benchmarks.timing import Timing
from benchmarks.whole_jobs import whole_jobs
from tests.platforms import needs_cluster
from tests.runtime.cuda.emulation import emulated_gpu

TINY = "--block-mb 0.002 --budget 0 --dtypes float64 --peers numpy scipy dask"


def run(command, *arguments):
    assert main([*command.split(), *TINY.split(), *map(str, arguments)]) == 0


@pytest.mark.slow
@pytest.mark.skipif(
    np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="this SciPy takes no stacks"
)
def test_every_function_is_timed_checked_saved_and_plotted(tmp_path, capsys):
    saved, image = tmp_path / "cells.json", tmp_path / "plot.png"
    run("table --sizes 3", "--json", saved)
    run("table --sizes 2 3 --functions det", "--json", saved)
    capsys.readouterr()
    run("report --details", "--json", saved)
    run("plot", "--json", saved, "--image", image)

    _, cells = results.load(saved)
    assert [cell.function for cell in cells] == [*CASES, "det"]
    assert all(cell.fastest_peer and not cell.excluded for cell in cells)
    printed = capsys.readouterr().out
    assert all(f"| {name} " in printed for name in CASES)
    assert imread(image).std() > 0


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_wrong_result_is_caught(case):
    def off_by_one(*operands):
        first, *others = case(*operands)
        return first + 1, *others

    broken = replace(case, call=off_by_one)
    shape = case.shapes([3])[0]
    cell = compare(broken, shape, "float64", results.CPU, [], Effort(2**11, budget=0))
    assert entry(cell) == "WRONG"


def test_peers_that_are_wrong_or_raise_do_not_count():
    peers = [
        Peer("wrong", {"det": lambda a: a[:, 0, 0]}),
        Peer("raising", {"det": lambda a: a.missing}),
        Peer("right", {"det": np.linalg.det}),
    ]
    cell = compare(CASES["det"], (3, 3), "float64", results.CPU, peers, Effort(2**11, budget=0))
    assert list(cell.excluded.values()) == ["wrong result", "raised AttributeError"]
    assert cell.fastest_peer == peers[-1].name


@pytest.mark.parametrize(
    ("copy", "peer", "text"), [(0.1, 5.0, "5.0"), (0.1, 4.0, "4.0 ✗"), (0.7, 4.0, "4.0 †")]
)
def test_a_cell_holds_by_its_target_or_by_the_copy_rule(copy, peer, text):
    timings = {"ours": Timing(1, 1), "copy": Timing(copy, 1)}
    peers = {"timed": Timing(peer, 1), "estimated": Timing(0.5, 0)}
    where = "det", 4, 4, "float64", "auto", results.CPU
    cell = results.Cell(*where, matrices=1, first_call=0, correct=True, peers=peers, **timings)
    assert entry(cell) == text


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_each_whole_job_is_right(job, capsys):
    run("jobs", "--only", job.name)
    assert f"| {job.name} " in capsys.readouterr().out


def test_a_wrong_job_is_caught():
    job = replace(JOBS[0], ours=lambda *operands: JOBS[0].ours(*operands) * (1 + 1e-6))
    text, correct = whole_jobs([job], Effort(2**11, budget=0), [])
    assert "WRONG" in text and not correct


def test_loops_times_a_job_and_names_a_refused_one(monkeypatch):
    def refuse(values):
        return np.add.reduceat(values, [0])[0]

    monkeypatch.setattr(loops, "_first_call_cell", lambda name: "1.0")
    job = replace(loops.BY_NAME["levinson"], function=lambda x: x @ x, signature="(n)->()")
    jobs = [job, replace(job, name="picky", function=refuse)]
    text, correct = loops.loops(jobs, Effort(2**20, budget=0), [], scale=1e-5)
    assert correct and re.search(r"as written +\| +1 ✗", text)
    assert "picky is refused" in text


def test_loops_checks_and_times_the_expert(monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr(loops, "_first_call_cell", lambda name: "1.0")
    jobs, effort = [loops.BY_NAME["flash"]], Effort(2**20, budget=0)
    text, correct = loops.loops(jobs, effort, ["expert"], scale=1e-4)
    assert correct and "over expert Numba, geometric mean of 1" in text


def test_loops_catches_wrong_values_and_misplaced_nan():
    expected = np.array([1.0, np.nan])
    assert loops.agree([expected + 1e-12], [expected])
    assert not any(loops.agree([x], [expected]) for x in (expected + 1e-6, np.ones(2)))


def test_targets_between_columns_and_for_complex_types():
    assert targets.speed_up("svd", 5, "float32") == 8
    assert targets.speed_up("svd", 5, "complex64") == 4
    assert targets.speed_up("svd", 33, "complex64") == 1
    assert targets.speed_up("matmul", 129, "float64") is None


def test_the_crossover_ignores_one_noisy_size():
    simd = {1: 0.2, 2: 1.1, 3: 0.5, 4: 1.5, 5: 0.95, 6: float("inf")}
    assert sweep.crossover({n: {"simd": rate, "lapack": 1} for n, rate in simd.items()}) == 3


def test_dask_reads_the_very_blocks_that_the_peers_read():
    blocks = stacks.make_blocks(stacks.make_pool(CASES["det"], (2, 2), "float64"), 2, 10)
    (a,) = stacks.as_dask(blocks)
    assert a.dask[a.name, 1, 0, 0] is blocks[1][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sweep --functions qr --sizes 3 --details", "| qr 64 x 3 float64 "),
        ("dirty --functions cholesky svd --sizes 3", "rank-deficient"),
        ("dirty --functions lstsq", "| a repeated column "),
        ("eager", "| svdvals "),
        ("tiles --scale 0.001", "| inv, 3 x 3, float64 "),
        ("latency --scale 0.001", "filled compile cache"),
        pytest.param("scaling --scale 0.01", "speed-up of two workers", marks=needs_cluster),
    ],
)
def test_the_other_commands_report(command, expected, capsys):
    run(command)
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gpu --functions cholesky --sizes 2 3", r"KERNEL_ORDER +\| +24 \| +[0-3]\."),
        ("gpu-jobs --only flash", r"\| flash +\| +\d"),
    ],
)
def test_the_gpu_benchmarks_report(command, expected, capsys):
    with emulated_gpu(kernels=True):
        sys.modules["cupy"].cuda.Device = lambda: SimpleNamespace(id=0, synchronize=lambda: None)
        run(f"{command} --scale 1e-5")
    assert re.search(expected, capsys.readouterr().out)


def test_the_benchmark_of_equations_checks_its_results(capsys):
    run("equations --only discrete_lyapunov --sizes 2")
    assert "| solve_discrete_lyapunov |" in capsys.readouterr().out


def test_the_banded_benchmark_checks_its_results(capsys):
    run("banded --only xarray --sizes 30")
    assert "| solve_banded, tridiagonal, per item, xarray" in capsys.readouterr().out


@pytest.mark.slow
def test_duels_check_their_results(capsys):
    run("duels --only regress eigh matmul 16 54")
    table = capsys.readouterr().out
    assert all(f"| {name}" in table for name in ("regress", "matmul", "cho_solve", "lstsq"))
