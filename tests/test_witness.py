"""The check that a named back end ran must fail where it did not."""

import os
import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import numpy as np
import pytest

from dasklinalg import eager
from dasklinalg._runtime.backends import Codes, cuda, lapack, simd
from dasklinalg._codegen.lanes.fallback import UNFINISHED
from tests import witness
from tests.runtime.cuda.emulation import emulated_gpu

A = np.eye(2) * np.arange(1.0, 6)[:, None, None]


def check(backend):
    # New each time, so that no call is repeated from memory.
    corner = eager.vectorize(lambda a: a[0, 0] + 1, signature="(n,n)->()")
    assert corner(A, backend=backend).tolist() == [2, 3, 4, 5, 6]
    np.testing.assert_allclose(eager.det(A, backend=backend), [1, 4, 9, 16, 25])


@pytest.fixture
def vectorized_kernels_off(monkeypatch):
    run = simd.Kernel.run

    def finishing_nothing(kernel, operands, outputs, info):
        result = run.__wrapped__(kernel, operands, outputs, info)
        if kernel._program.as_traced.sole_call:
            return result
        info[:] = UNFINISHED
        return Codes.ANY, True

    monkeypatch.setattr(simd.Kernel, "run", finishing_nothing)
    witness.after(simd.Kernel, "run")(witness.note_simd)


def test_good_simd():
    check("simd")


def test_good_cuda():
    with emulated_gpu():
        check("cuda")


def test_bad_kernels_that_finish_nothing(vectorized_kernels_off):
    check("simd")


@pytest.mark.falls_back
def test_good_as_it_means_to_fall_back(vectorized_kernels_off):
    check("simd")


@pytest.mark.falls_back
def test_bad_array_code_in_place_of_kernels(monkeypatch):
    monkeypatch.setattr(simd, "solver", lapack.solver)
    eager.det(np.tile(A, (40_000, 1, 1))[::2], backend="simd")


def test_bad_cpu_in_place_of_the_gpu(monkeypatch):
    monkeypatch.setattr(cuda, "solver", lapack.solver)
    with emulated_gpu():
        check("cuda")


@pytest.mark.parametrize("backend", ["simd", "cuda", "python"])
def test_bad_parameter_that_is_not_passed_on(backend):
    check("lapack")
"""

COMPLAINTS = {
    "kernels_that_finish_nothing": "the kernels of the vectorized functions left every item",
    "array_code_in_place_of_kernels": "det was asked of simd, which did not run it",
    "cpu_in_place_of_the_gpu": "lambda was asked of cuda, which did not run it",
    **{
        f"parameter_that_is_not_passed_on[{name}]": f"the test names {name}, which never ran"
        for name in ("simd", "cuda", "python")
    },
}


def test_right_numbers_from_another_back_end_fail_a_test(tmp_path):
    (tmp_path / "test_inner.py").write_text(TESTS)
    report = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.witness", "-rf", "--tb=no", "test_inner.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "COLUMNS": "300"},
        capture_output=True,
        text=True,
    ).stdout
    failures = dict(re.findall(r"FAILED \S+::test_bad_(\S+) - (.*)", report))
    assert "6 failed, 3 passed" in report, report
    for test, complaint in COMPLAINTS.items():
        assert complaint in failures[test]
