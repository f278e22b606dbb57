"""Lists that branches and loops change."""

import numpy as np

from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

agrees, refused = Cases(), Cases()


class Box:
    def __init__(self):
        self.count = 0


@agrees
def appended_in_a_branch(x, z, k):
    found = []
    for e in z:
        if e > 1:
            found.append(e)
    return np.array([sum(found), len(found), found[-1]])


@agrees
def an_array_is_added_and_not_appended(x, z, k):
    plain, grown = [1.0], [e for e in z if e > 0]
    plain += z[z > 0]
    grown += x[:1]
    return np.array([len(plain), plain[0], len(grown), grown[0]])


@agrees
def of_tuples(x, z, k):
    found = [(t, e) for t, e in enumerate(z) if e > 0]
    return found[-1][0] + found[0][1]


@agrees
def inserted_reversed_and_deleted(x, z, k):
    found = [e for e in x if e > 0]
    found.insert(1, 5.0)
    found.reverse()
    del found[0]
    return found[0] if found else 0


@agrees
def two_names_of_one_list(x, z, k):
    a = [1.0]
    b = a
    if x[0] > 0:
        a.append(x[1])
    return len(b) + (a is b)


@agrees
def an_item_is_the_array_itself(x, z, k):
    rows = []
    v = np.zeros(2)
    for e in z:
        v += e
        rows.append(v)
    return rows[0][0]


@agrees
def the_last_few_are_kept(x, z, k):
    found = []
    for t in range(k[0]):
        found.append(z[t])
        found = found[-3:]
    return sum(found, 0.0)


@agrees
def replaced_on_one_path_and_changed_on_another(x, z, k):
    found = [1.0]
    if x[0] > 0:
        if x[1] > 0:
            found = [x[2]]
    else:
        found.append(x[3])
    return sum(found)


@refused
def a_change_to_a_list_that_the_data_choose(x, z, k):
    m = [[0.0, 0.0], [0.0, 0.0]]
    for e in z:
        m[int(e > 0)][0] += 1
    return m[1][0]


@refused
def a_change_to_an_object_that_the_data_choose(x, z, k):
    bs = [Box(), Box()]
    for e in z:
        bs[int(e > 0)].count += 1
    return bs[1].count


@refused
def room_for_nested_loops_without_a_bound(x, z, k):
    found, a = [], x[0]
    while a < 2:
        b = a
        while b < 2:
            found.append(b)
            b += 1
        a += 1
    return sum(found)


@agrees.each
def test_it_means_what_the_plain_loop_means(function, backend):
    assert_as_plain_loop(function, backend)


@refused.each
def test_what_is_out_of_reach_is_refused(function):
    assert_refused(function)
