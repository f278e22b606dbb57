"""Keys, attributes and values that only some paths have."""

import contextlib
import math

from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

agrees, refused = Cases(), Cases()


class Box:
    def __init__(self):
        self.count = 0


@agrees
def get_of_a_key(x, z, k):
    d = {}
    if x[0] > 0:
        d["a"] = x[1]
    return d.get("a", 5.0)


@agrees
def a_missing_key_is_caught(x, z, k):
    d = {}
    if x[0] > 0:
        d["a"] = 1.0
    try:
        return d["a"]
    except KeyError:
        return 4


@agrees
def hasattr_of_an_attribute(x, z, k):
    b = Box()
    if x[0] > 0:
        b.extra = 1.0
    return hasattr(b, "extra")


@agrees
def getattr_with_a_default(x, z, k):
    b = Box()
    if x[0] > 0:
        b.extra = 1.0
    return getattr(b, "extra", 3.0)


@agrees
def none_is_unequal(x, z, k):
    a = None
    if x[0] > 0:
        a = 1.0
    return a != x[1]


@agrees
def a_plain_error_costs_only_its_path(x, z, k):
    found = []
    for t in range(3):
        if x[t] > 5:
            return max(found)
        found.append(x[t])
    return 1


@agrees
def a_plain_domain_error_costs_only_its_path(x, z, k):
    return math.sqrt(-1.0) if x[0] > 0 else 2.0


@agrees
def a_list_is_one_operand_of_a_test(x, z, k):
    found = [e for e in x if e > 1]
    return 1.0 if x[0] < 0 or found else 2.0


@refused
def the_count_of_keys(x, z, k):
    d = {}
    if x[0] > 0:
        d["a"] = x[1]
    return len(d)


@refused
def a_loop_over_keys(x, z, k):
    d = {}
    if x[0] > 0:
        d["a"] = 1.0
    return sum(1 for key in d)


@refused
def the_truth_of_a_dictionary(x, z, k):
    d = {}
    if x[0] > 0:
        d["a"] = 1.0
    return 1 if d else 0


@refused
def identity_of_objects(x, z, k):
    p, q = Box(), Box()
    r = p if x[0] > 0 else q
    return r is p


@refused
def identity_of_arrays(x, z, k):
    u, v = x + 1, x + 2
    r = u if x[0] > 0 else v
    return r is u


@agrees
def suppress(x, z, k):
    a = 5.0
    with contextlib.suppress(IndexError):
        a = x[k[0] + 2]
    return a


@refused
def a_key_made_of_the_data(x, z, k):
    seen = {}
    for i in k:
        seen[f"class {i}"] = 1
    return len(seen)


@agrees.each
def test_it_means_what_the_plain_loop_means(function):
    assert_as_plain_loop(function)


@refused.each
def test_what_is_out_of_reach_is_refused(function):
    assert_refused(function)
