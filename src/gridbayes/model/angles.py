"""Parameters that are angles: those whose two ends are the same point."""

import math
from functools import lru_cache

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope
from gridbayes.algebra.node import ONE, Node, in_order
from gridbayes.algebra.program import evaluate
from gridbayes.model.inputs import Inputs
from gridbayes.model.structure import Structure

# Ends that are typed as 0 and 6.28 make a full turn too.
TURN_TOLERANCE = 1e-3


def angles_of(structure: Structure, inputs: Inputs) -> dict[str, tuple[float, float]]:
    """Return the ends of each parameter that goes once round a circle between them, in whatever unit."""
    found = {}
    for name, formulas in _candidates(structure).items():
        low, high, *rates = map(float, evaluate(formulas, inputs))
        if any(math.isclose(abs(rate) * (high - low), math.tau, rel_tol=TURN_TOLERANCE) for rate in rates):
            found[name] = low, high
    return found


@lru_cache(maxsize=128)
def _candidates(structure: Structure) -> dict[str, list[Node]]:
    """Return each bounded parameter's ends, and the radians that a unit of it makes in each sine or direction."""
    drawn = [*(p.prior for p in structure.parameters.values()), *(x.drawn for x in structure.observations)]
    phases = [x.given["mu"].node for x in drawn if x.family == "von_mises"]
    phases += [x.args[0] for x in in_order(f.per_row for f in structure.factors) if x.op in (ops.SIN, ops.COS)]
    # Of a Python likelihood nothing can be seen, so there is only a width of 2π to go by.
    is_opaque = len(structure.targets) > len(structure.outline.targets)
    candidates = {}
    for name, parameter in structure.parameters.items():
        ends = parameter.prior.distribution.support()
        if parameter.discrete or any(x.free or x.columns or x.value in (-math.inf, math.inf) for x in ends):
            continue
        rates = [slope(phase, parameter.leaf) for phase in phases if parameter.leaf in phase.free]
        rates = [rate for rate in rates if not (rate.free or rate.columns)]
        if parameter.prior.family == "von_mises" or is_opaque:
            rates.append(ONE)
        if getattr(parameter.prior.distribution, "is_circular", False):
            rates.append(math.tau / (ends[1] - ends[0]))
        if rates:
            candidates[name] = [*ends, *rates]
    return candidates
