"""The share of the tests that ``make test`` runs. Nearly every case compiles a kernel of its own.

Each test function keeps at least one case, on every back end, unless it is marked ``slow``. The
choice depends on names alone.
"""

import math
import re
import zlib
from collections import defaultdict

#: One in so many cases is run, by how the id of their function starts. The first match counts.
ONE_IN = {
    "tests/linalg/accuracy/test_hard_cases.py": 1,
    "tests/linalg/accuracy/test_ratios.py": 24,
    "tests/linalg/accuracy/test_reproducibility.py": 32,
    "tests/linalg/accuracy/": 16,
    "tests/linalg/fits/test_derivative_rules.py": 3,
    "tests/linalg/fits/": 6,
    "tests/api/test_eager.py": 4,
    "tests/api/explain/test_agreement.py": 2,
    "tests/codegen/test_elementary.py": 3,
    "tests/examples/test_benchmarks.py": 4,
    "tests/frontend/test_jobs.py": 2,
    "tests/library/test_awkward_input.py": 10,
    "tests/library/test_library.py": 5,
    "tests/library/test_scipy_minimize.py": 6,
    "tests/library/": 4,
    "tests/runtime/cluster/test_forks.py": 4,
    "tests/runtime/cluster/test_zarr_job.py": 3,
    "tests/runtime/cuda/test_kernels.py::test_a_kernel_gives": 16,
    "tests/runtime/cuda/test_devices.py::test_auto_keeps": 2,
    "tests/runtime/simd/": 2,
}

_BACKEND = re.compile(r"(^|-)(simd|lapack|cuda-emulated|cuda)(?=-|$)")


def left_out(ids):
    cases = defaultdict(lambda: defaultdict(list))
    for whole in ids:
        function, _, parameters = whole.removesuffix("]").partition("[")
        cases[function][_BACKEND.sub("", parameters).strip("-")].append(whole)
    found = set()
    for function, own in cases.items():
        one_in = next((k for start, k in ONE_IN.items() if function.startswith(start)), 1)
        shuffled = sorted(own, key=lambda case: zlib.crc32(case.encode()))
        found.update(*(own[case] for case in shuffled[math.ceil(len(own) / one_in) :]))
    return found
