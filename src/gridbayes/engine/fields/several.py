"""Several parameters: list the discrete ones, find the peaks in the continuous ones, and choose how to integrate."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.calculus import slope
from gridbayes.engine.counts.cells import Listing, list_cells
from gridbayes.engine.fields.ascent import Climbers, whitener
from gridbayes.engine.fields.basins import shared_out, weighty
from gridbayes.engine.fields.collapsed import MOST_OTHER_AXES, Collapsed
from gridbayes.engine.fields.far_field import FarField
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import Modes, significant, with_climbs
from gridbayes.engine.fields.nested import Nested, solve_lines
from gridbayes.engine.fields.netted import HEAVY_TAIL, Levels, Netted
from gridbayes.engine.fields.plan import Plan
from gridbayes.engine.fields.search import find_modes
from gridbayes.engine.fields.starts import has_thin_ridges
from gridbayes.engine.lines.ragged import highest
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.solution import ImproperError, NoMassError, Solution
from gridbayes.errors import LimitError
from gridbayes.estimate import EPSILON, Array, Indices
from gridbayes.language.source import listed
from gridbayes.model.inputs import Inputs
from gridbayes.model.space import PLAIN_REACH, Block, recentred, space_of
from gridbayes.model.standardised import standardised
from gridbayes.work import TooManyNodesError

MOST_CELLS = 120_000
CELL_DEPTH = 30.0
MOST_NESTED_AXES = 3
MOST_LATTICE_AXES = 5
LEVELS = 9
MOST_ON_LATTICES = 8  # modes in a cell. Where there are more, so much lies between them that lattices lose some.
MOST_ON_RIDGES = 4  # Where each row has a ridge, those cross between the modes, in mass that no error would cover.
MANY_ROWS = 600
SHARPER = 0.05  # A quantile in a tail asks this much more of a stand-in for many rows than a mean does.
LEVELS_BEFORE_NESTING = {2: 4, 3: 4}
# If a first lattice's replicates disagree by this much, finer ones are slower than nesting.
HOPELESS = (2e-3, 1e-2)  # for two axes, and for more
NO_DIGIT = 0.1
# A pass over the rows takes y / s - a / s for (y - a) / s, whose rounding goes uncounted.
# This share of an sd is harmless.
ROW_ROUNDING = 1e-11


class _Peaks(NamedTuple):
    """A field's modes. `in_the_tails` is a field to read the far tails from. If `doubtful`, there may be more."""

    field: Field
    modes: Modes
    in_the_tails: Field
    doubtful: bool = False


def solve_several(block: Block, inputs: Inputs, tolerance: float, known: Modes | None = None) -> Solution:
    """Return the posterior of a block. `known` are its modes before `inputs` were recentred, in the new coordinates."""
    field, listing = Field(space_of(block, inputs), inputs), None
    if discrete := [axis.coordinate for axis in field.space.axes if axis.parameter.discrete]:
        listing = _listing(field, inputs)
        field = field.over(dict(zip(discrete, listing.values, strict=True)))
    if len(field.axes) == 1:
        return Nested(field, listing, tolerance)
    peaks = _peaks(field, tolerance)
    if (
        known is not None and known.count > field.size and peaks.field is field
    ):  # A recentred search no longer sees the prior.
        peaks = peaks._replace(modes=significant(field, with_climbs(field, peaks.modes, known.cell, *known.peaks[:2])))
    if peaks.modes.count == 0:
        if len(field.axes) > MOST_NESTED_AXES:
            raise NoMassError
        return Nested(field, listing, tolerance)
    if known is None and (moved := _recentred_where_narrow(peaks, inputs, tolerance)):
        return solve_several(block, moved[0], tolerance, moved[1])

    def sharper() -> Solution:
        return _integrated(_peaks(field, SHARPER * tolerance), listing, tolerance)

    is_rough = peaks.field.slack > 0.2 * SHARPER * tolerance
    solution = _collapsed(peaks, listing, tolerance) if _has_several(peaks, tolerance) else None
    solution = solution or _integrated(peaks, listing, tolerance, sharper if is_rough else None)
    solution.may_miss_modes |= peaks.doubtful
    return solution


def _peaks(field: Field, tolerance: float) -> _Peaks:
    if not field.cells and field.rows >= MANY_ROWS:
        from gridbayes.engine.fields.stand_in import stand_in

        if (found := stand_in(field, tolerance)) is not None:
            return _Peaks(found.field, Modes(np.zeros(1, dtype=np.intp), found.peaks), found.sample)
    modes, doubtful = find_modes(field)
    return _Peaks(field, modes, field, doubtful)


