"""Tests that compare samples by their ranks."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import scipy.special
import scipy.stats as theirs

from dasklinalg._frontend.tracers.constants import lifted, positions
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.integers import INT64, unchecked
from dasklinalg._frontend.tracers.loops import branch, for_each
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged, resized
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.bisection import entries_at
from dasklinalg._library.ranking import ranks_of
from dasklinalg._library.scipy_stats.samples import check_alternative
from dasklinalg._library.scipy_stats.traced import on_vectors

#: If either sample is no longer, SciPy's ``auto`` takes the exact distribution of U.
_LONGEST_EXACT = 8
#: The same for signed ranks, with and without ties or zeros.
_LONGEST_TIED, _LONGEST_SIGNED = 13, 50


def _rank_sums(samples: Any) -> tuple[list[Any], Any]:
    """Of each sample among all. Then the share of their variance that ties leave."""
    # The entries stay in their places, so each sample has a fixed stretch of the ranks.
    pooled = np.concatenate([parts(x)[0] for x in samples])
    if any(parts(x)[1][0] for x in samples):
        pooled = pooled[np.concatenate([filled(np.ones_like(x, bool), False) for x in samples])]
    ranks, n = filled(ranks_of(pooled.astype(float), "average"), 0), lifted(pooled.size, float)
    ends = itertools.accumulate((len(parts(x)[0]) for x in samples), initial=0)
    # Without ties, the squares of the ranks' deviations sum to (n**3 - n) / 12.
    squares = np.square(ragged(ranks, parts(pooled)[1]) - (n + 1) / 2).sum()
    return [ranks[a:b].sum() for a, b in itertools.pairwise(ends)], 12 * squares / (n * n * n - n)


@on_vectors(theirs.kruskal)
def _kruskal(*samples: Any) -> Any:
    if len(samples) < 2:
        raise ValueError("Need at least two groups in stats.kruskal()")
    (sums, left), n = _rank_sums(samples), lifted(sum(x.size for x in samples), float)
    pairs = zip(sums, samples, strict=True)
    h = 12 * sum((total - x.size * (n + 1) / 2) ** 2 / x.size for total, x in pairs) / (n * n + n)
    h, dtype = h / left, common_type(*samples, 1.0)
    return h.astype(dtype), scipy.special.chdtrc(len(samples) - 1, h).astype(dtype)


def _chance_of_at_most(u: Any, m: Any, n: Any, room: int) -> Any:
    """For m up to 8. The counts of U are the coefficients of a Gaussian binomial, which is the
    product of ``(1 - q**(n + i)) / (1 - q**i)`` for i up to m."""
    places, is_low = positions(room, INT64), 2 * u <= m * n
    chances = np.ones_like(places, float)
    for i in range(1, _LONGEST_EXACT + 1):
        rows = resized(chances, 0, -(-room // i) * i).reshape(-1, i)
        new = rows.cumsum(0).ravel()[:room]
        new = new - np.where(places >= n + i, entries_at(new, places - (n + i)), 0)
        chances = np.where(i <= m, new * (i / (n + i)), chances)
    rank = np.where(is_low, u, m * n - u - 1)
    chance = np.where(rank < 0, 0, entries_at(chances, rank))
    return np.where(is_low, chance, 1 - chance)


@on_vectors(theirs.mannwhitneyu)
def _mannwhitneyu(
    x: Any,
    y: Any,
    use_continuity: bool = True,
    alternative: str = "two-sided",
    method: Any = "auto",
) -> Any:
    check_alternative(alternative := alternative.lower())
    capacities = sorted(len(parts(own)[0]) for own in (x, y))
    if method not in ("auto", "asymptotic"):
        refuse(f"method={method!r}", "Give 'auto' or 'asymptotic'.")
    ((total, _), left), m, n = _rank_sums([x, y]), lifted(x.size, INT64), lifted(y.size, INT64)
    u = total - m * (m + 1) / 2
    low = {"less": u, "greater": m * n - u, "two-sided": np.minimum(u, m * n - u)}[alternative]
    spread = np.sqrt(left * m * n * (m + n + 1) / 12)
    p = scipy.special.ndtr((low - m * n / 2 + use_continuity / 2) / spread)
    is_selected = any(parts(own)[1][0] for own in (x, y))
    if method == "auto" and (is_selected or capacities[0] <= _LONGEST_EXACT):
        m, n = np.minimum(m, n), np.maximum(m, n)
        room = min(capacities[0], _LONGEST_EXACT) * capacities[1] // 2 + 1
        is_exact = (m <= _LONGEST_EXACT) & (left == 1)
        (p,) = branch(is_exact, lambda: [_chance_of_at_most(low, m, n, room)], [p])
    p, dtype = np.minimum(2 * p if alternative == "two-sided" else p, 1), common_type(x, 1.0)
    return u.astype(dtype), p.astype(dtype)


def _chance_of_a_sum(most: Any, ranks: Any) -> Any:
    """That the ranks which a coin chooses sum to at most so much. Each is a whole or a half."""
    longest = min(len(parts(ranks)[0]), _LONGEST_SIGNED)
    tied, units = min(longest, _LONGEST_TIED), np.where(ranks.size <= _LONGEST_TIED, 2, 1)
    places = positions(max(tied * (tied + 1) // 2, longest * (longest + 1) // 4) + 1, INT64)
    steps, most = (units * filled(packed(ranks, 0), 0)).astype(int), (units * most).astype(int)

    def with_rank(i: Any, chances: Any) -> list[Any]:
        before = unchecked("subtract", places, entries_at(steps, i))
        return [(chances + np.where(before >= 0, entries_at(chances, before), 0)) / 2]

    (chances,) = for_each(longest, with_rank, [np.ones_like(places, float)])
    is_low = 2 * most <= steps.sum()
    place = np.where(is_low, most, steps.sum() - most - 1)
    chance = np.where(place < 0, 0, entries_at(chances, place))
    return np.where(is_low, chance, 1 - chance)


@on_vectors(theirs.wilcoxon)
def _wilcoxon(x: Any, y: Any = None, alternative: str = "two-sided", method: Any = "auto") -> Any:
    check_alternative(alternative := alternative.lower())
    if method not in ("auto", "asymptotic"):
        refuse(f"method={method!r}", "Give 'auto' or 'asymptotic'.")
    d = x if y is None else x - y
    signed = d[(d != 0) & ~np.isnan(d)]
    ranks, n = ranks_of(abs(signed).astype(float), "average"), lifted(d.size, float)
    total, squares = ranks.sum(), np.square(ranks).sum()
    plus = np.where(signed > 0, ranks, 0).sum()
    low = {"less": plus, "greater": total - plus}.get(alternative, np.minimum(plus, total - plus))
    z = (2 * low - total) / np.sqrt(squares)
    p = scipy.special.ndtr(z)
    if method == "auto" and (parts(d)[1][0] or len(d) <= _LONGEST_SIGNED):
        # Ties and zeros both lessen the sum of the squares.
        is_plain = (6 * squares == n * (n + 1) * (2 * n + 1)) & (n <= _LONGEST_SIGNED)
        (p,) = branch(is_plain | (n <= _LONGEST_TIED), lambda: [_chance_of_a_sum(low, ranks)], [p])
    found = [low, np.minimum(2 * p, 1)] if alternative == "two-sided" else [plus, p]
    found += [-z if alternative == "greater" else z] * (method == "asymptotic")
    return [own.astype(common_type(d, 1.0)) for own in found]
