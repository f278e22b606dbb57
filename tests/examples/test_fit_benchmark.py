"""The benchmark of fits runs, on tiny settings, and catches wrong results. No time is asserted."""

import numpy as np
import pytest

from benchmarks import fits
from benchmarks.__main__ import main

SMALL = ["curve_fit decay, 2 x 16", "nnls 8 x 3, shared a", "robust_regress 40 x 2"]
DECAYS = "nnls decays with a penalty, 32 x 40, a per vector"


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_each_function_is_timed_and_right(name, capsys, monkeypatch):
    monkeypatch.setattr(fits, "first_call_cell", lambda *_: f"{fits.first_call_here(name):.1f}")
    tiny = "fits --scale 1e-4 --budget 0 --peers xarray"
    assert main([*tiny.split(), "--only", name]) == 0
    printed = capsys.readouterr().out
    assert f"| {fits.BY_NAME[name].label} " in printed
    assert ("pure noise" in printed) == name.startswith("curve_fit")


@pytest.mark.parametrize("name", [*SMALL, DECAYS])
@pytest.mark.parametrize("factor", [1.02, np.nan])
def test_an_error_in_any_output_is_caught(name, factor):
    fit = fits.BY_NAME[name]
    operands = fit.operands(5, np.random.default_rng(0))
    right = fit.loop(*operands)
    assert fit.agrees(*operands, right, right)
    for output in right:
        wrong = [factor * y if y is output else y for y in right]
        assert not fit.agrees(*operands, wrong, right)