def _has_several(peaks: _Peaks, tolerance: float) -> bool:
    """Say whether a cell has several modes that matter. The wider of two cannot resolve a funnel that joins them."""
    return peaks.modes.count > 1 and not (np.diff(weighty(peaks.field, peaks.modes, tolerance)[0].cell) > 0).all()


def _non_centred(peaks: _Peaks) -> _Peaks | None:
    """Return the modes in non-centred coordinates, if there are such."""
    field, (cell, climbers) = peaks.field, peaks.modes
    if field.space.noises or field.slack or (space := standardised(field.space)) is None:
        return None
    other = Field(space, field.inputs).over(field.cells)
    is_noise = np.array([x in space.noises for x in other.coordinates])
    widths = np.where(is_noise, 1.0, np.linalg.norm(climbers.root, axis=2))
    start, root = np.where(is_noise, 0.0, climbers.centre), widths[:, :, None] * np.eye(len(is_noise))
    modes = significant(other, with_climbs(other, find_modes(other, budget=0).modes, cell, start, root))
    return _Peaks(other, modes, other) if modes.count else None


def _collapsed(peaks: _Peaks, listing: Listing | None, tolerance: float) -> Solution | None:
    """Return the posterior without its funnels, if some parameters are normal given the others."""
    if (moved := _non_centred(peaks)) is None:
        return None
    field, whole = moved.field, cache(partial(_integrated, moved, listing, tolerance))
    can_collapse = 0 < len(field.axes) - len(field.space.noises) <= MOST_OTHER_AXES
    return Collapsed(field, moved.modes, listing, tolerance, whole) if can_collapse else whole()


def _nested(peaks: _Peaks, listing: Listing | None, tolerance: float, far: FarField) -> Solution:
    """Return the posterior on nested panels. Three axes of them are slow, so noises drop out where they can."""
    collapsed = _collapsed(peaks, listing, tolerance) if len(peaks.field.axes) == MOST_NESTED_AXES else None
    return collapsed or Nested(peaks.field.with_hints(peaks.modes.peaks), listing, tolerance, far)


def _integrated(
    peaks: _Peaks, listing: Listing | None, tolerance: float, sharper: Callable[[], Solution] | None = None
) -> Solution:
    """Return a lattice or scattered points if they cope with the shape, and otherwise nested panels."""
    field, size, block = peaks.field, len(peaks.field.axes), peaks.field.space.block
    far = FarField(peaks.in_the_tails, *peaks.modes.best)
    nested = cache(partial(_nested, peaks, listing, tolerance, far)) if size <= MOST_NESTED_AXES else None
    if block.may_be_improper:
        _refuse_if_adrift(field, peaks.modes.best[1])
    modes = weighty(field, peaks.modes, tolerance)[0]
    smooth = _is_smooth(field, *modes)
    most = np.bincount(modes.cell).max()
    if not nested and most > MOST_ON_RIDGES and has_thin_ridges(field.terms, field.coordinates):
        raise LimitError(
            f"The posterior of {listed(block.names)} has {most} peaks, with too much between them to integrate. "
            "The rows fall into clusters: model those, use a likelihood with lighter tails, or use a sampler."
        )
    is_crowded = most > MOST_ON_LATTICES
    suits_panels = not smooth or (modes.count > 1 and field.rows < MANY_ROWS)
    if nested and (is_crowded or (size == 2 and field.size == 1 and suits_panels)):
        return nested()
    basins = shared_out(field, peaks.modes, tolerance)
    # Log coordinates, which are often the scales of the others, are bent first.
    plan = Plan(basins, tolerance, smooth and size <= MOST_LATTICE_AXES, np.argsort(far.plain, kind="stable"))
    try:
        plan, net, guide = plan.first_cloud()
    except TooManyNodesError:
        if nested and size == 2:
            return nested()
        plan, net, guide = plan._replace(on_lattice=False).first_cloud()
    hopeless = not net.roughness < HOPELESS[size > 2] * plan.safety_factor
    if block.may_be_improper and not (hopeless and size == 2):
        doubtful = hopeless or net.falloff(net.weights)[1] > HEAVY_TAIL
        if names := far.runaways(follow_ridges=doubtful):
            raise ImproperError(*names)
    if nested and hopeless:
        with suppress(TooManyNodesError):
            _ = nested().log_mass
            return nested()
        nested = None
    if not net.log_mass.error[0] < NO_DIGIT * plan.safety_factor:
        raise LimitError(
            f"No digit of the posterior of {listed(block.names)} can be trusted: it is too curved, rough or "
            "heavy-tailed for so many parameters. Write the model so that they depend on each other less, or use a "
            "sampler."
        )
    levels = Levels(plan, far, listing, LEVELS_BEFORE_NESTING[size] if nested else LEVELS, nested, sharper)
    solution = Netted(levels, (net, guide))
    solution.may_miss_modes = bool(is_crowded)
    return solution


