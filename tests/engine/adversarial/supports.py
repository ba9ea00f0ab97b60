"""Awkward supports: gaps, conditions, bounds that depend on another parameter, and counts beside continuous ones."""

from functools import partial

import numpy as np
from scipy import special, stats

from .axes import bounded_axis, scale_axis
from .laws import Moments
from .parts import Case, Prior, linear_joint, log_normal, log_uniform, model_text, normal_rival, pick, short
from .product_grid import Joint, integrate


def count_prior(rng):
    """Return a prior's text, its SciPy law, and all its values but a tail with less than 1e-60 of the mass."""
    mean, top = int(rng.integers(2, 15)), int(pick(rng, 12, 30, 100, 300))
    return pick(
        rng,
        (f"poisson({mean})", stats.poisson(mean), np.arange(150.0)),
        (f"discrete_range(1, {top})", stats.randint(1, top + 1), np.arange(1.0, top + 1)),
        (f"binomial({top}, 0.3)", stats.binom(top, 0.3), np.arange(top + 1.0)),
        ("geometric(0.3)", stats.geom(0.3, -1), np.arange(400.0)),
    )


def unlikely_value(rng, law):
    """Return a value from the bulk of a law, or from as far out as 1e-9 in its tail."""
    return int(max(law.isf(pick(rng, rng.uniform(0.05, 0.95), log_uniform(rng, 1e-9, 0.1))), 1))


def observed_condition(rng, condition):
    """Return a statement that observes a condition, exactly or with a small chance of error, and its log likelihood."""
    slip = pick(rng, 0, 0, 0, 1e-12, 1e-4)
    chance = f"where({condition}, 1, {slip})" if slip else condition
    return f"ok ~ bernoulli({chance})", lambda holds: np.log(np.where(holds, 1.0, slip))


def conditions(rng):
    """Two counts, of which only scattered combinations are possible."""
    (a_text, a_law, a_values), (b_text, b_law, b_values) = count_prior(rng), count_prior(rng)
    i, j, far = unlikely_value(rng, a_law), unlikely_value(rng, b_law), unlikely_value(rng, a_law)
    condition, holds = pick(
        rng,
        (f"a * b == {i * j}", lambda a, b: a * b == i * j),
        (f"a^2 + b^2 == {i * i + j * j}", lambda a, b: a**2 + b**2 == i * i + j * j),
        (f"7 * a + 11 * b == {7 * i + 11 * j}", lambda a, b: 7 * a + 11 * b == 7 * i + 11 * j),
        (f"(a == {i} or a == {far}) and b <= a + {j}", lambda a, b: ((a == i) | (a == far)) & (b <= a + j)),
        (f"abs(a - b) == {abs(i - j)}", lambda a, b: np.abs(a - b) == abs(i - j)),
    )
    reading, log_likelihood = observed_condition(rng, condition)

    def joint(a, b):
        return Joint(a_law.logpmf(a) + b_law.logpmf(b) + log_likelihood(holds(a, b)), events={"a > b": a > b})

    solve = partial(integrate, {"a": a_values, "b": b_values}, joint)
    return Case(f"a ~ {a_text}\nb ~ {b_text}\n{reading}", {"ok": 1}, solve, by_rows=False)


