"""Seeded operands of the jobs: `count` items, then what they share."""

import numpy as np


def tracks(count, rng, steps=200):
    dt = 0.1
    transition = np.kron([[1, dt], [0, 1]], np.eye(2))
    process = 0.5 * np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
    velocity = rng.normal(0, np.sqrt(0.5 * dt), (count, steps, 2)).cumsum(axis=1)
    measured = dt * velocity.cumsum(axis=1) + rng.normal(0, 0.5, (count, steps, 2))
    measured[rng.random((count, steps)) < rng.uniform(0.05, 0.4, (count, 1))] = np.nan
    return measured, transition, np.eye(2, 4), process, 0.25 * np.eye(2)


def positions(count, rng):
    return tracks(count, rng)[:1]


def pendulums(count, rng):
    start = np.stack([rng.uniform(0.3, 1.2, count), rng.normal(0, 0.3, count)], axis=1)
    angle, rate = start.T
    measured = rng.normal(0, 0.1, (count, 150))
    for step in range(150):
        angle, rate = angle + 0.01 * rate, rate - 0.0981 * np.sin(angle)
        measured[:, step] += np.sin(angle)
    spikes = rng.random(measured.shape) < 0.05
    measured[spikes] = rng.uniform(-2, 2, spikes.sum())
    return measured, start + rng.normal(0, 0.1, start.shape)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def epochs(count, rng):
    up = unit(rng.normal(size=(count, 1, 3)))
    satellites = 26_560e3 * unit(up + 0.9 * unit(rng.normal(size=(count, 10, 3))))
    ranges = np.linalg.norm(satellites - 6_371e3 * up, axis=-1)
    ranges += rng.normal(0, 3e4, (count, 1)) + rng.normal(0, 3, ranges.shape)
    ranges[rng.random(ranges.shape) < 0.15] = np.nan
    return satellites, ranges


def exposures(count, rng):
    values = rng.normal(rng.uniform(100, 1000, (count, 1)), 10, (count, 50))
    hits = rng.random(values.shape) < 0.06
    values[hits] += rng.lognormal(5, 1.2, hits.sum())
    values[rng.random(values.shape) < 0.02] = np.nan
    return (values,)


def spectra(count, rng):
    bands = rng.uniform(0.05, 0.4, (count, 1, 6)) + rng.normal(0, 0.02, (count, 30, 6))
    cloudy = rng.random((count, 30, 1)) < rng.uniform(0, 0.4, (count, 1, 1))
    return (bands + cloudy * rng.uniform(0.1, 0.6, (count, 30, 1)),)


def trials(count, rng):
    design = rng.normal(size=(count, 80, 4))
    design[..., 0] = 1
    odds = np.exp(np.einsum("cnp,cp->cn", design, rng.uniform(-1, 1, (count, 4))))
    return design, (rng.random(odds.shape) < odds / (1 + odds)).astype(float)


def mixtures(count, rng):
    second = rng.random((count, 100)) < rng.uniform(0.3, 0.7, (count, 1))
    noise = rng.normal(size=second.shape)
    return (np.where(second, rng.uniform(3, 6, (count, 1)) + 0.8 * noise, noise),)


def strains(count, rng):
    noise = rng.normal(size=(2, count, 3, 3))
    step, plastic = (noise + noise.swapaxes(-1, -2)) / 2
    plastic -= np.einsum("cii->c", plastic)[:, None, None] / 3 * np.eye(3)
    plastic *= rng.uniform(0, 0.01, (count, 1, 1))
    step *= 10 ** rng.uniform(-4, -1.7, (count, 1, 1))
    return plastic + step, plastic, np.sqrt(2 / 3 * (plastic**2).sum(axis=(1, 2)))


def feeds(count, rng):
    volatility = np.array([2.5, 1.2, 0.3, -0.5, -1.5, -3.0])
    ratios = np.exp(volatility + rng.normal(0, 1, (count, 1)) + rng.normal(0, 0.1, (count, 6)))
    return rng.dirichlet(np.full(6, 2.0), count), ratios


