"""Every node of `ast`, every built-in function and every special method, on data.

Each gives the plain loop's result, or a refusal with the user's line. Which of the two is stated.
"""

import ast
import builtins
import copy
import itertools
import linecache
import math
import operator
import sys
import textwrap
import warnings

import numpy as np
import pytest

from dasklinalg._frontend.python.rewriting import syntax
from tests.frontend.plain_loop import assert_as_plain_loop, assert_refused

_numbers = itertools.count()


def function_of(body):
    """``a`` and ``b`` are floats, ``i`` is a small integer, and the body sets ``r`` or returns."""
    text = "def f(x, z, k):\n    a, b, i = x[0], x[1], k[0] % 3\n"
    text += textwrap.indent(body, "    ") + "\n    return r\n"
    name = f"<case {next(_numbers)}>"
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    namespace = {"np": np, "math": math, "operator": operator, "copy": copy, "g": 1.0}
    exec(compile(text, name, "exec"), namespace)
    return namespace["f"]


def check(body):
    if body.startswith("!"):
        assert_refused(function_of(body[1:]))
    else:
        assert_as_plain_loop(function_of(body))


_SEQUENCE = "match [a, i]:\n case [v, 1]: r = v\n case [*w]: r = w[1]"
#: A leading ! marks what is refused.
NODES = {
    "FunctionDef arguments arg keyword Return Call": "def h(u, *, v): return u - v\nr = h(a, v=b)",
    "ClassDef": "class C:\n v = a\n def m(s): return s.v if s.v > 0 else b\nr = C().m()",
    "Delete Del": "w = [a, b]\nif a > 0: del w[0]\nr = w[0]",
    "Assign AugAssign AnnAssign Load Store Name Constant": "r: float = a\nu = r\nif b > 0: r += 1",
    "For Continue Break": "r = 0\nfor v in z:\n if v < 0: continue\n if v > 1: break\n r += v",
    "While If Pass": "r = a\nwhile r < 3:\n if r > 0: pass\n r += 1",
    "With withitem": "with np.errstate(all='ignore') as w:\n r = a if w is None else b",
    "Raise Try ExceptHandler": "try:\n if a > 0: raise KeyError(b)\n r = 0\nexcept KeyError: r = b",
    "TryStar": "!try: r = x[i]\nexcept* KeyError: r = 0",
    "Assert Expr": "assert a < 1\nabs(a)\nr = b",
    "Import ImportFrom alias": "import math as m\nfrom math import floor\nr = m.ceil(a) + floor(b)",
    "Global": "global g\nr = a + g",
    "Nonlocal": "r = a\ndef h():\n nonlocal r\n if b > 0: r = b\nh()",
    "AsyncFunctionDef Await": "!async def h(): await a\nr = h()",
    "AsyncFor AsyncWith": "!async def h():\n async with a:\n  async for v in x: pass\nr = h()",
    "BoolOp And Or Not": "r = (a > 0 and b) or not i",
    "NamedExpr": "r = v if (v := a - b) > 0 else -v",
    "BinOp Add Sub Mult Div Pow MatMult": "r = a + b - a * b / 4 + a**2 + x @ x",
    "Mod FloorDiv LShift RShift": "r = k[1] % 3 + k[1] // 2 + (i << 2) + (k[1] >> 1)",
    "BitOr BitXor BitAnd UnaryOp Invert UAdd USub": "r = (i | 4) + (i ^ 1 & 3) + ~i + +a + -b",
    "Lambda IfExp": "r = (lambda v: v if v > 0 else b)(a)",
    "Dict DictComp": "r = {n: v for n, v in {'p': a, **{'q': b}}.items()}['q']",
    "Set": "!r = len({i, 1})",
    "SetComp": "!r = len({v for v in k})",
    "ListComp comprehension": "r = len([v for v in x if v > 0])",
    "GeneratorExp": "w = (2 * v for v in x)\nr = next(w) + next(w)",
    "Yield YieldFrom": "def h():\n yield a\n yield from x\nr = sum(h())",
    "Compare Eq NotEq Lt LtE Gt GtE": "r = np.array([a == b, a != b, a < b <= 1, a > b >= 0])",
    "Is IsNot": "v = a if a > 0 else None\nr = (v is None) + 2 * (x is not z)",
    "In NotIn": "r = (i in (0, 2)) + 2 * (a not in z)",
    "JoinedStr FormattedValue": "!r = f'{i:d}' == '1'",
    "Attribute Subscript Slice": "r = x.T[1:4][i]",
    "Starred List Tuple": "u, *w = [a, *x]\nr = u + (*w,)[2]",
    "Match match_case MatchValue MatchOr MatchAs": "match i:\n case 0 | 2: r = a\n case v: r = v",
    "MatchSingleton": "match bool(a > 0):\n case True: r = a\n case False: r = b",
    "MatchSequence MatchStar": _SEQUENCE,
    "MatchMapping": "match {'p': i}:\n case {'p': 1}: r = a\n case {'p': v}: r = v",
    "MatchClass": "match a if a > 0 else None:\n case float(v): r = v\n case _: r = 9",
}
if sys.version_info >= (3, 12):
    NODES["TypeAlias TypeVar ParamSpec TypeVarTuple"] = "type W[T, *U, **V] = T\nr = a"
