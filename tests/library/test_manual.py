"""The manual's list of the vocabulary is made from the code. Run this module to write it anew."""

import builtins
import importlib
from pathlib import Path

import numpy as np

from dasklinalg._frontend.tracers.registry import ON_IMPORT, RECORDS

PAGE = Path(__file__).parents[2] / "docs" / "vectorize.md"
START, END = "<!-- vocabulary -->\n", "<!-- end of vocabulary -->"
MODULES = [
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.polynomial.polynomial",
    "numpy.lib.stride_tricks",
    "numpy.ma",
    "math",
    "cmath",
]


def table():
    for ours in ON_IMPORT.values():
        importlib.import_module(ours)
    known = set(map(id, RECORDS))
    rows, listed = ["| From | Functions |", "|---|---|"], set()
    for module in map(importlib.import_module, [*MODULES, *ON_IMPORT, builtins.__name__]):
        found = {}
        for name, function in sorted(vars(module).items()):
            is_type = isinstance(function, type) and issubclass(function, np.generic)
            is_new = id(function) in known - listed and not is_type and not name.startswith("_")
            # Of several names for one function, its own is the one to show.
            if is_new and (id(function) not in found or name == getattr(function, "__name__", "")):
                found[id(function)] = name
        listed |= found.keys()
        # Only some versions of NumPy still have the last.
        names = sorted(set(found.values()) - {"trapz"})
        title = "Python" if module is builtins else f"`{module.__name__}`"
        rows.append(f"| {title} | {' '.join(names)} |")
    return "\n".join(rows) + "\n"


def with_table(text):
    return text[: text.index(START) + len(START)] + table() + text[text.index(END) :]


def test_the_manual_lists_the_vocabulary():
    assert "median" in table() and "savgol_filter" in table()
    assert PAGE.read_text() == with_table(PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text()))
