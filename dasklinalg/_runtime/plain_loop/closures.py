"""A user's function as a lazy call keeps it for the plain loop, with what it closes over."""

from __future__ import annotations

import copy
import io
import marshal
import pickle
import random
import threading
import types
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

_Function = Callable[..., Any]
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)


class Closure:
    """A copy as of the call, since the owner may go on to change what the function reads.

    Generators of random numbers are not copied, or two calls would draw the same. A function that
    cannot be pickled is not copied at all, and runs in this process only.
    """

    def __init__(self, function: _Function) -> None:
        # What the function reaches by import has no hash, so no two calls share a name.
        self._token = uuid.uuid4().hex
        self._function, self.nbytes = _copied(function, lambda generator: generator)
        self._parcel: tuple[Any, ...] | None = None

    def __repr__(self) -> str:
        return f"Closure({self._token})"

    def for_trials(self) -> _Function:
        """Another copy, whose draws and counts the real run does not notice."""
        return _copied(self._function, copy.deepcopy)[0]

    def for_block(self, origin: tuple[int, ...]) -> _Function:
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        if self._parcel is None:
            text, generators = _pickled(self._function, _GENERATORS)
            self._parcel = self._token, text, [(x, _seed_from(x)) for x in generators]
        return _Shipped, self._parcel


class _Shipped(Closure):
    """In another process. Each block has the same pickle, and needs random numbers of its own.

    The blocks of a thread share a copy. Threads do not, since the function may write to what it
    closes over.
    """

    def __init__(self, token: str, text: bytes, seeded: Sequence[tuple[Any, int]]) -> None:
        self._token, self._parcel = token, (token, text, seeded)
        self._text, self._seeded, self.nbytes = text, seeded, len(text)
        self._copies: dict[int, tuple[_Function, list[Any]]] = {}

    def for_block(self, origin: tuple[int, ...]) -> _Function:
        generators = [
            _reseeded(generator, np.random.SeedSequence(seed, spawn_key=origin))
            for generator, seed in self._seeded
        ]
        thread = threading.get_ident()
        if thread not in self._copies:
            self._copies[thread] = _unpickled(self._text, generators), generators
        function, own = self._copies[thread]
        for generator, fresh in zip(own, generators, strict=True):
            _engine(generator).__setstate__(_engine(fresh).__getstate__())
        return function


def _engine(generator: Any) -> Any:
    """What holds the state."""
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator


def _copied(function: _Function, for_generator: Callable[[Any], Any]) -> tuple[_Function, int]:
    """The copy, and the bytes of its pickle."""
    try:
        # To unpickle a class of a notebook would replace the methods of the original.
        text, kept = _pickled(function, (*_GENERATORS, type))
        kept = [x if isinstance(x, type) else for_generator(x) for x in kept]
        return _unpickled(text, kept), len(text)
    except Exception:  # Whatever an object raises that will not be pickled.
        return function, 0


def _pickled(function: _Function, kinds: tuple[type, ...]) -> tuple[bytes, list[Any]]:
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
