"""One block goes through one back end, and its failures are reported. There is no dask here."""

from dasklinalg._run.chooser import BACKEND_CHOICES, BACKENDS, load_backend
from dasklinalg._run.failures import Failures
from dasklinalg._run.task import BlockTask, OutputLayout

__all__ = ["BACKENDS", "BACKEND_CHOICES", "BlockTask", "Failures", "OutputLayout", "load_backend"]
