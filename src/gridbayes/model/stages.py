"""A model whose rows come in a few at a time.

Rows that have not come yet get a weight of 0. So the groups, the labels and any summary such as `mean(x)` are those
of all the data, and the prior is the same at every stage.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gridbayes.data import Column, Dataset, Wanted, load
from gridbayes.errors import DataError, LimitError, QueryError
from gridbayes.estimate import Array, Mask
from gridbayes.language.source import did_you_mean, listed
from gridbayes.model.bound import BoundModel
from gridbayes.model.joining import observing
from gridbayes.model.uses import row_names
from gridbayes.model.weights import weighed

MOST_STAGES = 1000
_ISO_DATE = re.compile(r"\d{4}-(\d\d|W\d\d).*")


class Stages:
    """`labels` names the stages after the prior. `by` is "row", "file", a column of the model, or a label a row."""

    def __init__(self, model: BoundModel, by: object) -> None:
        self._dataset, outline = model.dataset, model.structure.outline
        columns = self._dataset.columns
        statements = observing(outline, columns)
        if not model.structure.parameters:
            raise QueryError("This model has no parameter, so there is no belief to follow step by step.")
        if not statements and model.structure.likelihood:
            raise QueryError("Steps cannot tell the rows of a Python likelihood apart. Use `update` for each batch.")
        if not statements:
            raise QueryError("Steps need an observation, and this model has none. Give it data.")
        used = ([columns[name] for name in sorted(row_names(outline, s) & columns.keys())] for s in statements)
        rows = [next((column for column in some if column.values.ndim), Column(np.array(0.0))) for some in used]
        kept = self._dataset.kept
        self.labels, stages = _by_name(by, rows, self._dataset) if isinstance(by, str) else _by_labels(by, rows, kept)
        if len(self.labels) > MOST_STAGES:
            raise LimitError(
                f"That makes {len(self.labels):,} steps, and the limit is {MOST_STAGES:,}. "
                "Step by file, or by a column with fewer values."
            )
        self._stages = {f"in step {number}": stage for number, stage in enumerate(stages)}
        self._source = weighed(outline.source, zip(statements, self._stages, strict=True))

    def after(self, count: int) -> BoundModel:
        """Return the model with the rows of the first `count` stages."""
        weights = {name: Column(np.array(stage < count, dtype=float)) for name, stage in self._stages.items()}
        return BoundModel(self._source, replace(self._dataset, columns=self._dataset.columns | weights))


def _by_name(by: str, rows: list[Column], dataset: Dataset) -> tuple[list[str], list[Array]]:
    columns = dataset.columns
    if by in columns and columns[by].values.ndim:
        values, labels = columns[by].values, columns[by].labels
        return _by_labels(values if labels is None else np.array(list(labels), object)[values.astype(int)], rows)
    if by == "row":
        count = max(column.values.size for column in rows)
        numbers = [str(number + 1) for number in range(count)]
        return numbers, [np.arange(column.values.size).reshape(column.values.shape) for column in rows]
    if by == "file":
        parts = [[x.source or f"part {k + 1}" for k, x in enumerate(column.origins)] for column in rows]
        names = list(dict.fromkeys(name for some in parts for name in some)) or ["part 1"]
        return names, [
            np.repeat(list(map(names.index, some)), [x.size for x in column.origins]) if some else np.array(0)
            for some, column in zip(parts, rows, strict=True)
        ]
    if by in dataset.unused:
        raise QueryError(f'The model does not use `{by}`, so it was not kept. Give its values: by=data["{by}"].')
    known = ["row", "file", *(name for name, column in columns.items() if column.values.ndim), *dataset.unused]
    raise QueryError(f"The steps cannot go by `{by}`. {did_you_mean(by, known, f'They can go by {listed(known)}.')}")


def _by_labels(given: Any, rows: list[Column], kept: Mask | None = None) -> tuple[list[str], list[Array]]:
    column = load({"by": given}, Wanted(("by",), (), frozenset(["by"]))).columns["by"]
    if kept is not None and kept.shape == column.shape:  # The labels are those of the unobserved rows too.
        column = column.take(np.flatnonzero(kept))
    if sizes := {other.values.size for other in rows if other.values.ndim} - {column.values.size}:
        raise DataError(
            f"The steps have labels for {column.values.size:,} rows, but the model reads {sizes.pop():,}. "
            "Give each row one label."
        )
    labels = list(column.labels or ())
    order = _in_order(labels)
    stage = np.argsort(order)[column.values.astype(int)]
    return [labels[k] for k in order], [stage if other.values.ndim else np.array(0) for other in rows]


def _in_order(labels: Sequence[str]) -> Array:
    """Return the order of the stages: rising for numbers and ISO dates, and else as they first appear."""
    try:
        return np.argsort(np.array(labels, dtype=float), kind="stable")
    except ValueError:
        return np.argsort(labels) if all(map(_ISO_DATE.fullmatch, labels)) else np.arange(len(labels))
