"""How nodes are laid for several parameters: in which chart, how densely, and how many at the most."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gridbayes.engine.fields.basins import Basins
from gridbayes.engine.fields.chart import LATTICE_REACH, Chart, Guide, turns_for
from gridbayes.engine.fields.lattice import lattice, oblique
from gridbayes.engine.fields.net import Integrand, Lay, Net, Nodes, each_basin
from gridbayes.engine.fields.search import is_generalised_linear
from gridbayes.engine.fields.starts import has_thin_ridges
from gridbayes.estimate import Array, Indices
from gridbayes.model.log_concavity import concave_parameters
from gridbayes.work import TooManyNodesError, dot, in_parallel

GROWTH = 3.0  # of a lattice's nodes, from one level to the next
# The log of a tolerance, and the spacing that reaches it for a density that is not far from normal.
SPACINGS = ([-13, -10, -6, -4], [0.3, 0.38, 0.6, 0.92])
WIDEST_SPACING = 1.3
SURVEY_DENSITY = (1.6, 0.02)
FAR_SLACK = 1e3
OVERGROWTH = 5  # how many times its usual nodes a slice may take
NODES_AT_ONCE = 60_000
# The share of the tolerance that a lattice may leave outside, by its axes. In few of them a wide margin costs little.
LEFT_OUT = {1: 1e-4, 2: 1e-3, 3: 1e-2, 4: 0.3, 5: 0.3}
SCATTERED_REACH = 7.0
FEW_ROWS = 30
# One set of nodes may take this many evaluations of a row. A point costs as much as this many rows besides its own.
ROW_BUDGET, ROWS_FOR_A_POINT = 2.5e9, 150
TWO_AXIS_SHARE = 0.04
# A thin ridge or a seam has its aliases along one direction, which all replicates may share. The worst that was
# measured is 12 times their disagreement.
RUGGED_SAFETY_FACTOR = 15.0
# In a plane the replicates share an oblique alias, which the thin end of a bent ridge can follow.
# The worst that was measured is 14 times their disagreement.
CURVED_SAFETY_FACTOR = 20.0
BLURRED = 64  # The ridges of this many rows add up to a smooth hill.
# A chart is fitted afresh, up to so many times, while the replicates on it disagree by more than this.
MOST_REFITS, POOR_FIT = 5, 3e-3


# From an integrand, its axes and a number of slices, to what `each_basin` gives for them, and the nodes' caution.
LayEach = Callable[[Integrand, int, int], tuple[Array, Array, Array, float]]


class Purpose(NamedTuple):
    """What nodes are for: how many scattered ones to start with, how many points each stands for, and the most."""

    scattered: int
    points_each: int
    most: int


SURVEY = Purpose(8192, 8, 600_000)
CLOUD = Purpose(65_536, 1, 4_500_000)
SLICES = Purpose(16_384, 30, 1_100_000)
LINES = Purpose(2048, 150, 140_000)


def _turned(integrand: Integrand, basin: Indices, t: Array) -> tuple[Array, Array]:
    return integrand(basin, dot(oblique(len(t)), t))


class Plan(NamedTuple):
    """`order` is that in which the chart bends the axes. `fits_poorly` says that no chart was found to suit."""

    basins: Basins
    tolerance: float
    on_lattice: bool
    order: Indices
    fits_poorly: bool = False

    @property
    def has_ridges(self) -> bool:
        field = self.basins.field
        return self.on_lattice and has_thin_ridges(field.terms, field.coordinates) and field.rows < BLURRED

    @property
    def safety_factor(self) -> float:
        """What the disagreement of a lattice's replicates is multiplied by, beyond what suits a smooth hill."""
        field = self.basins.field
        if self.on_lattice and len(field.axes) == 2 > len(concave_parameters(field.space.block)):
            return CURVED_SAFETY_FACTOR
        is_bent = len(field.axes) == 3 and not is_generalised_linear(field.space.block)
        is_rugged = self.has_ridges or (self.on_lattice and (is_bent or self.fits_poorly or self.basins.partitions))
        return RUGGED_SAFETY_FACTOR if is_rugged else 1.0

    def chart(self, guide: Guide | None, first: Array | None = None, last: Array | None = None) -> Chart:
        peaks = self.basins.peaks
        turns = turns_for(peaks.root, self.order, first, last)
        return Chart(peaks, turns, guide, LATTICE_REACH if self.on_lattice else SCATTERED_REACH)

    def cloud(self, chart: Chart, lay: Lay) -> tuple[Net, Guide]:
        """Return nodes over all the axes."""
        field, places = self.basins.field, []

        def integrand(basin: Indices, t: Array) -> tuple[Array, Array]:
            height, noise, u = chart.log_density(field, basin, t)
            places.append(u)
            return height, noise

        net, u = lay(integrand, len(field.axes)), np.hstack(places)
        if self.basins.partitions or self.basins.left_out:
            seams = self.basins.seam_errors(net.nodes.basin, u, net.weights) + self.basins.left_out
            net = Net(net.nodes._replace(noise=net.nodes.noise + seams))
        return net, Guide(net.nodes.basin, u, net.weights, net.nodes.replicate)

    def most(self, purpose: Purpose) -> int:
        field = self.basins.field
        # In two axes, nested panels are quicker than a large lattice.
        budget = ROW_BUDGET if len(field.axes) > 2 else TWO_AXIS_SHARE * ROW_BUDGET * field.size**0.8
        return min(purpose.most, int(min(budget, ROW_BUDGET) / (field.rows + ROWS_FOR_A_POINT) / purpose.points_each))

    def _density(self, tolerance: float, level: float, size: int) -> tuple[float, float]:
        """Return a lattice's spacing, and the share of the mass that it may leave out."""
        # The error of the rule falls like exp(-constant / spacing), or faster for a density close to normal.
        spacing = np.interp(np.log10(tolerance), *SPACINGS) * GROWTH ** (-level / size)
        return min(spacing, WIDEST_SPACING), min(tolerance * LEFT_OUT[size] / 8.0**level, 0.01)

    def layer(self, level: int, purpose: Purpose) -> Lay:
        """Return what lays nodes over all the basins, at one level of refinement."""
        field, log_masses, most = self.basins.field, self.basins.peaks.log_mass, self.most(purpose)
        boosts = self.basins.boosts
        log_masses = np.minimum(log_masses + boosts, log_masses.max())

        def lay(integrand: Integrand, size: int) -> Net:
            if not self.on_lattice:
                from gridbayes.engine.fields.scatter import scatter

                return Net(scatter(integrand, log_masses, size, int(purpose.scattered * 4.0**level), most))
            spacing, share = SURVEY_DENSITY if purpose is SURVEY else self._density(self.tolerance, level, size)
            # Where nodes cost less than the calls that lay them, a first lattice may as well be fine enough for most.
            if size == len(field.axes) == 2 and field.size == 1 and field.rows < FEW_ROWS:
                spacing *= 0.62
            if size > 3 and self.safety_factor > 1:  # Ridges tend to lie along the very aliases that replicates share.
                integrand = partial(_turned, integrand)
            nodes = lattice(integrand, log_masses, size, spacing, share, most, boosts=boosts)
            return Net(nodes._replace(caution=nodes.caution * self.safety_factor))

        return lay

    def slicer(self, level: int, basin: int, far: bool = False) -> LayEach:
        """Return what integrates slices through one basin. Light basins and `far` slices get fewer nodes."""
        log_masses = self.basins.peaks.log_mass
        shares = np.exp(log_masses - log_masses.max())
        effort, most = shares[basin] ** 0.7, int(self.most(SLICES) / min(shares.sum(), 4))
        size = len(self.basins.field.axes) - 1
        far &= size > 1  # Along one axis, nodes cost less than the calls that lay them.
        tolerance = min(self.tolerance / effort * (FAR_SLACK if far else 1), 0.03)
        # A quantile in a tail asks more of the slices than a mean does of the cloud.
        level_there = level - far * (1 + (size > 2)) + (0.6 if size == 1 else 0.25 * (size > 2 and self.on_lattice))
        scattered = max(int(SLICES.scattered * 4.0**level_there * effort), 256)
        each = int(3_000 * 4 ** (size - 2) * GROWTH**level_there) if self.on_lattice else scattered
        if each > most:
            raise TooManyNodesError

        def some(integrand: Integrand, size: int, count: int) -> Nodes:
            if self.on_lattice:
                spacing, share = self._density(tolerance, level_there, size)
                share = min(10 * share, 0.01) if size == 3 else share
                return lattice(integrand, np.zeros(count), size, spacing, share, OVERGROWTH * each * count, apart=True)
            from gridbayes.engine.fields.scatter import scatter

            return scatter(integrand, np.zeros(count), size, scattered * count, 2 * scattered * count)

        def lay(integrand: Integrand, size: int, count: int) -> tuple[Array, Array, Array, float]:
            def group(start: int) -> tuple[Array, Array, Array, float]:
                nodes = some(lambda k, t: integrand(k + start, t), size, min(step, count - start))
                return *each_basin(nodes, min(step, count - start)), nodes.caution

            step = max(1, int(NODES_AT_ONCE / each))
            *parts, cautions = zip(*in_parallel(group, range(0, count, step), least=2), strict=True)
            logs, ratios, errors = map(np.concatenate, parts)
            return logs, ratios, errors, cautions[0]

        return lay

    @property
    def bends(self) -> bool:
        """Whether the chart is worth fitting. A lattice in two axes is cheaper than the fit."""
        return len(self.basins.field.axes) > 2 or not self.on_lattice

    def first_cloud(self) -> tuple["Plan", Net, Guide]:
        """Return the first nodes, in a chart fitted to a rough survey, and the plan with the order that suited."""
        plan, guide, lay = self, None, self.layer(0, SURVEY)
        for attempt in range(0 if not self.bends else 1 if self.on_lattice else 10):
            plan = plan._reordered(guide) if guide is not None and attempt in (2, 5) else plan
            net, guide = plan.cloud(plan.chart(guide), lay)
            if attempt >= 3 and (net.weights**2).sum() * len(net.weights) < 1.6:
                break
        best = (plan, *plan.cloud(plan.chart(guide), self.layer(0, CLOUD)))
        latest = best
        for _ in range(MOST_REFITS * self.bends):
            if best[1].roughness < POOR_FIT * self.safety_factor:
                break
            plan = latest[0]._reordered(latest[2])
            latest = (plan, *plan.cloud(plan.chart(latest[2]), self.layer(0, CLOUD)))
            # Mass that one cloud found and another missed is really there, however well the other's replicates agree.
            found_more = latest[1].log_total > best[1].log_total + 3 * best[1].roughness
            lost_some = latest[1].log_total < best[1].log_total - 3 * (best[1].roughness + latest[1].roughness)
            best = latest if found_more or (latest[1].roughness < best[1].roughness and not lost_some) else best
        plan, net, guide = best
        if net.roughness < POOR_FIT * self.safety_factor:
            return best
        # The least rough of several poor clouds is so partly by chance.
        plan = plan._replace(fits_poorly=True)
        return plan, Net(net.nodes._replace(caution=net.caution * plan.safety_factor / self.safety_factor)), guide

    def _reordered(self, guide: Guide) -> "Plan":
        """Return the plan with whichever axis put first, or last, lets the chart fit best."""
        orders = [
            np.insert(np.delete(self.order, k), place, self.order[k])
            for k in range(len(self.order))
            for place in (0, len(self.order) - 1)
        ]
        plans = [self, *(self._replace(order=order) for order in np.unique(orders, axis=0))]
        if len(self.basins.cell) > 4:
            return self
        return plans[
            int(
                np.nan_to_num(
                    [plan.chart(guide).looseness - 0.02 * (plan is self) for plan in plans], nan=np.inf
                ).argmin()
            )
        ]
