"""From a task and its operands to lazy arrays: chunk planning and the dask layers."""

from dasklinalg._dask.call import lazy_results
from dasklinalg._dask.in_place import InPlacePlan

__all__ = ["InPlacePlan", "lazy_results"]
