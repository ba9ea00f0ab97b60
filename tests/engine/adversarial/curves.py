"""Curves that fit the rows in several ways: by a change of sign, by swapping two rates, or at another period."""

from functools import partial

import numpy as np
from scipy import special

from .axes import bounded_axis, real_axis, scale_axis, stretch
from .parts import (
    Case,
    Prior,
    linear_joint,
    log_normal,
    log_uniform,
    model_text,
    normal_rival,
    pick,
    short,
    small_peak_log_odds,
)
from .product_grid import Joint, integrate


def noise_part(rng, noise, size, largest):
    """Return a known sd, or else an unknown one: its text, its prior and its axis, the last two by name."""
    if rng.random() < 0.6:
        return str(noise), {}, {}
    prior = Prior(*pick(rng, ("half_normal", 3 * noise), ("lognormal", np.log(noise), 1), ("half_cauchy", noise)))
    return "s", {"s": prior}, {"s": scale_axis(noise / 3, largest, 0.5 / np.sqrt(size), below=4, above=6)}


def log_prior(priors, *values):
    return sum(prior(value) for prior, value in zip(priors.values(), values, strict=False))


def signs(rng):
    """`a` shows only through an even function, so its prior alone sets the odds of its two signs."""
    size, root, noise = rng.integers(10, 18), log_uniform(rng, 1, 8), log_uniform(rng, 0.05, 1)
    x, prior_sd = np.round(rng.uniform(-2, 2, size), 2), short(root * log_uniform(rng, 0.1, 2))
    shapes = [("a^2 * x", lambda a: a**2 * x), ("(a * x)^2 / 4", lambda a: (a * x) ** 2 / 4)]
    shapes.append(("3 * sqrt(1 + (a * x)^2)", lambda a: 3 * np.sqrt(1 + (a * x) ** 2)))
    formula, curve = pick(rng, *shapes)
    y = np.round(curve(root) + rng.normal() + noise * rng.normal(size=size), 4)
    centre = small_peak_log_odds(rng) * prior_sd**2 / (2 * root)
    sd_text, sd_prior, sd_axis = noise_part(rng, noise, size, 3 * np.abs(y).max())
    outer, count = {"a": Prior("normal", centre, prior_sd)} | sd_prior, pick(rng, 1, 1, 2)
    data = {"x": x, "y": y} | ({"z": np.round(rng.normal(size=size), 2)} if count == 2 else {})
    coefficients, columns = dict.fromkeys("bc"[:count], Prior("normal", 0, 5)), [np.ones(size), data.get("z")][:count]
    # No peak is narrower than the steepest that the curve gets between the two roots allows.
    width = noise / np.linalg.norm((curve(root * 1.001) - curve(root)) / (root * 0.001))
    reach, margin = root + abs(centre) + 10 * prior_sd, min(15 * width, root)
    around = [stretch(peak - margin, peak + margin, width / 3) for peak in (-root, root)]
    axes = {"a": real_axis(-reach, reach, stretch(-reach, reach, min(prior_sd, root) / 12), *around)} | sd_axis

    def joint(a, s=noise):
        residuals = y - curve(a[..., None])
        return linear_joint(log_prior(outer, a, s), coefficients, columns, residuals, np.expand_dims(s, -1))

    text = model_text(outer | coefficients, f"y ~ normal({formula} + b{' + c * z' * (count - 1)}, {sd_text})")
    return Case(text, data, partial(integrate, axes, joint), normal_rival(y))


