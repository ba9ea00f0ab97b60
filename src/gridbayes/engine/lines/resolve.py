"""From a line to its panels: lay the first ones where the search found mass, and refine them."""

import numpy as np

from gridbayes.engine.lines import tails
from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.panels import LADDER, RUNGS, Frame, Panels, pieces_at
from gridbayes.engine.lines.ragged import expand, flattened, merged
from gridbayes.engine.lines.refine import Effort, Refinement
from gridbayes.engine.lines.rule import Rule
from gridbayes.engine.lines.search import Located
from gridbayes.estimate import Array

FEW_BREAKS = 256
MOST_BREAKS = 4096
_AROUND_A_PEAK = np.array([-60.0, -9, -3, 0, 3, 9, 60])


def resolve(line: Line, located: Located, breaks: Array, rule: Rule, effort: Effort, rungs: int = len(RUNGS)) -> Panels:
    found = ~np.isnan(located.centre)
    frame = Frame(line, np.where(found, located.centre, 0.0), np.where(found, 3 * located.width, 1.0))
    members, others = np.arange(line.size), located.others
    peaks = others.member, frame.position(others.member, others.place) if len(others.member) else others.place
    ladder = tails.climb(frame, rungs, peaks)
    extra = [(members, np.zeros(line.size))]
    if len(others.member):
        member, u = flattened(others.place[:, None] + others.width[:, None] * _AROUND_A_PEAK)
        extra.append((others.member[member], frame.position(others.member[member], u)))
    seen = np.where(found[:, None], frame.position(members[:, None], located.seen), 0.0)
    if breaks.shape[1]:
        t = frame.position(members[:, None], breaks)
        if t.shape[1] > FEW_BREAKS:  # Those far from the mass are left for refinement to find, should a question ask.
            t = np.where((t > seen[:, :1] - 0.1) & (t < seen[:, 1:] + 0.1), t, np.nan)
            t = np.take_along_axis(t, np.argsort(np.abs(t), axis=1)[:, :MOST_BREAKS], axis=1)
        extra.append(flattened(t))
    member, t = (np.concatenate(arrays) for arrays in zip(*extra, strict=True))
    side, last = (t > 0).astype(np.intp), tails.last_trusted(ladder)
    trusted = np.abs(t) < RUNGS[last[member, side]]
    # The panels end at rungs, past every edge and everything that the scan saw.
    extent = np.maximum(np.abs(seen), 1.0)
    np.maximum.at(extent, (member[trusted], side[trusted]), np.abs(t[trusted]))
    count = np.minimum(np.searchsorted(RUNGS, extent, "right"), last) + 1
    rung, end = expand(np.zeros(2 * line.size, dtype=np.intp), count.ravel())
    edges = merged((member[trusted], t[trusted]), (end // 2, LADDER[end % 2, rung]))
    return Refinement(frame, rule, ladder, effort).run(pieces_at(frame, rule, *edges))[0]
