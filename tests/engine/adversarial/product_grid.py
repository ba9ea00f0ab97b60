"""Posteriors by brute force: every node of a product grid is visited, so there is no search that could miss a peak."""

from typing import NamedTuple

import numpy as np

from ..reference import UnsureError
from .axes import Axis
from .laws import Gridded, Listed

# A step of 1 in an index is at most about one sd of the narrowest peak, so a pilot grid with steps of 4 comes within
# 2 of each peak's log height along each axis. What lies NEGLIGIBLE below its top is then left out of the full grid.
PILOT_SPACING = 4
NEGLIGIBLE = 50
NODES_AT_ONCE = 40_000
MOST_NODES = 25_000_000


class Joint(NamedTuple):
    """The log of prior × likelihood at some nodes, with whatever else is known there.

    `given` maps a further parameter to a class of law and its mean and sd at the nodes. `events` maps a condition to
    its probability at the nodes.
    """

    log_density: np.ndarray
    given: dict | None = None
    events: dict | None = None


class Solution(NamedTuple):
    log_evidence: float
    laws: dict
    events: dict


def evaluate(axes, indices, spacing, joint):
    """Return the log mass of each node, and the `Joint` of each run of nodes along the first axis."""
    values, log_weights = [], []
    for axis, chosen in zip(axes.values(), indices, strict=True):
        x, slopes = axis.at(chosen) if isinstance(axis, Axis) else (chosen, np.full(len(chosen), 1 / spacing))
        values.append(x)
        log_weights.append(np.log(slopes * spacing))
    shape = [len(x) for x in values]
    if np.prod(shape) > MOST_NODES:
        raise UnsureError
    log_masses, parts = np.empty(shape), []
    step = max(1, NODES_AT_ONCE * shape[0] // log_masses.size)
    for start in range(0, shape[0], step):
        run = slice(start, start + step)
        part = joint(*np.ix_(values[0][run], *values[1:]))
        log_masses[run] = part.log_density + sum(np.ix_(log_weights[0][run], *log_weights[1:]))
        parts.append((run, part._replace(log_density=None)))
    if not np.isfinite(log_masses.max()):
        raise UnsureError
    return log_masses, parts


def others(array, k):
    return tuple(j for j in range(array.ndim) if j != k)


def indices_that_matter(axes, spacing, joint):
    pilot = [axis.indices(PILOT_SPACING * spacing) if isinstance(axis, Axis) else axis for axis in axes.values()]
    log_masses, _ = evaluate(axes, pilot, PILOT_SPACING * spacing, joint)
    # Where a discrete value is all but certain, the rest make its sd, however light they are.
    is_listed = not all(isinstance(axis, Axis) for axis in axes.values())
    for k, axis in enumerate(axes.values()):
        matters = log_masses.max(axis=others(log_masses, k)) > log_masses.max() - NEGLIGIBLE * (1 + is_listed)
        if isinstance(axis, Axis):
            indices = axis.indices(spacing)
            yield indices[np.interp(indices, pilot[k], np.convolve(matters, np.ones(3), "same")) > 0]
        else:
            yield axis[matters]


def integrate(axes, joint, spacing):
    """Return the `Solution` on a grid. `axes` maps names to an `Axis` or to ascending discrete values.

    `joint` takes one broadcastable array for each axis. An axis whose name starts with `_` is no parameter.
    """
    indices = list(indices_that_matter(axes, spacing, joint))
    log_masses, parts = evaluate(axes, indices, spacing, joint)
    top = log_masses.max()
    masses = np.exp(np.maximum(log_masses - top, -700)) * (log_masses > -np.inf)
    total = masses.sum()
    masses /= total
    laws = {}
    for k, (name, axis) in enumerate(axes.items()):
        marginal = masses.sum(axis=others(masses, k))
        laws[name] = (
            Gridded(marginal, axis, indices[k], spacing) if isinstance(axis, Axis) else Listed(marginal, indices[k])
        )
    kept = masses > np.exp(-NEGLIGIBLE)

    def gather(pieces):
        runs = [run for run, _ in parts]
        return np.concatenate([np.broadcast_to(x, kept[r].shape)[kept[r]] for r, x in zip(runs, pieces, strict=True)])

    first = parts[0][1]
    for name, (law, *_) in (first.given or {}).items():
        laws[name] = law(masses[kept], *(gather([part.given[name][k] for _, part in parts]) for k in (1, 2)))
    events = {text: np.sum(masses[kept] * gather([p.events[text] for _, p in parts])) for text in first.events or {}}
    return Solution(top + np.log(total), {name: law for name, law in laws.items() if name[0] != "_"}, events)
