"""Rows in clusters or on two lines, under Student's likelihood, which has a peak for each set of rows that agree.

No peak is narrower than if all rows agreed, and none lies beyond the rows and the prior. That sets each grid.
"""

from functools import partial

import numpy as np

from .axes import focus, real_axis, scale_axis, stretch
from .laws import Moments
from .parts import Case, Prior, log_student_rows, log_uniform, model_text, normal_rival, pick, scale_prior, short
from .product_grid import Joint, integrate


def coefficient_axis(prior, low, high, step):
    """Return an axis that is even from `low` to `high`, and reaches well past both that and a normal prior."""
    reach = 10 * prior.arguments[1] + high - low
    return real_axis(min(low, 0) - reach, max(high, 0) + reach, stretch(low, high, step))


def robust_scale_prior(rng, noise):
    """A vague prior lets one wide peak cover all rows. A firm one keeps a narrow peak for each cluster."""
    firm = ("lognormal", np.log(noise), 0.3), ("gamma", 8, 8 / noise), ("half_normal", noise)
    return pick(rng, scale_prior(rng, noise), Prior(*pick(rng, *firm)))


def clusters(rng):
    """A location and a scale for two or three clusters, which may differ in spread."""
    nu, noise, sizes = pick(rng, 1, 2, 4), log_uniform(rng, 0.01, 10), rng.integers(3, 7, pick(rng, 2, 2, 3))
    centres = noise * log_uniform(rng, 10, 3000) * (rng.permutation(len(sizes)) + rng.uniform(-2, 1))
    groups = [np.round(rng.normal(x, noise * pick(rng, 1, 1, 0.2), n), 6) for x, n in zip(centres, sizes, strict=True)]
    y = rng.permutation(np.concatenate(groups))
    prior_sd = short(np.abs(y).max() * log_uniform(rng, 0.1, 3))
    priors = {"a": Prior("normal", 0, prior_sd), "s": robust_scale_prior(rng, noise)}
    low, high = min(y.min(), 0), max(y.max(), 0)
    everywhere = stretch(low - 3 * prior_sd, high + 3 * prior_sd, prior_sd / 4)
    at_rows = [stretch(rows.min(), rows.max(), rows.std() / 15) for rows in groups]
    axes = {
        "a": real_axis(low - 10 * prior_sd, high + 10 * prior_sd, everywhere, *at_rows),
        "s": scale_axis(noise / 100, 5 * (high - low), 0.08, below=8),
    }

    def joint(a, s):
        return Joint(priors["a"](a) + priors["s"](s) + log_student_rows(nu, (row - a for row in y), s))

    text = model_text(priors, f"y ~ student_t({nu}, a, s)")
    return Case(text, {"y": y}, partial(integrate, axes, joint), normal_rival(y))


def two_lines(rng):
    """Rows on two lines or planes: two or three coefficients, and a known or unknown scale."""
    count, known_scale = pick(rng, *[(2, True)] * 4, *[(2, False), (3, True)] * 2, (3, False))
    nu, noise, size = pick(rng, 2, 3, 4), log_uniform(rng, 0.05, 2), 2 * rng.integers(6, 13 if count == 2 else 9)
    # The fewer the parameters, the wider the gap between the lines that a dense grid can span.
    dimensions = count + (not known_scale)
    gap = noise * log_uniform(rng, *{2: (20, 400), 3: (10, 32), 4: (6, 10)}[dimensions])
    x = np.round(rng.uniform(-1.7, 1.7, (count - 1, size)) + pick(rng, 0, 1.7, 5), 2)
    x_means = x.mean(axis=1)
    centred = np.vstack([np.ones(size), x - x_means[:, None]])
    first, direction = gap * rng.normal(0, 2, count), rng.normal(size=count)
    on_second = rng.permutation(size) < size // 2 - pick(rng, 0, 0, 1, 2, 3)
    shift = gap * direction / np.linalg.norm(direction)
    y = np.round(first @ centred + on_second * (shift @ centred) + noise * rng.normal(size=size), 4)
    priors = {name: Prior("normal", 0, gap * pick(rng, 1, 2, 5, 30)) for name in "abc"[:count]}
    # The first axis is the line's height at the mean of x, which is nearly independent of the slopes.
    middle, step = first + shift / 2, noise / np.sqrt(size) * {2: 0.6, 3: 0.9, 4: 1.35}[dimensions]
    reach, widest = 0.7 * gap + noise, max(priors.values(), key=lambda prior: prior.arguments[1])
    axes = {
        name: coefficient_axis(widest, centre - reach, centre + reach, step)
        for name, centre in zip(["_height", "b", "c"], middle, strict=False)
    }
    if not known_scale:
        firm = Prior("lognormal", np.log(noise), 0.1)
        priors["s"] = robust_scale_prior(rng, noise) if count == 2 else firm
        axes["s"] = scale_axis(noise / 2, 2 * gap, 0.1, 5, 6)

    def joint(height, *others):
        slopes, s = others[: count - 1], noise if known_scale else others[-1]
        a = height - sum(map(np.multiply, slopes, x_means))
        residuals = (row - height - sum(map(np.multiply, slopes, at)) for row, at in zip(y, centred[1:].T, strict=True))
        log_prior = sum(prior(value) for prior, value in zip(priors.values(), [a, *others], strict=True))
        return Joint(log_prior + log_student_rows(nu, residuals, s), {"a": (Moments, a, 0.0)})

    mean = " + ".join(["a", "b * x1", "c * x2"][:count])
    text = model_text(priors, f"y ~ student_t({nu}, {mean}, {noise if known_scale else 's'})")
    data = {f"x{k + 1}": column for k, column in enumerate(x)} | {"y": y}
    return Case(text, data, partial(integrate, axes, joint), normal_rival(y))


