"""Forked children, whatever the parent's other threads were doing."""

import multiprocessing

import numpy as np
import pytest

import dasklinalg as dl
from tests.runtime.cluster.clusters import PATIENCE
from tests.runtime.cluster.forking import SCENARIOS
from tests.runtime.cluster.interpreters import run_interpreter
from tests.runtime.cuda.emulation import emulated_gpu

pytestmark = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_parent_and_child_compute(scenario, tmp_path):
    run_interpreter("-m", "tests.runtime.cluster.forking", scenario, DASKLINALG_CACHE_DIR=tmp_path)


def determinant_on(backend):
    return dl.det(2 * np.eye(3), backend=backend).compute(scheduler="sync")


def test_a_child_leaves_its_parents_gpu_alone():
    with emulated_gpu():
        assert determinant_on("cuda") == pytest.approx(8)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            with pytest.raises(dl.BackendError, match=r"forked.*spawn"):
                pool.apply_async(determinant_on, ["cuda"]).get(PATIENCE)
            assert pool.apply_async(determinant_on, ["auto"]).get(PATIENCE) == pytest.approx(8)
        assert determinant_on("cuda") == pytest.approx(8)
