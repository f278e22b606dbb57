"""The package bottleneck, if it is installed."""

import importlib.util

PRELUDE = "import bottleneck as bn\n"

_REDUCTIONS = """nansum nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax median nanmedian
    ss anynan allnan nanrankdata"""
_WINDOWS = "sum mean var std min max argmin argmax median rank"

CASES = {f"bn.{name}(g)": f"bn.{name}(g, -1)" for name in _REDUCTIONS.split()}
CASES |= {f"bn.move_{name}(g, 5, 1)": f"bn.move_{name}(g, 5, 1)" for name in _WINDOWS.split()}
CASES |= {"bn.rankdata(x)": "bn.rankdata(x, -1)", "bn.push(g)": "bn.push(g)"}

if importlib.util.find_spec("bottleneck") is None:
    PRELUDE, CASES = "", {}
