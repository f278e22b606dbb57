"""Every function of the vocabulary, and every job, at short and long lengths beside the plain loop.

Each cell is an eager call on one core, in processor time. It runs in a child process, which is
replaced if it takes too long, so that a cliff costs only its own row.
"""

from __future__ import annotations

import contextlib
import functools
import math
import multiprocessing
import os
import queue
import re
import statistics
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import families, spans, vocabulary
from benchmarks.loop_jobs import JOBS
from benchmarks.markdown import MISS, figure, marked, table
from benchmarks.one_liners import function_of, operands_in
from benchmarks.timing import once
from benchmarks.vocabulary import OPERANDS
from dasklinalg import eager

LENGTHS = (10, 100, 1_000, 10_000, 100_000)
#: The targets: the least speed-up, and the most memory as so many blocks and so many bytes more.
LEAST_SPEED_UP, MOST_BLOCKS, SPARE_BYTES = 0.9, 3, 100e6

#: Its tensors are 3 x 3 by their nature.
_FIXED_JOBS = ("plasticity",)
_JOBS = {f"job: {job.name}": job for job in JOBS if job.name not in _FIXED_JOBS}
_SPANS = {f"span: {function.__name__}": function for function in spans.JOBS}
_CALLS = {f"call: {text}": text for text in vocabulary.CASES}
NAMES = (*_JOBS, *_SPANS, *_CALLS)
#: Another command shows these, with more peers.
OF_FAMILIES = {f"{x}: {text}": text for x, cases in families.FAMILIES.items() for text in cases}
CASES = _CALLS | OF_FAMILIES
_ALONG_AN_AXIS = {text: y for x in families.FAMILIES.values() for text, y in x.items()}
PRELUDE = vocabulary.PRELUDE + families.PRELUDE

#: A block has this many items at least, and as many more as the plain loop does in the time given.
_FEWEST_ITEMS, _MOST_ENTRIES = 8, 1 << 23
_DISTINCT_ENTRIES = 1 << 20
#: Longer lengths are left out after such a speed-up, or if one item would take the loop so long.
_HOPELESS, _MOST_SECONDS_OF_AN_ITEM = 0.02, 10
_MOST_SECONDS_OF_A_CELL, _MOST_BYTES_OF_A_PROCESS = 60, 8 << 30
_WORST_SHOWN = 25


class Cell(NamedTuple):
    name: str
    length: int
    speed_up: float = math.nan
    #: For one item.
    loop_seconds: float = math.nan
    #: The peak over that which the target allows.
    memory: float = math.nan
    #: Why there is no time: ``WRONG``, ``refused``, ``too slow``, ``too large`` or ``no loop``.
    trouble: str = ""
    #: The speed-up over SciPy's call for the whole block, if it has one.
    over_axis: float = math.nan
    #: How much longer the first call takes than a later one.
    compile_seconds: float = math.nan

    @property
    def is_missed(self) -> bool:
        is_stuck = self.trouble in ("WRONG", "too slow", "too large")
        return is_stuck or self.speed_up < LEAST_SPEED_UP or self.memory > 1

    def __str__(self) -> str:
        if self.trouble:
            return f"{self.trouble} {MISS}" if self.is_missed else self.trouble
        text = marked(self.speed_up, self.speed_up < LEAST_SPEED_UP)
        return f"{text}, memory {MISS}" if self.memory > 1 else text


