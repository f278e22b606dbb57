"""Fresh interpreters, for what a process can do only once or must not do to the test run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.platforms import IS_WINDOWS
from tests.runtime.cluster.clusters import PATIENCE

PROJECT = Path(__file__).parents[3]


def run_interpreter(*arguments, cwd=PROJECT, **environment):
    """Its output. If it hangs, it is killed, and so are its children except on Windows."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=PATIENCE)
        finally:
            if process.poll() is None and IS_WINDOWS:
                process.kill()
            elif process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output
    return output
