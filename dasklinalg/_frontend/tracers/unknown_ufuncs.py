"""A ufunc that has no steps of its own runs as a callback, in its own loop."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.tracers.callbacks import call_back
from dasklinalg._frontend.tracers.constants import WEAK_TYPES, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import weak_type
from dasklinalg._frontend.tracers.integers import widened
from dasklinalg._frontend.tracers.registry import Record
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.values import name_of, stored_dtype
from dasklinalg._ir.callbacks import Outcome, Role

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def call_ufunc(ufunc: Any, items: Sequence[Any], where: Any = None, **options: Any) -> Any:
    """One result, or a tuple of them. The ufunc sees only the entries at which ``where`` holds."""
    name = name_of(ufunc)
    if unknown := options.keys() - {"dtype", "signature", "casting"}:
        refuse(f"{name} with the keyword {min(unknown)}", "Arrange the operands beforehand.")
    if getattr(ufunc, "is_dynamic", False):
        refuse(f"{name}, whose outputs have no declared dtypes,", "Give guvectorize their types.")
    items = widened([x if type(x) in WEAK_TYPES else known_array(x) for x in items])
    shapes = _aligned_shapes(ufunc, [np.shape(x) for x in items])
    kinds = list(map(weak_type, items))
    if not any(isinstance(kind, np.dtype) for kind in kinds):
        kinds = list(map(np.dtype, kinds))
    results = _for_no_items(ufunc, kinds, shapes, options)
    has_objects = results[0].dtype.kind == "O"
    dtypes = _input_dtypes(ufunc, kinds, has_objects)
    inputs = [
        lifted(x, d).reshape(shape) for x, d, shape in zip(items, dtypes, shapes, strict=True)
    ]
    outputs = [(x.shape[1:], np.dtype(float) if has_objects else x.dtype) for x in results]
    if unsupported := [dtype for _, dtype in outputs if not is_supported(dtype)]:
        refuse(f"{name}, which gives {unsupported[0]},")
    if where is not None:
        inputs.append(np.broadcast_to(lifted(where, bool), outputs[0][0]))
    are_as_stored = all(stored_dtype(dtype) == dtype for _, dtype in outputs) and not has_objects
    fills_outputs = isinstance(ufunc, np.ufunc) and are_as_stored and where is None
    call = UfuncCall(
        *(ufunc, tuple(dtypes), options, has_objects, where is not None, fills_outputs),
        *(the_trace().raising_flags(), _errors_of_scipy()),
    )
    role: Role = "python" if has_objects else "ufunc"
    found = call_back(name, role, call, inputs, outputs, is_entrywise=not _signature_of(ufunc))
    return found[0] if len(found) == 1 else tuple(found)


def _signature_of(ufunc: Any) -> str:
    return getattr(ufunc, "signature", None) or ""


def _aligned_shapes(ufunc: Any, shapes: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """With as many axes to broadcast along in each, so that one for the items can go before."""
    if "?" in (signature := _signature_of(ufunc) or "()" * len(shapes)):
        refuse(f"{name_of(ufunc)}, whose axes are optional,")
    cores = (re.findall(r"\w+", axes) for axes in re.findall(r"\((.*?)\)", signature))
    looped = [len(shape) - len(core) for shape, core in zip(shapes, cores, strict=False)]
    if min(looped) < 0:
        raise modelled(ValueError(f"{name_of(ufunc)}: an operand has too few axes"))
    return [(1,) * (max(looped) - own) + shape for shape, own in zip(shapes, looped, strict=True)]


def _for_no_items(
    ufunc: Any, kinds: Sequence[Any], shapes: Sequence[tuple[int, ...]], options: Mapping[str, Any]
) -> list[np.ndarray]:
    """Empty results, from which the shapes and dtypes follow without any made-up number."""
    pairs = zip(kinds, shapes, strict=True)
    empty = [np.empty((0, *shape), x) if isinstance(x, np.dtype) else x(0) for x, shape in pairs]
    try:
        found = ufunc(*empty, **options)
    except (TypeError, ValueError) as error:
        raise modelled(error) from None
    return list(found) if isinstance(found, tuple) else [found]


def _input_dtypes(ufunc: Any, kinds: Sequence[Any], has_objects: bool) -> list[np.dtype[Any]]:
    """Python's numbers become arrays here, which must lead to the loop that they would."""
    if has_objects or all(isinstance(kind, np.dtype) for kind in kinds):
        return list(map(np.dtype, kinds))
    loop = getattr(ufunc, "ufunc", ufunc).resolve_dtypes((*kinds, *[None] * ufunc.nout))
    return [x if isinstance(x, np.dtype) else own for x, own in zip(kinds, loop, strict=False)]


