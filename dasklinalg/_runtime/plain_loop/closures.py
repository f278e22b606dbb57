"""A user's function as a call keeps it for the plain loop, with what it closes over."""

from __future__ import annotations

import contextlib
import copy
import functools
import hashlib
import io
import marshal
import pickle
import random
import threading
import types
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from dasklinalg._frontend.python.rewriting.source import receive, sources_to_send
from dasklinalg._runtime.origins import running_origin

_Function = Callable[..., Any]
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)


class Borrowing(functools.partial[Any]):
    """A function with its keywords, which holds objects that a traced function has made.

    In a plain loop each item would have its own of those, and its caller would see them change.
    Here there is one for all, so they must stay as they are.
    """

    borrowed: Sequence[Any]

    def state(self) -> bytes:
        with contextlib.suppress(Exception):  # Whatever an object raises that will not be pickled.
            return _pickled(self.borrowed, (type,))[0]
        return b""


class Closure:
    """A copy as of the call, since the owner may go on to change what the function reads.

    Generators of random numbers are not copied, or two calls would draw the same. A function that
    cannot be pickled is not copied at all, and runs in this process only.
    """

    def __init__(self, function: _Function, call: str = "") -> None:
        """No two calls may share a name, since what the function imports has no hash."""
        self._function, self._kept, self._text = function, list[Any](), b""
        self._sources: Any = None
        self._parcel: tuple[Any, ...] | None = None
        with contextlib.suppress(Exception):  # Whatever an object raises that will not be pickled.
            # To unpickle a class of a notebook would replace the methods of the original.
            self._text, self._kept = _pickled(function, (*_GENERATORS, type))
        self.nbytes = len(self._text)
        #: It is the same for the same function in the same state. None if there is no copy.
        self.state = (
            (hashlib.sha256(self._text).digest(), *map(id, self._kept)) if self._text else None
        )
        self._token = f"{call}, {hash(self.state)}"

    def __repr__(self) -> str:
        return f"Closure({self._token})"

    def for_trials(self) -> _Function:
        """A copy whose draws and counts the real run does not notice."""
        return self._copy([x if isinstance(x, type) else copy.deepcopy(x) for x in self._kept])

    def settle(self, is_eager: bool) -> None:
        """At the end of the call. An eager one runs the original, unless that has changed."""
        if not (is_eager and Closure(self._function).state == self.state):
            self._function = self._copy(self._kept)
        self._text = b""

    def for_this_block(self) -> _Function:
        return self._function

    def _copy(self, kept: Sequence[Any]) -> _Function:
        if self._sources is None:
            # A copy no longer finds the cells of its notebook.
            self._sources = sources_to_send(self._function)
            receive(self._sources)
        try:
            return _unpickled(self._text, kept)
        except Exception:
            return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        if self._parcel is None:
            text, generators = _pickled(self._function, _GENERATORS)
            seeded = [(x, _seed_from(x)) for x in generators]
            self._parcel = self._token, text, seeded, self._sources
        return _Shipped, self._parcel


class _Shipped(Closure):
    """In another process. Each block has the same pickle, and needs random numbers of its own.

    The blocks of a thread share a copy. Threads do not, since the function may write to what it
    closes over.
    """

    def __init__(
        self, token: str, text: bytes, seeded: Sequence[tuple[Any, int]], sources: Any
    ) -> None:
        self._token, self._parcel = token, (token, text, seeded, sources)
        self._text, self._seeded, self.nbytes = text, seeded, len(text)
        self._thread = threading.local()
        receive(sources)

    def for_this_block(self) -> _Function:
        own, origin = self._thread, running_origin()
        if getattr(own, "origin", None) is not origin:
            generators = [
                _reseeded(generator, np.random.SeedSequence(seed, spawn_key=origin))
                for generator, seed in self._seeded
            ]
            if not hasattr(own, "function"):
                own.function, own.generators = _unpickled(self._text, generators), generators
            for generator, fresh in zip(own.generators, generators, strict=True):
                _engine(generator).__setstate__(_engine(fresh).__getstate__())
            own.origin = origin
        return own.function


def _engine(generator: Any) -> Any:
    """What holds the state."""
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator


def _pickled(function: Any, kinds: tuple[type, ...]) -> tuple[bytes, list[Any]]:
    """The pickle, and the objects of these kinds, which are left out of it."""
    kept: dict[int, tuple[int, Any]] = {}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            # The system's generator has no state.
            if not isinstance(value, kinds) or isinstance(value, random.SystemRandom):
                return None
            return kept.setdefault(id(value), (len(kept), value))[0]

        def reducer_override(self, value: Any) -> Any:
            # Cloudpickle may drop the name of the file, which errors and breakpoints need.
            if isinstance(value, types.CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    stream = io.BytesIO()
    Pickler(stream).dump(function)
    return stream.getvalue(), [value for _, value in kept.values()]


def _unpickled(text: bytes, kept: Sequence[Any]) -> _Function:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return kept[number]

    return Unpickler(io.BytesIO(text)).load()


def _seed_from(generator: Any) -> int:
    if isinstance(generator, random.Random):
        return generator.getrandbits(128)
    if isinstance(generator, np.random.BitGenerator):
        generator = np.random.Generator(generator)
    return int.from_bytes(generator.bytes(16))


def _reseeded(generator: Any, seed: np.random.SeedSequence) -> Any:
    if isinstance(generator, random.Random):
        return type(generator)(seed.generate_state(4).tobytes())
    if isinstance(generator, np.random.RandomState):
        return np.random.RandomState(np.random.MT19937(seed))
    if isinstance(generator, np.random.BitGenerator):
        return type(generator)(seed)
    return np.random.Generator(type(generator.bit_generator)(seed))
