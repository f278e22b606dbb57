import numpy as np


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def text_of(report):
    """Without the breaks of its lines."""
    return " ".join(str(report).split())
