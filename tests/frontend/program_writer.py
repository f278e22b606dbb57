"""Random programs with Python's loops, branches, assignment and exceptions, as source text.

Every float is a small multiple of a quarter, or NaN. So all arithmetic is exact in any order, and
no rounding can flip a branch.
"""

import contextlib
import random
import re
import textwrap

SIGNATURE = "(6),(24),(4)->(f),(2),(v)"

#: The forms of each kind of thing, by the feature that they belong to. ``<kind>`` is filled in
#: turn. The first two of the core are where that ends.
FORMS = {
    "core": {
        "float": "<f>; <datum>; <f>; <datum>; <number>; (<float> + <float>); (<float> - <float>); "
        "abs(<float>); <float> * <small>; max(<float>, <float>); min(<float>, <float>); "
        "(<float> if <test> else <float>); <vector>.sum(); float(<int>); (<f> or <float>); "
        "<counter> * <datum>",
        "datum": "x[<place>]; <v>[<place>]; z[<place>]",
        "number": "0.5; -1.25; 2.0; 0.0; 1.0",
        "int": "<counter>; k[<small>]; <n>; <small>; (<int> + <int>); (<int> - <int>); "
        "(<int> if <test> else <int>); min(<int>, <int>); int(bool(<test>))",
        "small": "0; 1; 2; 3",
        "place": "0; 1; 2; 3; 4; 5; -1; -3",
        "test": "<datum> > <number>; k[<small>] < <small>; <float> < <float>; <float> >= <float>; "
        "<int> == <int>; <int> > <int>; (<test> and <test>); (<test> or <test>); (not <test>); "
        "<float> < <float> <= <float>; <counter> % 2 == 0; (<vector> > 1).any()",
        "vector": "<v>; x; (<vector> + <vector>); (<vector> - <float>); <v>[::-1]; "
        "np.where(<vector> > <float>, <vector>, <float>)",
        "f": "a; b; c",
        "n": "i; j",
        "v": "u; v; w",
        "step": "<f> = (<float>) % 4 - 2; <f> = <datum>; <f> += (<float>) % 2; <f> = <number>; "
        "<n> = (<int>) % 5; <n> += 1; <n> -= <small>; a, b = b, <f>; <v> = <vector> % 4 - 2",
        "over": "range(<small>); range(3); range(1, 12); range(10, 0, -1); range(<int> % 4); "
        "range(<counter> % 5); range(k[<small>], 5); range(k[<small>], -1, -2); reversed(range(4))",
        "items": "x; z; z[::2]; <v>; reversed(<v>)",
    },
    "integers": {
        "int": "(<int> // 2); (<int> % 3); (<int> & 5); (<int> ^ <int>); (<int> % 8 << 2); "
        "(<int> >> 1); <int> * <small>; abs(<int>); (<vector> > 0).sum(); int(<float>); "
        "((<int> % 4 + 2**60) - 2**60); (<int> // (<int> % 3 + 1))",
        "test": "<int>; <int> in (1, 3)",
    },
    "gaps": {
        "test": "np.isnan(<float>); np.isfinite(<datum>); not math.isnan(<f>)",
        "float": "np.nansum(<vector>)",
        "step": "<f> = np.nan",
    },
    "assignment": {
        "step": "<v>[<place>] = <float> % 4; <v>[<place>] += <float> % 2; <v> += <vector> % 2; "
        "<v>[1:4] = <vector>[:3] % 4; <v>[::2] = <float> % 4; <v>[:] = <v>[::-1]; "
        "<v>[<vector> > <float>] = <number>; <v>[<v> < <float>] += 1; <v>[<counter> % 6] = <f>; "
        "x[<place>] = <f>; <v> += 1; <v>.sort(); <v>[[0, 2]] = <v>[[2, 0]]; "
        "<v> = np.zeros(6); <v> = <v>.copy(); <v>[<place>] = <number>; <v>[1:] -= <v>[:-1] % 2",
    },
    "views": {
        "step": "part[<small> % 3] = <float> % 4; part += <float> % 2; table[<small> % 2] = <v>; "
        "table[:, <place>] = <float> % 4; table.T[<place>, 1] += 1; part[...] = table[0, :3]; "
        "<v>.reshape(2, 3)[1] = <f>; change(<v>, <float>); change(table[1], <float>)",
        "float": "part[1]; table[<int> % 2, <place>]",
        "vector": "table[<small> % 2]; table.sum(0)",
    },
    "names": {
        "step": "<v> = <v>; u, v = v, u; <v> = <v> if <test> else <v>; <v> = <v>[::-1]; "
        "<v> = <v>.copy(); <v> = x; <v>[<place>] = <float> % 4; <v> += 0.5; <v>[2:] = <v>[:4]",
    },
    "indices": {
        "index": "<int> % 6; <int> % 6 - 6; <counter> % 6; k[<small>]; np.argmax(<vector>)",
        "float": "<vector>[<index>]; z[<int> % 20 + 2]; <v>[:<int>].sum(); z[<int>:<int>].sum(); "
        "z[<n> % 9 : <n> % 9 + 3].sum(); <v>[<int>::-2].sum(); z[i - 2 : i + 3].sum()",
        "vector": "<vector>[np.argsort(k.sum() * np.arange(6) % 7, kind='stable')]; "
        "z[np.arange(6) + <int> % 9]",
        "step": "<v>[<index>] = <float> % 4; <v>[<index>] += 1; <v>[<int>:] = <f>; "
        "<v>[<int>:<int>] += 0.5; u[i % 6], u[j % 6] = u[j % 6], u[i % 6]",
    },
    "selections": {
        "selection": "kept; <v>[<vector> > <float>]; kept[kept < <float>]; kept[1:]; x[:<int>]; "
        "((<selection> + <float>) % 4); kept[::-1]; x[np.where(<vector> < 1)[0]]",
        "step": "kept = <selection>; kept = <selection>.copy(); kept = kept + 1; "
        "kept = kept.copy(); kept[:1] = <f>",
        "float": "<selection>.sum(); (kept[<small> - 1] if len(kept) > 2 else <f>); "
        "(kept.max() if kept.size else <f>)",
        "int": "len(<selection>)",
        "items": "<selection>; kept",
    },
    "lists": {
        "step": "found.append(<float> % 4); found.append(<datum>); found.append(<f>); "
        "found = [<f>]; found += [<f>, <datum>]; <f> = found.pop() if found else <f>; "
        "found = [each for each in <v> if each > <float>]; rows.append(<v>.copy()); "
        "found.reverse(); found.insert(<small>, <f>); found = found[-3:]; "
        "rows.append(<vector> % 2)",
        "float": "sum(found); (found[-1] if found else <f>); max(found, default=0.5); "
        "(found[<int> % len(found)] if found else <f>); (rows[-1][<place>] if rows else <f>)",
        "int": "len(found); len(rows)",
        "test": "found; len(found) < 3",
        "items": "found[:4]",
    },
    "objects": {
        "step": "box.total = <float> % 4; box.total += <float> % 2; box.count += 1; "
        "box.array = <vector> % 4; box.array[<place>] = <f>; box.add(<float>); "
        "box.array = <v>; box = Box(); "
        "notes['best'] = <float> % 4; notes['seen'] += 1; notes['late'] = <f>",
        "float": "box.total; notes['best']; (notes['late'] if 'late' in notes else <f>); "
        "notes.get('late', <f>)",
        "int": "box.count; notes['seen']",
        "vector": "box.array",
    },
    "none": {
        "step": "best = None; best = <float> % 4; best = <f> if best is None else max(best, <f>); "
        "best = <datum> if <test> else None",
        "test": "best is None; (best is not None and best > <float>)",
        "float": "(<f> if best is None else best)",
    },
    "failures": {
        "risk": "<f> = np.linalg.inv(np.array([[k[<small>] % 3, 0.0], [0.0, 2.0]]))[0, 0]; "
        "<f> = np.linalg.cholesky(np.diag([4.0, 1.0]) * (k[<small>] % 5 > 0))[0, 0]; "
        "<f> = np.floor(math.sqrt(<datum> + 1.5)); <f> = <v>[<int> + k[<small>]]; "
        "<v>[<int> - k[<small>] * 2] = <f>; assert <test> or <test>; <f> = checked(<float>); "
        "<f> = 1.0 / (int(k[<small>]) % 3); <f> = x[x > 0][<small>]",
        "error": "ValueError; IndexError; np.linalg.LinAlgError; Exception; ArithmeticError; "
        "(ValueError, AssertionError, IndexError)",
    },
    "handlers": {
        "risk": "<n> = int(<datum>) % 5; <n> = round(<float>) % 5; <n> = math.floor(<datum>) % 5; "
        "<f> = float(<datum>) % (int(k[<small>]) % 2); "
        "<f> = share([each for each in x if each > 1]); "
        "<f> = picky(<float>); <f> = [0.5, <f>][k[<small>]]; <f> = max(x[x > 1.5])",
        "error": "ValueError; ZeroDivisionError; LookupError; Exception; Refused; TypeError",
        "float": "forgiving(<float>, <int>); passing_on(<datum>)",
    },
    "fits": {
        "risk": "<f> = np.rint(24 * linalg.lstsq(LEVEL, <vector> % 4)[0][0]) % 4; "
        "<f> = np.rint(24 * np.linalg.lstsq(LEVEL, <vector> % 4)[0][0]) % 4; "
        "<f> = np.rint(24 * optimize.nnls(LEVEL, <vector> % 4)[0][0]) % 4; "
        "<f> = np.rint(84 * signal.detrend(<vector> % 4)[0]) % 4; "
        "<f> = max(0.0, np.rint(4 * np.linalg.svdvals(np.diag(<vector>[:2] % 4))[0])); "
        "<f> = np.rint(4 * np.linalg.eigvals(np.diag(<vector>[:2] % 4)).real.sum()) % 4; "
        "<f> = np.rint(4 * linalg.solve(np.eye(6), <vector> % 4)[1]) % 4; "
        "<f> = max(0.0, np.rint(24 * optimize.curve_fit(level, TIMES, z[-6:] + 3)[0][0]) % 4)",
        "error": "ValueError; np.linalg.LinAlgError; IndexError; Exception",
    },
    "numbers": {
        "float": "((20240103 if <test> else <datum>) % 4); (max(<datum>, 16777217.0) % 4); "
        "((<datum> if <test> else 20240100 + int(<int>) % 7) % 4); "
        "(<datum> * 2 ** (60 + int(<int>) % 9) / 2 ** (60 + int(<int>) % 2) % 4); "
        "(large / 2**62 % 4 if large > 2**61 else <f>); (<f> if np.isnan(spot) else <v>[spot]); "
        "(z[spot : spot + 2].sum() if spot >= 0 else <f>)",
        "test": "math.factorial(int(<int>) % 30) > 10**20; large > 2**70",
        "step": "spot = <int> % 6; spot = np.nan; large = large * 2**20 if large < 2**80 else 1; "
        "large = 1 << int(<int>) % 90",
    },
    "classes": {
        "step": "span = span + Span(<float> % 4, <f>); span = Span(<datum>, <float> % 4); "
        "span = -span; span.width = <float> % 4; span = max(span, Span(<f>, <datum>)); "
        "span[<small> % 2] = <float> % 4; span += Span(0.5, <datum>); "
        "sample = Sample(<vector> % 4, <float> % 4); sample = Sample(<float> % 4); "
        "sample = replace(sample, offset=<f>)",
        "float": "span.width; span[<small> % 2]; abs(span); span(<float>); sample.level",
        "test": "span; span < Span(<f>, <datum>); <float> in span; span == Span(<f>, <f>)",
    },
    "masks": {
        "float": "z.max(); z[:<small> + 2].min(); z[<small>::3].sum(); z.cumsum()[<place>]; "
        "(z[:6] - <float>).max(); z.filled(0.5)[<place>]; z[:<int> % 9 + 1].sum()",
        "int": "z.count(); z[:6].argmin(); (z > <number>).sum(); z.mask[:6].sum()",
        "test": "np.ma.is_masked(z[:<small> + 1]); (z[:3] > <number>).all(); <datum> != <number>",
    },
    "callbacks": {
        "float": "halved(<float>); special.round(<float>); special.exp2(<int> % 3); "
        "np.modf(<float>)[0]; special.round(x[x > <number>]).sum()",
        "int": "np.gcd(<int>, 6)",
        "vector": "special.round(<vector>)",
        "risk": "<f> = fussy(<float>, <int>); <f> = wary(x[<place>] + <f>); "
        "<v> = turned(<vector>); "
        "<f> = fussy(<datum>, <counter>); <f> = float(wary(x[x > -1.5]).sum()) % 4",
        "error": "KeyError; LookupError; ArithmeticError; AssertionError; Exception; "
        "(IndexError, ZeroDivisionError)",
    },
    "helpers": {"float": "helper(x, z, k, <float> % 4, <int> % 5, <v>)"},
}