def on_a_lattice(block: Block, inputs: Inputs, tolerance: float) -> Netted | None:
    """Return the posterior as weighted nodes even where panels would be quicker, if it is continuous and smooth."""
    if any(parameter.discrete for parameter in block.parameters):
        return None
    field = Field(space_of(block, inputs), inputs)
    peaks = _Peaks(field, find_modes(field).modes, field)
    field, modes = ((_has_several(peaks, tolerance) and _non_centred(peaks)) or peaks)[:2]
    if modes.count == 0 or not _is_smooth(field, *modes):
        return None
    far = FarField(field, *modes.best)
    with suppress(TooManyNodesError):
        plan, net, guide = Plan(
            shared_out(field, modes, tolerance), tolerance, True, np.argsort(far.plain)
        ).first_cloud()
        return Netted(Levels(plan, far, None, LEVELS, None), (net, guide))
    return None


def _recentred_where_narrow(peaks: _Peaks, inputs: Inputs, tolerance: float) -> tuple[Inputs, Modes] | None:
    """Return inputs that carry each parameter as a centre plus an offset if doubles hardly resolve it, if any is so.

    Also return the modes in the new coordinates. Only a plain one can be moved if other modes lie elsewhere along it.
    """
    field, (cell, peak), moved = peaks.field, peaks.modes.best, None
    centres = peaks.modes.peaks.centre.copy()
    for number, (axis, u, sd) in enumerate(
        zip(field.axes, peak.centre, np.linalg.norm(peak.root, axis=1), strict=True)
    ):
        is_plain = axis.reach == PLAIN_REACH
        if (
            EPSILON * (abs(u) + (not is_plain))
            > min(1e-3 * tolerance, ROW_ROUNDING if is_plain and field.rows else 1.0) * sd
        ):
            outputs = (axis.place, slope(axis.place, axis.coordinate))
            (centre,), (rate,) = field.values(outputs, np.array([cell]), peak.centre[:, None])
            if 0 < rate * sd < 1e-3 * abs(centre) and (is_plain or not _has_several(peaks, tolerance)):
                moved = recentred(moved or inputs, axis.parameter.name, centre, rate * sd)
                centres[:, number] = (centres[:, number] - u) * rate
    return None if moved is None else (moved, Modes(peaks.modes.cell, peaks.modes.peaks._replace(centre=centres)))


def _listing(field: Field, inputs: Inputs) -> Listing:
    """Return the combinations of discrete values that matter, with a rough mass for each."""
    axes = [axis for axis in field.space.axes if axis.parameter.discrete]

    def log_mass(values: Sequence[Array]) -> tuple[Array, Array]:
        some = field.over({axis.coordinate: column for axis, column in zip(axes, values, strict=True)})
        if len(field.axes) == 1:
            panels = solve_lines(some, field.axes, some.cells, Effort(1e-2, most_panels=64))
            return panels.log_total, np.zeros(panels.size)
        cell, peaks = find_modes(some, budget=0).modes
        return highest(cell, peaks.log_mass, some.size), np.zeros(some.size)

    return list_cells(field.space, axes, inputs, log_mass, CELL_DEPTH, MOST_CELLS)


def _is_smooth(field: Field, cell: Indices, peaks: Climbers) -> bool:
    """Say whether the density is smooth within about five sds of its highest peaks."""
    best, size = np.sort(np.argsort(-peaks.log_mass)[:4]), len(field.axes)
    around = peaks.centre[best, :, None] + peaks.root[best] @ np.hstack([5 * np.eye(size), -5 * np.eye(size)])
    return bool(peaks.arrived[best].all()) and field.is_smooth_among(cell[best], around.transpose(1, 0, 2))


def _refuse_if_adrift(field: Field, peak: Climbers) -> None:
    """Refuse a density whose best point is no peak: in some direction it stays level or climbs without end."""
    _, strides = field.typical(np.zeros(1, dtype=np.intp), np.zeros((len(field.axes), 1)))
    # An sd that is so much larger than the sd given the other parameters is limited by nothing but rounding.
    adrift = np.linalg.norm(peak.root, axis=1) * np.linalg.norm(whitener(peak.root[None])[0], axis=0) > 1e9
    if not peak.arrived:
        adrift |= np.linalg.norm(peak.root, axis=1) + np.abs(peak.centre) > 1e12 * strides[:, 0]
    if adrift.any():
        raise ImproperError(*(axis.parameter.name for axis, lost in zip(field.axes, adrift, strict=True) if lost))