if sys.version_info >= (3, 14):
    NODES["TemplateStr Interpolation"] = "!r = t'{a}'.values[0]"
#: These occur in no function.
_OUTSIDE = {"Module", "Interactive", "Expression", "FunctionType", "TypeIgnore"}


def test_every_kind_of_node_has_a_case():
    with warnings.catch_warnings(action="ignore"):
        kinds = {x for x in vars(ast).values() if isinstance(x, type) and issubclass(x, ast.AST)}
    # Abstract classes list their kinds, and the deprecated ones describe themselves in words.
    concrete = {x.__name__ for x in kinds if (x.__doc__ or "").partition("(")[0] == x.__name__}
    assert concrete - _OUTSIDE == {name for names in NODES for name in names.split()}


@pytest.mark.parametrize("names", NODES)
def test_a_node(names):
    found = {type(x).__name__ for x in ast.walk(ast.parse(f"def f():\n{_indented(names)}"))}
    assert found >= set(names.split())
    check(NODES[names])


def _indented(names):
    return textwrap.indent(NODES[names].lstrip("!"), " ")


@pytest.mark.parametrize(
    ("name", "body"),
    [("While", "while a < 0: a += 1\nr = a"), ("Mod", "r = a"), ("MatchStar", _SEQUENCE)],
)
def test_a_node_that_a_later_python_adds_is_refused(name, body, monkeypatch):
    monkeypatch.setattr(syntax, "MODELLED", syntax.MODELLED - {name})
    assert_refused(function_of(body))


