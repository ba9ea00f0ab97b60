"""Ways to average a formula over a posterior for many cases at once: on nodes already laid, or along lines."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from gridbayes.algebra.calculus import switches
from gridbayes.algebra.node import ONE, ZERO, Node
from gridbayes.algebra.program import Values, compiled
from gridbayes.algebra.substitute import substitute_all
from gridbayes.engine.fields.joint import Joint
from gridbayes.engine.fields.sheaf import ALONG, _on_lines, moving_for
from gridbayes.engine.formulas import placed
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.panels import Panels
from gridbayes.engine.lines.refine import Effort, Weights, refined
from gridbayes.estimate import EPSILON, Array, Indices, Measured
from gridbayes.posterior.groups.cloud import Cloud
from gridbayes.work import in_parallel, spend

POINTS_AT_ONCE = 40_000
LINES_AT_ONCE = 512
MOST_PANELS = 256
THIN = 600
UNSURE = 0.25  # A tilted cloud whose total is less sure than this does not reach the mass.
GENTLE = 0.35  # the most that a family's centre and spread may vary over the posterior, in spreads
FLANK = 8  # Lines are cut so many spreads to each side of a density's peak, lest it should pass between nodes.
POINT_COST = 150  # in operations: about what a family's cdf takes
ROUNDING = 128 * EPSILON  # of a family's log density or log cdf, as a share of its size
# A spike between nodes hides a density of at most about this many times the error of its cdf, over the spread.
HIDDEN = 30.0


class Integrand(NamedTuple):
    """`factor` × exp(`log_size`), a formula in the parameters and in variables that each case holds fixed.

    Attributes:
        centre: About where the new value lies, given the parameters. The integrand changes fastest with this.
        spread: About how far the centre must move for the integrand to change much.
        witness: For a density, the log of its cdf. A spike can pass unseen between nodes, but a step cannot.
        tilt: The log of a factor that the posterior is multiplied by first, as to take a row out of it.
        value: For a density, the value that it is taken at.
    """

    centre: Node
    spread: Node
    log_size: Node
    factor: Node = ONE
    witness: Node = ZERO
    tilt: Node = ZERO
    value: Node = ZERO

    def is_smooth_in(self, x: Node) -> bool:
        return not switches((self.log_size, self.factor, self.tilt), x)

    def with_each(self, change: Callable[[Node], Node]) -> "Integrand":
        return Integrand(*map(change, self))


class Cases(NamedTuple):
    """For each case, the values that it holds fixed, the group that it is in, and a typical size of its answer."""

    held: dict[Node, Array]
    group: Indices
    unit: Array

    @property
    def size(self) -> int:
        return len(self.group)

    def take(self, index: Indices | slice) -> Self:
        return type(self)({x: values[index] for x, values in self.held.items()}, self.group[index], self.unit[index])


class Aim(NamedTuple):
    """The error allowed: `share` of the answer's own size, or of `floor` of its unit if that is more."""

    share: float
    floor: float

    @property
    def effort(self) -> Effort:
        return Effort(max(1e-3 * self.share, 1e-15), most_panels=MOST_PANELS)


ROUGH, PICTURE = Aim(3e-3, 1.0), Aim(0.04, 0.15)

Rule = Callable[[Integrand, Cases], Measured]


def in_runs(task: Callable[[slice], Measured], size: int, step: int) -> Measured:
    """Return what `task` gives for runs of cases, joined."""
    parts = in_parallel(task, [slice(start, start + step) for start in range(0, size, max(step, 1))])
    return Measured(*map(np.concatenate, zip(*parts, strict=True)))


def over_cloud(cloud: Cloud, values: Array, tilt: Array | float = 0.0, errors: Array | float = 0.0) -> Measured:
    """Return the average of each row of values at a cloud's nodes, once its weights are multiplied by exp(tilt)."""
    factors = np.exp(tilt - np.max(tilt, axis=-1, keepdims=True)) if np.ndim(tilt) else np.ones(len(cloud))
    weights = factors * cloud.rows[0]
    total = weights.sum(axis=-1)
    mean = (weights * values).sum(axis=-1) / total
    gaps = factors * (values - mean[:, None])
    unit = np.abs(gaps).max(axis=1) + 1e-300  # Their squares must not underflow.
    error = unit * cloud.average(cloud.sums(slice(None), gaps / unit[:, None])).error
    error += (np.abs(weights) * (errors + 8 * EPSILON * np.abs(values))).sum(axis=-1)
    if np.ndim(tilt):
        # Where one node takes all the weight, every rule gives that node's value. Their totals still differ.
        unsure = cloud.average(cloud.sums(slice(None), factors)).error
        error += np.where(
            unsure < UNSURE * total, unsure * (np.abs(values - mean[:, None]) @ np.abs(cloud.rows[0])), np.inf
        )
    return Measured(mean, error / np.abs(total))


