"""The paths that items take through a function: where they part, wait and meet again."""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from dasklinalg._common.authors import Author, author_of
from dasklinalg._frontend.python.merging.boxes import frozen, is_same
from dasklinalg._frontend.python.merging.places import (
    UNBOUND,
    Bindings,
    DictItems,
    ListItems,
    Place,
)
from dasklinalg._frontend.python.merging.uncertain import Perhaps
from dasklinalg._frontend.python.merging.unifying import merged
from dasklinalg._frontend.python.state.effects import Effects
from dasklinalg._frontend.tracers.aliasing import spoil_aliases_of
from dasklinalg._frontend.tracers.execution_masks import halves, telling_apart, union
from dasklinalg._frontend.tracers.provenance import birth_of, is_outer, made_at
from dasklinalg._frontend.tracers.refusals import Refusal, line_of, quoted, users_line
from dasklinalg._frontend.tracers.scopes import ExecutionMask
from dasklinalg._frontend.tracers.status import Fault, described, is_about_missing_data, the_status
from dasklinalg._frontend.tracers.trace import Trace, modelled, refuse
from dasklinalg._frontend.tracers.unrewritten import is_rewritten, unfollowed_handler
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.graph import Line

#: What a path may meet because of its data. Any other error is a mistake in the function.
_ERRORS_OF_DATA = (ArithmeticError, IndexError, UnboundLocalError)


CHANGE_OF_SOME = (
    "Changing something from outside the function, in a branch or a loop,",
    "Return what you need of each item.",
)


def is_flag(x: Any) -> bool:
    """Whether it is true, false or not yet set, for all items."""
    if isinstance(x, Perhaps):
        return is_flag(x.thing)
    is_chosen = isinstance(x, Value) and x.is_python is True and x.dtype.kind == "b"
    return is_chosen or type(x) is bool or x is None or x is UNBOUND


class Path(NamedTuple):
    execution_mask: ExecutionMask
    bindings: Bindings

    def held_in(self, place: Place) -> Any:
        return self.bindings.get(place, place.original)


class JumpTarget:
    """Where paths may jump to: the end of a function, of a loop or of an iteration."""

    @property
    def home(self) -> JumpTarget:
        """What is on the stack of targets for it."""
        return self


class Handler(JumpTarget):
    """An ``except`` clause."""

    def __init__(self, classes: Any, may_raise: bool) -> None:
        self.classes = classes
        #: Where each item's error has come from, if the clause may raise it again.
        self.fault = Fault.variables() if may_raise else None
        #: The clause may look at its error, so it runs once for each that it could tell apart.
        self.catches: list[Catch] = []

    def catch(self, error: Exception, is_ours: bool = False) -> Catch:
        """Of our own errors only the class is that of NumPy's, so only that tells them apart."""
        details = None if is_ours else [*error.args, *vars(error).values()]
        if is_ours and is_about_missing_data(error):
            details = error.__notes__
        for known in self.catches:
            if type(known.error) is type(error) and _are_same(known.details, details):
                return known
        self.catches.append(Catch(self, error, details, is_ours))
        return self.catches[-1]


@dataclass(eq=False)
class Catch(JumpTarget):
    """An ``except`` clause with one error."""

    handler: Handler
    error: Exception
    details: list[Any] | None
    #: Whether it replaces a library's error, which has another text.
    is_ours: bool

    @property
    def home(self) -> JumpTarget:
        return self.handler


def _are_same(first: list[Any] | None, second: list[Any] | None) -> bool:
    if first is None or second is None:
        return first is second
    return len(first) == len(second) and all(map(is_same, first, second))


def as_in_the_original(error: Exception) -> Exception:
    """Blocks are closures, in which a variable without a value gives another class of error."""
    if type(error) is NameError:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if is_rewritten(frame.f_code) and error.name in frame.f_code.co_freevars:
            own = UnboundLocalError(f"the variable {error.name!r} has no value on this path")
            return own.with_traceback(error.__traceback__)
    return error


class Barrier(JumpTarget):
    """A ``finally`` clause, which a waiting path would pass by."""


class Border(JumpTarget):
    """The start of an inner function whose failures are its own. Its missing data always are."""

    def __init__(self, lets_failures_pass: bool = False) -> None:
        self.lets_failures_pass = lets_failures_pass


