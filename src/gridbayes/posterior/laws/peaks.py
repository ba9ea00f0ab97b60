"""The peaks of a continuous law, and its mode."""

from typing import NamedTuple

import numpy as np

from gridbayes.engine.lines.ragged import has_next, highest, keys
from gridbayes.engine.lines.rule import TAIL_TERMS, basis, rule_of, series_at
from gridbayes.engine.solution import Shape
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured

NODES = 15
MAX_ROUNDS = 40
NEWTON_STEPS = 3
PLATEAU_MASS = 1e-4
MOST_HIDDEN = 5.0  # how far a log density may rise between the points of a profile
# A bracket grows by this many points at most, until the log density has fallen this far.
_WIDENINGS, ENOUGH_FALL = np.arange(8), 0.02
_INWARD = np.array([[1], [-1]])
ABRUPT = 1e-6  # A step this short, beside the bracket or plateau that it bounds, is a jump or a kink.
FIT_SPAN = 1e5  # in units of the distance over which a density ties with its value at a bound
POLE_ROUND = 5  # A density that is still climbing after so many rounds of narrowing is infinite.
ROUGH = 300  # times the precision


class Summits(NamedTuple):
    """Local maxima of the log density: where each is, to within `blur`, and how high, to within `noise`."""

    member: Indices
    position: Array
    blur: Array
    height: Array
    noise: Array


def summits(shape: Shape, sign: int = 1, depth: float = np.inf) -> Summits:
    """Return the local maxima (or minima, with a sign of -1) that may come within `depth` of the highest point."""
    member, position, (height, noise) = shape.profile
    signed = sign * height
    # A summit is a rise and then a fall, with nothing between them but steps that rounding could explain.
    rise = np.where(has_next(member), signed[1:] - signed[:-1], np.nan)
    steps = np.flatnonzero(np.abs(rise) > 2 * (noise[1:] + noise[:-1]))
    before, after = steps[:-1], steps[1:] + 1
    turning = (rise[before] > 0) & (rise[after - 1] < 0) & (member[before] == member[after])
    outside = np.array([before[turning], after[turning]])
    inside = outside + _INWARD
    item = np.where(signed[inside[0]] >= signed[inside[1]], *inside)
    drop = np.minimum(signed[item] - signed[outside].min(axis=0), MOST_HIDDEN)
    keep = height[item] + drop > highest(member, height, shape.size)[member[item]] - depth
    item, outside, inside = item[keep], outside[:, keep], inside[:, keep]
    ends = position[_widened(member, signed, noise, item, outside)]
    # No polynomial fits across a jump, so a summit on the brink of one is fitted from its own side.
    gaps = np.abs(position[outside] - position[inside])
    walled = (gaps < ABRUPT * (ends[1] - ends[0])) & (signed[inside] - signed[outside] > ABRUPT)
    walled &= ~walled.all(axis=0) | (inside[0] < inside[1])
    found = Summits(member[item], position[item], ends[1] - ends[0], height[item], noise[item])
    found = _polished(shape, found, np.where(walled, position[inside], ends), walled, sign)
    return found._replace(blur=found.blur + (gaps * walled).sum(axis=0))


def _widened(member: Indices, height: Array, noise: Array, item: Indices, ends: Indices) -> Indices:
    """Move brackets' ends downhill. A wider bracket gives a sharper answer, but must not reach into the next peak."""
    path = np.minimum(np.maximum(ends[:, :, None] - _INWARD[:, :, None] * _WIDENINGS, 0), len(member) - 1)
    here, onward = height[path[:, :, :-1]], height[path[:, :, 1:]]
    goes_on = (onward <= here + noise[item, None]) & (onward > here - 1)
    goes_on &= (here > height[item, None] - ENOUGH_FALL) & (member[path[:, :, 1:]] == member[item, None])
    moved: Indices = ends - _INWARD * np.logical_and.accumulate(goes_on, axis=2).sum(axis=2)
    return np.minimum(np.maximum(moved, 0), len(member) - 1)


class _Fit(NamedTuple):
    """The top of a polynomial on -1 to 1: where, how far off that may be, how high, and how far the fit strays."""

    place: Array
    error: Array
    height: Array
    rough: Array


