"""What a message calls the cell of a notebook, whose code has the name of a temporary file."""

from __future__ import annotations

import re
import sys

_CELL_FILE = re.compile(r"[\\/]ipykernel_\d+[\\/]\d+\.py$|^<ipython-input-")


def cell_name(file: str) -> str | None:
    """As in IPython's tracebacks, such as ``Cell In[3]``. None if the file is not a cell."""
    ipython = sys.modules.get("IPython")
    shell = getattr(ipython, "get_ipython", lambda: None)()
    name_of = getattr(getattr(shell, "compile", None), "format_code_name", None)
    if name_of and (words := name_of(file)):
        return " ".join(words)
    # Only the notebook's own process knows the numbers of the cells, and a worker does not.
    return "A notebook cell" if _CELL_FILE.search(file) else None
