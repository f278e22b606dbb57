"""Assignment, views, and indices from the data."""

import numpy as np

from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

agrees, refused = Cases(), Cases()


@agrees
def items_slices_and_masks(x, z, k):
    u = np.zeros(6)
    u[0] = x[1]
    u[1:4] += x[:3]
    if k[0] > 1:
        u[x > 0] = 5
    return u


@agrees
def views_alias(x, z, k):
    table = np.ones((2, 6))
    row, column = table[1], table.T[2]
    for e in z:
        if e > 0:
            row += e
        column[::-1][0] -= 1
    return table


@agrees
def a_name_keeps_its_array_when_another_is_rebound(x, z, k):
    a = np.zeros(3)
    b = a
    for e in z:
        a += e
        a = a + 1
    return a[0] + b[0]


@agrees
def buffers_are_swapped(x, z, k):
    old, new = z.copy(), np.zeros(24)
    for _ in range(k[0] + 10):
        new[1:] = old[:-1] + 1
        old, new = new, old
    return old.sum() + 2 * new.sum()


@agrees
def a_loop_sees_writes_to_its_array(x, z, k):
    u = x.copy()
    for t, e in enumerate(u):
        if t < 5:
            u[t + 1] += e
    return u[-1]


@agrees
def a_loop_sees_writes_to_its_slice_from_data(x, z, k):
    u = z.copy()
    s = 0.0
    for e in u[k[0] :]:
        u[-1] = 0
        s += e
    return s


@agrees
def a_loop_over_a_selection_has_a_copy(x, z, k):
    u = z.copy()
    s = 0.0
    for e in u[u > 0]:
        u[:] = 0
        s += e
    return s


@agrees
def a_loop_writes_to_the_rows_of_a_slice_from_data(x, z, k):
    table = z.reshape(6, 4).copy()
    for row in table[k[0] :]:
        row[0] = 9
    return table


@agrees
def a_slice_from_data_is_a_view(x, z, k):
    u = z.copy()
    w = u[k[0] :]
    u[-1] = 9
    return w.sum()


@agrees
def a_moving_window_is_a_view(x, z, k):
    u = z.copy()
    w = u[k[0] + 2 : k[0] + 5]
    w[0] = 9
    return u.sum()


@agrees
def repeated_indices_add_once(x, z, k):
    u = np.zeros(6)
    u[k] += 1
    return u.sum()


@agrees
def indices_from_data(x, z, k):
    u = x.copy()
    u[k[0] + 1] = z[k[1] + 4 : k[1] + 7].sum()
    i, j = np.unravel_index(k[2] + 1, (2, 4))
    return u[np.argsort(np.arange(6) * 5 % 6 + k[3])] + np.take(x, k[3]) + i - j


@agrees
def integers_on_one_path_truncate(x, z, k):
    a = np.zeros(6, int) if x[0] > 0 else np.zeros(6)
    a[0] = 1.5
    return a[0]


@agrees
def integers_before_a_loop_truncate_only_there(x, z, k):
    u = np.zeros(6, int)
    for e in z:
        u[0] = 1.5
        u = u + e
    return u


@agrees
def a_write_spoils_no_array_of_another_path(x, z, k):
    u = x + 1
    if k[0] > 1:
        for _ in range(k[1]):
            u = u + 1
    else:
        u[3] = 4
    return u


@refused
def booleans_on_one_path_and_indices_on_another(x, z, k):
    m = x > 0 if k[0] > 2 else np.arange(6)
    return z[:6][m].sum()


@agrees.each
def test_it_means_what_the_plain_loop_means(function, backend):
    assert_as_plain_loop(function, backend)


@refused.each
def test_what_is_out_of_reach_is_refused(function):
    assert_refused(function)
