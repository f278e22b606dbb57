"""The device array and the array functions. Each takes only the arguments that are listed."""

import inspect
from types import SimpleNamespace

import numpy as np

from tests.runtime.cuda.emulation.memory import GPU, require

#: NumPy does the work of these, with the parameters that CuPy shares with it.
FUNCTIONS = {
    "arange": "start, stop=None, step=1, *, dtype=None",
    "argsort": "a, axis=-1, kind=None",
    "ascontiguousarray": "a",
    "broadcast_to": "array, shape",
    "clip": "a, a_min, a_max",
    "concatenate": "tup, axis=0",
    "copyto": "dst, src, *, where=None",
    "eye": "N, M=None, *, dtype=float",
    "flatnonzero": "a",
    "ones": "shape, dtype=float",
    "sort": "a, axis=-1, kind=None",
    "take_along_axis": "a, indices, axis",
    "tril": "m",
    "triu": "m",
    "where": "condition, x, y",
    "zeros": "shape, dtype=float",
    "zeros_like": "a",
}
UNARY_UFUNCS = (
    *("abs", "arccos", "arcsin", "arctan", "conjugate", "cos", "exp", "expm1", "floor", "frexp"),
    *("invert", "isfinite", "isnan", "log", "log10", "log1p", "log2", "negative", "rint", "sign"),
    *("sin", "sqrt", "tan", "tanh"),
)
BINARY_UFUNCS = (
    *("add", "arctan2", "bitwise_and", "bitwise_or", "bitwise_xor", "copysign", "divide", "equal"),
    *("floor_divide", "hypot", "ldexp", "less", "less_equal", "maximum", "minimum", "multiply"),
    *("fmod", "left_shift", "not_equal", "power", "remainder", "right_shift", "subtract"),
)
_REDUCTION = "axis=None, *, keepdims=False"
METHODS = {
    **dict.fromkeys(("all", "any", "max", "min", "prod", "sum"), _REDUCTION),
    "argmax": "axis=None",
    "argmin": "axis=None",
    "argsort": "axis=-1",
    "astype": "dtype",
    "conj": "",
    "copy": "",
    "cumprod": "axis=None, dtype=None",
    "cumsum": "axis=None, dtype=None",
    "diagonal": "offset=0, axis1=0, axis2=1",
    "reshape": "*shape",
    "swapaxes": "axis1, axis2",
    "transpose": "*axes",
    "view": "dtype",
}
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or")
_OPERATORS = (
    *(prefix + name for name in _ARITHMETIC for prefix in ("", "r", "i")),
    *("lt", "le", "eq", "ne", "ge", "gt", "neg", "abs", "invert", "getitem", "setitem"),
)
_VIEWS = {
    "__getitem__",
    "as_strided",
    "broadcast_to",
    "diagonal",
    "reshape",
    "swapaxes",
    "transpose",
    "view",
}
#: These do no arithmetic of CuPy's, so subnormal numbers pass. A product is cuBLAS's.
_MOVES = _VIEWS | {
    *("__setitem__", "ascontiguousarray", "astype", "concatenate", "copy", "copyto", "matmul"),
    *("take_along_axis", "tril", "triu", "where", "zeros", "zeros_like"),
}


