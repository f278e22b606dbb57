"""Which values of a kernel take memory, and which are worked out where they are used."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._runtime.backends.simd.workspace import lane_bytes
from tests.frontend.oracle import assert_as_numpy, draw
from tests.runtime.test_executable import prepared

LENGTH = 1000


def biweight(x):
    u = (x - x[0]) / 4.7
    return np.where(abs(u) < 1, u * u, 0).sum()


def in_two_sums(x):
    u = (x - x[0]) / 4.7
    return u.sum() / (u * u).sum()


def costly_terms(x):
    return (np.sqrt(abs(x)) / (1 + x * x) + np.sign(x) / (2 + abs(x)) / 3).sum()


@pytest.mark.parametrize(
    ("function", "stored"), [(biweight, 0), (in_two_sums, 1), (costly_terms, 0)]
)
def test_only_what_several_passes_need_is_stored(function, stored):
    graph = prepared(dl.vectorize(function, signature="(n)->()"), (8, LENGTH)).program.graph
    assert lane_bytes(graph, frozenset()) // (8 * LENGTH) == 1 + stored
    assert_as_numpy(function, draw((5, LENGTH), "f8"), backend="simd")
