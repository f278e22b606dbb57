"""Holding random programs against the plain Python loop.

For a long run, which prints each fault as the shortest program that shows it:

    python -m tests.frontend.programs --count 5000 --backend lapack
"""

import argparse
import ast
import collections
import contextlib
import hashlib
import itertools
import linecache
import re
import sys
import traceback
import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np

from dasklinalg import BackendError, eager
from dasklinalg._api.user_function import UserFunction
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._ir.inspection import verify
from tests.frontend import spies
from tests.frontend.program_writer import PRELUDE, SIGNATURE, has_masks, program
from tests.runtime.cuda.emulation import emulated_gpu

#: ``ptx`` is the emulated GPU with our own kernels, and ``cuda`` is that with array code.
BACKENDS = ("lapack", "simd", "cuda", "ptx", "python")
_ITEMS = 21
_FILLED = np.nan, -1, np.nan
_MOST_LINES = 300_000


class Outcome(NamedTuple):
    #: One of `HARMLESS`, or else the kind of the fault.
    kind: str
    detail: str = ""


HARMLESS = ("agrees", "fails for all", "refused", "has no kernel")


def defined(text, callbacks=spies.PLAIN):
    """The function of a program, with a source that the tracer can find."""
    source = f"{PRELUDE}\n\n{text}"
    file = f"<program {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names = {"__name__": "random_program", **callbacks}
    exec(compile(source, file, "exec"), names)
    return names["function"]


def operands_for(seed):
    rng = np.random.default_rng(seed)
    dtype = np.float32 if seed % 5 == 2 else np.float64
    x, z = (rng.integers(-8, 9, (_ITEMS, length)).astype(dtype) / 4 for length in (6, 24))
    if has_masks(seed):
        z = np.ma.array(z, mask=rng.random(z.shape) < np.linspace(0, 0.3, _ITEMS)[:, None])
    for series in () if has_masks(seed) else (x, z):
        series[-4:][rng.random(series[-4:].shape) < 0.2] = np.nan
    return x, z, rng.integers(-1, 6, (_ITEMS, 4))


def by_plain_loop(function, operands):
    """For each item its outputs, or its exception."""
    results = []
    for item in zip(*operands, strict=True):
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                results.append(function(*(x.copy() for x in item)))
        except Exception as error:
            results.append(error)
    return results


def is_for_missing_data(result):
    """Whether this is what Python, NumPy or SciPy raises for NaN."""
    return isinstance(result, ValueError) and bool(re.search("NaN|not converge", str(result)))


@contextlib.contextmanager
def traced_programs():
    """Collects those of vectorized functions, and verifies each."""
    traced, programs = UserFunction.traced, []

    def traced_and_verified(*arguments):
        result = traced(*arguments)
        verify(result.program.graph)
        verify(expanded(result.program).graph)
        programs.append(result.program)
        return result

    with mock.patch.object(UserFunction, "traced", traced_and_verified):
        yield programs


def _vectorized(function, operands, backend):
    """The outputs and then the codes, or None if a kernel was wanted and none has run."""
    run = eager.vectorize(function, signature=SIGNATURE)
    on_gpu = backend in ("cuda", "ptx")
    device = emulated_gpu(kernels=backend == "ptx") if on_gpu else contextlib.nullcontext()
    with traced_programs(), device as gpu, warnings.catch_warnings(action="ignore"):
        outputs, info = run(
            *operands, on_error="nan", return_info=True, backend="cuda" if on_gpu else backend
        )
        return None if backend == "ptx" and not gpu.launches else [*outputs, info]


def _difference(found, expected):
    for number, (wanted, *outputs, code) in enumerate(zip(expected, *found, strict=True)):
        has_failed = isinstance(wanted, Exception)
        if code != -1 if is_for_missing_data(wanted) else has_failed != (code > 0):
            return Outcome("wrong code", f"item {number}: {code} for {wanted!r}")
        for ours, theirs in zip(outputs, _FILLED if has_failed else wanted, strict=True):
            if not ((ours == theirs) | np.isnan(ours) & np.isnan(theirs)).all():
                return Outcome("wrong number", f"item {number}: {ours} for {theirs}")
    return None


def _disagreement(found, others):
    """Of two back ends, in outputs or in codes."""
    for number, row in enumerate(zip(*found, *others, strict=True)):
        for ours, theirs in zip(row[: len(found)], row[len(found) :], strict=True):
            if not np.array_equal(ours, theirs, equal_nan=True):
                return Outcome("back ends disagree", f"item {number}: {ours} and {theirs}")
    return None


def _dependence_on_neighbours(function, operands, found, backend, seed):
    # A kernel takes so many items to refill its lanes.
    order = np.random.default_rng(seed).permutation(_ITEMS * (15 if backend == "simd" else 1))
    for rows in order % _ITEMS, order[:1] % _ITEMS:
        again = _vectorized(function, [x[rows] for x in operands], backend)
        for first, second in zip(found, again, strict=True):
            if _bits(first[rows]) != _bits(second):
                return Outcome("depends on neighbours", f"the items {rows}")
    return None


