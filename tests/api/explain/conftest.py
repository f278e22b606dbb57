"""What a report says must not depend on how busy the machine is."""

import dask
import pytest

from dasklinalg._api.explain import investigation, sample, timing


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Small samples, with all the time that they need."""
    monkeypatch.setattr(timing, "_MOST_ITEMS", 64)
    monkeypatch.setattr(timing, "_REPEATS", 1)
    for module, name in (
        (timing, "_SECONDS_TO_SPEND"),
        (sample, "_SECONDS_TO_SEARCH"),
        (investigation, "_SECONDS_TO_SPEND"),
        (investigation, "_SECONDS_PER_CAUSE"),
        (investigation, "_OUR_DEADLINE"),
        (investigation, "_LOOP_DEADLINE"),
    ):
        monkeypatch.setattr(module, name, 300)
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def on_lapack():
    """For tests that need no kernel, which would take a second to compile."""
    with dask.config.set({"dasklinalg.backend": "lapack"}):
        yield
