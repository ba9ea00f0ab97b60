"""`Posterior.steps`: how belief moved from the prior as the rows came in."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.errors import LimitError, ModelError, Refusal, UndefinedError
from gridbayes.estimate import Array, Estimates
from gridbayes.model.stages import Stages
from gridbayes.posterior.marginal import equal_tails
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.refit import refit
from gridbayes.posterior.summary import default_questions
from gridbayes.show.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 5_000_000
MOST_CURVES, MOST_VALUES = 7, 6
PRIOR = "prior"
_STATISTICS = ("mean", "sd", "median", "low", "high")


class Steps(Table):
    """A row for the prior and for each step after it, or with groups for each step and group."""

    def __init__(self, posterior: Posterior, questions: Sequence[str], by: object, level: float) -> None:
        if any(column.is_remote for column in posterior.model.dataset.columns.values()):
            raise LimitError("Steps need the rows in memory, and they are in a Dask frame. Use its `.compute()`.")
        self._last, self._stages = posterior.refined or posterior, Stages(posterior.model, by)
        self._by, self._level = by if isinstance(by, str) else "step", level
        self._labels, groups = [PRIOR, *self._stages.labels], getattr(posterior, "groups", None)
        self._groups = [] if groups is None else list(groups.labels)
        size, tails = len(self._groups) or 1, equal_tails(level)
        if size * len(self._labels) > MOST_ROWS:
            raise LimitError(f"That makes more than {MOST_ROWS:,} rows, one for each step and group. Use fewer steps.")
        self._events, numbers = events_and_numbers(posterior, [*_usual_questions(posterior), *questions])
        self._prefixes = {name: f"{name} " * (len(numbers) > 1) for name in numbers}
        names = [prefix + x for prefix in self._prefixes.values() for x in _STATISTICS]
        names += [f"P({event})" for event in self._events]
        found, notes = np.full((2, len(names), len(self._labels), size), np.nan), list(posterior.notes)
        for step, label in enumerate(self._labels):
            subject, refusals = "The prior" if step == 0 else f"Step {label}", list[str]()
            try:
                answers = _answers(self._after(step), numbers, self._events, tails, refusals)
                for column, answer in enumerate(answers):
                    found[:, column, step] = np.reshape([answer, getattr(answer, "error", np.nan)], (2, -1))
            except (ModelError, LimitError) as refusal:
                if step == 0 and isinstance(refusal, ModelError):
                    notes.append(f"{subject} has no answers. It is improper.")
                else:
                    words = f"{subject} has no answers. {refusal.in_one_line()}"
                    notes.append(Refusal(words) if isinstance(refusal, LimitError) else words)
            notes += [Refusal(f"{subject} lacks some answers: {refusal}") for refusal in dict.fromkeys(refusals)]
        columns: dict[str, Any] = {self._by: np.repeat(np.array(self._labels, object), size)}
        if groups is not None:
            key = groups.key + "_" * (groups.key in (*columns, *names))
            columns[key] = np.tile(np.array(self._groups, object), len(self._labels))
        columns |= {name: Estimates(*found[:, k].reshape(2, -1)) for k, name in enumerate(names)}
        headings, spreads = dict[str, str](), dict[str, Any]()
        for prefix in self._prefixes.values():
            headings |= {
                prefix + end: f"{prefix}{100 * x:.10g}%" for end, x in zip(("low", "high"), tails, strict=True)
            }
            width = (columns[f"{prefix}high"] - columns[f"{prefix}low"]) / 4
            spreads |= {prefix + statistic: width for statistic in _STATISTICS if statistic != "sd"}
        sources = posterior.model.dataset.sources
        super().__init__(columns, notes=notes, headings=headings, spreads=spreads, sources=sources)

    def parts(self) -> list[Table]:
        """Return the table for reading. With groups, what they share is set apart, so that it is not repeated."""
        whole, model = self.with_notes(()), self._last.model
        asked = {name: [prefix + x for x in _STATISTICS] for name, prefix in self._prefixes.items()}
        asked |= {event: [f"P({event})"] for event in self._events}
        shared = [
            x for q, names in asked.items() if not model.structure.is_grouped(model.quantity(q).node) for x in names
        ]
        if not (self._groups and shared):
            return [whole]
        once = whole.part(range(0, len(self), len(self._groups)), [self._by, *shared])
        return [once, whole.part(range(len(self)), [name for name in self if name not in shared])]

    def _after(self, step: int) -> Posterior:
        return self._last if step == len(self._stages.labels) else refit(self._last, self._stages.after(step))

    def plot(
        self,
        *,
        ax: "Axes | Sequence[Axes] | None" = None,
        title: str = "",
        xlabel: str | None = None,
        offscreen: bool = False,
    ) -> Any:
        """Draw each quantity's median and interval by step, and return the panels. A lone one also gets its curves."""
        from gridbayes.show.plots import given_axes, new_axes, steps, title_figure

        def by_step(name: str) -> Array:
            return np.asarray(self[name]).reshape(len(self._labels), -1)

        lone = next(iter(self._prefixes)) if len(self._prefixes) == 1 and not self._groups else None
        curved = lone is not None and not self._last[lone].discrete
        chances = self._chances(lone) if lone is not None and not curved else {}
        count = (curved or bool(chances)) + len(self._prefixes) + len(self._events)
        axes = new_axes(count, offscreen=offscreen) if ax is None else given_axes(ax, count)
        panels, along = iter(axes), steps.Along(self._labels, self._by if xlabel is None else xlabel, self._groups)
        if lone is not None and curved:
            steps.sharpening(next(panels), lone, self._curves(lone, by_step("low")[:, 0], by_step("high")[:, 0]))
        if chances:
            steps.course(next(panels), along._replace(groups=[*chances]), "probability", np.c_[*chances.values()])
        for name, prefix in self._prefixes.items():
            ends = by_step(f"{prefix}low"), by_step(f"{prefix}high")
            steps.course(next(panels), along, name, by_step(f"{prefix}median"), ends, self._level)
        for event in self._events:
            steps.course(next(panels), along, f"P({event})", by_step(f"P({event})"))
        if title:
            title_figure(axes[0], title)
        return axes if count > 1 else axes[0]

    def _chances(self, name: str) -> dict[str, Array]:
        """Return each value's probability by step, if the values are few enough for a line each."""
        if not np.isfinite(self["median"]).all():
            return {}
        values = np.unique([x[name].quantile(np.linspace(0, 1, 201)) for x in (self._after(0), self._last)]).tolist()
        if len(values) > MOST_VALUES or not np.isfinite(values).all():
            return {}
        rows = [self._after(step)[name].pdf(values) for step in range(len(self._labels))]
        return {f"{name} = {value:g}": column for value, column in zip(values, np.transpose(rows), strict=True)}

    def _curves(self, name: str, lows: Array, highs: Array) -> list[tuple[str, Array, Array]]:
        """Return the density at a few steps, more of them early on, when it changes fastest."""
        last = len(self._labels) - 1
        some = np.arange(last + 1) if last < MOST_CURVES else np.append(0, np.geomspace(1, last, MOST_CURVES - 1))
        shown = [step for step in np.unique(np.round(some).astype(int)).tolist() if np.isfinite(lows[step])]
        # A vague prior would squeeze the later curves into a needle.
        width = highs[last] - lows[last]
        low = max(lows[shown].min() - 0.4 * width, lows[last] - 3 * width)
        high = min(highs[shown].max() + 0.4 * width, highs[last] + 3 * width)
        x, curves = np.linspace(low, high, 301), []
        for step in shown:
            marginal = self._after(step)[name]
            start, end = marginal.quantile([0, 1])
            points = np.unique(np.clip(x, start, end))
            label = PRIOR if step == 0 else f"{self._by} {self._labels[step]}".removeprefix("file ")
            curves.append((label, points, np.asarray(marginal.pdf(points))))
        return curves


