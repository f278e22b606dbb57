"""Holds the emulation against the CuPy wheel, wherever that is installed. No driver is needed.

The back end can use only what the emulation offers, so this covers every name that it calls.
"""

import inspect
import re
from types import SimpleNamespace

import pytest

from dasklinalg._runtime.backends.cuda import bindings
from tests.runtime.cuda.emulation import arrays
from tests.runtime.cuda.emulation.module import build_module

cupy = pytest.importorskip("cupy", reason="install the cuda12 or cuda13 extra to check against it")
EMULATED = build_module()


def public_names(namespace):
    return [name for name in vars(namespace) if not name.startswith("_")]


def parameters_of(function):
    """Compiled functions have their signature, with C types, only in the docstring."""
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*?)\)( ->.*)?$", function.__doc__.splitlines()[0])[1]
        return [re.split("[=:]", part)[0].split()[-1].lstrip("*") for part in listed.split(", ")]


def assert_has_names(real, emulated):
    for name in public_names(emulated):
        member = getattr(real, name)
        if isinstance(getattr(emulated, name), SimpleNamespace):
            assert_has_names(member, getattr(emulated, name))


def test_every_name_exists():
    assert_has_names(cupy, EMULATED)
    assert_has_names(cupy.ndarray, arrays.ndarray)
    assert_has_names(cupy.cuda.Module, EMULATED.cuda.Module)
    assert hasattr(cupy.cuda.Function, "ptr")
    assert_has_names(cupy.cuda.MemoryPool, EMULATED.get_default_memory_pool())
    assert_has_names(cupy.cuda.Stream.null, EMULATED.cuda.get_current_stream())
    assert issubclass(cupy.cuda.cusolver.CUSOLVERError, RuntimeError)
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)


@pytest.mark.parametrize("library", ["cublas", "cusolver"])
def test_bindings_take_the_same_arguments_in_the_same_order(library):
    emulated = vars(getattr(EMULATED.cuda, library))
    expected = {name: f.parameters for name, f in emulated.items() if hasattr(f, "parameters")}
    real = {name: parameters_of(getattr(getattr(cupy.cuda, library), name)) for name in expected}
    assert len(expected) >= 12
    assert real == expected


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        *((cupy, *item) for item in arrays.FUNCTIONS.items()),
        *((cupy.ndarray, *item) for item in {**arrays.METHODS, "get": "*, out=None"}.items()),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_array_functions_take_the_same_arguments(owner, name, parameters):
    real = [parameter for parameter in parameters_of(getattr(owner, name)) if parameter != "self"]
    emulated = arrays.signature(parameters).parameters
    # What the emulation takes by position it takes in CuPy's place, and the rest by CuPy's name.
    for place, parameter in enumerate(emulated.values()):
        if parameter.kind is parameter.KEYWORD_ONLY:
            assert parameter.name in real
        else:
            assert real[place] == parameter.name


def test_ufuncs_have_the_same_arity():
    for arity, names in enumerate((arrays.UNARY_UFUNCS, arrays.BINARY_UFUNCS), start=1):
        assert {getattr(cupy, name).nin for name in names} == {arity}
    assert "out (cupy.ndarray" in cupy.matmul.__doc__
    assert {"fi->f", "di->d"} <= set(cupy.ldexp.types)


def test_constants():
    cublas, runtime = cupy.cuda.cublas, cupy.cuda.runtime
    assert (cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_C) == (0, 1, 2)
    assert cublas.CUBLAS_FILL_MODE_LOWER == bindings.LOWER
    assert cublas.CUBLAS_FILL_MODE_UPPER == bindings.UPPER
    assert cublas.CUBLAS_SIDE_RIGHT == bindings.RIGHT_SIDE
    assert cublas.CUBLAS_DIAG_NON_UNIT == bindings.NON_UNIT_DIAGONAL
    modes = (
        cupy.cuda.cusolver.CUSOLVER_EIG_MODE_NOVECTOR,
        cupy.cuda.cusolver.CUSOLVER_EIG_MODE_VECTOR,
    )
    assert modes == (False, True)
    types = (runtime.CUDA_R_32F, runtime.CUDA_R_64F, runtime.CUDA_C_32F, runtime.CUDA_C_64F)
    assert dict(zip("fdFD", types, strict=True)) == bindings.DATA_TYPES
    for place, name in (
        ("driver", "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES"),
        ("runtime", "cudaDevAttrKernelExecTimeout"),
    ):
        real, emulated = (vars(getattr(x.cuda, place))[name] for x in (cupy, EMULATED))
        assert real == emulated