def _fitted(heights: Array, noise: Array, walled: Mask, smooth_errors: bool, waves: Array | float = 0.0) -> _Fit:
    """Fit each row of heights. The error is infinite unless its top is a smooth peak, or lies against a wall.

    `waves` is how many times over a smooth error can change from the middle of a row to its end.
    """
    rule = rule_of(NODES)
    series = np.where(np.isfinite(heights), heights, -1e3) @ rule.to_series
    slopes = series @ rule.differentiate
    bends, x = slopes @ rule.differentiate, rule.nodes[heights.argmax(axis=1)]
    for attempt in range(NEWTON_STEPS + 1):
        polynomials = basis(x, NODES)
        rate, bend = series_at(slopes, polynomials), series_at(bends, polynomials)
        if attempt < NEWTON_STEPS:
            x = np.fmin(np.fmax(x + rate / np.abs(bend), -1), 1)
    rough = np.abs(series[:, -TAIL_TERMS:]).sum(axis=1)
    # Errors in a polynomial's values grow in its slope by about its degree, and at the ends by the square of that.
    # An error that changes only on the scale of the peak's own width, or of the line's, tilts it far less.
    tilt = noise * (np.minimum(6 * np.maximum(np.sqrt(np.abs(bend)), waves), 12) if smooth_errors else 12)
    doubt = (40 * rough + tilt) * np.where(np.abs(x) > 0.99, NODES, 1)
    against = np.where(x > 0, walled[1], walled[0]) & (np.abs(x) == 1)
    unsure = np.where(against, np.maximum(doubt - rate * x, 0.0), doubt + np.abs(rate))
    error = np.where(unsure > 0, unsure / np.maximum(-bend, 1e-300), 0.0)
    # A kink that is hardly above the noise would pass for a smooth peak, so noise excuses only a fit against a wall.
    smooth = rough < 1e-4 * (np.abs(bend) + np.abs(rate)) + noise * against
    smooth &= (against | (np.abs(x) < 1)) & (error < 1)
    # A top with no curvature of its own, like that of -x^4, is better found by narrowing in on the points that tie.
    smooth &= against | smooth_errors | (-bend > 1e-4 * np.abs(series[:, 1:]).sum(axis=1))
    return _Fit(x, np.where(smooth, error, np.inf), series_at(series, polynomials), rough)


def _narrowed(ends: Array, points: Array, tied: Mask, best: Array) -> Array:
    """Return brackets from the last point before those that tie for highest to the first point after them."""
    left = np.minimum(np.where(tied, points, np.inf).min(axis=1), best)
    right = np.maximum(np.where(tied, points, -np.inf).max(axis=1), best)
    left = np.where(points < left[:, None], points, ends[0, :, None]).max(axis=1)
    return np.array([left, np.where(points > right[:, None], points, ends[1, :, None]).min(axis=1)])


