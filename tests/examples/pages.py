"""The programs that the manual's pages show."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def promised_output(program):
    """A page shows what a ``print`` gives in the comment on its line."""
    return re.findall(r"^print\(.*\)  # (.*)$", program, re.MULTILINE)