def swapped_rates(rng):
    """Two decays, or absorption and elimination, with a known or unknown amplitude."""
    t = np.array([0.25, 0.5, 1, 2, 4, 6, 8, 12, 24])
    slow = log_uniform(rng, 0.05, 0.3)
    fast, noise = slow * log_uniform(rng, 4, 20), log_uniform(rng, 0.08, 0.4)

    def decays(k, m):
        return np.exp(-k * t) + np.exp(-m * t)

    def absorption(k, m):
        return k * t * np.exp(-np.minimum(k, m) * t) * special.exprel(-np.abs(k - m) * t)

    formulas = ("(exp(-k * t) + exp(-m * t))", decays), ("k / (k - m) * (exp(-m * t) - exp(-k * t))", absorption)
    formula, curve = pick(rng, *formulas)
    y, known_amplitude = np.round(10 * curve(fast, slow) + noise * rng.normal(size=len(t)), 3), rng.random() < 0.4
    middle, log_sd = np.log(slow * fast) / 2 + rng.normal(0, 0.5), pick(rng, 0.5, 1)
    lean = small_peak_log_odds(rng) * log_sd**2 / (2 * np.log(fast / slow))
    rates = {"k": Prior("lognormal", middle + lean, log_sd), "m": Prior("lognormal", middle - lean, log_sd)}
    amplitude = {} if known_amplitude else {"c": Prior("normal", 10, pick(rng, 5, 50))}
    # A rate's log moves a curve of height 10 by at most 10 / e, at the three or so rows where it matters.
    axis = scale_axis(slow / 2, fast * 2, noise / 10, below=abs(lean) + 9 * log_sd, above=abs(lean) + 9 * log_sd)

    def joint(k, m):
        shape = curve(k[..., None], m[..., None])
        if known_amplitude:
            return Joint(log_prior(rates, k, m) + log_normal(y, 10 * shape, noise).sum(-1))
        return linear_joint(log_prior(rates, k, m), amplitude, [shape], y, noise)

    text = model_text(rates | amplitude, f"y ~ normal({'c' if amplitude else 10} * {formula}, {noise})")
    return Case(text, {"t": t, "y": y}, partial(integrate, {"k": axis, "m": axis}, joint), normal_rival(y))


def period(rng):
    """A wave of unknown period at uneven times, with from ten to a hundred peaks along the period."""
    size, span, amplitude = rng.integers(12, 26), pick(rng, 20, 50, 100), rng.uniform(1, 3.5)
    t, shortest, count = np.sort(np.round(rng.uniform(0, span, size), 1)), pick(rng, 1, 2), pick(rng, 1, 2, 2)
    phase = 2 * np.pi * t / log_uniform(rng, shortest * 1.1, span / 3) + (count - 1) * rng.uniform(0, 2 * np.pi)
    y = np.round(amplitude * np.sin(phase) + rng.normal(size=size), 2)
    sd_text, sd_prior, sd_axis = noise_part(rng, 1, size, 6)
    outer = {"P": Prior(pick(rng, "uniform", "log_uniform"), shortest, span)} | sd_prior
    coefficients = dict.fromkeys("ab"[:count], Prior("normal", 0, 3))
    # Peaks are equally wide in frequency, where the wave's derivative sets the least width.
    width = 1 / (2 * np.pi * (amplitude + 0.5) * np.sqrt(np.sum((t - (count - 1) * t.mean()) ** 2) / 2))
    axes = {"P": bounded_axis(shortest, span, lambda length: -2 / (length * width))} | sd_axis

    def joint(length, s=1.0):
        angles = 2 * np.pi * t / length[..., None]
        columns = [np.sin(angles), np.cos(angles)][:count]
        return linear_joint(log_prior(outer, length, s), coefficients, columns, y, np.expand_dims(s, -1))

    wave = " + ".join(["a * sin(2 * pi * t / P)", "b * cos(2 * pi * t / P)"][:count])
    text = model_text(outer | coefficients, f"y ~ normal({wave}, {sd_text})")
    return Case(text, {"t": t, "y": y}, partial(integrate, axes, joint), normal_rival(y))


def autoregression(rng):
    """The level is free where `phi` is 1, so that the density rises again there, to a second peak or to a shelf."""
    size, phi, series = rng.integers(15, 45), rng.uniform(0.2, 0.85), [0.0]
    for shock in rng.normal(0, 0.5, size):
        series.append(phi * series[-1] + shock)
    series = np.round(np.array(series) + pick(rng, 2, 2, 2, 20, 40), 2)
    before, y, level = series[:-1], series[1:], {"mu": Prior("normal", 0, 10)}
    outer = {"phi": Prior("uniform", -1, 1), "s": Prior("half_normal", 2)}
    axes = {"phi": bounded_axis(-1, 1, lambda phi: 25 * phi), "s": scale_axis(0.25, 1, 0.4 / np.sqrt(size), 3, 4)}

    def joint(phi, s):
        columns, residuals = [(1 - phi[..., None]) * np.ones(size)], y - phi[..., None] * before
        return linear_joint(log_prior(outer, phi, s), level, columns, residuals, s[..., None])

    text = model_text(outer | level, "y ~ normal(mu + phi * (before - mu), s)")
    return Case(text, {"before": before, "y": y}, partial(integrate, axes, joint), normal_rival(y), mode_of="phi")
