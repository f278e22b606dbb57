"""Every kind of step that a graph may hold, with all that passes and cost models know of it.

The derivative of each is in `_frontend.derivatives`, since it is written in the language.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

#: Whether a step's shape is the one that follows from the steps that it takes.
ShapeRule = Callable[[Any, Sequence[Any]], bool]


#: As the literal exponent of a real `power`, these take only a root and a few products.
HALF_POWERS = (1.5, 2.5, 3.5)


class Kind(NamedTuple):
    #: A ``source`` takes no input, a ``view`` only renumbers entries, and a ``large`` step is worth
    #: doing once for a whole block.
    family: Literal["source", "view", "entrywise", "whole", "large"]
    fits: ShapeRule
    #: The instructions for one real entry, and for a complex one where that is not the usual.
    cost: int = 1
    complex_cost: int | None = None
    #: ``moved`` makes no number that is not in its inputs. ``exact`` is rounded alike by each of
    #: NumPy's loops. ``leaping`` can underflow from an input of moderate size.
    rounding: Literal["moved", "exact", "leaping", "other"] = "other"

    def entry_cost(self, is_complex: bool) -> int:
        if not is_complex:
            return self.cost
        return self.complex_cost or self.cost * (3 if self.cost > 4 else 2)


def _free(step: Any, inputs: Sequence[Any]) -> bool:
    return True


def _broadcast(step: Any, inputs: Sequence[Any]) -> bool:
    return bool(np.broadcast_shapes(*(x.shape for x in inputs)) == step.shape)


def _spread(step: Any, inputs: Sequence[Any]) -> bool:
    return _broadcast(step, [step, *inputs])


def _same_size(step: Any, inputs: Sequence[Any]) -> bool:
    return bool(step.size == inputs[0].size)


def _reduced(step: Any, inputs: Sequence[Any]) -> bool:
    return bool(step.shape == inputs[0].shape[: len(inputs[0].shape) - step.detail])


def _sliced(step: Any, inputs: Sequence[Any]) -> bool:
    kept = sum(1 for _, stride in step.detail if stride)
    return len(step.detail) == len(inputs[0].shape) and kept == len(step.shape)


def _joined(step: Any, inputs: Sequence[Any]) -> bool:
    return bool(step.size == sum(x.size for x in inputs))


def _product(step: Any, inputs: Sequence[Any]) -> bool:
    a, b = (x.shape for x in inputs)
    return bool(a[-1] == b[-2] and step.shape == (*a[:-1], b[-1]))


def _ranked(step: Any, inputs: Sequence[Any]) -> bool:
    x, shares = (y.shape for y in inputs)
    return bool(x[:-1] == shares[:-1] and step.shape == (*shares, 3))


def _within(shape: Sequence[int], reaches: Sequence[Any], whole: Sequence[int]) -> bool:
    """Whether the part of each place that is known beforehand stays in the array."""
    return not math.prod(shape) or all(
        0 <= place < length
        for reach, length in zip(reaches, whole, strict=True)
        for place in reach.ends(shape)
    )


def _taken(step: Any, inputs: Sequence[Any]) -> bool:
    return _spread(step, inputs[1:]) and _within(step.shape, step.detail, inputs[0].shape)


def _put(step: Any, inputs: Sequence[Any]) -> bool:
    x, values, *others = inputs
    is_inside = _within(values.shape, step.detail, x.shape)
    return step.shape == x.shape and _spread(values, others) and is_inside


def _scattered(step: Any, inputs: Sequence[Any]) -> bool:
    weights, places = inputs
    return bool(weights.shape == places.shape and len(step.shape) == len(places.shape) == 1)


def _entrywise(names: str, *figures: Any, **properties: Any) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), Kind("entrywise", _broadcast, *figures, **properties))


KINDS: dict[str, Kind] = {
    # The detail is the number of the operand or constant, or the bytes of the literal.
    "operand": Kind("source", _free),
    "constant": Kind("source", _free),
    "literal": Kind("source", _free, rounding="moved"),
    # arange(length)
    "positions": Kind("source", _free, rounding="moved"),
    # True. Unlike a literal it is never taken to be shared, so what takes it runs for each item.
    "each_item": Kind("source", _free, rounding="moved"),
    # NumPy's ufuncs, on inputs that have their dtypes.
    **_entrywise("add subtract less less_equal equal not_equal isnan isfinite", rounding="exact"),
    **_entrywise("bitwise_and bitwise_or bitwise_xor invert floor rint", rounding="exact"),
    **_entrywise("left_shift right_shift", 3, rounding="exact"),
    **_entrywise("negative conjugate copysign real imag where", rounding="moved"),
    **_entrywise("maximum minimum", 4, rounding="moved"),
    **_entrywise("multiply", 1, 6),
    **_entrywise("absolute", 1, 35),
    **_entrywise("divide", 4, 25, rounding="exact"),
    **_entrywise("sqrt", 4, 50, rounding="exact"),
    **_entrywise("sign", 4, 60),
    **_entrywise("hypot remainder floor_divide", 35),
    **_entrywise("exp", 60, rounding="leaping"),
    **_entrywise("expm1 log log2 log1p tanh", 60),
    **_entrywise("sin cos tan arcsin arccos arctan arctan2", 80),
    **_entrywise("log10", 150),
    **_entrywise("power", 150, rounding="leaping"),
    **_entrywise("astype", rounding="leaping"),
    # The complex number of two parts.
    **_entrywise("complex", rounding="moved"),
    # Each part times a real, over a real, or times two to a real's power.
    **_entrywise("scale"),
    **_entrywise("unscale", 4),
    **_entrywise("ldexp", 35, rounding="leaping"),
    # floor(log2(x)) of a normal positive x, as a real.
    **_entrywise("exponent", 4),
    # where(failed, filling, x), for the output of an operation.
    **_entrywise("blank", rounding="moved"),
    # Its input, which is often the same for all items of a slab.
    **_entrywise("alike", rounding="moved"),
    # Its input, as a constant to any derivative. With a detail, which names what has made it, a
    # derivative is refused instead.
    **_entrywise("detached", rounding="moved"),
    # tangent_error(worst, error, allowed, floor) is `worst`. A derivative raises that, in each
    # direction, to the tangent of `error` over the sum of `floor` and the tangent of `allowed`.
    **_entrywise("tangent_error", rounding="moved"),
    # The detail is (start, step) per axis. Step 0 drops the axis, and a negative start counts from
    # the end.
    "slice": Kind("view", _sliced, rounding="moved"),
    # The detail is the order of the axes.
    "transpose": Kind("view", _same_size, rounding="moved"),
    "broadcast": Kind("view", _spread, rounding="moved"),
    # Of the last two axes.
    "diagonal": Kind("view", _free, rounding="moved"),
    "reshape": Kind("whole", _same_size, rounding="moved"),
    # The detail is the axis.
    "concatenate": Kind("whole", _joined, rounding="moved"),
    # take(x, *indices), and put(x, values, mask, *indices), which gives x with those entries
    # replaced where the mask holds. The detail is a `Reach` per axis of x. Lowerings clamp indices.
    "take": Kind("whole", _taken, 8, rounding="moved"),
    "put": Kind("whole", _put, 8, rounding="moved"),
    # scatter_add(weights, places), of vectors: for each place, the sum of its weights, which are
    # float64 or int64. A place that is out of range counts nowhere.
    "scatter_add": Kind("whole", _scattered, 16),
    # Over as many trailing axes as the detail says. `largest` is the largest real or imaginary
    # part: finite only if all are.
    **dict.fromkeys(("sum", "prod"), Kind("whole", _reduced)),
    **dict.fromkeys(("argmax", "argmin"), Kind("whole", _reduced, 5)),
    **dict.fromkeys(("max", "min", "largest"), Kind("whole", _reduced, rounding="moved")),
    # Along the last axis.
    **dict.fromkeys(("cumsum", "cumprod"), Kind("whole", _broadcast)),
    # fill_forward(x, mask), of one shape: each entry but the first for which the mask fails is
    # replaced by the one before it, along the last axis.
    "fill_forward": Kind("whole", _broadcast, 2, rounding="moved"),
    # NaN comes last. `argsort` is stable, and `sort` puts negative zeros before positive ones. With
    # ranks as its detail, either need only partition there.
    **dict.fromkeys(("sort", "argsort"), Kind("whole", _broadcast, 60, 60, rounding="moved")),
    # ranked(x, shares), of reals with a vector of doubles for each line, gives three numbers for
    # each share. The last is the count of the entries that are not NaN. The others are those of
    # them that `sort` would put at floor(share * (count - 1)) and next, or NaN if there are none.
    # The last entry is its own next, and a share beyond 0 to 1 gives any.
    "ranked": Kind("whole", _ranked, 15),
    # Of two stacks of floating matrices with the same leading axes. A detail tells the zeros and
    # ones of one factor: its number, and a string of 0, 1 and x for each line that is summed.
    "matmul": Kind("large", _product),
    # The detail is a `Problem`. It gives its outputs and then its info code.
    "call": Kind("large", _free),
    # The detail is a graph, which takes the number of the iteration and the step's inputs. Its
    # results replace the first of those, as long as the very first is true. A lowering may give an
    # item further iterations, so they must change nothing that is used.
    "loop": Kind("large", _free),
    # The detail is a graph, which takes the inputs after the first. Its results mean nothing for an
    # item whose first input is false.
    "branch": Kind("large", _free),
    # The detail is a `Callback`, whose function takes the inputs after the first. It sees only the
    # items whose first input is true, and its results mean nothing for the others.
    "callback": Kind("large", _free),
    # The result of that number, of a call, a loop, a branch or a callback.
    "pick": Kind("large", _free),
}
