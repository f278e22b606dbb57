"""From a call to lazy arrays: input forms, checks, chunk planning and the dask layers."""

from dasklinalg._graph.call import Policy, apply
from dasklinalg._graph.dtypes import epsilon
from dasklinalg._graph.in_place import InPlacePlan
from dasklinalg._graph.inputs import as_array, nan_filled
from dasklinalg._graph.losses import warning_of_losses
from dasklinalg._graph.shapes import matrix_shape

__all__ = [
    "InPlacePlan",
    "Policy",
    "apply",
    "as_array",
    "epsilon",
    "matrix_shape",
    "nan_filled",
    "warning_of_losses",
]
