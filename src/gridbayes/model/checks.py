"""Refusing data that does not suit a model, with the statement, the row and the value."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import TRUE, equal
from gridbayes.algebra.node import Node, apply, as_number
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.rows import ROW_ALL, distinct_rows, row_sum
from gridbayes.data import Dataset
from gridbayes.errors import DataError, GridBayesError
from gridbayes.language.source import Span, closest, did_you_mean, listed
from gridbayes.language.syntax import Call, Items, Name, Operation, walk
from gridbayes.model.factors import Condition
from gridbayes.model.inputs import Inputs, given_rows, rows_of
from gridbayes.model.lowering import Lowering, column_names
from gridbayes.model.outline import Outline
from gridbayes.model.summaries import SUMMARIES
from gridbayes.model.texts import example_names

# Stricter than for an observation, because leaving a default alone is the usual thing to do.
NEAR_DEFAULT = 0.8
MOST_LISTED = 12


def check_names(outline: Outline, dataset: Dataset) -> list[str]:
    """Refuse names that are missing from the data, and return notes on those that are merely suspicious."""
    columns, unused = dataset.columns, dataset.unused
    # What a ready-made model observes must never turn into a parameter.
    observed = [name for name in example_names(outline.source) if name in outline.draws]
    needed = [*outline.wanted.required, *observed, *_summarised_draws(outline, columns)]
    if missing := [name for name in needed if name not in columns]:
        raise _not_given(missing, outline, dataset)
    if not (columns.keys() - outline.defaults.keys() or unused):
        return []
    for name in (name for name in outline.defaults if unused and name not in columns):
        if (similar := closest(name, unused, NEAR_DEFAULT)) and similar not in outline.wanted.defined:
            raise outline.defaults[name].subject.span.error(
                f"`{name}` is not in the data, but `{similar}` is, and nothing uses it.",
                f"Did you mean `{name}`? If not, give `{name}` a value too, or leave `{similar}` out.",
            )
    observes = bool(outline.targets) or any(name in columns for name in outline.draws)
    notes = [
        f"The data's `{name}` is not used, because the model defines `{name}` itself."
        for name in unused
        if name in outline.wanted.defined
    ]
    # Observations usually come last, so the last name is the likeliest to be the misspelt one.
    unobserved = [name for name in reversed(outline.draws) if name not in columns] if unused or not observes else []
    for name in sorted(unobserved, key=lambda name: closest(name, unused) is None):
        similar, idle = closest(name, unused), name not in outline.uses
        if (idle and (similar or not observes)) or (similar and not observes):
            advice = f"The data has {listed([*columns, *unused])}."
            advice += " To see the prior alone, give no data." if outline.key is None else ""
            raise outline.draws[name][0].subject.span.error(
                f"`{name}` is not in the data" + ("." if observes else ", so this model observes nothing."),
                f"The data has an unused column `{similar}`. Did you mean that?" if similar else advice,
            )
        if similar:
            notes.append(f"`{name}` is a parameter, because the data has no `{name}`. Its `{similar}` is not used.")
    if not observes:
        notes.append("The model observes none of the data, so these results describe the prior.")
    return notes


def _summarised_draws(outline: Outline, columns: Container[str]) -> list[str]:
    """Return the names before a `~` that a default in use reads as in `mean(y)`, and so cannot be parameters."""
    pieces = (piece for name, x in outline.defaults.items() if name not in columns for piece in walk(x.value))
    summaries = (x for x in pieces if isinstance(x, Call) and x.function.name in SUMMARIES and len(x.operands) == 1)
    return [x.name for summary in summaries for x in walk(summary) if isinstance(x, Name) and x.name in outline.draws]


def _not_given(missing: list[str], outline: Outline, dataset: Dataset) -> GridBayesError:
    name, has, guide = missing[0], [*dataset.columns, *dataset.unused], _guide(outline)
    if guide or name in outline.draws or (outline.key is not None and name == outline.key.name):
        problem, known, advice = "not in the data", dataset.unused, f"Give {listed(dict.fromkeys(missing))} as data."
    else:
        problem = "neither in the data nor defined in the model"
        known = (*dataset.unused, *outline.draws, *outline.definitions)
        advice = f"Give it as data, or give it a prior: `{name} ~ ...`."
        advice += f' If it is a label, put it in quotes: "{name}".' * _looks_like_a_label(name, outline)
    advice += f" The data has {listed(has)}." if has else ""
    use = outline.mentions.get(name) or outline.draws[name][0].subject
    return use.span.error(f"`{name}` is {problem}.", did_you_mean(name, known, advice) + guide)


def _guide(outline: Outline) -> str:
    """Return where to read about a ready-made model's data. Its user cannot mend a fault in the model's text."""
    if not example_names(outline.source):
        return ""
    return f"\n`gridbayes models {outline.source.name}` says what data it needs. `--column` renames a file's column."


def _looks_like_a_label(name: str, outline: Outline) -> bool:
    """Say whether a name stands where text could: in a list, or on one side of `==` or `!=`."""
    pieces = (piece for statement in outline.statements for piece in walk(statement.value))
    holders = (x for x in pieces if isinstance(x, Items) or (isinstance(x, Operation) and x.operator in ("==", "!=")))
    return any(isinstance(part, Name) and part.name == name for holder in holders for part in holder.operands)


def check_columns(lowering: Lowering, inputs: Inputs) -> None:
    """Refuse columns of unequal length that are used together, and labels that a column never holds."""
    for span, names in lowering.alongside:
        if len({inputs.columns[name].shape for name in names}) > 1:
            lengths = ", ".join(f"`{name}` has {len(inputs[name]):,} rows" for name in names)
            advice = "Columns in one statement go row by row. Give them one length, or make one a single number."
            raise span.error(f"the columns differ in length: {lengths}.", advice, DataError)
    refuse_stand_ins(lowering.summarised, inputs)
    for name, text in lowering.mentions:
        labels = inputs.columns[name].labels
        assert labels is not None
        if text.value not in labels:
            some = [labels[position] for position in range(min(len(labels), 1000))]
            advice = did_you_mean(text.value, some, f"It holds {listed(some)}.")
            raise text.span.error(f"`{name}` is never `{text.value}` in the data.", advice, DataError)


def refuse_stand_ins(uses: Iterable[tuple[Span, str]], inputs: Inputs) -> None:
    for span, name in uses:
        if given_rows(name) in inputs.columns:
            raise span.error(f"`{name}` is missing in some rows.", "Put a number in its place.", DataError)


def absent_numbers(outline: Outline, lowering: Lowering, inputs: Inputs) -> list[str]:
    """Return a note for each number that a column is compared with but never holds.

    Unlike a missing label, this is not refused, since `censored=status == 0` is right for data with no such row too.
    """
    # A requirement lists the values that are allowed, and not those that are expected.
    required = {piece.span for requirement in outline.requirements for piece in walk(requirement.value)}
    equalities = [x for x in lowering.equalities if x.span not in required]
    counts = [row_sum(rows_of(column_names([x.column])[0]), as_number(equal(x.column, x.number))) for x in equalities]
    absent = [x for x, count in zip(equalities, evaluate(counts, inputs) if counts else (), strict=True) if not count]
    notes = (
        f"`{x.span.text}` is never {value_text(x.number, inputs, 0)} in the data. It holds {_held(x.column, inputs)}."
        for x in absent
    )
    return list(dict.fromkeys(notes))


def _held(column: Node, inputs: Inputs) -> str:
    (values,) = evaluate([distinct_rows(as_number(column))], inputs)
    distinct = np.unique(values)
    if len(distinct) > MOST_LISTED:
        return f"{len(distinct):,} values, from {distinct[0]:.15g} to {distinct[-1]:.15g}"
    return listed(f"{value:.15g}" for value in distinct).replace("`", "")


def check_values(conditions: tuple[Condition, ...], inputs: Inputs) -> None:
    if inputs.totals is not None:  # Rows that passed before an update are not looked at again.
        by_row = [condition for condition in conditions if condition.holds.columns]
        passed = _tried(tuple(x._replace(holds=apply(ROW_ALL, x.holds)) for x in by_row), inputs)
        done = {condition.holds for condition, holds in zip(by_row, passed, strict=True) if holds}
        conditions = tuple(condition for condition in conditions if condition.holds not in done)
    for condition, holds in zip(conditions, _tried(conditions, inputs), strict=True):
        if not (holds.all() if holds.ndim else holds):
            counted = TRUE if condition.rows is None else condition.rows
            (broken,) = evaluate([apply(ops.AND, apply(ops.NOT, condition.holds), counted)], inputs)
            if broken.any():
                raise _breach(condition, inputs, int(broken.argmax()), int(broken.sum()) if holds.ndim else 1)


def _tried(conditions: tuple[Condition, ...], inputs: Inputs) -> list[Any]:
    try:
        return evaluate([condition.holds for condition in conditions], inputs)
    except GridBayesError as error:  # An operation such as `seq` refuses without knowing where it was typed.
        if len(conditions) == 1:
            raise conditions[0].span.error(str(error), kind=type(error)) from None
        return [_tried((condition,), inputs)[0] for condition in conditions]


def _breach(condition: Condition, inputs: Inputs, row: int, count: int) -> GridBayesError:
    shown = [value_text(part, inputs, row) for part in condition.shown]
    names = column_names(condition.shown[:1]) or column_names([condition.holds])
    place = f"in {inputs.columns[names[0]].place(row)}, " if names else ""
    advice = f"{count - 1:,} more {'row has' if count == 2 else 'rows have'} this fault." if count > 1 else ""
    from_data = any(part.value is None and not part.free for part in condition.shown)
    advice = f"{condition.advice} {advice}".strip()
    return condition.span.error(place + condition.problem.format(*shown), advice, DataError if from_data else None)


def value_text(part: Node, inputs: Inputs, row: int) -> str:
    """Return the value of a node in one row as the user would type it, or its range if it rests on a parameter."""
    if part.free:
        return f"always between {part.range.low:g} and {part.range.high:g}"
    (values,) = evaluate([part], inputs)
    value = float(values[row] if np.ndim(values) else values)
    labels = inputs.columns[part.name].labels if part.name in inputs.columns else None
    if labels is not None:
        return f"`{labels[int(value)]}`"
    return "not a number" if np.isnan(value) else f"{value:.15g}"
