"""The back ends that tests run on, and what happens to GPU tests without a device."""

import functools
import gc

import pytest

from tests import sampling

pytest.register_assert_rewrite("tests.linalg.accuracy.running")
pytest_plugins = ["tests.witness"]

CPU_BACKENDS = ["lapack", "simd"]


@functools.cache
def why_no_gpu():
    try:
        import cupy

        devices = cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        return f"no usable GPU ({type(error).__name__}: {error})"
    return None if devices else "no usable GPU (CUDA lists no device)"


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="run a share of the costly cases")
    parser.addoption(
        "--require-gpu",
        action="store_true",
        help="fail at once without a GPU, instead of skipping the tests that need one",
    )


def pytest_configure(config):
    if config.getoption("--require-gpu") and why_no_gpu():
        raise pytest.UsageError(f"--require-gpu: {why_no_gpu()}")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--sample"):
        left_out = sampling.left_out(item.nodeid for item in items)
        left_out |= {item.nodeid for item in items if item.get_closest_marker("slow")}
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in left_out])
        items[:] = [item for item in items if item.nodeid not in left_out]
    for item in items:
        if item.get_closest_marker("gpu") and why_no_gpu():
            item.add_marker(pytest.mark.skip(reason=why_no_gpu()))


def pytest_collection_finish():
    # Tracing a kernel makes many objects, and each collection would walk through every test too.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(params=CPU_BACKENDS)
def cpu_backend(request):
    return request.param


@pytest.fixture(
    params=[*CPU_BACKENDS, pytest.param("cuda", marks=pytest.mark.gpu), "cuda-emulated"]
)
def backend(request):
    """The value of the ``backend`` keyword, for each back end in turn."""
    if request.param == "cuda-emulated":
        from tests.runtime.cuda.emulation import emulated_gpu

        with emulated_gpu():
            yield "cuda"
    else:
        yield request.param
