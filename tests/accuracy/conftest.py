import dask
import pytest

from tests.accuracy.running import skip_unless_served


@pytest.fixture(autouse=True)
def synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(autouse=True)
def skip_calls_that_the_backend_refuses(request):
    parameters = getattr(request.node, "callspec", None) and request.node.callspec.params
    if parameters and "call" in parameters:
        backend = parameters.get("backend") or parameters["cpu_backend"]
        skip_unless_served(backend, parameters["call"].function)