def steps(posterior: Posterior, questions: Sequence[str], by: object, level: float) -> Steps:
    return Steps(posterior, questions, by, level)


def _usual_questions(posterior: Posterior) -> list[str]:
    quantities = {question: posterior.model.quantity(question) for question in default_questions(posterior)}
    return [question for question, quantity in quantities.items() if quantity.is_event or not quantity.indirect]


def events_and_numbers(posterior: Posterior, questions: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the conditions among the questions, with one for each label of a text quantity, and the rest."""
    events, numbers = list[str](), list[str]()
    for question in dict.fromkeys(questions):
        quantity = posterior.model.quantity(question)
        if quantity.labels is not None:
            events += [f'{quantity.span.text} == "{label}"' for label in quantity.labels]
        else:
            (events if quantity.is_event else numbers).append(question)
    return list(dict.fromkeys(events)), numbers


def _answers(
    posterior: Posterior, numbers: list[str], events: list[str], tails: list[float], refusals: list[str]
) -> list[Any]:
    """Return a step's columns. A refusal costs only its own, and is added to `refusals`."""

    def attempt(ask: Callable[..., Any], *arguments: object, otherwise: object = np.nan) -> Any:
        try:
            return ask(*arguments)
        except UndefinedError:
            return otherwise
        except LimitError as refusal:
            refusals.append(refusal.in_one_line())
            return otherwise

    def moment(marginal: Any, which: int) -> Any:
        if hasattr(marginal, "moments"):  # One group may have a mean where another has none.
            return Estimates(*marginal.moments)[which]
        return marginal.sd() if which else marginal.mean()

    answers = []
    for marginal in map(posterior.__getitem__, numbers):
        quantiles = attempt(marginal.quantile, [0.5, *tails], otherwise=np.full(3, np.nan))
        answers += [*(attempt(moment, marginal, k) for k in range(2)), *(quantiles[..., k] for k in range(3))]
    return [*answers, *(attempt(posterior.prob, event) for event in events)]