def split_arms(rng):
    """A baseline and one or two contrasts, where each arm's rows fall in two clusters: up to eight narrow peaks.

    Some also lie far from the prior. Given the baseline and the scale, the arms are independent, so each
    contrast is one sum over its arm's level.
    """
    count, nu, noise = pick(rng, 2, 3, 3), pick(rng, 1, 2, 4), log_uniform(rng, 0.05, 2)
    gap, known_scale = noise * log_uniform(rng, 10, 300), rng.random() < 0.3
    prior, s_prior = Prior("normal", 0, gap * pick(rng, 1, 3, 10)), robust_scale_prior(rng, noise)
    sd, offset, split = prior.arguments[1], 0, gap
    if rng.random() < 0.4:
        offset, split, s_prior = sd * rng.uniform(8, 20), pick(rng, noise, gap), scale_prior(rng, noise)
    arms = [
        [np.round(rng.normal(centre + split * rng.normal(), noise, rng.integers(2, 5)), 4) for _ in range(2)]
        for centre in offset + gap * rng.normal(0, 0.5, count)
    ]
    rows = [np.concatenate(arm) for arm in arms]

    def level_axis(arm):
        at_rows = [focus(cluster.mean(), noise / 8) for cluster in arm]
        return real_axis(-18 * sd, offset + 18 * sd, stretch(-6 * sd, offset + 6 * sd, sd / 2), *at_rows)

    axes = {"a": level_axis(arms[0])} | (
        {} if known_scale else {"s": scale_axis(noise / 5, 5 * (gap + offset), 0.1, 6, 8)}
    )

    def joint(levels, a, s=noise):
        log_density = prior(a) + log_student_rows(nu, (row - a for row in rows[0]), s)
        given, baseline, scales = {}, a.reshape(-1, 1), np.reshape(s, (1, -1))
        for name, arm_rows, (level, widths) in zip("bc", rows[1:], levels, strict=False):
            logs = log_student_rows(nu, (row - level[:, None] for row in arm_rows), scales)
            contrast, likelihood = level - baseline, np.exp(logs - logs.max(axis=0))
            weights = np.exp(np.maximum(prior(contrast), -300)) * widths
            mass, first, second = ((weights * contrast**k @ likelihood).reshape(log_density.shape) for k in range(3))
            log_density = log_density + np.log(mass) + logs.max(axis=0)
            given[name] = Moments, first / mass, np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0))
        return Joint(log_density if known_scale else log_density + s_prior(s), given)

    def solve(spacing):
        levels = [axis.at(axis.indices(spacing)) for axis in map(level_axis, arms[1:])]
        return integrate(axes, partial(joint, [(level, slopes * spacing) for level, slopes in levels]), spacing)

    order = rng.permutation(sum(map(len, rows)))
    arm, y = np.repeat(np.arange(count), list(map(len, rows)))[order], np.concatenate(rows)[order]
    priors = dict.fromkeys("abc"[:count], prior) | ({} if known_scale else {"s": s_prior})
    mean = " + ".join(["a", "b * x1", "c * x2"][:count])
    text = model_text(priors, f"y ~ student_t({nu}, {mean}, {noise if known_scale else 's'})")
    return Case(text, {f"x{k}": 1.0 * (arm == k) for k in range(1, count)} | {"y": y}, solve, normal_rival(y))
