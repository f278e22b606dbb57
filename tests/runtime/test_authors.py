"""Whose code a module holds, wherever the system keeps it."""

import importlib

import pytest

from dasklinalg._common.authors import Author, author_of_module


@pytest.mark.parametrize(
    ("name", "author"),
    [
        *((name, Author.LIBRARY) for name in ("math", "fractions", "_decimal", "unicodedata")),
        ("scipy.special", Author.LIBRARY),
        ("dask", Author.PACKAGE),
        ("dasklinalg.eager", Author.OURS),
        (__name__, Author.USER),
    ],
)
def test_the_author_of_a_module(name, author):
    importlib.import_module(name)
    assert author_of_module(name) is author