def clouds(count, rng):
    source = rng.uniform(-1, 1, (count, 20, 3))
    axis = unit(rng.normal(size=(count, 1, 3)))
    angle = rng.uniform(0, 0.7, (count, 1, 1))
    along = axis * (axis * source).sum(axis=-1, keepdims=True)
    target = along + np.cos(angle) * (source - along) + np.sin(angle) * np.cross(axis, source)
    target += rng.normal(0, 0.15, (count, 1, 3)) + rng.normal(0, 0.01, source.shape)
    return source, target[:, rng.permutation(20)]


def windows(count, rng):
    y, x = np.mgrid[:15, :15]
    angle, phase = rng.uniform(0, 2 * np.pi, (2, count, 1, 1))
    contrast = rng.uniform(0.1, 1, (count, 1, 1)) * (rng.random((count, 1, 1)) < 0.7)
    ridges = contrast * np.sin(0.7 * (x * np.cos(angle) + y * np.sin(angle)) + phase)
    return (ridges + rng.normal(0, 0.02, ridges.shape),)


def echoes(count, rng):
    times = 10.0 * np.arange(1, 17)
    amplitude = rng.uniform(500, 1500, (count, 1)) * (rng.random((count, 1)) < 0.8)
    clean = amplitude * np.exp(-times / rng.uniform(30, 120, (count, 1)))
    real, imaginary = rng.normal(0, 8, (2, count, 16))
    return np.hypot(clean + real, imaginary), times


def seasons(count, rng):
    days = 1.0 + 8 * np.arange(46)
    rise = 1 / (1 + np.exp((rng.uniform(90, 150, (count, 1)) - days) / 12))
    fall = 1 / (1 + np.exp((rng.uniform(240, 300, (count, 1)) - days) / 15))
    index = 0.2 + rng.uniform(0, 0.6, (count, 1)) * (rise - fall)
    cloudy = rng.random(index.shape) < rng.uniform(0.05, 0.35, (count, 1))
    return index + rng.normal(0, 0.015, index.shape), cloudy, days


def cloudy_seasons(count, rng):
    index, cloudy, days = seasons(count, rng)
    index[cloudy] *= rng.uniform(0, 0.8, cloudy.sum())
    index[rng.random(index.shape) < 0.03] = -0.3  # the fill value
    return index, days


def masked_seasons(count, rng):
    index, cloudy, days = seasons(count, rng)
    return np.where(cloudy, np.nan, index), days


def traces(count, rng):
    levels = 2.0 * np.arange(4)
    jumps = (rng.random((count, 100)) < 0.09) * rng.integers(1, 4, (count, 100))
    states = (rng.integers(0, 4, (count, 1)) + jumps.cumsum(axis=1)) % 4
    return levels[states] + rng.normal(size=states.shape), 0.03 + 0.88 * np.eye(4), levels


def frames(count, rng):
    radius = 1 - 10 ** rng.uniform(-2.5, -0.7, count)
    feedback = 2 * radius * np.cos(rng.uniform(0.1, 1.5, count))
    sound = rng.normal(size=(160, count))
    for t in range(2, 160):
        sound[t] += feedback * sound[t - 1] - radius**2 * sound[t - 2]
    sound[:, rng.random(count) < 0.05] = 0
    return (np.ascontiguousarray(sound.T),)


def anomalies(count, rng, length):
    """A tenth of the pixels are mostly gaps, as along a coast or under lasting cloud."""
    trend = rng.normal(0, 1, (count, 1)) * np.linspace(0, 1, length)
    values = trend + rng.normal(0, 0.5, (count, length))
    missing = np.where(rng.random((count, 1)) < 0.1, 0.5, rng.uniform(0, 0.1, (count, 1)))
    values[rng.random(values.shape) < missing] = np.nan
    return (values,)
