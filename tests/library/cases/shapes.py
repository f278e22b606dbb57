"""Tapers, structured matrices, and other results whose lengths may follow from the data."""

from tests.library.cases.table import NUMBERS, Table

TABLES = {
    "tapers and structured matrices": Table(NUMBERS, """
        np.hanning(len(x)) * x, np.hamming(len(x)), np.blackman(len(x) - 1), np.bartlett(len(x))
        linalg.hankel(x), linalg.hankel(x, V), linalg.circulant(x), linalg.toeplitz(V, x[:0:-1])
        linalg.toeplitz(np.append(x, s))
        np.trim_zeros(k * x), np.trim_zeros(k, "f"), np.trim_zeros(k // 2, trim="B")
        np.broadcast(x[:, None], a, 1.0).shape, np.broadcast(a, V).size, np.broadcast(s, [u]).nd
    """, takes_selections=True, is_finite=True, fewest=2),
    "polynomials multiplied": Table(NUMBERS, """
        np.polymul(x, y), np.polymul(k[:2], x), np.polymul([0, 1, 2], k), np.polymul(s, x)
        np.polymul(np.poly1d(k), V).coeffs
    """),
    "assigned shapes": Table(NUMBERS, """
        z = a + 1; same = z; z.shape = 3, -1; z[0] = s; same
        z = np.array(q); z.shape = 9; z[::2]
    """),
}  # fmt: skip