class _Subject(NamedTuple):
    function: Callable[..., Any]
    #: ``operands(count)``, and for each of them whether it has the batch axis.
    operands: Callable[[int], Sequence[np.ndarray]]
    batched: Sequence[bool]
    along_an_axis: Callable[..., Any] | None = None

    def loop(self, operands: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
        pairs = zip(operands, self.batched, strict=True)
        columns = [x[:count] if is_batched else [x] * count for x, is_batched in pairs]
        rows = [self.function(*item) for item in zip(*columns, strict=True)]
        outputs = zip(*rows, strict=True) if isinstance(rows[0], tuple) else [rows]
        return list(map(np.array, outputs))

    def signature(self, operands: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> str:
        given = (x.shape[b:] for x, b in zip(operands, self.batched, strict=True))
        sides = given, (x.shape[1:] for x in outputs)
        return "->".join(",".join(f"({','.join(map(str, x))})" for x in side) for side in sides)


@functools.cache
def namespace() -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(PRELUDE, names)
    return names


@functools.lru_cache(maxsize=40)
def _distinct_items(name: str, length: int) -> np.ndarray:
    count = max(_FEWEST_ITEMS, min(_DISTINCT_ENTRIES // length, 5_000))
    return OPERANDS[name](np.random.default_rng(ord(name)), count, length)


def _operand(name: str, length: int, count: int) -> np.ndarray:
    items = _distinct_items(name, length)
    return items[:count] if count <= len(items) else items[np.arange(count) % len(items)]


def _case(name: str, length: int) -> _Subject:
    text = CASES[name]
    names, peer = operands_in(text, OPERANDS), _ALONG_AN_AXIS.get(text)
    return _Subject(
        function_of(text, names, PRELUDE),
        lambda count: [_operand(x, length, count) for x in names],
        [True] * len(names),
        function_of(peer, names, PRELUDE) if peer else None,
    )


def _span(name: str, length: int) -> _Subject:
    return _Subject(_SPANS[name], lambda count: [_operand("x", length, count)], [True])


def _job(name: str, length: int) -> _Subject:
    """The first axis of its first operand gets the length, wherever the signature has that axis."""
    job, rng = _JOBS[name], np.random.default_rng(0)
    cores = [core.split(",") for core in re.findall(r"\((.*?)\)", job.signature.split("->")[0])]
    # A square window needs a middle.
    side = length if cores[0].count(cores[0][0]) == 1 else math.isqrt(length) | 1

    def stretched(x: np.ndarray, core: Sequence[str], rng: np.random.Generator) -> np.ndarray:
        for axis in (i - len(core) for i, name in enumerate(core) if name == cores[0][0]):
            x = x.take(np.arange(side), axis, mode="wrap")
            # Exact repeats would be ties, which real data do not have.
            x = x * rng.uniform(1 - 1e-6, 1, x.shape) if x.dtype.kind == "f" else x
        return x

    def operands(count: int) -> list[np.ndarray]:
        # The same each time, since a slow loop's results are compared without running it again.
        rng = np.random.default_rng(0)
        pairs = zip(job.operands(count, rng), cores, strict=True)
        return [stretched(x, core, rng) for x, core in pairs]

    return _Subject(job.function, operands, job.batched(job.operands(2, rng)))


def _agree(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> bool:
    """To five digits of each output's largest value, which is what the fits have."""
    for ours, theirs in zip(found, expected, strict=True):
        ours, theirs = ours[:_FEWEST_ITEMS][: len(theirs)], theirs[:_FEWEST_ITEMS]
        tolerance = 1e-5 * abs(theirs[np.isfinite(theirs)] * 1.0).max(initial=0)
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, tolerance, True):
            return False
    return True


def _is_chaotic(subject: _Subject, operands: Sequence[np.ndarray], expected: Sequence[Any]) -> bool:
    """Whether the plain loop disagrees with itself once the last digit of its data changes, as a
    filter does that has lost its track."""
    nudged = [np.nextafter(x, np.inf) if x.dtype.kind == "f" else x for x in operands]
    return not _agree(subject.loop(nudged, min(len(expected[0]), _FEWEST_ITEMS)), expected)


def _timed(run: Callable[[], Any]) -> tuple[float, Any]:
    return once(run, time.process_time)


def measure(name: str, length: int, seconds: float, backend: str) -> Cell:
    """The plain loop runs for about so many seconds at a time."""
    subject = (_job if name in _JOBS else _span if name in _SPANS else _case)(name, length)
    operands = subject.operands(_FEWEST_ITEMS)
    try:
        each, expected = _timed(lambda: subject.loop(operands, 1))
        if each < seconds:
            each = _timed(lambda: subject.loop(operands, 2))[0] / 2
        wanted = max(1, min(int(seconds / max(each, 1e-6)), _MOST_ENTRIES // length))
        operands = subject.operands(-(-wanted // _FEWEST_ITEMS) * _FEWEST_ITEMS)
        count = len(operands[0])
        # On fewer items, a quick loop would find them in the cache.
        sample = count if each < seconds else 1
        if sample > 1:
            each, expected = _timed(lambda: subject.loop(operands, sample))
    except (ArithmeticError, MemoryError, RuntimeError, ValueError):
        return Cell(name, length, trouble="no loop")
    signature = subject.signature(operands, expected)
    ours = eager.vectorize(subject.function, signature=signature, max_iterations=max(LENGTHS) * 10)
    run = functools.partial(ours, *operands, backend=backend, on_error="nan")
    try:
        first_call_seconds, found = once(run, time.perf_counter)
    except MemoryError:
        return Cell(name, length, trouble="too large")
    except (TypeError, ValueError):
        return Cell(name, length, trouble="refused")
    found = found if isinstance(found, tuple) else (found,)
    if not _agree(found, expected) and not _is_chaotic(subject, operands, expected):
        return Cell(name, length, trouble="WRONG")
    block_bytes = sum(x.nbytes for x in (*operands, *found))
    del found, expected
    tracemalloc.start()
    times, loop_times = [_timed(run)[0]], [each]
    memory = tracemalloc.get_traced_memory()[1] / (MOST_BLOCKS * block_bytes + SPARE_BYTES)
    tracemalloc.stop()
    # In turns, so that both find the memory and the processor in the same state.
    while len(times) < 2 or (len(times) < 4 and sum(times) + sum(loop_times) < 6 * seconds):
        times.append(_timed(run)[0])
        if each < 20 * seconds:
            loop_times.append(_timed(lambda: subject.loop(operands, sample))[0])
    each = min(loop_times) / sample
    ours_seconds, over_axis = max(min(times), 1e-9), math.nan
    if subject.along_an_axis:
        peer = functools.partial(subject.along_an_axis, *operands)
        over_axis = min(_timed(peer)[0] for _ in range(3 if each < seconds else 1)) / ours_seconds
    speed_up, compiling = each * count / ours_seconds, first_call_seconds - ours_seconds
    return Cell(name, length, speed_up, each, memory, "", over_axis, compiling)


def _prepare_process() -> None:
    namespace()
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES_OF_A_PROCESS,) * 2)


class _Worker:
    """A child process, which is started anew after a cell that does not end."""

    def __init__(self) -> None:
        self._pool: Any = None

    def measure(self, name: str, length: int, *options: Any) -> Cell:
        self._pool = self._pool or multiprocessing.get_context("spawn").Pool(1, _prepare_process)
        pending = self._pool.apply_async(measure, (name, length, *options))
        try:
            return pending.get(_MOST_SECONDS_OF_A_CELL)
        except multiprocessing.TimeoutError:
            self.close()
            return Cell(name, length, trouble="too slow")

    def close(self) -> None:
        if self._pool:
            self._pool.terminate()
        self._pool = None


def is_worth_going_on(row: Sequence[Cell], length: int) -> bool:
    """Whether to measure that length, after the shorter ones of the row."""
    if not row:
        return True
    last = row[-1]
    if last.trouble in ("too slow", "too large") or last.speed_up < _HOPELESS:
        return False
    growth = length / last.length
    if len(row) > 1:
        growth = max(growth, last.loop_seconds / row[-2].loop_seconds)
    return not last.loop_seconds * growth > _MOST_SECONDS_OF_AN_ITEM


def measured_rows(
    names: Sequence[str], sizes: Sequence[int], *options: Any
) -> Iterator[list[Cell]]:
    processes = max(1, min(os.cpu_count() or 1, len(names) // 4, 8))
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def row_of(name: str) -> list[Cell]:
        worker, row = idle.get(), []
        try:
            for length in sizes:
                if not is_worth_going_on(row, length):
                    break
                row.append(worker.measure(name, length, *options))
        finally:
            idle.put(worker)
        print(name, *row, sep=" | ", file=sys.stderr)
        return row

    with contextlib.ExitStack() as stack:
        for _ in range(processes):
            idle.put(stack.enter_context(contextlib.closing(_Worker())))
        yield from stack.enter_context(ThreadPoolExecutor(processes)).map(row_of, names)


def _table(rows: Sequence[Sequence[Cell]], sizes: Sequence[int]) -> str:
    lines = [[f"`{row[0].name}`", *map(str, row), *[""] * (len(sizes) - len(row))] for row in rows]
    return table(["Over the plain loop", *(f"{length:,}" for length in sizes)], lines)


def _summary(rows: Sequence[Sequence[Cell]], sizes: Sequence[int]) -> str:
    def column(length: int) -> list[str]:
        cells = [cell for row in rows for cell in row if cell.length == length]
        ratios = [cell.speed_up for cell in cells if not cell.trouble] or [math.nan]
        counts = (
            sum(not cell.trouble for cell in cells),
            sum(ratio < LEAST_SPEED_UP for ratio in ratios),
            sum(ratio < 0.5 for ratio in ratios),
            sum(cell.memory > 1 for cell in cells),
            sum(cell.is_missed for cell in cells if cell.trouble),
            sum(cell.trouble == "refused" for cell in cells),
        )
        return [*map(str, counts), figure(statistics.median(ratios)), figure(min(ratios))]

    labels = [
        *("cases timed", f"under {LEAST_SPEED_UP}", "under 0.5", "over the memory target"),
        *("wrong or given up", "refused", "median speed-up", "least speed-up"),
    ]
    header = ["Length", *(f"{length:,}" for length in sizes)]
    return table(header, zip(labels, *map(column, sizes), strict=True))


def lengths(
    words: Sequence[str], sizes: Sequence[int], seconds: float, backend: str, details: bool
) -> tuple[str, bool]:
    """The tables for the cases with one of the words, and whether all results were right."""
    names, sizes = [name for name in NAMES if any(word in name for word in words)], sorted(sizes)
    rows = list(measured_rows(names, sizes, seconds, backend))
    missed = [row for row in rows if any(cell.is_missed for cell in row)]
    missed.sort(key=lambda row: min(0 if x.trouble else x.speed_up for x in row if x.is_missed))
    shown = rows if details else missed[:_WORST_SHOWN]
    text = "\n".join([_summary(rows, sizes), _table(shown, sizes)])
    return text, not any(cell.trouble == "WRONG" for row in rows for cell in row)
