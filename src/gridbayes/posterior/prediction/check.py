"""`Posterior.check`: a table of how surprising each observed row is, and its picture."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.data.columns import Column, Origin
from gridbayes.errors import QueryError
from gridbayes.estimate import Estimates
from gridbayes.language.source import listed
from gridbayes.model.lowering import column_names
from gridbayes.posterior.accuracy import warn
from gridbayes.posterior.marginal import equal_tails
from gridbayes.posterior.prediction.presentation import cells_of, outline_of, rough_quantiles, rows_of
from gridbayes.posterior.prediction.surprise import KEEP_ADVICE, Surprise, exact_enough
from gridbayes.show.digits import format_number
from gridbayes.show.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gridbayes.posterior.posterior import Posterior

MOST_NAMED, MOST_DRAWN = 5, 60
_NUMBERS = ("at_most", "at_least", "p_value")


class Check(Table):
    """A row for each observed value, with its place in the prediction that the rest of the data makes for it.

    Attributes:
        verdict: What the table comes to, in sentences. They are its first notes too.
    """

    def __init__(self, posterior: "Posterior", level: float, leave_out: bool) -> None:
        equal_tails(level)
        if not posterior.model.structure.observations:
            raise QueryError(
                "The model observes nothing with `~`, so there is no row to check. A likelihood that is written in "
                "Python or with `target +=` has no distribution to predict rows from."
            )
        self._posterior, self._threshold, self._leave_out = posterior, round(1 - level, 15), leave_out
        parts = [self._columns_of(part) for part in self._parts]
        names = [name for name in parts[0] if all(name in part for part in parts)]
        columns = {name: _joined([part[name] for part in parts]) for name in names}
        self.verdict = [sentence for part in self._parts for sentence in self._in_words(part)]
        super().__init__(
            columns,
            notes=[*self.verdict, *self._cautions()],
            headings={"at_most": "P(at most)", "at_least": "P(at least)", "p_value": "p-value", "surprising": ""},
            importance=-np.nan_to_num(columns["p_value"], nan=1.0),
            sources=posterior.model.dataset.sources,
        )

    @cached_property
    def _parts(self) -> list[Surprise]:
        posterior, tolerance = exact_enough(self._posterior)
        return [
            Surprise(posterior, tolerance, seen, self._leave_out) for seen in posterior.model.structure.observations
        ]

    def __getstate__(self) -> dict[str, Any]:
        # Compiled programs do not pickle. A picture that needs them works them out again.
        return {name: value for name, value in vars(self).items() if name != "_parts"}

    def _columns_of(self, part: Surprise) -> dict[str, Any]:
        predictive, name, several = part.predictive, part.seen.drawn.name, len(self._parts) > 1
        member, rows = predictive.of_row, rows_of(predictive)
        column = part.column
        value = cells_of(column.labels, np.broadcast_to(self._posterior.model.dataset.as_given(name), member.shape))
        ours = ("observed", "source", "row", "value", "surprising", *_NUMBERS)
        (at_most, at_least), p = map(Estimates, *part.tails[:, :, member]), Estimates(*part.p_values)[member]
        side = np.where(np.isnan(at_least) | (at_most < at_least), 1, 2) if column.labels is None else 3
        return {
            **({"observed": np.full(len(member), name, object)} if several else {}),
            **_places(column, len(member)),
            **{key + "_" * (key in ours): cells for key, cells in rows.items() if key != name},
            "value": value,
            **({"at_most": at_most, "at_least": at_least} if column.labels is None else {}),
            "p_value": p,
            "surprising": np.array(["", "low", "high", "rare"], object)[side * (p + p.error < self._threshold)],
        }

    def _in_words(self, part: Surprise) -> list[str]:
        name, member, threshold = part.seen.drawn.name, part.predictive.of_row, self._threshold
        p = Estimates(*part.p_values)[member]
        # Whole weights count rows. Others discount them, and each row is still one value.
        counted = (part.weights == np.round(part.weights)).all()
        weights = np.where(np.isnan(p), 0.0, part.weights[member] if counted else 1.0)
        count, low = int(weights.sum()), int(weights[p + p.error < threshold].sum())
        if count == 0:
            return []
        if len(member) == count == 1:
            verdict = "is surprising" if low else "is not surprising"
            return [f"The value of `{name}` {verdict}: its p-value is {format_number(p[0], 3)}."]
        chance = f"{threshold * count:,.{int(threshold * count < 10)}f}"
        sentences = [
            f"{low:,} of {count:,} values of `{name}` {'has' if low == 1 else 'have'} a p-value below {threshold:g}. "
            f"Chance alone gives {'at most ' * part.predictive.discrete}about {chance}."
        ]
        # So small a p-value turns up among all the rows only with the threshold's own probability.
        if len(odd := np.flatnonzero((p + p.error) * count < threshold)):
            column, worst = part.column, odd[np.argsort(np.asarray(p)[odd], kind="stable")[:MOST_NAMED]]
            places = "; ".join(column.place(row) or f"row {row + 1}" for row in worst.tolist())
            more = f"; and {len(odd) - len(worst):,} more" * (len(odd) > len(worst))
            sentences.append(f"Too far out for chance, even among so many: {places}{more}.")
        return sentences

    def _cautions(self) -> list[str]:
        notes = []
        if not self._leave_out:
            notes.append("Each row helped to make its own prediction, so it looks less surprising than it is.")
        if unknown := [x.seen.drawn.name for x in self._parts if np.isnan(x.p_values.value[x.weights > 0]).any()]:
            notes.append(
                f"Some p-values of {listed(unknown)} are undefined: without the row, the posterior is improper or "
                "out of reach. " + KEEP_ADVICE
            )
        if any(part.hidden.any() for part in self._parts):
            notes.append("A censored row has only the probability of the side that it is known to lie on.")
        for part in self._parts:
            if (part.p_values.error > 2 * (tolerance := part.predictive.tolerance)).any():
                reason = "the posterior rests too much on single rows for them to be divided out"
                warn(f"The errors of some p-values of `{part.seen.drawn.name}` are above {tolerance:g}: {reason}.")
        return notes

    def plot(
        self,
        *,
        ax: "Axes | Sequence[Axes] | None" = None,
        title: str = "",
        xlabel: str | None = None,
        offscreen: bool = False,
    ) -> Any:
        """Draw the data against its prediction, and return the axes: a list, if several statements observe data."""
        from gridbayes.show.plots import given_axes, new_axes, title_figure

        count = len(self._parts)
        axes = new_axes(count, offscreen=offscreen) if ax is None else given_axes(ax, count)
        for part, panel in zip(self._parts, axes, strict=False):
            self._draw(part, panel, title * (count == 1), xlabel if panel is axes[0] else None)
        if title and count > 1:
            title_figure(axes[0], title)
        return axes if count > 1 else axes[0]

    def _draw(self, part: Surprise, ax: "Axes", title: str, xlabel: str | None) -> None:
        from gridbayes.show.plots import checks
        from gridbayes.show.plots.forest import LEVELS, MOST_NAMED

        predictive, drawn, name = part.predictive, part.subject.drawn, part.seen.drawn.name
        member, p = predictive.of_row, np.add(*part.p_values)[predictive.of_row]
        data = checks.Data(part.values[member], part.weights[member], part.hidden[member], p, self._threshold)
        if not len(rows := np.flatnonzero(data.weights > 0)):
            raise QueryError(f"Every row of `{name}` has weight 0, so there is nothing to draw.")
        if np.isnan(p[rows]).all():
            raise QueryError(f"No row of `{name}` can be predicted from the others, so there is nothing to draw.")
        counts = column_names([drawn.given["weight"].node]) if "weight" in drawn.given else []
        others = {key: x for key, x in rows_of(predictive).items() if key not in (name, *counts) and (x != x[0]).any()}
        if not others and not part.hidden.any():
            # A lone row is set against the prediction that was made without it, as in the table.
            lone = self._leave_out and len(member) == 1
            whole = (part.refits.get(0) or predictive) if lone else predictive.alone(member[rows[0]])
            x, density = outline_of(whole, data.values[rows])
            words = (
                "predicted without it" if lone else "posterior predictive",
                title,
                name if xlabel is None else xlabel,
            )
            if not predictive.discrete:
                return checks.plot_density(ax, x, density, data.take(rows), *words)
            seen = part.column.labels
            names = seen and [seen[int(code)] if code >= 0 else "any other" for code in x]
            return checks.plot_counts(ax, x, density, data.take(rows), names, *words)
        key, along = next(iter(others.items()), ("", member))
        is_name = along.dtype == object and len(member) <= MOST_NAMED and len(set(along)) == len(member)
        if not is_name and (len(others) != 1 or along.dtype == object or part.hidden.any()):
            key, along = "row", np.arange(1.0, len(member) + 1) + _places(part.column, len(member))["row"][0] - 1
        rows = rows if is_name else rows[np.argsort(along[rows], kind="stable")]
        even = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_DRAWN)).round().astype(np.intp)]
        shown = np.union1d(even, rows[np.argsort(p[rows], kind="stable")[: MOST_DRAWN // 6]])
        key += f" ({len(shown)} of {len(rows):,} rows, with the most surprising)" * (len(shown) < len(rows))
        marks = None
        if drawn.labels is not None:
            data, name = data._replace(values=part.tails[0, 0, member]), f"probability of the observed {name}"
        else:
            marks, divided = np.empty((len(shown), len(LEVELS))), ~np.isin(member[shown], list(part.refits))
            marks[divided] = rough_quantiles(predictive, member[shown[divided]], LEVELS)
            for k in np.flatnonzero(~divided):
                rest = part.refits[member[shown[k]]]
                marks[k] = np.nan if rest is None else rough_quantiles(rest, np.zeros(1, dtype=np.intp), LEVELS)
        return checks.plot_rows(
            ax, along[shown], marks, data.take(shown), title, key if xlabel is None else xlabel, name
        )


def _places(column: Column, count: int) -> dict[str, Any]:
    """Return the rows' numbers as their owner counts them, and their sources if there are several."""
    origins = column.origins if sum(origin.size for origin in column.origins) == count else (Origin(count),)
    numbers = [x.skipped + np.arange(1, x.size + 1) if x.numbers is None else x.numbers for x in origins]
    if len(origins) == 1:
        return {"row": numbers[0]}
    sources = np.array([origin.source or f"table {k + 1}" for k, origin in enumerate(origins)], object)
    return {"source": np.repeat(sources, [origin.size for origin in origins]), "row": np.concatenate(numbers)}


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], Estimates):
        return Estimates(np.concatenate(columns), np.concatenate([column.error for column in columns]))
    mixed = len({column.dtype for column in columns}) > 1
    return [cell for column in columns for cell in column.tolist()] if mixed else np.concatenate(columns)
