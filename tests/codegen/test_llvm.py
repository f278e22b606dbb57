"""Tracing, and when compiled code may be taken from the disk."""

import shutil
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from dasklinalg._codegen import llvm as jit
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Format, inverse_sqrt, using
from dasklinalg._codegen.llvm import fingerprints
from dasklinalg._codegen.llvm.builder import Cell, at_run_time, backwards, span, when


@pytest.fixture
def new_process(monkeypatch, tmp_path):
    """Forgets what a process remembers, and keeps what is on disk."""
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        monkeypatch.setattr(jit, "_loaded", {})
        monkeypatch.setattr(jit.cache, "_unfiled", {})
        fingerprints.digest.cache_clear()

    forget()
    return forget


def test_loops_and_branches_run_as_in_python(new_process):
    def body(arguments):
        limit, digits = next(arguments), Cell(at_run_time(0))
        for i in backwards(limit):
            for j in span(i, i + 2):
                for _ in when(j & 1 == 1):
                    digits.value = digits.value * 10 + j
        return digits.value

    function = jit.compiled("digits", (), body)
    assert [function(limit) for limit in (0, 1, 4)] == [0, 1, 3311]


def test_a_run_time_value_cannot_steer_python(new_process):
    with pytest.raises(TypeError, match="known only at run time"):
        jit.compiled("steered", (), lambda arguments: 1 if next(arguments) > 0 else 2)


def test_cached_code_is_used_until_a_source_changes(new_process, tmp_path):
    source = tmp_path / "kernel.py"
    source.write_text("first")
    assert jit.compiled("constant", (source,), lambda arguments: 1)() == 1
    new_process()
    assert jit.compiled("constant", (source,), lambda arguments: 2)() == 1
    new_process()
    source.write_text("second")
    assert jit.compiled("constant", (source,), lambda arguments: 3)() == 3


@pytest.mark.parametrize("source", ["kernels", "kernels/inner/module{}"])
@pytest.mark.parametrize("suffix", [".py", ".pyc"])
@pytest.mark.parametrize("zipped", [False, True])
def test_every_kind_of_installation_notices_edits(new_process, tmp_path, source, suffix, zipped):
    module = tmp_path / "site/kernels/inner" / f"module{suffix}"
    module.parent.mkdir(parents=True)

    def result_with(content, constant):
        module.write_text(content)
        place = tmp_path / "site"
        if zipped:
            place = tmp_path / shutil.make_archive(place, "zip", place)
        new_process()
        return jit.compiled("constant", (place / source.format(suffix),), lambda _: constant)()

    assert result_with("first", 1) == 1
    (module.parent / "__pycache__").mkdir()
    (module.parent / "__pycache__/module.cpython-311.pyc").touch()
    assert result_with("first", 2) == 1
    assert result_with("second", 3) == 3


@pytest.mark.parametrize("source", ["empty", "empty/missing.py", "empty.zip/missing", "program/x"])
def test_code_without_readable_sources_is_not_cached(new_process, tmp_path, source):
    (tmp_path / "empty").mkdir()
    shutil.make_archive(tmp_path / "empty", "zip", tmp_path / "empty")
    (tmp_path / "program").write_text("no zip")
    for constant in 1, 2:
        new_process()
        assert jit.compiled("constant", (tmp_path / source,), lambda _, c=constant: c)() == constant


def test_a_file_under_another_kernels_name_is_a_miss(new_process, tmp_path):
    jit.compiled("one", (), lambda arguments: 1)
    jit.compiled("two", (), lambda arguments: 2)
    one, two = sorted((tmp_path / "cache").iterdir())
    two.write_bytes(one.read_bytes())
    new_process()
    assert jit.compiled("two", (), lambda arguments: 2)() == 2


def test_the_inverse_square_root_is_within_an_ulp(new_process):
    """Only some CPUs use it, so the accuracy tests may not."""

    def body(arguments):
        address, length = next(arguments), next(arguments)
        with using(Format(np.dtype("float64"), count=1)):
            numbers = LaneArray(None, address.pointer(), (length,), (1,), is_complex=False)
            for i in span(length):
                numbers[i] = inverse_sqrt(numbers[i])
        return 0

    x = np.append(2 ** np.random.default_rng(0).uniform(-1022, 1023, 2000), [1, 4, 2.0**-1022])
    y = x.copy()
    jit.compiled("inverse_sqrt", (), body)(y.ctypes.data, len(y))
    errors = [abs(Fraction(a) * Fraction(b) ** 2 - 1) / 2 for a, b in zip(x, y, strict=True)]
    assert max(errors) < np.finfo(float).eps
    assert list(y[-3:]) == [1, 0.5, 2.0**511]


def test_a_host_with_avx512_can_compile_for_avx2(monkeypatch):
    features = SimpleNamespace(flatten=lambda: "+avx,+avx2,+avx512f,+avx512vl,+evex512,+fma")
    monkeypatch.setattr(jit.cpu.binding, "get_host_cpu_features", lambda: features)
    monkeypatch.setenv("DASKLINALG_CPU", "avx2")
    assert jit.cpu.host.__wrapped__().features == "+avx,+avx2,-avx512f,-avx512vl,-evex512,+fma"