def is_called_back(record: Record) -> bool:
    """Whether a ufunc runs in its own loop here, whatever its operands are."""
    may_raise = record.raises_by_itself and (the_trace().raising_flags() or _errors_of_scipy())
    return record.implementation is None or bool(may_raise)


def _errors_of_scipy() -> dict[str, str]:
    """Those that `scipy.special.errstate` has asked for. A lack of memory always raises."""
    state = special.geterr() if (special := sys.modules.get("scipy.special")) else {}
    return {kind: "raise" for kind in state if state[kind] == "raise" and kind != "memory"}


@dataclass(frozen=True)
class UfuncCall:
    ufunc: Any
    #: Of the inputs as the function has them. A graph holds float16 as float32.
    dtypes: tuple[np.dtype[Any], ...]
    options: Mapping[str, Any]
    #: Whether its loop is one of Python objects, as those of ``np.frompyfunc`` are.
    has_objects: bool
    #: Whether one more input chooses the entries.
    has_where: bool
    #: Whether it can write to the outputs itself, which spares a copy.
    fills_outputs: bool
    #: What NumPy's floating-point flags raise at the call, and the error state of `scipy.special`.
    float_errors: Mapping[str, type[Exception]]
    special_errors: Mapping[str, str]

    def __call__(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> dict[int, Outcome]:
        # Python code may have effects, so it must not be run for an item twice.
        if not self.has_objects and self._error_of(inputs, outputs) is None:
            return {}
        outcomes = {}
        for row in range(len(outputs[0])):
            own = [x if len(x) == 1 else x[row : row + 1] for x in inputs]
            if error := self._error_of(own, [x[row : row + 1] for x in outputs]):
                outcomes[row] = Outcome(error=error)
        return outcomes

    def _error_of(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> Exception | None:
        chosen: Any = ...
        if self.has_where:
            chosen = np.broadcast_to(inputs[-1], outputs[0].shape)
            inputs = [np.broadcast_to(x, chosen.shape)[chosen] for x in inputs[:-1]]
        options = {**self.options, "out": tuple(outputs)} if self.fills_outputs else self.options
        try:
            found = self._results(list(map(np.asarray, inputs, self.dtypes)), options)
        except MemoryError:
            raise
        except Exception as error:
            return error
        if self.fills_outputs:
            return None
        for output, result in zip(outputs, found if len(outputs) > 1 else [found], strict=True):
            if self.has_objects:
                self._check_are_real(result)
            if self.has_where:
                output.fill(0)
            output[chosen] = result
        return None

    def _results(self, inputs: Sequence[np.ndarray], options: Mapping[str, Any]) -> Any:
        if not (self.float_errors or self.special_errors):
            return self.ufunc(*inputs, **options)
        import scipy.special  # It is slow to import, and seldom needed.

        def raise_for(text: str, _: int) -> None:
            flag = next(flag for flag in self.float_errors if text.startswith(flag))
            raise self.float_errors[flag](f"{text} encountered in {self.ufunc.__name__}")

        flags: Any = dict.fromkeys(self.float_errors, "call")
        with np.errstate(call=raise_for, **flags), scipy.special.errstate(**self.special_errors):
            return self.ufunc(*inputs, **options)

    def _check_are_real(self, result: np.ndarray) -> None:
        for x in result.flat:
            if not isinstance(x, _NUMBERS) or (float(x) != x and x == x):
                raise TypeError(
                    f"{self.ufunc.__name__} gave {x!r}, but what a ufunc of Python objects gives "
                    'must fit float64. Vectorize its function, and call it with backend="python".'
                )
