"""Tracking and positioning."""

import numpy as np
from numpy.linalg import inv

DT = 0.1


def kalman_filter(zs):
    """The states of a target of nearly constant velocity. Missing positions are NaN."""
    F = np.array([[1.0, 0, DT, 0], [0.0, 1, 0, DT], [0.0, 0, 1, 0], [0.0, 0, 0, 1]])
    H = np.array([[1.0, 0, 0, 0], [0.0, 1, 0, 0]])
    Q = 0.5 * np.kron(np.array([[DT**3 / 3, DT**2 / 2], [DT**2 / 2, DT]]), np.eye(2))
    R = 0.25 * np.eye(2)
    x = np.zeros(4)
    P = 100.0 * np.eye(4)

    states = np.empty((len(zs), 4))
    for t, z in enumerate(zs):
        x = F @ x
        P = F @ P @ F.T + Q
        if not np.isnan(z).any():
            S = H @ P @ H.T + R
            K = P @ H.T @ inv(S)
            x = x + K @ (z - H @ x)
            P = (np.eye(4) - K @ H) @ P
        states[t] = x
    return states


def kalman_smoother(zs, F, H, Q, R):
    """Kalman filter and Rauch-Tung-Striebel smoother. Missing measurements are NaN."""
    n = F.shape[0]
    x = np.zeros(n)
    P = 100.0 * np.eye(n)

    means, covs = [], []
    for z in zs:
        x = F @ x
        P = F @ P @ F.T + Q
        if not np.isnan(z).any():
            y = z - H @ x
            S = H @ P @ H.T + R
            K = P @ H.T @ inv(S)
            x = x + K @ y
            P = (np.eye(n) - K @ H) @ P
        means.append(x)
        covs.append(P)

    xs, Ps = np.array(means), np.array(covs)
    for k in range(len(zs) - 2, -1, -1):
        P_pred = F @ Ps[k] @ F.T + Q
        C = Ps[k] @ F.T @ inv(P_pred)
        xs[k] += C @ (xs[k + 1] - F @ xs[k])
        Ps[k] += C @ (Ps[k + 1] - P_pred) @ C.T
    return xs


class PendulumEKF:
    """Extended Kalman filter for a pendulum of which the horizontal position is measured."""

    def __init__(self, x0, dt, g=9.81):
        self.x = x0.copy()
        self.P = np.diag([0.1, 0.1])
        self.Q = 0.01 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        self.R = 0.01
        self.dt = dt
        self.g = g

    def predict(self):
        theta, omega = self.x
        F = np.array([[1.0, self.dt], [-self.g * np.cos(theta) * self.dt, 1.0]])
        self.x = np.array([theta + omega * self.dt, omega - self.g * np.sin(theta) * self.dt])
        self.P = F.dot(self.P).dot(F.T) + self.Q

    def update(self, z):
        H = np.array([np.cos(self.x[0]), 0.0])
        innovation = z - np.sin(self.x[0])
        S = H.dot(self.P).dot(H) + self.R
        if innovation**2 / S > 9.0:  # outside the three-sigma gate
            return False
        K = self.P.dot(H) / S
        self.x += K * innovation
        self.P -= S * np.outer(K, K)
        return True


def track_pendulum(measurements, x0):
    """The last state, its covariance and the number of rejected measurements."""
    ekf = PendulumEKF(x0, dt=0.01)
    rejected = 0
    for z in measurements:
        ekf.predict()
        if not ekf.update(z):
            rejected += 1
    return ekf.x, ekf.P, rejected


def gnss_position(satellites, pseudoranges):
    """Receiver position and clock bias in metres by Gauss-Newton, and the dilution of precision."""
    visible = np.isfinite(pseudoranges)
    if visible.sum() < 4:
        return np.full(4, np.nan), np.nan
    sats = satellites[visible]
    rho = pseudoranges[visible]

    x = np.zeros(4)
    dx = np.ones(4)
    iteration = 0
    while np.linalg.norm(dx) > 1e-3 and iteration < 20:
        ranges = np.linalg.norm(sats - x[:3], axis=1)
        G = np.ones((len(rho), 4))
        G[:, :3] = -(sats - x[:3]) / ranges[:, None]
        dx = np.linalg.lstsq(G, rho - ranges - x[3], rcond=None)[0]
        x += dx
        iteration += 1
    gdop = np.sqrt(np.trace(inv(G.T @ G)))
    return x, gdop
