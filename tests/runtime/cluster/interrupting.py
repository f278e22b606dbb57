"""Interrupts long jobs, and prints for each the processor time that it took to stop."""

import functools
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
from scipy import special

import dasklinalg as dl
from tests.platforms import IS_WINDOWS

POOL = ThreadPoolExecutor(1)
ROUTES = "eager", "in place", "graph"


def count_to(limit):
    total = 0.0
    while total < limit:
        total += 1
    return total


def counting(package):
    return package.vectorize(count_to, signature="()->()", max_iterations=10**18)


def count_by_callbacks(limit):
    total = 0.0
    while total < limit:
        total += special.i0e(0 * total)
    return total


def calling_back(package):
    return package.vectorize(count_by_callbacks, signature="()->()", max_iterations=10**18)


@functools.cache
def matrices():
    return np.random.default_rng(0).random((12_000, 32, 64)).view(complex)


#: The function, the back end, and an operand for a short and for a long job.
JOBS = {
    "one pack": (counting, "simd", lambda: (np.ones(4), np.full(4, 1e18))),
    "callbacks": (calling_back, "simd", lambda: (np.ones(4), np.full(4, 1e18))),
    "array code": (counting, "lapack", lambda: (np.ones(4), np.full(4, 1e18))),
    "plain loop": (counting, "python", lambda: (np.ones(4), np.r_[np.ones(99), [3e4] * 10**5])),
    "many packs": (lambda package: package.eigvals, "simd", lambda: (matrices()[:4], matrices())),
    "LAPACK": (lambda package: package.eigvals, "lapack", lambda: (matrices()[:4], matrices())),
}


def prepared(job, route, operand):
    function, backend, _ = JOBS[job]
    if route == "eager":
        return lambda: function(dl.eager)(operand, backend=backend)
    half = (len(operand) // 2, *operand.shape[1:])
    result = function(dl)(da.from_array(operand, half, name=False), backend=backend)
    return (result if route == "in place" else result + 0).compute


def interrupt_after(seconds, clock):
    """Sends Ctrl-C from another thread. Returns a list that gets the clock's time at the signal."""
    start, times = clock(), []

    def wait_and_signal():
        while clock() < start + seconds:
            time.sleep(0.02)
        times.append(clock())
        if IS_WINDOWS:  # There, a real Ctrl-C does not arrive in the main thread either.
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=wait_and_signal, daemon=True).start()
    return times


def interrupt(compute, clock):
    """Returns the clock's time at the signal, which comes once the work is under way."""
    # A shell starts its background jobs with interrupts ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    times = interrupt_after(0.3, clock)
    try:
        compute()
    except KeyboardInterrupt:
        return times[0]
    finally:
        signal.signal(signal.SIGINT, inherited)
    raise AssertionError("the job has run to its end")


def seconds_to_stop(job, route):
    short, long = (prepared(job, route, operand) for operand in JOBS[job][2]())
    expected = short()
    signalled = interrupt(long, time.process_time)
    # The pool's one thread must come free for this.
    np.testing.assert_array_equal(short(), expected)
    return time.process_time() - signalled


if __name__ == "__main__":
    with dask.config.set(pool=POOL):
        print(json.dumps({job: {x: seconds_to_stop(job, x) for x in ROUTES} for job in JOBS}))