def signature(parameters):
    return inspect.signature(eval(f"lambda {parameters}: None"))


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (tuple, list):
        return type(value)(map(_unwrap, value))
    return value._values if isinstance(value, ndarray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    # CuPy has no scalars of its own: a full reduction stays on the device.
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _flushed(value):
    if type(value) is tuple:
        return tuple(map(_flushed, value))
    if not (isinstance(value, np.ndarray | np.generic) and value.dtype.char in "fF"):
        return value
    value = np.array(value)
    for part in (value.real, value.imag) if value.dtype.kind == "c" else (value,):
        part[abs(part) < np.finfo(np.float32).tiny] *= 0
    return value


def _is_fancy(keys):
    return any(isinstance(key, np.ndarray) for key in (keys if type(keys) is tuple else [keys]))


def _is_view(name, arguments):
    return name in _VIEWS and not (name == "__getitem__" and _is_fancy(arguments[1]))


def _floor_divide(x, y):
    return np.floor(x / y) if np.result_type(x, y).kind == "f" else x // y


def _remainder(x, y):
    return x - np.floor(x / y) * y if np.result_type(x, y).kind == "f" else x % y


def _assign(target, key, values):
    target[key] = values
    if _is_fancy(key):
        found = target[key]
        given = np.empty_like(found)
        given[...] = values
        is_kept = np.array_equal(found, given, equal_nan=True)
        require(is_kept, "which of several values for one place is stored is undefined")


#: What CuPy does, where that is not what NumPy does.
_UNLIKE_NUMPY = {
    **dict.fromkeys(("floor_divide", "__floordiv__", "__ifloordiv__"), _floor_divide),
    **dict.fromkeys(("remainder", "__mod__", "__imod__"), _remainder),
    "__rfloordiv__": lambda y, x: _floor_divide(x, y),
    "__rmod__": lambda y, x: _remainder(x, y),
    "__setitem__": _assign,
}


def on_device(function, parameters="*operands"):
    accepted, name = signature(parameters), function.__name__
    function = _UNLIKE_NUMPY.get(name, function)

    def call(*arguments, **keywords):
        accepted.bind(*arguments, **keywords)
        arguments, keywords = _unwrap(arguments), {k: _unwrap(x) for k, x in keywords.items()}
        if not _is_view(name, arguments):
            GPU.check_context()
        is_in_place = name.startswith("__i") and name != "__invert__"
        is_cast = name in ("astype", "__setitem__") and _changes_dtype(arguments)
        with np.errstate(all="ignore"):
            if name == "__setitem__" and is_cast:
                arguments = (
                    *arguments[:2],
                    _flushed(_flushed(arguments[2]).astype(arguments[0].dtype)),
                )
            if name in _MOVES and not (is_cast and name == "astype"):
                result = function(*arguments, **keywords)
            elif is_in_place or keywords.get("out") is not None:
                result = arguments[0] if is_in_place else keywords["out"]
                flushed = _flushed(arguments)
                result[...] = _flushed(function(*flushed, **keywords))
            else:
                result = _flushed(function(*_flushed(arguments), **keywords))
        is_same = result is arguments[0] and not is_in_place
        GPU.array_launches += not (_is_view(name, arguments) or is_same or name == "zeros")
        return _wrap(result)

    return call


def _changes_dtype(arguments):
    """For the arguments of astype or of an assignment."""
    if len(arguments) == 2:
        return arguments[0].dtype != arguments[1]
    return isinstance(arguments[2], np.ndarray) and arguments[0].dtype != arguments[2].dtype


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        GPU.allocate(values)
        self._values = values

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_function__(self, function, types, arguments, keywords):
        # Real CuPy forwards these, and dask relies on it to join blocks.
        if function is not np.concatenate:
            return NotImplemented
        return on_device(function, FUNCTIONS["concatenate"])(*arguments, **keywords)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        GPU.synchronizations += 1
        return bool(self._values)

    def __int__(self):
        GPU.synchronizations += 1
        return int(self._values)

    @property
    def data(self):
        return SimpleNamespace(ptr=GPU.address_of(self._values))

    @property
    def flags(self):
        return SimpleNamespace(c_contiguous=self._values.flags.c_contiguous)

    def set(self, arr):
        GPU.check_context()
        require((arr.shape, arr.dtype) == (self.shape, self.dtype), "another shape or dtype")
        GPU.uploaded_bytes += arr.nbytes
        self._values[...] = arr

    def get(self, *, out=None):
        GPU.check_context()
        GPU.synchronizations += 1
        if out is None:
            return self._values.copy()
        if (out.shape, out.dtype) != (self.shape, self.dtype) or not out.flags.c_contiguous:
            raise ValueError("out must be contiguous, with the same shape and dtype")
        out[...] = self._values
        return out


for _name in ("shape", "dtype", "ndim", "size", "itemsize", "nbytes", "strides"):
    setattr(ndarray, _name, property(lambda self, name=_name: getattr(self._values, name)))
for _name in ("real", "imag"):
    setattr(ndarray, _name, property(lambda self, name=_name: _wrap(getattr(self._values, name))))
for _name, _parameters in METHODS.items():
    setattr(ndarray, _name, on_device(getattr(np.ndarray, _name), f"self, {_parameters}"))
for _name in _OPERATORS:
    setattr(ndarray, f"__{_name}__", on_device(getattr(np.ndarray, f"__{_name}__")))


def empty(shape, dtype=float):
    GPU.check_context()
    values = np.empty(shape, dtype)
    # All bits set is NaN or -1, so that whatever is read before it is written shows.
    values.reshape(-1).view(np.uint8)[...] = 0xFF
    return ndarray(values)


def asarray(a):
    if isinstance(a, ndarray):
        return a
    GPU.check_context()
    values = np.array(a)
    GPU.uploaded_bytes += values.nbytes
    return ndarray(values)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)
