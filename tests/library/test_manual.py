"""The manual's lists of functions are made from the code. Run this module to write them anew."""

import builtins
import importlib
import textwrap
from pathlib import Path

import numpy as np
import pytest

from dasklinalg._frontend.tracers.registry import ON_IMPORT, RECORDS

DOCS = Path(__file__).parents[2] / "docs"
START, END = "<!-- functions -->\n", "<!-- end of functions -->"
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


def names_by_module():
    """Each registered function comes once, under the first module that has it."""
    for ours in ON_IMPORT.values():
        importlib.import_module(ours)
    known, listed, names = set(map(id, RECORDS)), set(), {}
    for module in map(importlib.import_module, [*MODULES, *sorted(ON_IMPORT), builtins.__name__]):
        found = {}
        for name, function in sorted(vars(module).items()):
            is_type = isinstance(function, type) and issubclass(function, np.generic)
            is_new = id(function) in known - listed and not is_type and not name.startswith("_")
            # Of several names for one function, its own is the one to show.
            if is_new and (id(function) not in found or name == getattr(function, "__name__", "")):
                found[id(function)] = name
        listed |= found.keys()
        # Only some versions of NumPy still have the last.
        names[module.__name__] = sorted(set(found.values()) - {"trapz"})
    return names


def list_for(page):
    return "".join(
        textwrap.fill(f"- **`{module}`:** {', '.join(names)}", 100, subsequent_indent="  ") + "\n"
        for module, names in names_by_module().items()
        if module.startswith("scipy") == (page == "scipy.md")
    )


def renewed(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    return text[: text.index(START) + len(START)] + list_for(page) + text[text.index(END) :]


@pytest.mark.parametrize(("page", "example"), [("numpy.md", "median"), ("scipy.md", "sosfilt")])
def test_the_manual_lists_the_functions(page, example):
    assert example in list_for(page)
    assert (DOCS / page).read_text(encoding="utf-8") == renewed(page)


if __name__ == "__main__":
    for page in "numpy.md", "scipy.md":
        (DOCS / page).write_text(renewed(page), encoding="utf-8", newline="\n")
