"""Minima, roots and integrals."""

PRELUDE = """
def gumbel_misfit(c, x):
    z = (x - c[0]) / c[1]
    return np.log(c[1]) + (z + np.exp(-z)).mean()

def gumbel_equations(c, x):
    z = (x - c[0]) / c[1]
    weights = 1 - np.exp(-z)
    return [weights.mean(), (z * weights).mean() - 1]

def hunting(time, z, rate):
    return [rate * z[0] - z[0] * z[1], z[0] * z[1] - z[1]]

def softly(x):
    return lambda c: np.sqrt(1 + (x - c) ** 2).sum()

def pull(x):
    return lambda c: np.tanh(x - c).sum()
"""

CASES = {
    "optimize.minimize(gumbel_misfit, [-0.5, 1], (x,)).fun": None,
    "optimize.minimize(gumbel_misfit, [0, 1], (x,), bounds=[(-0.5, 1), (0.1, None)]).fun": None,
    "optimize.minimize(gumbel_misfit, [-0.5, 1], (x,), method='Nelder-Mead').fun": None,
    "optimize.fmin(gumbel_misfit, [-0.5, 1], (x,), disp=False)": None,
    "optimize.minimize_scalar(softly(x)).fun": None,
    "optimize.minimize_scalar(softly(x), bounds=(-3, 3)).fun": None,
    "optimize.fminbound(softly(x), -3, 3, full_output=True)[1]": None,
    "optimize.brent(softly(x), full_output=True)[1]": None,
    "optimize.golden(softly(x), tol=1e-4, full_output=True)[1]": None,
    "optimize.fsolve(gumbel_equations, [-0.5, 1], (x,))": None,
    "optimize.root(gumbel_equations, [-0.5, 1], (x,)).x": None,
    "optimize.newton(pull(x), 0.1)": None,
    "optimize.bisect(pull(x), -9, 9)": None,
    "optimize.root_scalar(pull(x), bracket=(-9, 9)).root": None,
    "integrate.solve_ivp(hunting, (0, 9), 1 + p[:2], t_eval=6 * t, args=(1 + p[2],)).y": None,
    "integrate.solve_ivp(hunting, (0, 9), 1 + p[:2], 'DOP853', args=(1 + p[2],)).y[:, -1]": None,
    "integrate.cumulative_trapezoid(x, t)": "integrate.cumulative_trapezoid(x, t, axis=-1)",
    "integrate.trapezoid(x, t)": "integrate.trapezoid(x, t, axis=-1)",
    "integrate.simpson(x, x=t)": "integrate.simpson(x, x=t, axis=-1)",
    "integrate.cumulative_simpson(x, x=t)": "integrate.cumulative_simpson(x, x=t, axis=-1)",
}