#: For each feature: how its variables start, and what of them is returned.
_STATE = {
    "core": ("trail = 0.0", ["a", "b", "c", "trail"], ["u", "v", "w", "x"]),
    "views": ("part, table = u[1:4], np.ones((2, 6))", [], ["part", "table.ravel()"]),
    "selections": ("kept = x[x > -1]", ["kept.sum()", "len(kept)"], []),
    "lists": (
        "found, rows = [], []",
        [
            "sum(found[::2])",
            "len(found)",
            "found[0] if found else 9.0",
            "rows[0][1] if rows else 9.0",
        ],
        [],
    ),
    "objects": (
        "box, notes = Box(), {'best': 0.0, 'seen': 0}",
        ["box.total", "box.count", "notes['best']", "notes['seen']"],
        ["box.array"],
    ),
    "numbers": ("spot, large = np.nan, 1", ["spot", "math.log2(large) // 1"], []),
    "classes": (
        "span, sample = Span(0.0, 1.0), Sample(x.copy())",
        ["span.low", "span.high", "sample.level"],
        [],
    ),
    "none": ("best = None", ["9.0 if best is None else best"], []),
}

PRELUDE = """\
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize, signal, special

LEVEL, TIMES = np.ones((6, 1)), np.arange(6.0)


def level(t, height):
    return height + 0 * t


class Span:
    def __init__(self, low, high):
        self.low, self.high = (high, low) if high < low else (low, high)

    @property
    def width(self):
        return self.high - self.low if self.high > self.low else 0.0

    @width.setter
    def width(self, width):
        if width > 1:
            self.high = self.low + width

    def __add__(self, other):
        return Span((self.low + other.low) % 4, max(self.high, other.high))

    def __neg__(self):
        return Span(-self.high, -self.low)

    def __abs__(self):
        return self.high if self.high > -self.low else -self.low

    def __lt__(self, other):
        return self.low < other.low or (self.low == other.low and self.high < other.high)

    def __eq__(self, other):
        return self.low == other.low and self.high == other.high

    def __bool__(self):
        return bool(self.width > 1)

    def __contains__(self, number):
        return self.low <= number <= self.high

    def __getitem__(self, end):
        return self.high if end else self.low

    def __setitem__(self, end, number):
        setattr(self, "high" if end else "low", number)

    def __call__(self, number):
        return min(max(number, self.low), self.high)


@dataclass
class Sample:
    values: object
    offset: float = 0.5

    def __post_init__(self):
        if not isinstance(self.values, np.ndarray):
            self.values = np.full(6, self.values)
        if self.offset < 0:
            self.offset = -self.offset

    @property
    def level(self):
        return self.values[1] + self.offset


class Refused(LookupError):
    pass


def picky(number):
    if number < -1:
        raise Refused(number)
    return number


def share(items):
    return 12 / len(items) // 1


def forgiving(number, count):
    try:
        try:
            number = picky(number) + int(number) // (int(count) % 3)
        except ZeroDivisionError:
            return 0.25
    except (Refused, ValueError):
        return -0.5
    return number % 4


def passing_on(number):
    try:
        return math.ceil(number) / 2
    except ValueError:
        raise


class Box:
    def __init__(self):
        self.total, self.count, self.array = 0.0, 0, np.zeros(6)

    def add(self, number):
        if number > 0:
            self.total += number % 2
            self.count += 1


def change(array, number):
    if number < 0:
        return
    array[2] = number % 4


def checked(number):
    if number > 1:
        raise ValueError("too large")
    return number
"""


