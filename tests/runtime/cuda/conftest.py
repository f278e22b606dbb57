import dask
import pytest

from tests.runtime.cuda.emulation import emulated_gpu


@pytest.fixture
def kernels():
    return False


@pytest.fixture
def gpu(kernels):
    """The state of an emulated GPU, on which every call of the test runs."""
    with (
        dask.config.set({"dasklinalg.backend": "cuda", "scheduler": "synchronous"}),
        emulated_gpu(kernels) as state,
    ):
        yield state
        assert not state.open_parameters
