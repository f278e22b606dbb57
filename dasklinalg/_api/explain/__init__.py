"""Whether a call compiles, whether it is right, and where its time goes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dasklinalg._common.forks import delaying_forks

if TYPE_CHECKING:
    from dasklinalg._api.explain.explanation import Explanation


def explain(function: Callable[..., Any], /, *operands: Any, **keywords: Any) -> Explanation:
    """Try a call on a small sample: did it compile, is it right, and where does the time go?

    Parameters
    ----------
    function : callable
        A vectorized function, or any operation or fit, in its lazy, eager or xarray form.
    *operands, **keywords
        The arguments of the call. Of a dask array or a file, only the blocks that the sample needs
        are computed or read. No operand is changed. Of a Dataset, the first variable is taken.

    Returns
    -------
    Explanation
        It prints as a report, in a terminal and in a notebook, and has these fields:

        backend : str or None
            The back end that would run the call's real blocks in this process. It is None if the
            function does not compile, or a forced back end cannot serve it.
        reason : str
            Why, with the line that decided it.
        seconds, loop_seconds : float or None
            The time per item: ours, without compiling and without the fixed cost of a call, and
            that of a plain Python loop. They are None if no item has been run to its end.
        matches_loop : bool or None
            Whether the sample agrees with the plain loop, or None if nothing could be compared.
        graph : str or None
            The steps that were traced, printed.

        The report adds the largest difference, the compile time, the items that failed, the
        callbacks, the blocks and tasks, and each line's estimated share of the work.

    Notes
    -----
    The plain loop calls your own function, or else the namesake in NumPy or SciPy. Rounding, signs
    and the other documented differences do not count as disagreement.

    Beyond compiling and computing a block, this takes under two seconds. A run that would take
    longer is interrupted, so your function is called from another thread.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> @dl.vectorize(signature="(n)->()")
    ... def spread(x):
    ...     return np.median(abs(x - np.median(x)))
    >>> report = dl.explain(spread, np.random.default_rng(0).normal(size=(100_000, 9)))
    >>> report.backend, report.matches_loop
    ('simd', True)
    """
    # `import dasklinalg` should not wait for these.
    with delaying_forks():
        from dasklinalg._api.explain.investigation import Investigation
        from dasklinalg._api.explain.subject import Subject
        from dasklinalg._api.explain.wording import explanation_of

    found = Investigation(Subject(function, operands, keywords))
    return explanation_of(found, is_configured=keywords.get("backend") is None)