def has_masks(seed):
    """Whether the operand ``z`` is a masked array."""
    return seed % 5 == 3


def has_callbacks(seed):
    return seed % 5 == 1


def program(seed):
    """The functions that follow `PRELUDE`."""
    rng = random.Random(seed)
    # In a variable that may hold a gap, any NaN counts as one.
    left_out = {"core", "masks", "callbacks", *(["gaps", "numbers"] if has_masks(seed) else [])}
    features = rng.sample(sorted(FORMS.keys() - left_out), rng.randint(1, 3))
    features += ["masks"] * has_masks(seed) + ["callbacks"] * has_callbacks(seed)
    text = ""
    if "helpers" in features:
        own = [x for x in features if x != "helpers"]
        text = _Writer(rng, own).helper() + "\n\n"
    return text + _Writer(rng, features).main()


class _Writer:
    def __init__(self, rng, features):
        self._rng, self._features = rng, ["core", *features]
        self._lines, self._depth, self._names = [], 0, 0
        #: The variables of the loops around.
        self._counters, self._items, self._loops = [], [], 0
        self._result = ""
        self._state = [_STATE[x] for x in self._features if x in _STATE]
        self._can_fail = any("risk" in FORMS[x] for x in features)

    def helper(self):
        self._result = "return <float> % 4"
        start = "b, c, j, v, w = x[1], 0.0, 1, np.ones(6), z[:6] + 1"
        return self._function("helper(x, z, k, a, i, u)", start, 3)

    def main(self):
        floats, vectors = (", ".join(x for own in self._state for x in own[i]) for i in (1, 2))
        self._result = f"return np.array([{floats}]), np.array([i, j]), np.concatenate([{vectors}])"
        start = "a, b, c, i, j, u, v, w = x[0], 0.0, 1.5, 0, k[0], x + 1, np.zeros(6), z[:6].copy()"
        return self._function("function(x, z, k)", start, self._rng.randint(4, 14))

    def _function(self, head, start, statements):
        self._left = statements
        self._lines += [start, *(own[0] for own in self._state if own[0])]
        while self._left > 0:
            self._statement()
        self._write(self._result)
        return f"def {head}:\n" + textwrap.indent("\n".join(self._lines), "    ") + "\n"

    def _filled(self, form, depth=0):
        return re.sub(r"<([a-z]+)>", lambda match: self._thing(match[1], depth), form)

    def _thing(self, kind, depth):
        if kind == "counter":
            return self._rng.choice(self._counters or ["i", "j"])
        if kind == "datum" and self._items and self._rng.random() < 0.6:
            return self._rng.choice(self._items)
        groups = [FORMS[x][kind].split("; ") for x in self._features if kind in FORMS[x]]
        forms = self._rng.choice([*groups, *groups[1:]] if kind == "step" else groups)
        if kind in ("float", "int", "test", "vector", "selection") and self._is_deep(depth):
            forms = groups[0][:2]
        return self._filled(self._rng.choice(forms), depth + 1)

    def _is_deep(self, depth):
        return self._rng.random() < 0.25 + 0.25 * depth

    def _write(self, form):
        self._lines.append("    " * self._depth + self._filled(form))

    @contextlib.contextmanager
    def _under(self, head):
        self._write(head)
        self._depth += 1
        yield
        self._depth -= 1

    def _block(self, head, may_jump=False):
        with self._under(head):
            self._statements()
            if may_jump and self._rng.random() < 0.2:
                self._write(self._way_out())

    def _statements(self):
        for _ in range(self._rng.choice([1, 1, 2, 3]) if self._left > 0 else 1):
            self._statement()

    def _statement(self):
        self._left -= 1
        weights = {self._step: 6, self._jump: 0.3 + 2 * bool(self._loops)}
        if self._depth < 3 and self._left > 0:
            weights |= {self._if: 4, self._for: 3 / (1 + self._loops), self._while: 1}
        if self._can_fail:
            weights |= {self._risk: 1, self._try: 2 * (self._depth < 3)}
        self._rng.choices(list(weights), list(weights.values()))[0]()

    def _step(self):
        self._write("<step>")
        if self._rng.random() < 0.4:
            # What a later step overwrites should still show in the result.
            self._write("trail += np.nansum(np.array([<float>, <int>]) % 4)")

    def _risk(self):
        self._write("<risk>")

    def _way_out(self):
        ways = [self._result, *["break", "break", "continue"] * bool(self._loops)]
        return self._rng.choice(ways + ["raise ValueError('no')"] * self._can_fail)

    def _jump(self):
        with self._under("if <test>:"):
            self._write(self._way_out())

    def _if(self):
        self._block("if <test>:", may_jump=True)
        for head, share in ("elif <test>:", 0.25), ("else:", 0.5):
            if self._rng.random() < share:
                self._block(head, may_jump=True)

    def _try(self):
        with self._under("try:"):
            for write in self._rng.sample([self._risk, self._statement, self._step], 3):
                write()
        for _ in range(self._rng.choice([1, 1, 2])):
            self._block("except <error>:", may_jump=True)
        if self._rng.random() < 0.25:
            self._block("else:")

    def _for(self):
        counter, item = self._fresh("t"), self._fresh("e")
        head, counters, items = self._rng.choice(
            [
                *[(f"{counter} in <over>", [counter], [])] * 3,
                (f"{item} in <items>", [], [item]),
                (f"{counter}, {item} in enumerate(<items>)", [counter], [item]),
                (f"{counter}, {item} in zip(<over>, <items>)", [counter], [item]),
            ]
        )
        self._loop(f"for {head}:", counters, items)

    def _while(self):
        counter, most = self._fresh("t"), self._rng.choice([3, 7, 15])
        self._write(f"{counter} = 0")
        tests = [f"{counter} < {most} and <test>", f"{counter} < <int> % 6", "True"]
        test = self._rng.choice(tests)
        ending = [f"if {counter} > {most}: break"] * (test == "True")
        self._loop(f"while {test}:", [counter], [], f"{counter} += 1", *ending)

    def _loop(self, head, counters, items, *first):
        around = self._counters, self._items, self._loops
        with self._under(head):
            self._counters, self._items = self._counters + counters, self._items + items
            self._loops += 1
            for form in first:
                self._write(form)
            self._statements()
        self._counters, self._items, self._loops = around
        if self._rng.random() < 0.2:
            self._block("else:", may_jump=True)

    def _fresh(self, letter):
        self._names += 1
        return f"{letter}{self._names}"
