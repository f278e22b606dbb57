"""Cases that hold for the same kinds of input."""

from typing import NamedTuple

FLOATS, REALS, NUMBERS = ("f8", "f4"), ("f8", "f4", "i8"), ("f8", "f4", "c16", "i8")


class Table(NamedTuple):
    dtypes: tuple[str, ...]
    text: str
    #: Whether the cases also hold for x, y, a, b and k of a length that the data select.
    takes_selections: bool = False
    is_finite: bool = False
    roundings: float = 300
    #: The least count of entries that are selected.
    fewest: int = 0
