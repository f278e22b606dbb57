"""Random programs with loops, branches, assignment and exceptions, against the plain loop."""

import pytest

from tests.frontend.program_writer import program
from tests.frontend.programs import HARMLESS, outcome_of

#: Few for the back ends that compile.
SEEDS = {
    "lapack": range(90),
    "cuda": range(90, 115),
    "simd": range(115, 125),
    "ptx": range(125, 133),
    "python": range(133, 163),
}


@pytest.mark.parametrize(
    "backend", [x if x == "lapack" else pytest.param(x, marks=pytest.mark.slow) for x in SEEDS]
)
def test_random_programs_mean_what_the_plain_loop_means(backend):
    kinds = []
    for seed in SEEDS[backend]:
        text = program(seed)
        kind, detail = outcome_of(text, seed, backend, with_neighbours=seed % 4 == 0)
        assert kind in HARMLESS, f"seed {seed}: {kind}\n{text}\n{detail}"
        kinds.append(kind)
    assert len(kinds) - kinds.count("agrees") <= 1 + len(kinds) // 20