def sized(log_size: Array, factor: Array) -> Measured:
    """Return an integrand's values, and their rounding errors."""
    values = np.exp(np.fmax(log_size, -np.inf)) * factor
    return Measured(values, ROUNDING * np.abs(values) * (1 + np.fmin(np.abs(log_size), 800)))


def with_hidden(found: Measured, witness: Measured, unit: Array) -> Measured:
    """Return a density with the error that its cdf bears witness to."""
    return Measured(found.value, found.error + HIDDEN * unit * witness.error)


def on_nodes(cloud: Cloud, left_out: float, inputs: Values) -> Rule:
    """Return the rule that sums over a cloud, beyond which lies `left_out` of the mass.

    A few nodes that stand for a whole lattice answer only for what changes slowly among them.
    """

    def rule(integrand: Integrand, cases: Cases) -> Measured:
        formulas = integrand if cloud.condensed else integrand._replace(centre=ZERO, spread=ZERO)
        run = compiled(tuple(formulas), (*cloud.values, *cases.held)).bind(inputs)

        def some(part: slice) -> Measured:
            own = cases.take(part)
            spend(POINT_COST * own.size * len(cloud))
            columns = run(*cloud.values.values(), *(x[:, None] for x in own.held.values()))
            centre, spread, log_size, factor, witness, tilt, _ = (
                np.broadcast_to(x, (own.size, len(cloud))) for x in columns
            )
            tilts = 0.0 if integrand.tilt is ZERO else tilt
            values, errors = sized(log_size, factor)
            found = over_cloud(cloud, values, tilts, errors)
            if integrand.witness is not ZERO:
                found = with_hidden(found, over_cloud(cloud, np.exp(np.fmax(witness, -np.inf)), tilts), own.unit)
            error = found.error + left_out * own.unit
            if cloud.condensed:
                weights = np.abs(cloud.rows[0])
                moved = sum(np.sqrt(np.square(x - (x @ cloud.rows[0])[:, None]) @ weights) for x in (centre, spread))
                error = np.where(moved < GENTLE * (spread @ cloud.rows[0]), error, np.inf)
            return Measured(found.value, error)

        return in_runs(some, cases.size, max(POINTS_AT_ONCE // len(cloud), 1))

    return rule


def merged(coarse: Cloud | None, fine: Cloud | None, caution: float) -> Cloud | None:
    """Return the finer of two condensed clouds, judged by the coarser too: two rules agree by chance somewhere."""
    if coarse is None or fine is None:
        return None
    used = np.flatnonzero(coarse.rows[0])
    rows = np.hstack([fine.rows, np.zeros((len(fine.rows), len(used)))])
    rows[4:] *= 3
    rival = rows[0] - np.append(np.zeros(len(fine)), coarse.rows[0, used])
    values = {leaf: np.append(x, coarse.values[leaf][used]) for leaf, x in fine.values.items()}
    return Cloud(values, np.vstack([rows, caution * rival]), condensed=True)


def thinned(cloud: Cloud) -> Cloud:
    """Return a few hundred of a cloud's nodes, which are enough for a picture. Light ones are favoured."""
    if len(cloud) <= THIN:
        return cloud
    chance = np.sqrt(cloud.rows[0])
    # Even steps would fall in with the lattice's own rows.
    places = (np.arange(THIN) + np.arange(THIN) * np.sqrt(2) % 1) / THIN
    kept = np.searchsorted(np.cumsum(chance), places * chance.sum())
    weights = chance[kept] / chance[kept].sum()
    rivals = np.where(np.arange(THIN) % 5 == np.arange(5)[:, None], 4.0, -1.0) * weights / np.sqrt(20)
    rows = np.vstack([cloud.rows[:4, kept] * (weights / cloud.rows[0, kept]), rivals])
    return Cloud({leaf: values[kept] for leaf, values in cloud.values.items()}, rows)


def cloud_along(panels: Panels, places: dict[Node, Node]) -> Cloud:
    """Return one line's nodes. The last terms of each panel's series show whether it resolves an integrand."""
    rule, density = panels.rule, panels.density
    weights, count = density * rule.weights, len(density)
    doubt = weights * np.nan_to_num(panels.errors / panels.masses)[:, None]
    # Whatever an integrand still amounts to at the two ends is taken to go on for a long way past them.
    ends = np.zeros_like(weights)
    ends[0, 0], ends[-1, -1] = density[0, 0], density[-1, -1]
    terms = 2 * np.einsum("pq,qn,nk->pkqn", np.eye(count), density, rule.to_tail).reshape(-1, weights.size)
    member = np.zeros(count, dtype=np.intp)
    values = panels.line.values(tuple(places.values()), member, panels.frame.coordinate(member, panels.nodes))
    rows = np.vstack([weights.ravel(), doubt.ravel(), ends.ravel(), ends.ravel(), terms])
    return Cloud(dict(zip(places, map(np.ravel, values), strict=True)), rows)


def along(
    panels: Panels, member: Indices, integrand: Integrand, cases: Cases, effort: Effort, floor: float
) -> Measured:
    """Return averages along some members' lines, on panels that are split until they resolve the integrand too.

    The integrand is in the lines' own coordinate. An average that does not exist is NaN, and one that is below `floor`
    of its unit is only as exact as one of that size.
    """
    tilted, formulas = integrand.tilt is not ZERO, (integrand.log_size, integrand.factor, integrand.tilt)
    breaks = switches(formulas, panels.line.x)
    if integrand.value is not ZERO and panels.line.x in integrand.centre.free:
        breaks += [integrand.centre - integrand.value + side * FLANK * integrand.spread for side in (-1, 1)]

    def some(part: slice) -> Measured:
        own, base = _holding(panels.take(member[part]), cases.take(part).held), floor * cases.unit[part]

        def weigh(line: Indices, t: Array) -> Weights:
            spend(POINT_COST * t.size)
            log_size, factor, tilt = own.line.values(formulas, line, own.frame.coordinate(line, t))
            # Refinement goes by each integral's own size, so a small one is lifted to the floor, and lowered after.
            log_size = np.fmax(log_size, -np.inf)
            lifted = np.logaddexp(log_size, np.log(base[line, None]))
            logs = np.array([lifted, *[0 * t] * tilted])
            logs, values = np.fmax(logs + tilt, -np.inf), np.ones_like(logs)
            if integrand.factor is not ONE:
                values[0] = np.nan_to_num(1 + np.exp(log_size - lifted) * (factor - 1))
            return Weights(logs, values, ROUNDING * (1 + np.fmin(np.abs(logs), 800)))

        cuts = [Course(own, ZERO).zeros_of(margin) for margin in breaks]
        member_and_t = tuple(map(np.concatenate, zip(*cuts, strict=True))) or None
        logs, values, errors, endless = refined(own, effort, weigh, member_and_t)[1]  # type: ignore[arg-type]
        unit = np.exp(logs[0] - logs[-1]) / values[-1] if tilted else np.exp(logs[0])
        error = errors[0] + (np.abs(values[0]) * errors[-1] / values[-1] if tilted else 0.0)
        missing = endless[-1] if tilted else endless[0] & (integrand.factor is not ONE)
        # Where the integrand is 0 at every node, its unit means nothing.
        nothing = (values[0] == 0) & (errors[0] == 0)
        value, error = (np.where(nothing, 0.0, unit * x) for x in (values[0], error))
        return Measured(np.where(missing, np.nan, value - base), error + 1e-310)

    return in_runs(some, cases.size, LINES_AT_ONCE)


def _holding(panels: Panels, held: dict[Node, Array]) -> Panels:
    """Return the same panels, on lines that hold the cases' own values too."""
    old, frame = panels.line, panels.frame
    line = copy(old)
    line.held, line.size, line._bound = old.held | held, len(frame.centre), {}
    parts = panels.rule, panels.pieces, panels.ladder, panels.log_total, panels.errors, panels.improper
    return Panels(frame._replace(line=line), *parts)


def across(solution: Joint, heading: Node, aim: Aim) -> Rule:
    """Return the rule that averages over lines across the contours of `heading`, each resolved on its own."""

    def rule(integrand: Integrand, cases: Cases) -> Measured:
        in_space = Integrand(*substitute_all(integrand, solution.space.places))
        field, contours = solution.field, placed(heading, solution.space)
        on_lines = Integrand(*_on_lines(tuple(in_space), field.coordinates, moving_for(contours, field)))

        def measure(course: Course, line: Indices, case: Indices) -> Measured:
            own, formulas = cases.take(case), on_lines if course.x is ALONG else in_space
            # A line with little mass needs few digits.
            effort = Effort(0.03 * aim.share, floor=float(course.panels.log_total.max()) - 2, most_panels=MOST_PANELS)
            value, error = along(course.panels, line, formulas, own, effort, aim.floor)
            return Measured(value / own.unit, error / own.unit)

        value, error = solution.average(contours, measure, cases.size)
        return Measured(value * cases.unit, error * cases.unit)

    return rule
