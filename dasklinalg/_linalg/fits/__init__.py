"""The iterative fits. Each solver is plain NumPy for one series, compiled as a user's would be.

``np.zeros_like(x)[()]`` is a number. Without the index it would be an array, and a variable that is
an array at first and then a number makes its loop be traced twice.
"""
