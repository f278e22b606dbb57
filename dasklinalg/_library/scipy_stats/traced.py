"""Statistics and tests whose own Python is traced.

SciPy wraps each in one decorator for `axis` and `nan_policy`, which is too dynamic to follow. So
`along_axis` takes its place, with the settings that its wrapper closes over.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import scipy.stats as theirs

from dasklinalg._frontend.python.calls.routing import call
from dasklinalg._frontend.tracers.registry import Masks, Padding, implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.scipy_stats.samples import Test, along_axis

#: Each has been held against SciPy, on selections too.
_TRACED = """
    skew kurtosis moment sem variation iqr trim_mean hmean pmean entropy kstat
    tmean tvar tstd circmean circvar circstd
    ttest_1samp ttest_ind ttest_rel f_oneway ranksums brunnermunzel bartlett levene
    jarque_bera skewtest kurtosistest normaltest chisquare power_divergence pointbiserialr
    combine_pvalues"""
#: A flat series has none, but a mean that is rounded would give it one.
_OF_SHAPE = "skew kurtosis skewtest kurtosistest normaltest jarque_bera"
_SETTINGS = """
    hypotest_fun_in n_samples kwd_samples n_outputs paired default_axis is_too_small
    result_to_tuple tuple_to_result override"""


def _settings_of(function: Any) -> dict[str, Any] | None:
    """Other decorators may lie around that one, and earlier releases lack it for some functions."""
    while inspect.isfunction(function):
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if cells.keys() >= set(_SETTINGS.split()):
            return {name: cells[name].cell_contents for name in _SETTINGS.split()}
        function = getattr(function, "__wrapped__", None)
    return None


def _decorated(function: Any, own: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """``own`` is our work on vectors, if SciPy's is not to be traced. It gives the fields."""
    if (settings := _settings_of(function)) is None:
        refuse("This release of SciPy", "Write the statistic with NumPy.")
    core, count, outputs = (settings[x] for x in ("hypotest_fun_in", "n_samples", "n_outputs"))
    if keywords.pop("_no_deco", False):  # That is how SciPy's functions call each other.
        return call(core, *arguments, **keywords)
    options = dict(inspect.signature(function).bind(*arguments, **keywords).arguments)
    names = list(inspect.signature(core).parameters)
    if count is None:
        samples = list(options.pop(names[0]))
    else:
        samples = [options.pop(x) for x in names[: count(options) if callable(count) else count]]
    outputs = outputs(options) if callable(outputs) else outputs
    named = {x: options.pop(x) for x in settings["kwd_samples"] if options.get(x) is not None}
    axis, keepdims = options.pop("axis", settings["default_axis"]), options.pop("keepdims", False)
    nan_policy = options.pop("nan_policy", "propagate")
    if own and (lacking := options.keys() - inspect.signature(own).parameters.keys()):
        refuse(f"The keyword {min(lacking)}", "Leave that argument out.")

    def of_vectors(*vectors: Any) -> Any:
        by_name = options | dict(zip(named, vectors[len(samples) :], strict=True))
        if own:
            return own(*vectors[: len(samples)], **by_name)
        result = call(core, *vectors[: len(samples)], **by_name)
        return call(settings["result_to_tuple"], result, outputs)

    def is_undefined(vectors: Any) -> Any:
        is_small = call(settings["is_too_small"], vectors, options)
        is_shape = function.__name__ in _OF_SHAPE.split()
        return is_small | (vectors[0] == vectors[0][:1]).all() if is_shape else is_small

    propagates = settings["override"]["nan_propagation"]
    test = Test(of_vectors, outputs, is_undefined, settings["paired"], propagates)
    fields = along_axis(test, [*samples, *named.values()], axis, nan_policy, keepdims)
    return call(settings["tuple_to_result"], *fields)


def on_vectors(function: Any) -> Callable[[Any], Any]:
    """Register a function that has the decorator, with our work on vectors or else None."""
    register = implements(function, padding=Padding.OWN, masks=Masks.OMITTED)
    return lambda own: register(functools.partial(_decorated, function, own))


for _name in _TRACED.split():
    if _settings_of(_function := getattr(theirs, _name)):
        on_vectors(_function)(None)
