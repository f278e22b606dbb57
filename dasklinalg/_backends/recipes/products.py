"""Products and powers."""

from __future__ import annotations

from dasklinalg._backends.recipes.arrays import identity_like
from dasklinalg._backends.recipes.slab import Slab
from dasklinalg._backends.recipes.solvers import inverse


def matmul(slab: Slab) -> None:
    slab.library.matmul(slab.read("a").values, slab.read("b").values, out=slab.outputs[0])


def matrix_power(slab: Slab) -> None:
    a, exponent = slab.read("a"), slab.options["exponent"]
    base = inverse(slab, a) if exponent < 0 else a.values
    power = base if exponent else identity_like(base)[None]
    for digit in f"{abs(exponent):b}"[1:]:
        power = slab.library.matmul(power, power)
        if digit == "1":
            power = slab.library.matmul(power, base)
    slab.store(power)