BUILT_IN = {
    "abs": "r = abs(a)",
    "aiter": "!r = aiter(x)",
    "all": "r = all(x > -1) + 2 * all(v > -1 for v in x)",
    "anext": "!r = anext(x)",
    "any": "r = any(x > 1) + 2 * any([a > 0, b > 0])",
    "ascii": "!r = len(ascii(a))",
    "bin": "!r = len(bin(i))",
    "bool": "r = bool(a)",
    "breakpoint": "!r = breakpoint(a)",
    "bytearray": "!r = len(bytearray(i))",
    "bytes": "!r = len(bytes(k))",
    "callable": "r = a + callable(a) + callable(x.sum)",
    "chr": "!r = chr(65 + i) == 'A'",
    "classmethod": "class C:\n m = classmethod(lambda c, v: v if v > 0 else b)\nr = C.m(a)",
    "compile": "!r = compile(a, '', 'eval')",
    "complex": "r = (complex(a, b) * 1j).real",
    "delattr": "class C: v = 1\nc = C()\nc.v = a\nif b > 0: delattr(c, 'v')\nr = hasattr(c, 'w')",
    "dict": "r = dict(zip('pq', x), s=b)['q']",
    "dir": "!r = len(dir(a))",
    "divmod": "r = np.array(divmod(k[1], 3))",
    "enumerate": "r = list(enumerate(x, 2))[1][1]",
    "eval": "r = eval('2 * a')",
    "exec": "w = {'v': a}\nexec('v = 2 * v', w)\nr = w['v']",
    "filter": "r = len(list(filter(lambda v: v > 0, x)))",
    "float": "r = float(i)",
    "format": "!r = format(i, 'b') == '1'",
    "frozenset": "!r = len(frozenset(k))",
    "getattr": "r = getattr(x, 'sum')() + getattr(a, 'mask', 3)",
    "globals": "r = a + globals()['g']",
    "hasattr": "r = a + hasattr(a, '__len__') + 2 * hasattr(x, 'shape')",
    "hash": "!r = hash(a)",
    "hex": "!r = len(hex(i))",
    "id": "!r = id(a) == id(b)",
    "input": "!r = input(a)",
    "int": "r = int(a)",
    "isinstance": "r = a + isinstance(a, float) + 2 * isinstance(i, int)",
    "issubclass": "r = a + issubclass(type(a), np.floating)",
    "iter": "r = next(iter(x))",
    "len": "r = len(x[x > 0])",
    "list": "r = list(x)[i]",
    "locals": "r = locals()['a']",
    "map": "r = sum(map(lambda u, v: u if u > v else v, x, z))",
    "max": "r = max(a, b) + max(x, key=abs)",
    "memoryview": "!r = memoryview(x)[0]",
    "min": "r = min(a, b) + min(x)",
    "next": "r = next((v for v in x if v > 1), -1)",
    "object": "r = a + (a is object())",
    "oct": "!r = len(oct(i))",
    "open": "!r = open(i)",
    "ord": "!r = ord(chr(65 + i))",
    "pow": "r = pow(a, 2)",
    "print": "print(a, f'{b}')\nr = a",
    "property": "class C:\n v = property(lambda s: a if a > 0 else b)\nr = C().v",
    "range": "r = sum(range(i + 2))",
    "repr": "!r = len(repr(a))",
    "reversed": "r = next(reversed(x))",
    "round": "r = round(a) + round(b, 1)",
    "set": "!r = len(set(k))",
    "setattr": "class C: v = 1\nc = C()\nif b > 0: setattr(c, 'v', a)\nr = c.v",
    "slice": "r = x[slice(i, i + 2)].sum()",
    "sorted": "r = sorted(np.nan_to_num(x))[1]",
    "staticmethod": "class C:\n m = staticmethod(lambda v: v if v > 0 else b)\nr = C().m(a)",
    "str": "!r = str(i) == '1'",
    "sum": "r = sum(x, a)",
    "super": "class C(list):\n def m(s): return super().pop()\nr = C([a, b]).m()",
    "tuple": "r = tuple(x)[2]",
    "type": "r = a + (type(a) is np.float64) + 2 * (type(float(a)) is float)",
    "vars": "r = vars()['a']",
    "zip": "r = sum(u * v for u, v in zip(x, z))",
    "__import__": "r = __import__('math').floor(a)",
}
if sys.version_info >= (3, 15):
    BUILT_IN |= {"frozendict": "!r = frozendict(p=a)['p']", "sentinel": "!r = sentinel(a)"}


def test_every_built_in_function_has_a_case():
    names = {
        name
        for name, x in vars(builtins).items()
        if callable(x) and getattr(x, "__module__", None) in ("builtins", "io", "_io")
        if not (isinstance(x, type) and issubclass(x, BaseException)) and name[0] != "_"
    }
    assert names | {"__import__"} == set(BUILT_IN)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_function(name):
    check(BUILT_IN[name])


def _own_class(method, use, body="return s.v if s.v > 0 else b"):
    """The method branches on data, which it can only once it is rewritten."""
    start = "class C:\n def __init__(s): object.__setattr__(s, 'v', a)\n"
    return f"{start} def __{method}__(s, *o):\n{textwrap.indent(body, '  ')}\nc = C()\n{use}"


