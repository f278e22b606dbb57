"""Which back ends each worker has."""

from __future__ import annotations

from typing import Any, NamedTuple

from dask.base import get_scheduler

from dasklinalg._api.tables import html_table, text_table
from dasklinalg._common.errors import BackendError
from dasklinalg._common.parcels import Parcel
from dasklinalg._runtime import BACKENDS, load_backend

_HEADER = ("worker", "back end", "available", "details")


class BackendStatus(NamedTuple):
    worker: str
    backend: str
    available: bool
    #: The device or vector width and the library versions, or why the back end is missing.
    details: str


class BackendReport(tuple[BackendStatus, ...]):
    """One `BackendStatus` for each worker and back end. Shows as a table."""

    def __repr__(self) -> str:
        return text_table(_HEADER, self._rows())

    def _repr_html_(self) -> str:
        return html_table(_HEADER, self._rows())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _rows(self) -> list[tuple[str, ...]]:
        return [(s.worker, s.backend, "yes" if s.available else "no", s.details) for s in self]


def backends(client: Any = None) -> BackendReport:
    """Show the back ends of each worker, or why one is missing.

    Parameters
    ----------
    client : distributed.Client, optional
        The cluster to ask. The default is the cluster on which dask would compute. If there is
        none, the report describes this process.

    Returns
    -------
    tuple of (worker, backend, available, details)
        Named tuples, which show as a table in a terminal and in a notebook. The details give
        the device or vector width and the library versions.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> [status.backend for status in dl.backends()]
    ['simd', 'lapack', 'cuda']
    """
    if (client := client or current_client()) is None:
        found = {"local": _describe_backends()}
    else:
        found = client.run(Parcel(_describe_backends))
    return BackendReport(
        BackendStatus(worker, *status) for worker in sorted(found) for status in found[worker]
    )


def current_client() -> Any:
    """That of the cluster which dask would compute on, if any."""
    # On a cluster, dask's scheduler function is a method of the client.
    return getattr(get_scheduler(), "__self__", None)


def _describe_backends() -> list[tuple[str, bool, str]]:
    statuses = []
    for name in BACKENDS:
        try:
            statuses.append((name, True, load_backend(name).describe()))
        except (BackendError, ImportError) as error:
            statuses.append((name, False, str(error)))
    return statuses
