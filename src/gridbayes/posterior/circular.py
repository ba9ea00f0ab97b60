"""Notes on angles, whose mean, sd and interval along a line mislead when the posterior wraps around the ends."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

from gridbayes.errors import LimitError
from gridbayes.estimate import EPSILON, Estimate
from gridbayes.model.angles import angles_of
from gridbayes.posterior.accuracy import kept_warnings
from gridbayes.show.digits import format_number

if TYPE_CHECKING:
    from gridbayes.posterior.posterior import Posterior

# A note is due once the mean or the sd is off by this share of the circular sd.
MISLEADING = 0.1


def along_a_line(name: str, low: float = -math.pi, high: float = math.pi) -> str:
    return (
        f"`{name}` is an angle, and its mean, sd and quantiles are taken along the line from {low:.4g} to {high:.4g}. "
        "They mislead where it wraps around those ends."
    )


def angle_notes(posterior: "Posterior") -> list[str]:
    """Return a note for each angle that its summary misrepresents, and for each that has a value for every group."""
    notes, structure = [], posterior.model.structure
    for name, (low, high) in angles_of(structure, posterior.model.inputs).items():
        details: str | None = ""
        if not structure.is_grouped(structure.values[name]):
            with kept_warnings(), suppress(LimitError):  # A number that falls short is shown with fewer digits.
                details = _on_the_circle(posterior, name, low, high)
        if details is not None:
            notes.append(along_a_line(name, low, high) + details)
    return notes


def _on_the_circle(posterior: "Posterior", name: str, low: float, high: float) -> str | None:
    """Return the mean direction and the circular sd in words, or None if the plain mean and sd are close to them.

    The circular sd is sqrt(-2 log R), where R is the length of the mean of (cos, sin).
    """
    radians = math.tau / (high - low)
    cos, sin = (posterior[f"{part}(`{name}` * {radians!r})"].mean() for part in ("cos", "sin"))
    length, error = math.hypot(cos, sin), math.hypot(cos.error, sin.error) + EPSILON
    if length <= 100 * error:
        return " On the circle it has no mean direction."
    direction = low + (math.atan2(sin, cos) / radians - low) % (high - low)
    narrowest, sd, widest = (math.sqrt(max(-2 * math.log(length + x), 0)) / radians for x in (error, 0, -error))
    plain = posterior[f"`{name}`"]
    if max(abs(plain.mean() - direction), plain.sd() - widest) <= MISLEADING * widest:
        return None
    mean = format_number(Estimate(direction, math.asin(error / length) / radians))
    spread = format_number(Estimate(sd, max(widest - sd, sd - narrowest)))
    return f" On the circle, its mean direction is {mean} and its circular sd is {spread}."
