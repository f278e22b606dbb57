"""What a task raises on a worker of a cluster, in a form that reaches the client and harms none."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterator

import cloudpickle

from dasklinalg._common.errors import BatchError
from dasklinalg._common.interrupts import Cancelled


@contextlib.contextmanager
def reporting_to_a_client(function: str) -> Iterator[None]:
    try:
        yield
    except Cancelled:
        from distributed import Reschedule

        # A failure would be reported to a client that has asked for the task again by now.
        raise Reschedule from None
    except BatchError as error:
        # Dask would send a bare Exception in its place. The message tells the cause anyway.
        if not _can_travel(error.__cause__):
            error.__cause__ = error.__context__ = None
        raise
    except Exception:
        raise
    except BaseException as error:
        # It would shut the worker down, or hang the client. No signal reaches a task's thread.
        raise RuntimeError(f"a callback of {function} raised {error!r} on a worker") from None


def _can_travel(error: BaseException | None) -> bool:
    """With the errors behind it, which go along."""
    chain: list[BaseException] = []
    pending = [error]
    while pending:
        if (link := pending.pop()) is not None and not any(link is x for x in chain):
            chain.append(link)
            pending += link.__cause__, link.__context__
    try:
        pickle.loads(cloudpickle.dumps(chain))
    except Exception:  # An object may raise anything.
        return False
    return True
