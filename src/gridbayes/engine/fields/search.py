"""Finding every mode of a field that matters, wherever the prior points.

A log-concave density has one. Otherwise climbs start from the places in `starts.py`, and in up to three axes
`boxes.py` then rules out the rest of space.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.enclosure import can_enclose
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import Node, in_order
from gridbayes.engine.fields import profiles, starts
from gridbayes.engine.fields.ascent import Climbers
from gridbayes.engine.fields.boxes import BoxSearch
from gridbayes.engine.fields.field import Field, first_cell
from gridbayes.engine.fields.modes import (
    NEGLIGIBLE,
    Modes,
    has_grown,
    significant,
    with_candidates,
    with_climbs,
)
from gridbayes.engine.lines.ragged import highest
from gridbayes.estimate import Mask
from gridbayes.model.log_concavity import concave_parameters, is_scale
from gridbayes.model.space import PLAIN_REACH, Block

# By whether the model is a generalised linear one. Past three axes boxes seldom finish, but they still find needles.
MOST_BOXED_AXES = {True: 3, False: 6}
BOX_BUDGET = 6e7  # operations on array elements
BOX_DEPTH = 28.0  # A box is negligible this far below the heaviest mode in log mass.
MANY_ROWS, SAMPLE_ROWS = 600, 300
SAMPLING_ERROR = 4.0  # allowed in a difference of log densities on a sample, in sds of one row's term
MOST_FROM_A_SAMPLE = 16
CELLS_SEARCHED, SEEDS = 6, 4
MOST_PASSES = 4
RESTARTS, STARTS_FOR_AN_AXIS, TWIN_STARTS = 5, 16, 8
MOST_MODES = 200
SURPRISE = 3.0  # in sds of the prior
_LINKS = (ops.EXP, ops.INV_LOGIT, ops.PHI, ops.SQRT, ops.LOG)


class Found(NamedTuple):
    """The modes that matter. If `doubtful`, the search ended while there was reason to expect more."""

    modes: Modes
    doubtful: bool = False


def find_modes(field: Field, depth: float = NEGLIGIBLE, budget: float = BOX_BUDGET) -> Found:
    """Return the modes within `depth` of the heaviest in each cell, in log mass. `budget` is the work for boxes."""
    is_remote = any(column.is_remote for column in field.inputs.columns.values())
    if field.rows > MANY_ROWS and (sample := field.on_a_sample(SAMPLE_ROWS)).rows < field.rows / 2:
        modes, doubtful = _search(sample, depth + sampling_error(field, sample), budget)
        order = np.lexsort((-modes.peaks.log_mass, modes.cell))
        modes = modes.select(
            order[np.arange(len(order)) - np.searchsorted(modes.cell, modes.cell) < MOST_FROM_A_SAMPLE]
        )
        modes = with_climbs(field, modes.select(first_cell(0)), modes.cell, *modes.peaks[:2])
        if modes.count and modes.peaks.arrived.all():  # A sample may lack the few rows that pin a parameter down.
            return Found(significant(field, modes, depth), doubtful)
    return _search(field, depth, 0 if is_remote else budget)  # Each round of boxes would be a job for the workers.


def sampling_error(field: Field, sample: Field) -> float:
    """Return how far the heights of two modes on a weighted sample of the rows may be from their true difference."""
    return SAMPLING_ERROR * field.rows / math.sqrt(max(sample.rows, 1)) * (sample.rows < field.rows)


def _search(field: Field, depth: float, budget: float) -> Found:
    block, size = field.space.block, len(field.axes)
    # A polynomial stands in for pooled groups only once the real term is known to leave one mode.
    is_surrogate = any(term.op and term.op.error and not term.op.rows for term in field.terms)
    concave = is_surrogate or len(concave_parameters(block)) == size
    count = 1 if concave or is_generalised_linear(block) or _has_one_hard_scale(field) else 12 * size
    modes = starts.climb_from_prior(field, max(1, count // max(1, field.size // 4)))
    if modes.count == 0 or not modes.peaks.arrived.all():
        more = starts.climb_from_prior(field, max(1, 4 * size // field.size), skip=count)
        modes = with_climbs(field, modes, more.cell, *more.peaks[:2])
    if field.size <= CELLS_SEARCHED and (modes.count == 0 or not modes.peaks.arrived.all()):
        more = starts.climb_axis_by_axis(field)
        modes = with_climbs(field, modes, more.cell, *more.peaks[:2])
    if concave and modes.count:
        return Found(significant(field, modes, depth))
    if field.size == 1:
        modes, doubtful = _explored(field, modes, depth, budget)
        if len((humps := _humps(field, modes := significant(field, modes, depth))).height):
            modes = significant(field, modes.plus(Modes(first_cell(len(humps.height)), humps)), depth)
        return Found(modes, doubtful)
    return _across_cells(field, modes, depth, budget)


def _across_cells(field: Field, modes: Modes, depth: float, budget: float) -> Found:
    """Cells differ by degrees, so a few are searched, and whatever is new in one is tried in all."""
    chosen = np.argsort(-highest(modes.cell, modes.peaks.log_mass, field.size), kind="stable")
    if field.size > CELLS_SEARCHED:
        chosen = chosen[np.unique(np.geomspace(1, len(np.unique(modes.cell)) or 1, CELLS_SEARCHED).astype(np.intp) - 1)]
    doubtful, humps = False, modes.peaks.select(first_cell(0))
    for cell in chosen.tolist():
        one, own = field.only(cell), modes.peaks.select(modes.cell == cell)
        before = significant(one, Modes(first_cell(len(own.height)), own), depth)
        found, doubt = _explored(one, before, depth, budget / len(chosen))
        found, doubtful = significant(one, found, depth), doubtful or doubt
        humps = humps if len(humps.height) else _humps(one, found)
        if has_grown(before, found) or found.count > 1:
            seeds = found.peaks.select(np.argsort(-found.peaks.log_mass)[: max(SEEDS, MOST_MODES // field.size)])
            every, seeds = _in_every_cell(field, seeds)
            modes = with_climbs(field, modes, every, seeds.centre, seeds.root)
    if len(humps.height):
        every, humps = _in_every_cell(field, humps)
        humps = humps._replace(height=field.sure_height(every, humps.centre.T))
        modes = modes.plus(Modes(every, humps).select(humps.height > -np.inf))
    return Found(significant(field, modes, depth), doubtful)


def _in_every_cell(field: Field, peaks: Climbers) -> Modes:
    cell, number = np.divmod(np.arange(field.size * len(peaks.height)), len(peaks.height))
    return Modes(cell, peaks.select(number))


def _has_one_hard_scale(field: Field) -> bool:
    """Say whether the density is log-concave given one scale, so that the profile along that shows every mode."""
    block = field.space.block
    hard = {axis.parameter.leaf for axis in field.axes} - concave_parameters(block)
    return len(hard) == 1 and is_scale(block, *hard)


def _humps(field: Field, modes: Modes) -> Climbers:
    """Return the places where only the marginal of a scale peaks. They come of data that a prior did not expect."""
    found = [modes.peaks.select(first_cell(0))]
    if modes.count and (peak := modes.best[1]).arrived:
        is_plain = np.array([axis.reach == PLAIN_REACH for axis in field.axes])
        scales = [k for k, axis in enumerate(field.axes) if is_scale(field.space.block, axis.parameter.leaf)]
        if scales and is_plain.any() and (modes.count > 1 or _is_a_surprise(field, peak)[is_plain].any()):
            found += [profiles.humps(field, peak, number, modes.peaks.centre[:, number]) for number in scales]
    return Climbers(*(np.concatenate(parts) for parts in zip(*found, strict=True)))


def _is_a_surprise(field: Field, peak: Climbers) -> Mask:
    centre, stride = (x[:, 0] for x in field.typical(first_cell(1), np.zeros((len(field.axes), 1))))
    return np.asarray(np.abs(peak.centre - centre) > SURPRISE * stride)


def _explored(field: Field, modes: Modes, depth: float, budget: float) -> tuple[Modes, bool]:
    """Return the modes of a field of one cell, given some, and whether there is reason to expect more."""
    complete = True
    for _ in range(MOST_PASSES if modes.count else 0):  # Starts are relative to the best mode, which may change.
        top = modes.peaks.height.max()
        modes, complete = _from_the_best(field, modes)
        if modes.peaks.height.max() < top + 1:
            break
    if _has_one_hard_scale(field) and modes.count:
        return modes, False
    is_linear = is_generalised_linear(field.space.block)
    if len(field.axes) <= MOST_BOXED_AXES[is_linear] and budget and can_enclose(field.terms):
        boxes = BoxSearch(field, _anchor(field, modes), depth - NEGLIGIBLE + BOX_DEPTH)
        # Terms cancel most between shapes, whose profiles are smooth. Elsewhere, even loose bounds may show a mode.
        if not (is_linear and boxes.is_hopeless()):
            modes, ruled_out = boxes.run(modes, budget)
            if ruled_out:
                return modes, False
    if budget and modes.count and not is_linear:
        # The likelihood may have a twin of the best mode, as when two rates swap, in a place that the prior shuns.
        twins = starts.climb_from_prior(starts.without_prior(field), TWIN_STARTS * len(field.axes)).peaks
        if len(twins.height):
            modes, _ = with_candidates(field, modes, twins.centre, twins.root)
    for attempt in range(1, RESTARTS + 1):  # Where there are several modes there may be more.
        before = significant(field, modes, depth)
        if modes.count < 2 or before.count > MOST_MODES:
            return modes, before.count > MOST_MODES or not complete
        more = starts.climb_from_prior(field, STARTS_FOR_AN_AXIS * len(field.axes), 100 * len(field.axes) * attempt)
        modes = with_climbs(field, modes, more.cell, *more.peaks[:2])
        if not has_grown(before, significant(field, modes, depth)):
            return modes, not complete
    return modes, True


def _anchor(field: Field, modes: Modes) -> Climbers:
    """Return the best mode or, if none was reached, the middle of the prior."""
    if modes.count and (best := modes.best[1]).arrived:
        return best
    centre, strides = field.typical(first_cell(1), np.zeros((len(field.axes), 1)))
    return Climbers(centre[:, 0], np.diag(0.3 * strides[:, 0]), np.array(-np.inf), np.array(False))


def _from_the_best(field: Field, modes: Modes) -> tuple[Modes, bool]:
    """Add the modes that starts around the best one lead to. Also say whether those starts were all followed up."""
    block, peak = field.space.block, modes.best[1]
    if not peak.arrived:
        peak = peak._replace(root=_anchor(field, modes).root)
    is_concave = np.array([axis.parameter.leaf in concave_parameters(block) for axis in field.axes])
    points = [] if _has_one_hard_scale(field) else list(starts.through_subsets(field, peak))
    # Subsets of the rows stand for the likelihood, and for the coefficients that only the rows make awkward.
    covered = _fitted_by_subsets(field.terms, field.coordinates, block) if points else frozenset()
    if covered:  # Against its prior, a coefficient has a mode of the prior's making too.
        covered -= {x for x, far in zip(field.coordinates, _is_a_surprise(field, peak), strict=True) if far}
    if not points and (~is_concave).sum() > 1:
        points.append(starts.at_the_likelihood(field, peak))
    hard = [k for k in np.flatnonzero(~is_concave).tolist() if field.coordinates[k] not in covered]
    scans = {number: profiles.scan_of(field, number, peak) for number in hard}
    if scans:
        places = {number: scan for number, (scan, _) in scans.items()}
        # What is left beside such coefficients is a shape, such as the degrees of freedom, for which a line will do.
        inner = np.flatnonzero(
            is_concave & (len(covered) == 0 or len(hard) > 1 or not is_scale(block, field.axes[hard[0]].parameter.leaf))
        )
        points.append(profiles.summits(field, peak, places, inner))
    start = np.vstack([np.empty((0, len(field.axes))), *points])
    if len(start) == 0:
        return modes, all(resolved for _, resolved in scans.values())
    modes, exhausted = with_candidates(field, modes, start, np.broadcast_to(peak.root, (len(start), *peak.root.shape)))
    return modes, exhausted and all(resolved for _, resolved in scans.values())


@lru_cache(maxsize=256)
def _fitted_by_subsets(terms: tuple[Node, ...], coordinates: tuple[Node, ...], block: Block) -> frozenset[Node]:
    """Return the coordinates that the rows' residuals are linear in, and whose own priors are parabolas."""
    if not is_generalised_linear(block):
        return frozenset()
    in_rows = frozenset[Node]().union(*(x.free - scales for x, scales in starts.residuals_of(terms, coordinates)))
    shared = [term for term in terms if not any(part.op is ops.ROW_SUM and part.free for part in in_order([term]))]
    return frozenset(x for x in in_rows if all(degree(term, [x]) <= 2 for term in shared))


@lru_cache(maxsize=128)
def is_generalised_linear(block: Block) -> bool:
    """Say whether every argument is a link of something linear in the parameters."""
    leaves = {parameter.leaf for parameter in block.parameters if not parameter.discrete}
    structure = block.structure
    if any(target.free & leaves and target.rows is not None for target in structure.targets):
        return False
    draws = [parameter.prior for parameter in block.parameters] + [seen.drawn for seen in structure.observations]
    pending = [given.node for drawn in draws for given in drawn.given.values()]
    while pending:
        formula = pending.pop()
        if formula.op in _LINKS:
            pending.append(formula.args[0])
        elif formula.op is ops.WHERE and not formula.args[0].free & leaves:
            pending += formula.args[1:]
        elif degree(formula, leaves) > 1:
            return False
    waves = (ops.SIN, ops.COS, ops.ABS, ops.LOG_ADD_EXP, ops.SQUARE, ops.POWER)
    return not any(part.op in waves for target in structure.targets for part in in_order([target.per_row]))
