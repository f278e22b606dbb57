import dask
import pytest

from dasklinalg._runtime.backends.lapack import library


@pytest.fixture(autouse=True)
def on_lapack():
    with dask.config.set({"dasklinalg.backend": "lapack", "scheduler": "synchronous"}):
        yield


@pytest.fixture
def after_each_call(monkeypatch):
    """Registers ``observer(routine, arguments)``, to run after every loop over a LAPACK routine."""
    real_call = library.call

    def register(observer):
        def call(routine, dtype, *arguments):
            real_call(routine, dtype, *arguments)
            observer(routine, arguments)

        monkeypatch.setattr(library, "call", call)

    return register
