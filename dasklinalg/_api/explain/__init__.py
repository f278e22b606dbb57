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
        The arguments of the call, which are not changed. Only the blocks that the sample needs are
        computed from a dask array or read from a file. For a Dataset, the first variable is used.

    Returns
    -------
    Explanation
        It prints as a report, in a terminal and in a notebook, and has these fields:

        backend : str or None
            The back end that would run the call's real blocks in this process. It is None if the
            function does not compile, or if the back end that you named cannot run it.
        reason : str
            The reason for that back end or for the refusal, with the line of source that caused it.
        seconds, loop_seconds : float or None
            The time per item of the call and of a plain Python loop. Compiling and the fixed cost
            of a call are not included. They are None if no item has run to its end.
        matches_loop : bool or None
            Whether the sample agrees with the plain loop, or None if nothing could be compared.
        graph : str or None
            A listing of the steps that were traced.

        The report adds the largest difference, the compile time, the items that failed, the
        callbacks, the blocks and tasks, and each line's estimated share of the work.

    Notes
    -----
    For a vectorized function, the plain loop calls your own Python function. For an operation or a
    fit, it calls the equivalent in NumPy or SciPy. Rounding, signs and the other documented
    differences do not count as disagreement.

    Apart from compiling and computing a block, this takes under two seconds. Your function is
    called from another thread, so that a run which would take longer can be interrupted.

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