def _bits(x):
    """The sign of NaN means nothing, and an eager plain loop takes its dtypes from the items."""
    return np.where(np.isnan(x), np.nan, x).astype(np.float64).tobytes()


def outcome_of(text, seed, backend, with_neighbours=True):
    function, operands = defined(text, spies.CALLED_BACK), operands_for(seed)
    spies.SEEN.clear()
    expected = by_plain_loop(defined(text), operands)
    in_plain_loop = set(spies.SEEN)
    try:
        if (found := _vectorized(function, operands, backend)) is None:
            return Outcome("has no kernel")
        # A masked array shows what lies under its mask to np.where and the like, and we do not.
        fault = None if has_masks(seed) else _difference(found, expected)
        if not fault and (strays := set(spies.SEEN) - in_plain_loop):
            fault = Outcome("stray callback", str(sorted(strays)[:3]))
        if not fault and (has_masks(seed) or backend == "python"):
            other = "lapack" if backend == "python" else "python"
            fault = _disagreement(found, _vectorized(function, operands, other))
        if with_neighbours and not fault:
            fault = _dependence_on_neighbours(function, operands, found, backend, seed)
        return fault or Outcome("agrees")
    except Exception as error:
        if 'backend="python"' in str(error):
            return Outcome("refused", str(error))
        if isinstance(error, BackendError) and "cannot run with" in str(error):
            return Outcome("has no kernel")
        if all(isinstance(x, Exception) for x in expected):
            return Outcome("fails for all")
        return Outcome(f"raises {type(error).__name__}", traceback.format_exc(-4))


def _simpler(tree):
    """Changes the tree in place, and puts each change back when the next is asked for."""
    for node in list(ast.walk(tree)):
        for field, value in ast.iter_fields(node):
            is_list = isinstance(value, list)
            for place, child in enumerate(value if is_list else [value]):
                for others in _replacements(child, node):
                    new = value[:place] + others + value[place + 1 :] if is_list else others[0]
                    setattr(node, field, new)
                    yield
                setattr(node, field, value)


def _replacements(node, parent):
    if isinstance(node, ast.stmt):
        blocks = (getattr(node, name, None) for name in ("body", "orelse"))
        return [[], *filter(None, blocks)]
    if isinstance(parent, ast.List) and isinstance(node, ast.expr) and len(parent.elts) > 1:
        return [[]]
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.IfExp | ast.UnaryOp):
        return [[x] for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
    return []


class _Endless(BaseException):
    """No ``except`` of a program catches it."""


def _is_sound(text, seed):
    """Whether what is left of a program still ends, and has no mistake."""
    lines = itertools.count()

    def count_line(frame, event, argument):
        if next(lines) > _MOST_LINES:
            raise _Endless
        return count_line

    operands, before = operands_for(seed), sys.gettrace()
    sys.settrace(count_line)
    try:
        results = by_plain_loop(defined(text), operands)
    except (SyntaxError, KeyError, _Endless):
        return False
    finally:
        sys.settrace(before)
    mistakes = NameError, TypeError, AttributeError, type(None)
    return not any(isinstance(x, mistakes) for x in results)


def shrunk(text, seed, backend):
    """A shorter program with the same kind of outcome."""

    def symptom(candidate):
        kind, detail = outcome_of(candidate, seed, backend, with_neighbours)
        return kind, detail.splitlines()[-1][:40] if kind.startswith("raises") else _reason(detail)

    with_neighbours = outcome_of(text, seed, backend).kind == "depends on neighbours"
    wanted, tried = symptom(text), 0
    while True:
        tree = ast.parse(text)
        for number, _ in enumerate(_simpler(tree)):
            if number < tried:
                continue
            if _is_sound(candidate := ast.unparse(tree), seed) and symptom(candidate) == wanted:
                text, tried = candidate, number
                break
        else:
            return text


def _reason(detail):
    return detail.partition(" cannot be used")[0][:70] if 'backend="python"' in detail else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--backend", choices=BACKENDS, default="lapack")
    parser.add_argument("--shrink", action="store_true", help="faults, which takes longer")
    parser.add_argument("--refusals", action="store_true", help="print these too")
    parser.add_argument("--step", type=int, default=1, help="between seeds; 5 keeps to one kind")
    options, tally = parser.parse_args(), collections.Counter()
    for seed in itertools.islice(itertools.count(options.first, options.step), options.count):
        text = program(seed)
        kind, detail = outcome_of(text, seed, options.backend, with_neighbours=seed % 4 == 0)
        tally[kind, _reason(detail)] += 1
        if kind not in HARMLESS or (kind == "refused" and options.refusals):
            text = shrunk(text, seed, options.backend) if options.shrink else text
            detail = outcome_of(text, seed, options.backend).detail
            print(f"# seed {seed}: {kind}\n{text}\n{detail}\n", flush=True)
    for (kind, reason), count in tally.most_common():
        print(f"{count:6} {kind} {reason}")
    return any(kind not in HARMLESS for kind, _ in tally)


if __name__ == "__main__":
    raise SystemExit(main())
