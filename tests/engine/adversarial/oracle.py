"""Answers with an error of their own, from the same posterior on grids of different spacing."""

import numpy as np

from ..reference import UnsureError
from ..reference_several import Known

SPACINGS = (1.23, 1.0)
CLOSER_SPACING = 0.71
# As shares of an answer's scale: what rounding may cost, and the largest error at which the oracle still vouches.
ROUNDING = 1e-9
VOUCHED = 1e-3


class Oracle:
    """`solve` gives a `Solution` for a spacing.

    Raises:
        UnsureError: If the grids disagree on the evidence, or mass lies at the end of an axis.
    """

    def __init__(self, solve):
        self.solve, self.solutions = solve, [solve(spacing) for spacing in SPACINGS]
        self.know(lambda solution: solution.log_evidence, scale=0.1)

    @property
    def finest(self):
        return self.solutions[-1]

    def know(self, read, scale=1.0):
        """Return what `read` finds in the finest solution. Its doubt is twice the range over all of them."""
        values = [float(read(solution)) for solution in self.solutions]
        doubt = 2 * np.ptp(values) + ROUNDING * scale + 1e-12 * abs(values[-1])
        if not doubt <= VOUCHED * scale + 1e-11 * abs(values[-1]):
            raise UnsureError
        return Known(values[-1], doubt)

    def look_closer(self):
        """Add a third grid, since two can agree by chance. Only a disputed answer pays for it."""
        if len(self.solutions) == len(SPACINGS):
            self.solutions.append(self.solve(CLOSER_SPACING))
