"""What runs on a worker: one block goes through one back end, and its failures are reported."""

from dasklinalg._block.chooser import BACKEND_CHOICES, BACKENDS, load_backend
from dasklinalg._block.task import BlockTask, OperandLayout, OutputLayout

__all__ = [
    "BACKENDS",
    "BACKEND_CHOICES",
    "BlockTask",
    "OperandLayout",
    "OutputLayout",
    "load_backend",
]
