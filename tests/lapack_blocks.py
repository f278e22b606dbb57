"""What lies between the caller and the back ends is the same for all of them, so one will do."""

import contextlib
from dataclasses import dataclass, field

import dask
import pytest

from dasklinalg._runtime.backends import lapack


@pytest.fixture(autouse=True)
def on_lapack():
    # Dask's threads go on after one of them has raised, and would be seen by the next test.
    with dask.config.set({"dasklinalg.backend": "lapack", "scheduler": "sync"}):
        yield


@dataclass
class Block:
    """What a back end saw of one block."""

    program: object
    count: int
    slabs: list = field(default_factory=list)


@pytest.fixture
def blocks(monkeypatch):
    """The blocks that reach the lapack back end, which is also held to get what it is promised."""
    seen = []
    real_solver = lapack.solver

    @contextlib.contextmanager
    def solver(program, count):
        block = Block(program, count)
        seen.append(block)

        def checked(operands, outputs, info):
            arrays = zip((*program.operands, *program.outputs), (*operands, *outputs), strict=True)
            for declared, array in arrays:
                assert array.flags.c_contiguous and array.flags.aligned
                assert array.dtype == declared.dtype
                assert array.shape[1:] == declared.shape
                assert len(array) in (1, len(info))
            block.slabs.append(operands)
            solve(operands, outputs, info)

        with real_solver(program, count) as solve:
            yield checked

    monkeypatch.setattr(lapack, "solver", solver)
    return seen
