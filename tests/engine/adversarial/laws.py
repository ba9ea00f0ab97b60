"""Marginal laws as the oracle finds them. None knows its error, which shows only between two grids."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy import optimize, special

from ..reference import UnsureError

# The most that an axis's last node may hold of the mass and the variance.
END_SHARE = 1e-10
# No draw should ever fall in a tail with this mass.
UNSEEN_TAIL = 1e-13
# Peaks whose log heights are closer than this may fairly be taken for a tie, at the loosest tolerance.
TIE = 0.05


class Moments:
    """A mixture whose parts are known only by their means and sds."""

    has_cdf = False

    def __init__(self, masses, means, sds=0.0):
        self.masses, self.means, self.sds = masses, means, sds

    def mean(self):
        return np.sum(self.masses * self.means)

    def sd(self):
        return np.sqrt(np.sum(self.masses * ((self.means - self.mean()) ** 2 + self.sds**2)))

    def cdf(self, x):
        raise UnsureError

    def quantile(self, level):
        # By Cantelli's inequality, levels from 0.01 to 0.99 lie within 10 sds.
        low, high = self.mean() - 10 * self.sd(), self.mean() + 10 * self.sd()
        return optimize.brentq(lambda x: self.cdf(x) - level, low, high, xtol=1e-12 * self.sd())

    def mode(self):
        raise UnsureError

    def allows(self, draws):
        """Say of each draw whether it could have come from this law. This is Chebyshev's inequality."""
        return np.abs(draws - self.mean()) <= self.sd() / np.sqrt(UNSEEN_TAIL)


class NormalMixture(Moments):
    has_cdf = True

    def cdf(self, x):
        return np.sum(self.masses * special.ndtr((x - self.means) / self.sds))

    def allows(self, draws):
        reach = -special.ndtri(UNSEEN_TAIL) * self.sds
        return (draws >= np.min(self.means - reach)) & (draws <= np.max(self.means + reach))


class Listed(Moments):
    """A discrete law, whose values ascend."""

    has_cdf = True

    def cdf(self, x):
        return np.sum(self.masses[self.means <= x])

    def quantile(self, level):
        below = np.cumsum(self.masses)
        if np.any(np.abs(below - level) < 1e-2):
            raise UnsureError
        return self.means[np.searchsorted(below, level)]

    def mode(self):
        if np.sum(self.masses > self.masses.max() * np.exp(-TIE)) > 1:
            raise UnsureError
        return self.means[np.argmax(self.masses)]

    def allows(self, draws):
        return np.isin(draws, self.means[self.masses > 0])


class Gridded(Moments):
    """A continuous law, from its masses at indices that are `spacing` apart. Those left out have none."""

    has_cdf = True

    def __init__(self, masses, axis, indices, spacing):
        values, self.slopes = axis.at(indices)
        super().__init__(masses, values)
        self.axis, self.indices, self.spacing = axis, indices, spacing
        shares = masses * (1 + ((values - self.mean()) / self.sd()) ** 2)
        if not max(shares[0], shares[-1]) < END_SHARE:
            raise UnsureError

    def _mass_below(self, index):
        """Integrate the sinc series through the masses, which converges exponentially as the trapezoid rule does."""
        return np.sum(self.masses * (0.5 + special.sici(np.pi * (index - self.indices) / self.spacing)[0] / np.pi))

    def cdf(self, x):
        return self._mass_below(self.axis.index_of(x))

    def quantile(self, level):
        index = optimize.brentq(lambda index: self._mass_below(index) - level, self.indices[0], self.indices[-1])
        return float(self.axis.at(index)[0])

    def mode(self):
        heights = np.log(self.masses / self.slopes)
        near_top = np.flatnonzero(heights > heights.max() - 1)
        if near_top[0] < 4 or near_top[-1] >= len(heights) - 4:
            raise UnsureError
        peaks = sorted(self._peak(heights, k) for k in near_top if heights[k] == heights[k - 1 : k + 2].max())
        if len(peaks) > 1 and peaks[-1][0] - peaks[-2][0] < TIE:
            raise UnsureError
        return float(self.axis.at(peaks[-1][1])[0])

    def _peak(self, heights, node):
        """Return the height and the index of the peak beside a node, from a polynomial through nine nodes."""
        around, index = slice(node - 4, node + 5), self.indices[node]
        if not np.isfinite(heights[around]).all():
            raise UnsureError
        curve = Polynomial.fit(self.indices[around], heights[around], 8)
        turns = curve.deriv().roots()
        index = turns[np.argmin(np.abs(turns - index))].real
        return curve(index), index

    def allows(self, draws):
        tails = np.minimum(np.cumsum(self.masses), np.cumsum(self.masses[::-1])[::-1])
        first, last = np.flatnonzero(tails > UNSEEN_TAIL)[[0, -1]]
        return (draws >= self.means[max(first - 1, 0)]) & (draws <= self.means[min(last + 1, len(tails) - 1)])
