"""Functions with loops and branches, as textbooks write them, against the plain Python loop."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from benchmarks.loop_jobs import JOBS

#: Of the jobs that differ only in their length, the shortest.
SHORTEST = {job.function: job for job in reversed(JOBS)}.values()


@pytest.mark.parametrize("backend", ["simd", "lapack", "python"])
@pytest.mark.parametrize("job", SHORTEST, ids=lambda job: job.name)
def test_a_job_gives_what_the_plain_loop_gives(job, backend):
    operands = job.operands(21, np.random.default_rng(0))
    result = dl.vectorize(job.function, signature=job.signature)(*operands, backend=backend)
    outputs = dask.compute(*result) if isinstance(result, tuple) else [result.compute()]
    for found, expected in zip(outputs, job.loop(operands), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, rtol=0, atol=1e-8 * np.nanmax(abs(expected)))