class Jump(BaseException):
    """Unwinds Python's stack for a ``return``, a ``break`` or a ``continue``."""

    def __init__(self, target: JumpTarget) -> None:
        self.target = target


class Ended(BaseException):
    """Unwinds it because no item is left on this path."""


class Checkpoint(NamedTuple):
    path: Path
    waiting: list[tuple[JumpTarget, Path]]
    changes: int
    clock: int
    steps_left: float
    weight: int


class Paths:
    def __init__(self, trace: Trace, effects: Effects, may_roll: bool) -> None:
        self._trace, self._effects = trace, effects
        self.places: dict[tuple[int, str | None], Place] = {}
        #: Innermost last.
        self.targets: list[JumpTarget] = []
        self.waiting: list[tuple[JumpTarget, Path]] = []
        #: Those that the user's own statements have raised.
        self.raised: list[Exception] = []
        #: Those that a handler has taken, by identity, each with the handler's `Fault`.
        self.caught: dict[int, tuple[Exception, Fault | None]] = {}
        #: What has failed a whole path, or would fail every item in a loop without an exit.
        self.fatal: tuple[Exception, Line | None] | None = None
        #: For errors that show only when the function has ended.
        self.last_return: Line | None = None
        self.last_outer_change: Line | None = None
        #: The lists, dictionaries and objects that have been changed, by identity.
        self.changed: set[int] = set()
        self.watch_count = 0
        #: The objects whose ``__dict__`` has been read, each with it, by its identity.
        self.namespaces: dict[int, tuple[Any, Any]] = {}
        #: The frame that runs the user's function.
        self.outermost: FrameType | None = None
        self.max_iterations = 0
        self.may_roll, self.has_rolled = may_roll, False
        #: How often a function may call itself, each time under a further condition on the data.
        self.deepest_recursion, self.has_cut_recursion = 0, False
        #: What the library's function that is running raises for a bad matrix, if that is known.
        self.librarys_error: Exception | None = None
        #: The truth values from outside the function that only some items may change.
        self.flags: list[Place] = []

    def watch(self, kind: type[Place], holder: Any, name: str | None = None) -> Place:
        """Call this before a place is changed."""
        if (place := self.places.get(key := (id(holder), name))) is None:
            place = self.places[key] = kind(holder, name)
            place.made_at, place.is_outer = made_at(holder), is_outer(holder)
            # Functions are not noted when they are read, since few have attributes that change.
            place.is_outer |= type(holder) is FunctionType and not is_rewritten(holder.__code__)
        if place.is_outer and self._trace.is_conditional and place not in self.flags:
            if not is_flag(place.original):
                refuse(*CHANGE_OF_SOME)
            self.flags.append(place)
        self.last_outer_change = users_line() if place.is_outer else self.last_outer_change
        self.changed.add(id(holder))
        self.watch_count += 1
        spoil_aliases_of(holder)
        return place

    def watch_items(self, holder: list[Any] | dict[Any, Any]) -> None:
        if id(holder) in self.namespaces:
            # Its entries are places already, as attributes.
            self._effects.use_up(self.namespaces[id(holder)][0])
        else:
            self.watch(ListItems if isinstance(holder, list) else DictItems, holder)

    def here(self) -> Path:
        return Path(
            self._trace.execution_mask, {place: place.get() for place in self.places.values()}
        )

    def resume(self, path: Path) -> None:
        self._trace.execution_mask = path.execution_mask
        for place in self.places.values():
            wanted = path.held_in(place)
            if not place.holds_the_same(place.get(), wanted):
                place.set(wanted)

    def frozen(self, place: Place, path: Path) -> Any:
        before, self._trace.execution_mask = self._trace.execution_mask, path.execution_mask
        try:
            return frozen(path.held_in(place), functools.partial(self._contents, path))
        finally:
            self._trace.execution_mask = before

    def _contents(self, path: Path, holder: Any) -> Any:
        if isinstance(holder, list | dict):
            place = self.places.get((id(holder), None))
            return holder if place is None else path.held_in(place)
        # The path that is running may lack attributes that this one has set.
        attributes = dict(self._contents(path, vars(holder)))
        for place in self.places.values():
            name = place.name if place.holder is holder else None
            if name and (name in attributes or not hasattr(type(holder), name)):
                attributes[name] = path.held_in(place)
        return {name: x for name, x in attributes.items() if x is not UNBOUND}

    def differs(self, place: Place, first: Path, second: Path) -> bool:
        old, new = first.held_in(place), second.held_in(place)
        return not (place.holds_the_same(old, new) or is_same(old, new))

    def join(self, paths: Sequence[Path], ceiling: ExecutionMask) -> None:
        """Go on with the items of all these paths, which the ceiling includes."""
        if not paths:
            raise Ended
        masks = [path.execution_mask for path in paths]
        self._trace.execution_mask = mask = union(masks, ceiling)
        conditions, bindings = telling_apart(masks), {}
        for place in list(self.places.values()):
            # What was made on one path does not exist on the others.
            birth = birth_of(place.holder)
            own = [
                x for x in paths if not (birth and birth.execution_mask.excludes(x.execution_mask))
            ] or paths
            bindings[place] = own[0].held_in(place)
            if any(self.differs(place, own[0], other) for other in own[1:]):
                are_all = len(own) == len(paths)
                choices = conditions if are_all else telling_apart([x.execution_mask for x in own])
                bindings[place] = place.as_contents(
                    merged([self.frozen(place, x) for x in own], choices)
                )
        self.resume(Path(mask, bindings))

    def wait_at(self, target: JumpTarget, mask: ExecutionMask | None = None) -> None:
        if any(isinstance(x, Barrier) for x in self.targets[self.targets.index(target.home) :]):
            refuse(
                "Leaving a try that has a finally, on a condition on the data,",
                "Set a flag in the try, and act on it afterwards.",
            )
        path = self.here()
        self.waiting.append((target, path._replace(execution_mask=mask) if mask else path))

    def is_awaited(self, *targets: JumpTarget) -> bool:
        return any(own in targets or own.home in targets for own, _ in self.waiting)

    def is_innermost(self, target: JumpTarget) -> bool:
        return target.home is self.targets[-1]

    def arrivals(self, target: JumpTarget) -> list[Path]:
        found = [path for own, path in self.waiting if own is target]
        self.waiting = [pair for pair in self.waiting if pair[0] is not target]
        return found

    @contextlib.contextmanager
    def inside(self, *targets: JumpTarget) -> Iterator[None]:
        self.targets += targets
        try:
            yield
        finally:
            del self.targets[len(self.targets) - len(targets) :]

    def follow(self, block: Callable[[], Any], is_alone: Callable[[], bool] = bool) -> list[Path]:
        """Run a block, and give the path that reaches its end, if one does.

        While no other path depends on this frame, what is raised passes as it would in Python.
        """
        try:
            block()
        except (Jump, Ended, Exception) as reason:
            if is_alone():
                raise
            self.leave(reason)
            return []
        return [self.here()]

    def leave(self, reason: BaseException) -> None:
        if isinstance(reason, Jump):
            self.wait_at(reason.target)
        elif isinstance(reason, Exception):
            reason = as_in_the_original(reason)
            if handler := self.handler_for(reason):
                if handler.fault and not is_about_missing_data(reason):
                    handler.fault.assign(self._fault_of(reason))
                self.wait_at(handler.catch(reason))
            elif self._is_of_its_items(reason):
                self.fail(reason, line_of(reason))
            else:
                raise reason

    def _is_of_its_items(self, error: Exception) -> bool:
        """Otherwise it is a mistake, which the user should see at once, on whichever path."""
        if error in self.raised or isinstance(error, _ERRORS_OF_DATA):
            return True
        # A package's path may be one that no data can take.
        line = line_of(error)
        is_a_packages = line is not None and author_of(line[0]) is Author.PACKAGE
        return is_a_packages and self.is_modelled(error)

    def fail(self, error: Exception, line: Line | None, fault: Fault | None = None) -> None:
        """All items of this path."""
        if is_about_missing_data(error):
            the_status().mark_missing(True)
        else:
            the_status().fail(None, fault or self._fault_of(error))
        self._trace.execution_mask.has_failed = True
        self.fatal = self.fatal or (error, line)

    def _fault_of(self, error: Exception) -> Fault:
        _, fault = self.caught.get(id(error), (error, None))
        return fault or the_status().fault_of(error)

    def error_for_all(self) -> Exception | None:
        """For a function that no item gets through."""
        if self.fatal is None:
            return None
        error, line = self.fatal
        return ValueError(f"{self._trace.function} fails for every item: {error}" + quoted(line))

    def until(self, target: JumpTarget, block: Callable[..., Any], *arguments: Any) -> None:
        """Run a block, after which the paths that have jumped to the target go on too."""
        entry, goes_on = self._trace.execution_mask, True
        self.targets.append(target)
        try:
            block(*arguments)
        except (Jump, Ended, Exception) as reason:
            if not (isinstance(reason, Jump) and reason.target is target):
                if not self.is_awaited(target):
                    raise
                self.leave(reason)
                goes_on = False
        finally:
            self.targets.pop()
        if self.waiting and self.is_awaited(target):
            self.join(self.arrivals(target) + ([self.here()] if goes_on else []), entry)

    def handlers(self, is_missing_data: bool = False) -> Iterator[Handler]:
        """Those that an error would pass from here, innermost first."""
        for target in reversed(self.targets):
            if isinstance(target, Border) and (is_missing_data or not target.lets_failures_pass):
                return
            if isinstance(target, Handler):
                yield target

    def _taker_of(self, error: Exception) -> Handler | None:
        handlers = self.handlers(Border in map(type, self.targets) and is_about_missing_data(error))
        return next((x for x in handlers if isinstance(error, x.classes)), None)

    def may_be_caught(self, error: Exception) -> bool:
        return bool(self._taker_of(error) or unfollowed_handler(self.outermost))

    def is_modelled(self, error: Exception) -> bool:
        """Whether the plain loop is known to raise it too."""
        if any(error is x for x in (*self._trace.modelled_errors, *self.raised)):
            return True
        # Python's own statements raise in rewritten code, or in what that calls without a hook.
        is_pythons = False
        for frame, _ in traceback.walk_tb(error.__traceback__):
            is_ours = author_of(frame.f_code.co_filename) is Author.OURS
            is_pythons = is_rewritten(frame.f_code) or (is_pythons and not is_ours)
        return is_pythons and not isinstance(error, RecursionError)

    def handler_for(self, error: Exception) -> Handler | None:
        if (handler := self._taker_of(error)) and not self.is_modelled(error):
            what = f"What has raised {described(error)!r}, inside a try,"
            self._trace.stop(Refusal(what, "Move that step out of the try.", line_of(error)))
        return handler

    def catch(self, failed: Value, error: Exception, fault: Callable[[], Fault] | None) -> bool:
        if unfollowed_handler(self.outermost):
            refuse(
                "A step that may fail, inside a try of a generator or of code without source,",
                "Move the try into a plain function, in a file or a notebook.",
            )
        if handler := self.handler_for(modelled(error)):
            if handler.fault and not is_about_missing_data(error):
                handler.fault.assign(fault() if fault else self._fault_of(error), failed)
            leaving, self._trace.execution_mask = halves(failed)
            theirs = self.librarys_error
            if theirs and type(theirs) is type(error) and not is_about_missing_data(error):
                self.wait_at(handler.catch(modelled(theirs)), leaving)
            else:
                self.wait_at(handler.catch(error, is_ours=True), leaving)
        return handler is not None

    def checkpoint(self) -> Checkpoint:
        trace = self._trace
        trace.clock += 1
        counts = len(trace.changes), trace.clock, trace.steps_left, trace.weight
        return Checkpoint(self.here(), list(self.waiting), *counts)

    def waiting_since(self, checkpoint: Checkpoint) -> list[tuple[JumpTarget, Path]]:
        return self.waiting[len(checkpoint.waiting) :]

    def forget_places_since(self, checkpoint: Checkpoint) -> None:
        self.places = {key: x for key, x in self.places.items() if x.made_at < checkpoint.clock}

    def return_to(self, checkpoint: Checkpoint) -> None:
        """The steps that were traced since stay, but nothing refers to them."""
        trace = self._trace
        self.resume(checkpoint.path)
        self.forget_places_since(checkpoint)
        self.waiting = list(checkpoint.waiting)
        trace.take_back(checkpoint.changes)
        trace.steps_left, trace.weight = checkpoint.steps_left, checkpoint.weight
        trace.execution_mask.has_failed, trace.refusal = False, None
