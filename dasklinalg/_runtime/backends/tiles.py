"""A structure of arrays that comes in rows, as a tile of a time-first cube does."""

from __future__ import annotations

import numpy as np


class Tile:
    """It stands for a slab with one batch axis, for which no NumPy view would do."""

    def __init__(self, rows: np.ndarray) -> None:
        """The axes are the rows, the items that lie side by side in each, and the core axes."""
        self.rows = rows
        self.shape = len(rows) * rows.shape[1], *rows.shape[2:]
        self.ndim = len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: slice | np.ndarray) -> np.ndarray:
        """A copy of these items."""
        places = np.arange(*key.indices(len(self))) if isinstance(key, slice) else key
        return self.rows[np.divmod(places, self.rows.shape[1])]
