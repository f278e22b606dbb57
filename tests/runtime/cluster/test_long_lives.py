"""A worker that compiles again and again, and whose compiler meets with bad luck."""

import gc
import subprocess

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._codegen import llvm
from dasklinalg._codegen.llvm import cpu, objects, pruning
from tests.runtime.cluster.clusters import PATIENCE, gather, worker_processes

pytestmark = pytest.mark.unwitnessed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(scope="module")
def client(folder):
    with worker_processes(1, env={"DASKLINALG_CACHE_DIR": str(folder)}) as client:
        yield client


def kill_the_next_compiler(most_in_process):
    popen, objects._MOST_INSTRUCTIONS_IN_PROCESS = subprocess.Popen, 0
    children = objects.children = []

    def start(*arguments, **keywords):
        children.append(popen(*arguments, **keywords))
        if len(children) == 1:
            children[0].kill()
        else:
            subprocess.Popen, objects._MOST_INSTRUCTIONS_IN_PROCESS = popen, most_in_process
        return children[-1]

    subprocess.Popen = start


def test_a_killed_compiler_is_started_again(client):
    client.run(kill_the_next_compiler, objects._MOST_INSTRUCTIONS_IN_PROCESS)
    x = np.arange(30.0).reshape(10, 3)
    result = dl.vectorize(np.ptp, signature="(n)->()")(x, backend="simd")
    np.testing.assert_array_equal(gather(client, [result])[0], 2)
    (statuses,) = client.run(lambda: [child.returncode for child in objects.children]).values()
    assert statuses == [-9, 0]


def meet_shapes(count, most_bytes):
    """Gives how many kernels are alive. One that is still held must outlive the caches."""
    pruning.MOST_BYTES = most_bytes
    pruning._room.clear()
    first = dl.eager.vectorize(lambda x: x[0] + 1, signature="(n)->()")
    running = llvm.compiled("successor", (), lambda arguments: next(arguments) + 1)
    for n in range(10, 10 + count):
        assert first(np.full((2, n), n, float), backend="simd").tolist() == [n + 1] * 2
    gc.collect()
    assert running(1) == 2
    return sum(isinstance(x, cpu.Compiled) for x in gc.get_objects())


@pytest.mark.slow
def test_many_shapes_leave_bounded_code_and_a_bounded_folder(client, folder):
    (folder / "notes.txt").write_text("not ours")
    (folder / f"det-{'0' * 32}.{'1' * 32}.draft").write_text("of a writer that was killed")

    alive = client.submit(meet_shapes, 2 * llvm.MOST_LOADED + 20, 40 << 15).result(PATIENCE)

    assert alive <= 2 * llvm.MOST_LOADED + 2
    assert 30 < len(list(folder.glob("*.kernel"))) <= 40
    assert [x.name for x in folder.iterdir() if x.suffix != ".kernel"] == ["notes.txt"]
