"""Callbacks on dask's threads and on worker processes."""

import os
import threading

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

import dasklinalg as dl
from dasklinalg._common.stacks import frames_by_thread
from tests.runtime.cluster.clusters import PATIENCE, gather, worker_processes

# What runs on a worker is out of the witness's sight.
pytestmark = pytest.mark.unwitnessed

X = np.arange(70.0)
BACKENDS = ["simd", "lapack"]


@pytest.fixture(scope="module")
def client():
    """One that fails if a worker has died, though a nanny would start another."""
    with worker_processes(2) as client:
        pids = client.run(os.getpid)
        yield client
        assert client.run(os.getpid) == pids


@pytest.fixture(params=["threads", "processes"])
def compute(request):
    if request.param == "threads":
        return lambda result: dask.compute(result, scheduler="threads", num_workers=2)[0]
    client = request.getfixturevalue("client")
    return lambda result: gather(client, [result])[0]


def calling(function, package=dl):
    """A compiled function that leaves all items from 10 on to a plain loop."""
    inner = dl.vectorize(function, signature="()->()")
    return package.vectorize(
        lambda x: 2 * inner(x, backend="python") if x >= 10 else x, signature="()->()"
    )


def doubled(values):
    return np.where(X >= 10, 2 * values, X)


def blocks():
    return da.from_array(X, 35)


@pytest.mark.parametrize("backend", BACKENDS)
def test_both_kinds_give_their_numbers(compute, backend):
    bessel = dl.vectorize(lambda x: special.i0e(x) if x > 3 else x, signature="()->()")
    found = compute(bessel(blocks(), backend=backend))
    assert_array_equal(found, np.where(X > 3, special.i0e(X), X))
    digits = calling(lambda x: float(str(int(x))[::-1]))
    expected = doubled(np.array([float(str(int(x))[::-1]) for x in X]))
    assert_array_equal(compute(digits(blocks(), backend=backend)), expected)


def test_callbacks_that_look_alike_do_not_share_their_tasks():
    first, second = (
        dl.vectorize(lambda x, f=f: f(x), signature="()->()")(blocks())
        for f in (np.frompyfunc(lambda x: x + 1, 1, 1), np.frompyfunc(lambda x: x + 2, 1, 1))
    )
    assert_array_equal(dask.compute(first, second, scheduler="threads"), [X + 1, X + 2])


class Stubborn(Exception):
    """It cannot be pickled."""

    def __init__(self):
        super().__init__("too stubborn")
        self.lock = threading.Lock()


def raising(kind):
    def function(x):
        if float(str(x)) == 40:
            raise kind
        return x

    return calling(function)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", [KeyError, StopIteration, Stubborn])
def test_an_exception_fails_its_item(compute, kind, backend):
    with pytest.raises(dl.BatchError, match=kind.__name__) as caught:
        compute(raising(kind)(blocks(), backend=backend))
    assert caught.value.indices == [(40,)]
    found = compute(raising(kind)(blocks(), backend=backend, on_error="nan"))
    assert_array_equal(found, np.where(X == 40, np.nan, doubled(X)))


class Halt(BaseException):
    pass


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", [Halt, GeneratorExit])
def test_what_is_no_exception_ends_the_task_and_nothing_else(kind, backend):
    result = raising(kind)(blocks(), backend=backend, on_error="nan")
    with pytest.raises(kind):
        result.compute(scheduler="threads")
    found = calling(abs)(blocks(), backend=backend).compute(scheduler="threads")
    assert_array_equal(found, doubled(X))


@pytest.mark.parametrize("backend", [*BACKENDS, "python"])
@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, Halt])
def test_a_callback_cannot_shut_a_worker_down(client, kind, backend):
    result, pids = raising(kind)(blocks(), backend=backend), client.run(os.getpid)
    with pytest.raises(RuntimeError, match=f"a callback of lambda raised {kind.__name__}"):
        gather(client, [result])
    assert client.run(os.getpid) == pids


def recursing(x):
    if float(str(x)) % 35 != 34:
        return x
    return recursive(np.array([x - 20, 1.0]), backend="simd")[0]


recursive = calling(recursing, dl.eager)


def test_a_callback_may_call_the_kernel_that_called_it(compute):
    found = compute(calling(recursing)(blocks(), backend="simd"))
    assert_array_equal(found, doubled(np.where(X % 35 == 34, 2 * (X - 20), X)))


def test_a_cancelled_future_frees_its_worker(client):
    def endless(x):
        while x > 0:
            x = special.i0e(x) + 1
        return x

    function = dl.vectorize(endless, signature="()->()", max_iterations=10**18)
    gather(client, [function(-blocks(), backend="simd")])
    future = client.compute(function(blocks(), backend="simd"))
    while not any(client.run(_is_in_a_callback).values()):
        assert not future.done()
    future.cancel()
    pids = client.run(os.getpid)
    for worker, pid in pids.items():
        assert client.submit(os.getpid, workers=worker, pure=False).result(PATIENCE) == pid


def _is_in_a_callback():
    stacks = frames_by_thread().values()
    return any(frame.f_code.co_name == "run_for_active" for stack in stacks for frame in stack)


def forking(x):
    if int(x) % 35 == 34:
        if not (child := os.fork()):
            os._exit(int(dl.eager.det(2 * np.eye(2), backend="lapack")))
        return float(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return x


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", BACKENDS)
def test_two_callbacks_may_fork_at_once(backend):
    result = calling(forking)(blocks(), backend=backend)
    found = result.compute(scheduler="threads", num_workers=2)
    assert_array_equal(found, doubled(np.where(X % 35 == 34, 4, X)))


@pytest.mark.slow
def test_a_callback_that_cannot_be_pickled_is_named(client):
    def shifted(x):
        return x + 1

    def locked(x):
        with lock:
            return x

    lock, ufunc = threading.Lock(), np.frompyfunc(shifted, 1, 1)
    by_ufunc = dl.vectorize(lambda x: special.i0e(x) * 0 + ufunc(x), signature="()->()")
    for name, result, expected in (
        ("shifted", by_ufunc(blocks()), X + 1),
        ("locked", calling(locked)(blocks()), doubled(X)),
        ("locked", dl.vectorize(locked, signature="()->()")(blocks(), backend="python"), X),
    ):
        with pytest.raises(TypeError, match=f"its callback .*{name}.* cannot be pickled"):
            gather(client, [result])
        assert_array_equal(result.compute(scheduler="threads"), expected)
