"""Per-item functions with loops and branches, in the style of textbooks and tutorials.

They are a sample of what users write, chosen without regard to what `dl.vectorize` compiles.
Do not adapt them to it: a function that it refuses is a finding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from . import data, estimation, imaging, materials, navigation, signals, trends, vegetation


@dataclass(frozen=True)
class Job:
    """A function of one item, and the data to run it on."""

    name: str
    function: Callable
    signature: str
    #: `operands(count, rng)`: float64 arrays, with one leading batch axis unless shared.
    operands: Callable
    #: The number of items on which the plain loop takes very roughly half a minute.
    count: int
    #: Whether Numba needs the function's namesake in `numba_changes`.
    changed_for_numba: bool = False

    def batched(self, operands):
        """For each operand, whether it has the batch axis."""
        cores = self.signature.split("->")[0][1:-1].split("),(")
        ranks = [len(core.split(",")) if core else 0 for core in cores]
        return tuple(x.ndim > rank for x, rank in zip(operands, ranks, strict=True))

    def loop(self, operands):
        """The outputs of the plain Python loop, as a tuple."""
        batched = self.batched(operands)
        rows = [
            self.function(*(x[i] if b else x for x, b in zip(operands, batched, strict=True)))
            for i in range(len(operands[0]))
        ]
        if not isinstance(rows[0], tuple):
            return (np.array(rows),)
        return tuple(np.array(column) for column in zip(*rows, strict=True))


JOBS = (
    Job("kalman-filter", navigation.kalman_filter, "(t,m)->(t,n)", data.positions, 8_000),
    Job(
        "kalman",
        navigation.kalman_smoother,
        "(t,m),(n,n),(m,n),(n,n),(m,m)->(t,n)",
        data.tracks,
        4_000,
        changed_for_numba=True,
    ),
    Job(
        "ekf",
        navigation.track_pendulum,
        "(t),(n)->(n),(n,n),()",
        data.pendulums,
        10_000,
        changed_for_numba=True,
    ),
    Job(
        "gnss",
        navigation.gnss_position,
        "(s,d),(s)->(k),()",
        data.epochs,
        200_000,
        changed_for_numba=True,
    ),
    Job("sigma-clip", estimation.sigma_clip, "(n)->(),()", data.exposures, 200_000),
    Job(
        "geomedian",
        estimation.geometric_median,
        "(n,d)->(d)",
        data.spectra,
        50_000,
        changed_for_numba=True,
    ),
    Job(
        "logistic",
        estimation.logistic_regression,
        "(n,p),(n)->(p),(p)",
        data.trials,
        200_000,
        changed_for_numba=True,
    ),
    Job(
        "mixture",
        estimation.gaussian_mixture,
        "(n)->(k),(k),(k)",
        data.mixtures,
        10_000,
        changed_for_numba=True,
    ),
    Job(
        "plasticity",
        materials.return_mapping,
        "(d,d),(d,d),()->(d,d),(d,d),()",
        data.strains,
        900_000,
        changed_for_numba=True,
    ),
    Job(
        "flash", materials.flash, "(c),(c)->(),(c),(c)", data.feeds, 500_000, changed_for_numba=True
    ),
    Job(
        "icp", imaging.icp, "(n,d),(m,d)->(d,d),(d),()", data.clouds, 50_000, changed_for_numba=True
    ),
    Job(
        "structure-tensor",
        imaging.structure_tensor,
        "(w,w)->(),()",
        data.windows,
        300_000,
        changed_for_numba=True,
    ),
    Job("t2-fit", imaging.fit_t2, "(e),(e)->(p)", data.echoes, 200_000, changed_for_numba=True),
    Job(
        "hants",
        vegetation.hants,
        "(t),(t)->(t)",
        data.cloudy_seasons,
        300_000,
        changed_for_numba=True,
    ),
    Job(
        "phenology",
        vegetation.season_dates,
        "(t),(t)->(),(),()",
        data.masked_seasons,
        1_000_000,
        changed_for_numba=True,
    ),
    Job("viterbi", signals.viterbi, "(t),(s,s),(s)->(t),()", data.traces, 40_000),
    Job("levinson", signals.linear_prediction, "(n)->(p),()", data.frames, 600_000),
    *(
        Job(
            f"mann-kendall-{length}",
            trends.mann_kendall,
            "(n)->(),(),()",
            partial(data.anomalies, length=length),
            count,
            changed_for_numba=True,
        )
        for length, count in [(40, 100_000), (400, 2_000)]
    ),
)
