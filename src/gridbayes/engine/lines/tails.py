"""What lies beyond the panels: nothing, a bounded remainder, or an infinite mass.

Arrays here have an axis for integrands, members, sides (left, right) and rungs, in that order.
"""

from collections.abc import Callable

import numpy as np

from gridbayes.engine.lines.panels import LADDER, RUNGS, Frame
from gridbayes.engine.lines.search import NEGLIGIBLE
from gridbayes.estimate import Array, Indices, Mask

LEVEL = 1e-3  # A smaller fall from one rung to the next is no fall at all.
FAR_RUNG = 4
SLOWING = 0.01
UNREADABLE = -1e12  # At a lower log density, rounding hides a fall of that size.
_NUMBERS, _SIDES = np.arange(len(RUNGS)), np.arange(2)
_LOG_SPANS = np.append(np.log(2 * np.diff(RUNGS)), -np.inf)  # doubled, to be safe


def climb(frame: Frame, count: int, peaks: tuple[Indices, Array]) -> Array:
    """Return the log density at the first `count` rungs, with NaN from the first that is out of reach or mere noise.

    On the way to one of `peaks`, and just past it, a rung may be rough so long as it is sure to be low.
    """
    members = np.arange(frame.line.size)
    t = np.broadcast_to(LADDER[:, :count].ravel(), (len(members), 2 * count))
    u = frame.coordinate(members, t)
    within_reach = np.abs(u) <= frame.line.reach * np.maximum(1, frame.scale[:, None] * 1e-50)
    height, noise = frame.log_density(members, np.where(within_reach, t, 0.0))
    top = np.where(within_reach & (noise < 1), height, -np.inf).max(axis=1, keepdims=True)
    doubt = 0.1 if frame.line.smooth_errors else 1e-3
    trusted = (within_reach & ~(noise > doubt * np.maximum(1, top - height))).reshape(-1, 2, count)
    trusted[:, :, :2] = True
    if len(peaks[0]):
        last = np.full((len(members), 2), -1)
        np.maximum.at(last, (peaks[0], (peaks[1] > 0).astype(np.intp)), np.searchsorted(RUNGS, np.abs(peaks[1])))
        is_low = (within_reach & (height + 2 * noise < top - NEGLIGIBLE)).reshape(trusted.shape)
        trusted |= is_low & (np.arange(count) <= last[:, :, None])
    ladder = np.full((len(members), 2, len(RUNGS)), np.nan)
    ladder[:, :, :count] = np.where(np.logical_and.accumulate(trusted, axis=2), height.reshape(-1, 2, count), np.nan)
    return ladder


def last_trusted(ladder: Array) -> Indices:
    return (~np.isnan(ladder)).sum(axis=-1) - 1  # type: ignore[no-any-return]


def rungs_needed(ladder: Array, floor: Array) -> Indices:
    """Return the rung out to which panels are needed: one past the last that is above `floor`, or still rising."""
    matters = ladder > floor[:, :, None, None]
    matters[..., 1:] |= ladder[..., 1:] > ladder[..., :-1] + LEVEL
    needed = (matters * (_NUMBERS + 1)).max(axis=(0, 3))
    return np.minimum(needed, last_trusted(ladder).min(axis=0))  # type: ignore[no-any-return]


def beyond(ladder: Array, covered: Indices) -> tuple[Array, Mask]:
    """Return the log of a bound on the mass past the covered rungs, and whether that mass is infinite."""
    last = last_trusted(ladder).min(axis=0)
    member = np.arange(len(last))[:, None]
    end, before_end = ladder[:, member, _SIDES, last], ladder[:, member, _SIDES, last - 1]
    fall = (before_end - end) / (RUNGS[last] - RUNGS[last - 1])
    endless = (end > UNREADABLE) & ~(before_end - end > LEVEL)
    # A ladder that noise cuts short may look level only because it has not left the peak.
    endless &= (last >= FAR_RUNG) | (end > before_end + 1)
    if endless.any():  # A rise that slows ever more, as that of exp(-0.001 u) does in t, may yet turn into a fall.
        rungs = np.maximum(last[..., None] + np.arange(-3, 1), 0)
        slowing = -np.diff(np.diff(ladder[:, member[..., None], _SIDES[:, None], rungs]) / np.diff(RUNGS[rungs]))
        endless &= ~((slowing[..., 1] > slowing[..., 0] + SLOWING) & (slowing[..., 0] > 0) & (end > before_end))
    past_ladder = np.where(end > -np.inf, end - np.log(np.maximum(fall, 1e-9) / 2), -np.inf)
    # Between rungs the density is falling, so it is below its value at the inner one.
    uncovered = (covered[..., None] <= _NUMBERS) & (last[..., None] > _NUMBERS)
    between = np.where(uncovered, ladder + _LOG_SPANS, -np.inf).max(axis=-1)
    return np.maximum(past_ladder, between), endless


def overflows(evaluate: Callable[[], object]) -> bool:
    """Say whether doubles run out while a density is evaluated, so that its being zero there cannot be believed."""
    try:
        with np.errstate(over="raise", under="raise"):
            evaluate()
    except FloatingPointError:
        return True
    return False
