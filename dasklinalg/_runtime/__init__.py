"""One block goes through one back end, and its failures are reported. There is no dask here."""

from dasklinalg._runtime.chooser import BACKEND_CHOICES, BACKENDS, load_backend
from dasklinalg._runtime.failures import Failures
from dasklinalg._runtime.task import BlockTask, OutputLayout

__all__ = ["BACKENDS", "BACKEND_CHOICES", "BlockTask", "Failures", "OutputLayout", "load_backend"]
