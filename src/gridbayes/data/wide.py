"""Sheets with a column for each question, to rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from gridbayes.data.columns import Column, Origin
from gridbayes.data.labels import encode_texts
from gridbayes.data.numerals import read_number
from gridbayes.data.part import Part, cell_words
from gridbayes.data.questions import Layout, Question, Questions, numbered, position_of, question_at
from gridbayes.data.request import DAY, QUESTION, STUDENT, File, Wanted, listing, option
from gridbayes.data.spellings import Reading
from gridbayes.data.table import Table
from gridbayes.errors import DataError
from gridbayes.estimate import Array


def as_laid_out(table: Table, layout: Layout, wanted: Wanted, file: File, notes: list[str]) -> Table:
    """Return an export with only its students' rows, and with the columns `student` and `date` if they are wanted."""
    if layout.not_data:
        found = table.cells.select(pl.any_horizontal(pl.col(pl.String).str.contains(f"(?i)^({layout.not_data})$")))
        table = table.without(np.flatnonzero(found.to_series().fill_null(False).to_numpy()), "is no student's", notes)
    headers = list(table.headers)
    ways = ([position_of(pattern, headers) for pattern in way] for way in layout.student)
    pieces = next(([at for at in way if at is not None] for way in ways if None not in way), [])
    if pieces and wanted.reading(STUDENT, file):
        names = pl.select(pl.concat_str(map(table.text, pieces), separator=" ")).to_series()
        table = replace(table, headers=["" if at in pieces else header for at, header in enumerate(headers)])
        table = table.with_column(STUDENT, names.str.replace(*layout.turn) if layout.turn else names)
    days = [at for pattern in layout.date if (at := position_of(pattern, headers)) is not None]
    if days and wanted.reading(DAY, file):
        table = table.with_column(DAY, table.text(days[0]).str.replace(r"[T\s,]+\d\d?:\d\d.*|^-$", ""))
    return table


def out_of(question: Question, points_row: Table | None, decimal: str | None) -> float:
    """Return what a column's header, or a row such as `Points Possible`, says that it is out of. Else NaN."""
    text = question.points or (points_row.text(question.position)[0] if points_row is not None else "")
    return next((x for mark in decimal or ".," if np.isfinite(x := read_number(text, mark))), np.nan)