def gaps(rng):
    """One to three rolls of a die whose number of sides is unknown, where the rolls that fit lie far apart."""
    rolls = pick(rng, 1, 1, 2, 2, 3)
    most = {1: pick(rng, 15, 100, 3000), 2: pick(rng, 15, 100), 3: 20}[rolls]
    sides = np.sort(rng.choice(np.arange(3, most + 1), rng.integers(2, 5), replace=False))
    chances = np.array([pick(rng, 1, 1, 3, 1e-6) for _ in sides])
    names, seen = "abc"[:rolls], rng.integers(sides[-1] // 2, sides[-1] + 1, rolls)
    low, product = rng.integers(1, 3), np.prod(seen)
    condition, holds = pick(
        rng,
        (f"a == {low} or a == {seen[0]}", lambda a, *_: (a == low) | (a == seen[0])),
        (f"a <= {low} or a >= {seen[0]}", lambda a, *_: (a <= low) | (a >= seen[0])),
        (f"{' * '.join(names)} == {product}", lambda a, b=1, c=1: a * b * c == product),
    )
    reading, log_likelihood = observed_condition(rng, condition)
    form, log_roll = pick(
        rng,
        ("discrete_range(1, n)", lambda n, x: np.log((x >= 1) * (x <= n) / n)),
        ("discrete_range(1, n)", lambda n, x: np.log((x >= 1) * (x <= n) / n)),
        ("binomial(n, 0.5)", lambda n, x: stats.binom.logpmf(x, n, 0.5)),
        ("poisson(6, upper=n)", lambda n, x: stats.poisson.logpmf(x, 6) + np.log((x <= n) / stats.poisson.cdf(n, 6))),
    )

    def joint(n, *values):
        log_prior = np.log(chances[np.searchsorted(sides, n)] / chances.sum()) + sum(log_roll(n, x) for x in values)
        return Joint(log_prior + log_likelihood(holds(*values)), events={f"a == {seen[0]}": values[0] == seen[0]})

    lines = [f"n ~ choice({sides.tolist()}, {chances.tolist()})", *(f"{name} ~ {form}" for name in names), reading]
    axes = {"n": 1.0 * sides} | dict.fromkeys(names, np.arange(sides[-1] + 1.0))
    return Case("\n".join(lines), {"ok": 1}, partial(integrate, axes, joint), by_rows=False)


def moving_bounds(rng):
    """A parameter that is bounded by another, with rows that may press it against that bound."""
    top, size, noise = short(log_uniform(rng, 1, 100), 2), rng.integers(2, 7), log_uniform(rng, 0.02, 0.3)
    a_true, sd = top * rng.uniform(0.1, 0.9), short(top * noise)
    y, z = (np.round(rng.normal(mean, sd, size), 3) for mean in (a_true * rng.uniform(0.2, 2), a_true))
    form, log_b_prior = pick(
        rng,
        ("uniform(0, a)", lambda a, b: -np.log(a)),
        (f"exponential(1 / {top}, upper=a)", lambda a, b: -b / top - np.log(-top * np.expm1(-a / top))),
        (
            f"half_normal({top}, upper=a)",
            lambda a, b: log_normal(b, 0, top) - np.log(special.erf(a / top / 2**0.5) / 2),
        ),
    )
    steps = 3 * np.sqrt(size) / noise
    axes = {"a": bounded_axis(0, top, lambda a: steps * a / top), "_share": bounded_axis(0, 1, lambda x: steps * x)}

    def joint(a, share):
        b = a * share
        rows = sum(log_normal(row, b, sd) for row in y) + sum(log_normal(row, a, sd) for row in z)
        return Joint(np.log(a / top) + log_b_prior(a, b) + rows, {"b": (Moments, b, 0.0)})

    text = f"a ~ uniform(0, {top})\nb ~ {form}\ny ~ normal(b, {sd})\nz ~ normal(a, {sd})"
    return Case(text, {"y": y, "z": z}, partial(integrate, axes, joint))


def change_points(rng):
    """One discrete change point, for rows that change twice."""
    size, noise = rng.integers(12, 40), log_uniform(rng, 0.05, 1)
    t, level = np.arange(1.0, size + 1), pick(rng, 0, 0, 60)
    y = np.round(level + 3 * (np.abs(t - (size + 1) / 2) < size / 5) + noise * rng.normal(size=size), 3)
    levels, s_prior = dict.fromkeys("ab", Prior("normal", 0, 10)), Prior("half_cauchy", 1)
    known_scale = rng.random() < 0.5
    axes = {"k": t[:-1]} | ({} if known_scale else {"s": scale_axis(0.3, 200, 0.4 / np.sqrt(size), 4, 5)})

    def joint(k, s=0.5):
        log_prior, early = -np.log(size - 1) + (0 if known_scale else s_prior(s)), 1.0 * (t <= k[..., None])
        return linear_joint(log_prior, levels, [early, 1 - early], y, np.expand_dims(s, -1))

    reading = f"y ~ normal(where(t <= k, a, b), {0.5 if known_scale else 's'})"
    text = model_text(levels | ({} if known_scale else {"s": s_prior}), f"k ~ discrete_range(1, {size - 1})", reading)
    return Case(text, {"t": t, "y": y}, partial(integrate, axes, joint), normal_rival(y))


def unknown_trials(rng):
    """Binomial counts whose trials are one of a few values far apart, so that each has its own peak in `p`."""
    trials = np.unique(np.round(log_uniform(rng, 8, 30) * np.cumprod(rng.uniform(1.2, 6, rng.integers(2, 5)))))
    y = 1.0 * rng.binomial(int(pick(rng, *trials[:2])), rng.uniform(0.1, 0.8), rng.integers(2, 9))
    prior = Prior("beta", *pick(rng, (1, 1), (2, 2), (20, 2), (2, 60)))
    # The arcsine of the root makes a binomial's peak equally wide everywhere.
    steps = 5 * np.sqrt(trials[-1] * len(y) + 60)
    axes = {"n": trials, "p": bounded_axis(0, 1, lambda p: steps * np.arcsin(np.sqrt(0.9999 * p)))}

    def joint(n, p):
        return Joint(prior(p) - np.log(len(trials)) + sum(stats.binom.logpmf(count, n, p) for count in y))

    text = model_text({"p": prior}, f"n ~ choice({trials.astype(int).tolist()})", "y ~ binomial(n, p)")
    return Case(text, {"y": y}, partial(integrate, axes, joint))


def unseen_counts(rng):
    """A count that is not observed, whose rate is unknown. A share of it may be seen, or whether it lies in a gap."""
    prior, y = Prior("gamma", pick(rng, 2, 5), 1), 1.0 * rng.poisson(log_uniform(rng, 1, 15), rng.integers(3, 7))
    seen, high = int(rng.integers(0, 20)), int(rng.integers(8, 40))
    reading, data, log_likelihood = pick(
        rng,
        ("twice = 2 * n", {}, lambda n: 0.0),
        ("seen ~ binomial(n, 0.4)", {"seen": seen}, lambda n: stats.binom.logpmf(seen, n, 0.4)),
        (f"ok ~ bernoulli(n == 0 or n >= {high})", {"ok": 1}, lambda n: np.log(1.0 * ((n == 0) | (n >= high)))),
    )
    axes = {"n": np.arange(300.0), "r": scale_axis(0.2, 60, 0.4 / np.sqrt(y.sum() + 60), below=16, above=2)}

    def joint(n, r):
        rows = sum(stats.poisson.logpmf(count, r) for count in y)
        return Joint(prior(r) + rows + stats.poisson.logpmf(n, r) + log_likelihood(n))

    text = model_text({"r": prior}, "y ~ poisson(r)", "n ~ poisson(r)", reading)
    return Case(text, data | {"y": y}, partial(integrate, axes, joint), by_rows=False)
