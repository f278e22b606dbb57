"""Time one function at one size beside the peers, on the same blocks and the same cores."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import methodcaller
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from benchmarks import checks, stacks
from benchmarks.cases import Case, Operands
from benchmarks.peers import Peer, wait_for_gpu
from benchmarks.results import CPU, GPU_RESIDENT, Cell
from benchmarks.stacks import Blocks
from benchmarks.timing import Run, Timing, best_of, once, time_sample, wait_until_idle

_CHECKED_MATRICES = 2
_FIRST_SAMPLE_BYTES = 2**12
#: A peer whose sample was this much slower than the best sample cannot be the fastest.
_CONTENDS_WITHIN = 1.5


@dataclass(frozen=True)
class Effort:
    block_bytes: float
    #: Seconds of repeats for each contender.
    budget: float
    blocks: int = max(4, 2 * CPU_COUNT)

    def make_blocks(self, pool: Operands, shape: tuple[int, int], dtype: str) -> Blocks:
        length = stacks.matrices_in(self.block_bytes, shape, dtype)
        return stacks.make_blocks(pool, self.blocks, length)


def compare(
    case: Case,
    shape: tuple[int, int],
    dtype: str,
    place: str,
    peers: list[Peer],
    effort: Effort,
) -> Cell:
    blocks = effort.make_blocks(stacks.make_pool(case, shape, dtype), shape, dtype)
    peer_blocks = [case.for_peers(*block) for block in blocks]
    wait = wait_for_gpu if place != CPU else lambda outputs: None
    if place == GPU_RESIDENT:
        to_device = importlib.import_module("cupy").asarray
        blocks = [tuple(map(to_device, block)) for block in blocks]

    def persisting(call: Callable[..., Any], blocks: Blocks) -> Run:
        operands = stacks.as_dask(blocks)
        return _finished(lambda: dask.persist(*call(*operands)), wait)

    first_call, _ = once(persisting(case, stacks.shorten(blocks[:1], 1)))
    # The whole stack may need more kernels, such as the second pass. None must compile while timed.
    once(persisting(case, blocks))
    ours, outputs = best_of(persisting(case, blocks), effort.budget)
    tails = dask.compute(*(output[-_CHECKED_MATRICES:] for output in outputs))
    correct = _is_correct(case, peer_blocks[-1], [_to_host(tail) for tail in tails])
    del outputs, tails
    cell = Cell(
        case.name,
        *shape,
        dtype,
        dask.config.get("dasklinalg.backend", "auto"),
        place,
        matrices=sum(len(block[0]) for block in peer_blocks),
        first_call=first_call,
        ours=ours,
        correct=correct,
        copy=best_of(persisting(plain_copies, blocks), effort.budget / 3)[0],
    )
    _time_peers(cell, case, peer_blocks, peers, effort)
    return cell


def plain_copies(*operands: da.Array) -> list[da.Array]:
    return [a.map_blocks(methodcaller("copy"), meta=a) for a in operands]


def _time_peers(cell: Cell, case: Case, blocks: Blocks, peers: list[Peer], effort: Effort) -> None:
    """Estimate every peer from a sample, then time in full those that could be the fastest."""
    peers = [peer for peer in peers if peer.serves(case.name, cell.columns)]
    longest_sample = 0
    for peer in peers:
        try:
            sample = _screen(cell, case, blocks, peer, effort, longest_sample)
            longest_sample = max(longest_sample, sample)
        except Exception as error:  # Whatever a peer cannot do must not end a long run.
            cell.excluded[peer.name] = f"raised {type(error).__name__}"
        if not peer.dask_threads:
            wait_until_idle()
    ranked = [peer for peer in peers if peer.name not in cell.excluded]
    ranked.sort(key=lambda peer: cell.peers[peer.name].seconds)
    for peer in ranked:
        estimate = cell.peers[peer.name].seconds
        if (fastest := cell.fastest_peer) is not None:
            # Caches flatter samples of quick work unevenly, but a sample of slow work is a good
            # guide, so there a second peer has to promise a gain.
            margin = _CONTENDS_WITHIN if estimate < effort.budget else 0.9
            if estimate > margin * cell.peers[fastest].seconds:
                break
        run = _peer_run(peer, case, blocks, cell.place)
        cell.peers[peer.name] = best_of(run, effort.budget)[0]
        wait_until_idle()


def _screen(
    cell: Cell, case: Case, blocks: Blocks, peer: Peer, effort: Effort, longest_sample: int
) -> int:
    """Record the peer's estimate, and whether it counts. Returns the length of its sample."""
    used = blocks[: CPU_COUNT if peer.dask_threads else 1]

    def run_on(length: int) -> Run:
        return _peer_run(peer, case, stacks.shorten(used, length), cell.place)

    start = stacks.matrices_in(_FIRST_SAMPLE_BYTES, (cell.rows, cell.columns), cell.dtype)
    if peer.compiler:
        # Each length costs a compilation, and its threads need several matrices to share.
        start = max(start, longest_sample, CPU_COUNT)
    rate, length, outputs = time_sample(run_on, start, len(blocks[0][0]), effort.budget / 20)
    cell.peers[peer.name] = Timing(rate * cell.matrices / len(used), runs=0)
    tails = [output[-_CHECKED_MATRICES:] for output in outputs[-1]]
    if cell.place == GPU_RESIDENT or peer.lazy:
        tails = [peer.unload(tail) for tail in tails]
    if not _is_correct(case, stacks.shorten(used, length)[-1], tails):
        cell.excluded[peer.name] = "wrong result"
    elif not peer.counts(case.name, cell.columns):
        cell.excluded[peer.name] = "inaccurate closed form"
    return length


def _peer_run(peer: Peer, case: Case, blocks: Blocks, place: str) -> Run:
    function = peer.functions[case.name]
    if peer.lazy:
        operands = stacks.as_dask(blocks)
        return lambda: [dask.persist(function(*operands))]
    if peer.compiler:
        function = peer.compiler(function, *map(peer.load, blocks[0]))
    resident = place == GPU_RESIDENT
    if resident:
        blocks = [tuple(map(peer.load, block)) for block in blocks]

    def task(*block: Any) -> list[Any]:
        peer.enter()
        result = function(*(block if resident else map(peer.load, block)))
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        return outputs if resident else [peer.unload(output) for output in outputs]

    run = on_each(task, blocks, peer.dask_threads)

    def with_blas_threads() -> object:
        with _thread_pools().limit(limits=peer.blas_threads, user_api="blas"):
            return run()

    return _finished(with_blas_threads, peer.wait)


def _finished(run: Run, wait: Callable[[Any], object]) -> Run:
    def run_and_wait() -> object:
        outputs = run()
        wait(outputs)
        return outputs

    return run_and_wait


def on_each(task: Callable[..., Any], blocks: Blocks, dask_threads: bool) -> Run:
    if not dask_threads:
        return lambda: [task(*block) for block in blocks]
    graph = {f"block-{i}": (lambda block=block: task(*block),) for i, block in enumerate(blocks)}
    return lambda: dask.threaded.get(graph, list(graph))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _to_host(a: Any) -> Any:
    return a if isinstance(a, np.ndarray) else a.get()


def _is_correct(case: Case, block: Operands, tails: list[Any]) -> bool:
    operands = [a[-_CHECKED_MATRICES:] for a in block]
    with _thread_pools().limit(limits=1, user_api="blas"):
        return checks.agree(case.sides(*operands, *tails), operands[0].dtype.name)
