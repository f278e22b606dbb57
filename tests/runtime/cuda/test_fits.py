"""The fits as one kernel per thread: their PTX in the interpreter, and in NVIDIA's assembler."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from tests.linalg.fits.soak import FAMILIES, TIMES, decay
from tests.runtime.cuda.test_kernels import kernels, spilled_bytes, texts  # noqa: F401

X, Y = TIMES[::4], np.nan_to_num(FAMILIES[0].draw(4)[:, ::4], nan=1)
BASIS = np.exp(-np.outer(X, [0, 1]))
FITS = {
    "curve_fit": lambda **kw: eager.curve_fit(decay, X, Y[:2], bounds=(0, 2.5), **kw),
    "nnls": lambda **kw: eager.nnls(BASIS, Y - 1, **kw),
    "robust_regress": lambda **kw: eager.robust_regress(BASIS, Y, **kw),
    "jacobian": lambda **kw: [
        eager.vectorize(dl.jacobian(np.cumprod), signature="(n)->(n,n)")(Y[:, :3], **kw)
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_fit_is_one_kernel(name, gpu, texts, tmp_path):  # noqa: F811
    for ours, theirs in zip(FITS[name](), FITS[name](backend="lapack"), strict=True):
        assert_allclose(ours, theirs, 1e-6, 1e-9)
    (text,) = texts
    assert sys.platform != "linux" or spilled_bytes(text, "sm_80", tmp_path) < 4096
