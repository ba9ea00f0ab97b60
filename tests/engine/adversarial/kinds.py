"""The kinds of adversarial model, and which one a seed gives."""

import numpy as np

from . import curves, outliers, supports, surprises

# Seeds take these in turn, so a kind that is listed twice comes twice as often.
ROTA = [
    surprises.far_sample,
    outliers.two_lines,
    supports.gaps,
    curves.signs,
    surprises.other_units,
    outliers.clusters,
    supports.conditions,
    surprises.far_line,
    curves.period,
    surprises.pooled_normal,
    supports.moving_bounds,
    outliers.split_arms,
    surprises.far_sample,
    curves.swapped_rates,
    supports.change_points,
    surprises.far_counts,
    outliers.two_lines,
    supports.unknown_trials,
    surprises.pooled_counts,
    curves.autoregression,
    surprises.far_sample,
    supports.unseen_counts,
    surprises.other_units,
    outliers.clusters,
    surprises.far_line,
]
KINDS = sorted({generator.__name__ for generator in ROTA})


def kind_of(seed):
    return ROTA[seed % len(ROTA)].__name__


def generate(seed):
    with np.errstate(all="ignore"):
        return ROTA[seed % len(ROTA)](np.random.default_rng([seed, 4]))
