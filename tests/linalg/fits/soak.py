"""``curve_fit`` beside SciPy on noisy series, and on NIST's problems if their folder is given.

python -m tests.linalg.fits.soak [series] [folder with the .dat files of NIST's problems]
"""

import itertools
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.optimize

from dasklinalg import eager

TIMES = np.linspace(0, 4, 32)


def decay(t, height, rate, offset):
    return height * np.exp(-rate * t) + offset


def peak(t, height, centre, width):
    return height * np.exp(-((t - centre) ** 2) / (2 * width**2))


def two_decays(t, slow, slow_rate, fast, fast_rate):
    return slow * np.exp(-slow_rate * t) + fast * np.exp(-fast_rate * t)


def logistic(t, height, rate, middle):
    return height / (1 + np.exp(-rate * (t - middle)))


class Family(NamedTuple):
    model: Callable
    #: For each parameter: its true range, its guess, its bounds, and its powers of the two units.
    rows: list

    def draw(self, count, noise=0.05):
        rng, (low, high) = np.random.default_rng(1), np.transpose(self.rows)[:2]
        y = self.model(TIMES, *rng.uniform(low, high, (count, len(low))).T[..., None])
        return np.where(rng.random(y.shape) < 0.1, np.nan, rng.normal(y, noise))

    def cost(self, x, y, parameters):
        with np.errstate(all="ignore"):
            return np.nansum((self.model(x, *parameters.T[..., None]) - y) ** 2, axis=1)


FAMILIES = [
    Family(decay, [(1, 3, 1, 0, 10, 1, 0), (0.3, 3, 1, 0, 2.5, 0, -1), (0, 1, 0.1, 0, 0.9, 1, 0)]),
    Family(peak, [(1, 3, 1, 0, 2.8, 1, 0), (1, 3, 2, 0, 4, 0, 1), (0.2, 0.8, 0.5, 0.05, 3, 0, 1)]),
    Family(two_decays, [(0.5, 2, 1, 0, 10, 1, 0), (0.2, 0.8, 0.4, 0, 10, 0, -1),
                        (0.5, 2, 1, 0, 10, 1, 0), (1.5, 5, 3, 0, 4.5, 0, -1)]),
    Family(logistic, [(1, 3, 1, 0, 5, 1, 0), (1, 6, 1, 0, 5, 0, -1), (1, 3, 2, 0, 4, 0, 1)]),
]  # fmt: skip


class Tally(NamedTuple):
    our_failures: int
    scipys_failures: int
    #: Among SciPy's successes, by more than 1e-6. A failure of ours counts as higher.
    higher: int
    lower: int


def by_scipy(model, x, y, p0, **options):
    with warnings.catch_warnings(action="ignore"):
        try:
            return scipy.optimize.curve_fit(model, x, y, p0, nan_policy="omit", **options)[0]
        except RuntimeError:
            return p0 * np.nan


def compared(family, count, is_bounded=False, x_unit=1.0, noise=0.05):
    """Each series has a unit of its own, from 1e-9 to 1e9."""
    _, _, guess, lower, upper, y_power, x_power = np.transpose(family.rows)
    y_units = 10.0 ** (np.arange(count)[:, None] % 19 - 9)
    x, y, units = (
        TIMES * x_unit,
        family.draw(count, noise) * y_units,
        y_units**y_power * x_unit**x_power,
    )
    ends = (lower * units, upper * units) if is_bounded else (-np.inf, np.inf)
    ours = eager.curve_fit(family.model, x, y, guess * units, bounds=ends, on_error="nan").popt
    # With bounds SciPy's result depends on the units, so it gets those that suit it best.
    own = {"bounds": (lower, upper)} if is_bounded else {}
    theirs = units * [by_scipy(family.model, TIMES, z, guess, **own) for z in y / y_units]
    with np.errstate(all="ignore"):
        ratios = family.cost(x, y, ours) / family.cost(x, y, theirs)
    is_lost, has_failed = np.isnan(ours[:, 0]), np.isnan(theirs[:, 0])
    higher, lower = is_lost | (ratios > 1 + 1e-6), ~is_lost & (ratios < 1 - 1e-6)
    return Tally(
        *(int(z.sum()) for z in (is_lost, has_failed, higher & ~has_failed, lower & ~has_failed))
    )


def certified_digits(file):
    """From both starting points: the codes, and the digits of the parameters and their errors."""
    text = file.read_text()
    rows = np.loadtxt(re.findall(r"b\d+ *=((?: +[-\d.E+]+){4})", text))
    y, *x = np.loadtxt(text[text.rindex("Data:") :].splitlines()[1:]).T
    left, formula = re.search(
        r"(?s)\n\s*(y|log\[y\])\s*=(.*?)\+\s*e\s", text[text.index("Model:") :]
    ).groups()
    formula = re.sub(r"x(\d)", r"x[\1 - 1]", " ".join(formula.split()).translate({91: 40, 93: 41}))
    names = ", ".join(f"b{i + 1}" for i in range(len(rows)))
    model = eval(f"lambda x, {names}: {formula}", dict(vars(np)))
    y = y if left == "y" else np.log(y)
    (popt, pcov), info = eager.curve_fit(model, np.squeeze(x), y, rows[:, :2].T, return_info=True)
    found = popt / rows[:, 2], np.sqrt(pcov.diagonal(axis1=1, axis2=2)) / rows[:, 3]
    return info, *(-np.log10(abs(ratio - 1).max(axis=1) + 1e-16) for ratio in found)


def main(count=10_000, folder=None):
    for family, (is_bounded, x_unit) in itertools.product(FAMILIES, [(False, 1e-9), (True, 1e9)]):
        tally = compared(family, int(count), is_bounded, x_unit)
        print(family.model.__name__, "bounded" if is_bounded else "free", tally, flush=True)
    good = []
    for file in sorted(Path(folder).glob("*.dat")) if folder else ():
        info, parameters, errors = certified_digits(file)
        good += [*(parameters >= 4) & (errors >= 2)]
        print(file.stem, info, parameters.round(1), errors.round(1), flush=True)
    print(f"{sum(good)} of {len(good)} certified fits have 4 digits, and their errors 2")


if __name__ == "__main__":
    main(*sys.argv[1:])