def _polished(shape: Shape, found: Summits, ends: Array, walled: Mask, sign: int) -> Summits:
    """Fit a polynomial across each bracket and take its peak. Where that fails, as at a kink, narrow the bracket."""
    active, target = np.arange(ends.shape[1]), shape.precision * (ends[1] - ends[0])
    best, top, early = found.position.copy(), sign * found.height, np.full(len(active), np.inf)
    sharpest = np.full((4, len(active)), np.inf)
    for attempt in range(MAX_ROUNDS if len(active) else 0):
        middle, half = 0.5 * (ends[0] + ends[1]), 0.5 * (ends[1] - ends[0])
        points = middle[:, None] + half[:, None] * rule_of(NODES).nodes
        height, noise = shape.log_density(np.repeat(found.member[active], NODES), points.ravel())
        height, noise = sign * height.reshape(points.shape), noise.reshape(points.shape).max(axis=1)
        # A narrow step may lie between the nodes, so the best point so far stays in the running.
        kept = top > height.max(axis=1) + noise
        best = np.where(kept, best, points[np.arange(len(active)), height.argmax(axis=1)])
        top = np.where(kept, top, height.max(axis=1))
        height = height - top[:, None]
        fit = _fitted(height, noise, walled, shape.smooth_errors, half / shape.error_span)
        smooth = (fit.error < np.inf) & (fit.height > -4 * (noise + fit.rough))
        latest = np.array([middle + half * fit.place, half * fit.error, sign * (top + fit.height), noise + fit.rough])
        # In a narrower bracket noise weighs more, so an earlier fit may be the sharpest that there will be.
        sharper = smooth & (latest[1] < sharpest[1, active])
        sharpest[:, active[sharper]] = latest[:, sharper]
        found.position[active], found.blur[active], found.height[active], found.noise[active] = latest
        done = smooth & ((half * fit.error <= target) | (fit.rough <= (0.02 if shape.smooth_errors else 10) * noise))
        if done.all():
            break
        # What a smooth fit leaves over may be noise too, and a point that it lowers must not shut the peak out.
        narrower = _narrowed(ends, points, height >= -2 * (noise + np.where(smooth, fit.rough, 0.0))[:, None], best)
        width, rough = narrower[1] - narrower[0], active[~smooth]
        done |= (width > 1.2 * half) | (width <= target + 32 * EPSILON * np.abs(best))
        runner_up = np.partition(height, -2, axis=1)[:, -2]
        found.position[rough], found.blur[rough] = best[~smooth], np.abs(narrower - best).max(axis=0)[~smooth]
        found.height[rough], found.noise[rough] = sign * top[~smooth], (noise + np.fmin(-runner_up, 1e-6))[~smooth]
        early = top if attempt == POLE_ROUND else early
        if sign > 0:
            found.height[active[done & (top > early + 1)]] = np.inf
        if done.all():
            break
        walled, ends = (walled & (narrower == ends))[:, ~done], narrower[:, ~done]
        active, target, best, top, early = (values[~done] for values in (active, target, best, top, early))
    agrees = (sharpest[1] < found.blur) & (np.abs(sharpest[0] - found.position) <= found.blur + sharpest[1])
    return Summits(found.member, *np.where(agrees & np.isfinite(found.height), sharpest, found[1:]))


def _mass_of_runs(shape: Shape, start: Indices, stop: Indices) -> Array:
    """Return about how much mass lies between points of the profile that have the same density."""
    member, position, (height, _) = shape.profile
    if not shape.exact_outline:
        mass: Array = np.exp(height[start]) * (position[stop] - position[start])
        return mass
    owner, places, below, _ = shape.outline
    found = np.searchsorted(keys(owner, places), keys(np.tile(member[start], 2), position[np.append(start, stop)]))
    first, last = np.searchsorted(owner, member[start]), np.searchsorted(owner, member[start], "right") - 1
    return np.diff(below[np.clip(found.reshape(2, -1), first, last)], axis=0).ravel()


def _ends_and_plateaus(shape: Shape) -> tuple[Summits, Mask]:
    """Return the runs of points that tie for highest and that reach an end or are wide, and which of them are wide."""
    member, position, (height, noise) = shape.profile
    bounds = np.concatenate([[True], ~has_next(member), [True]])
    opens, closes = bounds[:-1], bounds[1:]
    soaring = np.zeros(len(member), dtype=bool)
    for end, inward in ((np.flatnonzero(opens), 1), (np.flatnonzero(closes), -1)):
        rise = height[end] - height[end + inward] - 3 * (noise[end] + noise[end + inward])
        soaring[end] = (rise > 1e-3) & shape.exact_outline
        if soaring[end].any():  # A density that has a finite mass cannot soar towards infinity.
            bound = shape.value(member[end], np.full(len(end), -inward * np.inf), np.zeros(len(end))).value
            soaring[end] &= np.isfinite(bound)
    is_top = height + 0.5 * noise >= highest(member, height - 0.5 * noise, shape.size)[member]
    tied = soaring | is_top
    # Slices end where the mass does. A density that is rising there, but is not yet the highest, may level off.
    noise = np.where(soaring & ~is_top & shape.smooth_errors, np.inf, noise)
    changes = bounds | np.concatenate([[True], tied[1:] != tied[:-1], [True]])
    start, stop = np.flatnonzero(tied & changes[:-1]), np.flatnonzero(tied & changes[1:])
    wide = stop - start > 2
    if wide.any():
        wide &= _mass_of_runs(shape, start, stop) > PLATEAU_MASS
        # A top like that of exp(-x^10) is level to the last digit too, but it has no edge.
        lowest = start if shape.rising else stop
        edge = np.abs(position[np.clip(lowest + (-1 if shape.rising else 1), 0, len(position) - 1)] - position[lowest])
        wide &= (opens if shape.rising else closes)[lowest] | (edge < ABRUPT * (position[stop] - position[start]))
    keep = wide | opens[start] | closes[stop]
    start, stop, wide = start[keep], stop[keep], wide[keep]
    if not len(start):
        return Summits(start, *np.empty((4, 0))), wide
    at_top = np.where(wide, not shape.rising, ~opens[start])
    outer, inner, outward = np.where(at_top, stop, start), np.where(at_top, start, stop), np.where(at_top, 1, -1)
    at_end = np.where(at_top, closes[stop], opens[start])
    place = np.where(at_end, outward * np.inf, position[outer])
    # For an end, the blur holds the innermost tied position instead: distances from infinity mean nothing.
    neighbour = position[np.clip(outer + outward, 0, len(position) - 1)]
    blur = np.where(
        at_end, np.where(wide | soaring[outer], place, position[inner]), np.abs(neighbour - position[outer])
    )
    return Summits(member[start], place, blur, np.where(soaring[outer], np.inf, height[outer]), noise[outer]), wide