class Marks:
    """A wide sheet's cells, with a column for each question, and what each cell is out of, where that is said."""

    def __init__(
        self, table: Table, questions: Questions, readings: dict[int, Reading], points_row: Table | None, part: Part
    ) -> None:
        self._table, self._name, self._layout, self._part = table, questions.name, questions.layout, part
        self._questions, self._readings, points = list[Question](), list[Reading](), list[Array]()
        for question in questions.each:
            reading, stated = readings[question.position], out_of(question, points_row, part.file.decimal)
            own = np.array([stated]) if reading.out_of is None else np.nan_to_num(reading.out_of, nan=stated)
            # A question that is worth nothing, such as the one that asks for a name, is not marked.
            if (own > 0).any() or not (own == 0).any():
                self._questions.append(question)
                self._readings.append(reading)
                points.append(own)
        if not points:
            raise DataError(f"{table.source}: no question is worth any marks. Give the quiz an answer key.")
        # The points have a single row, unless they are in the cells.
        self._marks, self._points = (
            np.array([x.values for x in self._readings]).T,
            np.array(np.broadcast_arrays(*points)).T,
        )
        if self._layout.unanswered:
            skipped = [table.text(x.position).is_in(self._layout.unanswered).to_numpy() for x in self._questions]
            self._marks[np.column_stack(skipped) & np.isfinite(self._marks).any(axis=1, keepdims=True)] = 0

    def add_to_part(self, origin: Origin, wanted: Wanted) -> None:
        """Add the marks as counts for each row, or as a row for each cell if the model goes question by question."""
        part, name, trials = self._part, self._name, wanted.trials_of(self._name)
        place = Column(self._marks[:, 0], None, (origin,))
        for question, reading in zip(self._questions, self._readings, strict=True):
            texts = self._table.text(question.position) if reading.problems else None
            part.add_problems(name, self._table.headers[question.position], place, reading, texts)
        unit = self._count_up(place, is_binary=name in wanted.binary) if trials or name in wanted.binary else ""
        asked = wanted.reading(QUESTION, part.file)
        asked = None if asked in part.columns else asked
        filled = ~np.isnan(self._marks)
        if trials and not asked:
            attempted = np.where(filled.any(axis=1), 1.0, np.nan)
            # Marks such as 0.1 add up to a whole number only once they are rounded.
            for own, cells in ((name, self._marks), (trials, self._points)):
                part.add_numbers(
                    own, Column(np.where(filled, cells, 0).sum(axis=1).round(9) * attempted, None, (origin,))
                )
            right, most = (np.nansum(part.columns[own].values) for own in (name, trials))
            how = f"`{name}` counts a row's {unit}, out of `{trials}`: {right:,.10g} of {most:,.10g} in all"
        else:
            self._row_for_each_cell(origin, trials, asked)
            how = f"Each filled cell is one value of `{name}`"
        part.implied |= {trials} if trials else set()
        part.notes += self._notes(how, int((~filled & filled.any(axis=1, keepdims=True)).sum()), origin)

    def _count_up(self, place: Column, *, is_binary: bool) -> str:
        """Settle what one trial is, a question or a mark, and return its name."""
        marks, points = self._marks, np.nan_to_num(self._points, nan=1.0)
        filled, several = np.isfinite(marks), len(self._questions) > 1
        is_odd = filled & ((marks < 0) | (marks > points))
        for at in np.flatnonzero(is_odd.any(axis=0)):
            rows, header = np.flatnonzero(is_odd[:, at]), self._table.headers[self._questions[at].position]
            most, advice = np.broadcast_to(self._points, marks.shape)[rows[0], at], "Correct it."
            if np.isnan(most):
                most, advice = (
                    1,
                    "Write 0, 1 or nothing, or say what a question is out of in its header, as in `q1 /5`.",
                )
            self._part.faults.add(
                rows, cell_words(place, header, marks[:, at], f"is not between 0 and {most:g}"), advice
            )
        # Ten points for one right answer are not ten trials, and a tool that scales a quiz to 10 makes each worth 0.83.
        are_equal_shares = points.min() == points.max() and (points.max() == 1 or points.max() % 1 > 0)
        if is_binary or (several and (are_equal_shares or (~filled | (marks == 0) | (marks == points)).all())):
            self._marks, self._points = marks / np.where(points > 0, points, 1), np.ones(1)
            return "right answers"
        self._points = points
        return "marks"

    def _row_for_each_cell(self, origin: Origin, trials: str | None, asked: str | None) -> None:
        part, kept = self._part, ~np.isnan(self._marks)
        kept[~kept.any(axis=1), 0] = True  # One row stands for an absence.
        rows, questions = kept.nonzero()
        origins = (origin.take(rows),)
        part.columns = {name: Column(x.values[rows], x.labels, origins) for name, x in part.columns.items()}
        part.clues = {header: cells.take(rows) for header, cells in part.clues.items()}
        forms = {reading.form for reading in self._readings if np.isfinite(reading.values).any()}
        if len(forms) > 1:
            raise DataError(
                f"{part.source}: some of the wide columns hold {max(forms)}, and some do not. Make them alike."
            )
        part.add_numbers(self._name, Column(self._marks[kept], None, origins), next(iter(forms), ""))
        if trials:
            part.add_numbers(trials, Column(np.broadcast_to(self._points, kept.shape)[kept], None, origins))
        if asked:
            labels = encode_texts([question.label for question in self._questions])[1]
            part.columns[asked] = Column(questions.astype(float), labels, origins).take(np.arange(len(rows)))

    def _notes(self, how: str, blanks: int, origin: Origin) -> list[str]:
        table, labels = self._table, [question.label for question in self._questions]
        first, last = listing(labels[:1]), listing(labels[-1:])
        read = first if len(labels) == 1 else f"{len(labels):,} columns, {first} to {last}"
        kind = f"read as {self._layout.title}, with " if self._layout.title else "read "
        people = len(origin.names.labels or ()) if origin.names and self._layout.headers else len(table)
        rows = f"{len(table):,} row{'s' * (len(table) > 1)}" + f" for {people:,} names" * (people < len(table))
        notes = [f"{table.source}: {kind}{rows} and marks in {read}. {how}."]
        if blanks:
            notes[0] += f' A blank means "not attempted", not wrong (blank cells: {blanks:,}).'
        taken, stems = set(labels), {own[0] for own in map(numbered, labels) if own}
        others = (question_at(at, header).label for at, header in enumerate(table.headers))
        if alike := [x for x in others if x not in taken and (own := numbered(x)) and own[0] in stems]:
            pattern = f"{alike[0].rstrip('0123456789')}*={self._name}"
            left = f"{listing(alike)} {'was' if len(alike) == 1 else 'were'} not read"
            notes.append(f"{table.source}: {left}. To read all such columns, give `{pattern}` to {option('wide')}.")
        return notes