_BINARY = dict(
    zip(
        "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split(),  # noqa: SIM905
        "+ - * @ / // % ** << >> & ^ |".split(),  # noqa: SIM905
        strict=True,
    )
)
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="}
_STORE = "object.__setattr__(s, 'v', b if b > 0 else 7.0)"
_WHOLE, _TRUTH = "return 1 if s.v > 0 else 2", "return True if s.v > 0 else False"
_TEXT = "return 'p' if s.v > 0 else 'qq'"
_NEXT = "s.v -= 1\nreturn s.v if s.v > 0 else b"
#: For each: its use on an object of the user's, and on the data themselves.
SPECIAL = {
    **{n: (_own_class(n, f"r = c {o} 1"), f"r = k[1] {o} (i + 1)") for n, o in _BINARY.items()},
    **{
        f"r{n}": (_own_class(f"r{n}", f"r = i {o} c"), f"r = 5 {o} (i + 1)")
        for n, o in _BINARY.items()
    },
    **{
        f"i{n}": (_own_class(f"i{n}", f"c {o}= 1\nr = c"), f"r = k[1]\nr {o}= i + 1")
        for n, o in _BINARY.items()
    },
    **{n: (_own_class(n, f"r = c {o} 1"), f"r = a {o} b") for n, o in _COMPARISONS.items()},
    **{
        n: (_own_class(n, f"r = {call.format('c')}"), f"r = {call.format('i')}")
        for n, call in {
            **{"neg": "-{}", "pos": "+{}", "invert": "~{}", "abs": "abs({})"},
            **{"round": "round({})", "floor": "math.floor({})", "ceil": "math.ceil({})"},
            **{"copy": "copy.copy({})", "deepcopy": "copy.deepcopy({})"},
        }.items()
    },
    "trunc": (_own_class("trunc", "r = math.trunc(c)"), "r = math.trunc(float(a))"),
    "divmod": (_own_class("divmod", "r = divmod(c, 2)"), "r = divmod(i, 2)[1]"),
    "rdivmod": (_own_class("rdivmod", "r = divmod(2, c)"), "r = divmod(7, i + 1)[0]"),
    "float": (_own_class("float", "r = float(c)", "return 1.0 if a > 0 else 2.0"), "r = float(a)"),
    "int": (_own_class("int", "r = int(c)", _WHOLE), "r = int(a)"),
    "complex": (
        _own_class("complex", "r = complex(c).imag", "return 1j if a > 0 else 2j"),
        "r = complex(a).real",
    ),
    "index": ("!" + _own_class("index", "r = [4, 5, 6][c]", _WHOLE), "r = operator.index(i)"),
    "bool": (_own_class("bool", "r = 3 if c else 4", _TRUTH), "r = 3 if i else 4"),
    "len": (_own_class("len", "r = len(c) + bool(c)", _WHOLE), "r = a + len(x)"),
    "length_hint": (
        "!" + _own_class("length_hint", "r = operator.length_hint(c)", _WHOLE),
        "r = a + operator.length_hint(x)",
    ),
    "hash": ("!" + _own_class("hash", "r = len({c})", _WHOLE), "!r = len({a})"),
    "str": ("!" + _own_class("str", "r = len(str(c))", _TEXT), "!r = len(a.__str__())"),
    "repr": ("!" + _own_class("repr", "r = len(repr(c))", _TEXT), "!r = len(a.__repr__())"),
    "format": ("!" + _own_class("format", "r = len(f'{c}')", _TEXT), "!r = len(a.__format__(''))"),
    "bytes": ("!" + _own_class("bytes", "r = len(bytes(c))", _TEXT), "!r = len(bytes(x))"),
    "fspath": (
        "!" + _own_class("fspath", "import os\nr = len(os.fspath(c))", _TEXT),
        "!r = open(x)",
    ),
    "sizeof": (
        "!" + _own_class("sizeof", "import sys\nr = sys.getsizeof(c)", _WHOLE),
        "!r = x.__sizeof__()",
    ),
    "dir": ("!" + _own_class("dir", "r = len(dir(c))", _TEXT), "!r = len(x.__dir__())"),
    "call": (_own_class("call", "r = c()"), "try: r = a()\nexcept TypeError: r = b"),
    "getitem": (_own_class("getitem", "r = c[i]"), "r = x.__getitem__(i)"),
    "setitem": (
        _own_class("setitem", "if i: c[0] = 1\nr = c.v", _STORE),
        "x = x * 1\nx[i] = 9\nr = x",
    ),
    "delitem": (
        _own_class("delitem", "if i: del c[0]\nr = c.v", _STORE),
        "try: del x[0]\nexcept ValueError: r = a",
    ),
    "missing": (
        "class C(dict):\n def __missing__(s, n): return a if a > 0 else b\nr = C()['p']",
        "r = a + hasattr(x, '__missing__')",
    ),
    "contains": (_own_class("contains", "r = 1 in c", _TRUTH), "r = 1 in k"),
    "iter": (
        _own_class(
            "iter", "u, v = c\nr = u + sum(c) + [*c][0]", "return iter([a if a > 0 else b, 1])"
        ),
        "u, v = x[:2]\nr = u - v",
    ),
    "next": (_own_class("next", "r = next(c) + next(c)", _NEXT), "r = next(x.__iter__())"),
    "reversed": (
        _own_class("reversed", "r = next(reversed(c))", "return iter([a if a > 0 else b])"),
        "r = list(reversed(x))[0]",
    ),
    "getattr": (_own_class("getattr", "r = c.w + getattr(c, 'u', 0)"), "r = x.real[0]"),
    "getattribute": (
        "!" + _own_class("getattribute", "r = c.w", "return a if a > 0 else b"),
        "!r = x.__getattribute__('size')",
    ),
    "setattr": (
        _own_class("setattr", "if i: c.w = 1\nr = c.v", _STORE),
        "x = x * 1\nx.real = a\nr = x",
    ),
    "delattr": (
        _own_class("delattr", "if i: del c.w\nr = c.v", _STORE),
        "try: del x.w\nexcept AttributeError: r = a",
    ),
    "get": (_own_class("get", "class D: w = c\nr = D().w"), "class D: w = a\nr = D().w"),
    "set": (
        _own_class("set", "class D: w = c\nif i: D().w = 1\nr = c.v", _STORE),
        "class D: w = a\nd = D()\nif i: d.w = b\nr = d.w",
    ),
    "delete": (
        _own_class("delete", "class D: w = c\nif i: del D().w\nr = c.v", _STORE),
        "r = a + hasattr(x, '__delete__')",
    ),
    "enter": (
        _own_class("enter", "C.__exit__ = lambda *o: None\nwith c as r: pass"),
        "try:\n with x: r = b\nexcept TypeError: r = a",
    ),
    "exit": (
        _own_class("exit", "C.__enter__ = lambda s: 0\nwith c: pass\nr = c.v", _STORE),
        "r = a + hasattr(x, '__exit__')",
    ),
    "new": ("class C:\n def __new__(c, v): return v if v > 0 else b\nr = C(a)", "r = type(a)(i)"),
    "init": (
        "class C:\n def __init__(s, v): s.v = v if v > 0 else b\nr = C(a).v",
        "!r = x.__init__()",
    ),
}
#: Python calls these at times of its own, where we cannot rewrite them.
SPECIAL |= {
    name: ("!" + use, "r = a + hasattr(x, '__" + name + "__')")
    for name, use in {
        "set_name": _own_class("set_name", "class D: w = c\nr = c.v", _STORE),
        "init_subclass": _own_class(
            "init_subclass", "class D(C): pass\nr = a", "s.u = a if a else b"
        ),
        "class_getitem": _own_class("class_getitem", "r = C[0]", "return a if a > 0 else b"),
        "mro_entries": _own_class(
            "mro_entries", "class D(c): pass\nr = a", "return () if a else ()"
        ),
        "del": _own_class("del", "del c\nr = a", "w = 1 if a else 2"),
        "await": "class C:\n async def __await__(s): pass\nr = C().__await__()",
        **{
            name: f"class C:\n async def __{name}__(s): pass\nr = C().__{name}__()"
            for name in ("aiter", "anext", "aenter", "aexit")
        },
        **{
            name: f"class M(type):\n def __{name}__(*o, **p): return {{}} if a > 0 else {{1: 1}}\n"
            f"class C(metaclass=M): pass\nr = {use}"
            for name, use in [
                ("prepare", "a"),
                ("instancecheck", "isinstance(1, C)"),
                ("subclasscheck", "issubclass(int, C)"),
            ]
        },
    }.items()
}
for _name in "matmul", "rmatmul", "imatmul":
    SPECIAL[_name] = (
        SPECIAL[_name][0],
        "r = np.eye(6)\nr @= np.outer(x, x)\nr = r @ x + [1] * 6 @ r",
    )


def test_every_special_method_of_numbers_arrays_and_containers_has_a_case():
    kinds = int, float, complex, list, dict, property, type(iter([])), np.ndarray
    slots = {
        name.strip("_")
        for kind in kinds
        for name, x in vars(kind).items()
        if type(x) is type(int.__add__) and "buffer" not in name
    }
    assert slots <= set(SPECIAL)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_method_of_the_users(name):
    check(SPECIAL[name][0])


@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_method_of_the_data(name):
    check(SPECIAL[name][1])