def _sharpened_at_bound(shape: Shape, member: Indices, bound: Array, inner: Array) -> Array:
    """Return the errors of modes at a bound, given the innermost values whose density ties with the bound's.

    A density that starts level, as a half-normal does, ties for some way. A fit over a wider span sees its slope.
    """
    half = FIT_SPAN * (inner - bound)
    points = (bound + half)[:, None] + half[:, None] * rule_of(NODES).nodes
    density, error = (x.reshape(points.shape) for x in shape.pdf(np.repeat(member, NODES), points.ravel()))
    noise = np.median(error / density, axis=1)
    fit = _fitted(np.log(density / density[:, :1]), noise, np.array([[True], [False]]), shape.smooth_errors)
    errors: Array = np.fmin(np.abs(inner - bound), np.abs(half) * (fit.place + 1 + fit.error))
    return errors


def modes(shape: Shape) -> tuple[Measured, Mask]:
    """Return each member's lowest mode, and whether it has others."""
    peaks, (runs, wide) = summits(shape, depth=1e-3), _ends_and_plateaus(shape)
    if len(runs.member):
        # A plateau's own rounding errors make small peaks, which say nothing that the plateau does not.
        level = highest(runs.member[wide], runs.height[wide] + 4 * runs.noise[wide], shape.size)
        apart = ~(peaks.height <= level[peaks.member] + peaks.noise)
        peaks = Summits(*(np.append(own[apart], more) for own, more in zip(peaks, runs, strict=True)))
    member, position, blur, height, noise = peaks
    wide = np.append(np.zeros(len(member) - len(wide), dtype=bool), wide)
    value, error = shape.value(member, position, np.where(np.isinf(position), 0.0, blur))
    if len(end := np.flatnonzero(np.isinf(position))):
        inner = shape.value(member[end], blur[end], np.zeros(len(end))).value
        error[end] = np.nan_to_num(np.abs(inner - value[end]))
        if (vague := error[end] > 0).any():
            error[end[vague]] = _sharpened_at_bound(shape, member[end[vague]], value[end[vague]], inner[vague])
    tied = height + noise >= highest(member, height - noise, shape.size)[member]
    lowest = -highest(member[tied], -value[tied], shape.size)
    error = highest(member, np.where(tied & (value == lowest[member]), error, -np.inf), shape.size)
    others = tied & (wide | (value - lowest[member] > 4 * error[member] + 1e-9 * np.abs(value)))
    # A density known only roughly ties with itself everywhere, and that says nothing of where its peak is.
    by_default = (others | (tied & np.isinf(position))) & (noise > ROUGH * shape.precision) & shape.smooth_errors
    found = (error >= 0) & np.isfinite(lowest) & (np.bincount(member, by_default, shape.size) == 0)
    mode = Measured(np.where(found, lowest, 0.0), np.where(found, error, np.inf))
    return mode, np.bincount(member, others, shape.size) > 0
