"""The fit that a command line asks for, and what every report of one holds."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from gridbayes.cli import values
from gridbayes.cli.results import Report
from gridbayes.data import load
from gridbayes.data.typed import notes_on
from gridbayes.model.outline import outline_of
from gridbayes.model.texts import source_of
from gridbayes.posterior.fitting import fit, regrid
from gridbayes.show.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Fitted:
    """One posterior, or one for each size of `--grid`. `sources` are the files that output must not replace.

    `also_read` names a column to keep though the model does not use it, since standard input can be read only once.
    """

    def __init__(self, options: Namespace, also_read: str | None = None) -> None:
        model, (files, typed) = values.model_of(options.model), values.data_of(options)
        sizes, ranges = values.grid_sizes(options.grid), values.grid_range(options.range)
        size, outline = next(iter(sizes), None), outline_of(source_of(model))
        data: object = [*files, typed]
        wanted = outline.wanted
        if also_read is not None and also_read not in (*wanted.required, *wanted.optional, *wanted.defined):
            data = load(data, wanted.beside(also_read))
        # A single fit keeps its closed form for the check. Groups have no such check, and pooling gains much by one.
        method = options.method or ("auto" if outline.key else "grid")
        first = fit(model, data, tolerance=options.tolerance, method=method, grid=size, range=ranges)
        self.posteriors = [first, *(regrid(first, size, ranges) for size in sizes[1:])]
        self.sources = [*first.model.dataset.sources, *([model] if isinstance(model, Path) else [])]
        said = " ".join(first.model.notes)
        self._notes = notes_on(typed, [name for name in first.model.dataset.unused if f"`{name}`" not in said])

    def report(self, table: Table, *, questions: bool = False) -> Report:
        """Begin a report with the model in words, and with its own `questions` if they are answered."""
        report = Report(table).add_model(self.posteriors[0].model, questions=questions)
        report.notes += self._notes
        return report

    def plot(self, options: Namespace) -> "Axes":
        from gridbayes.posterior.plotting import plot

        questions = [*self.posteriors[0].parameters, *options.ask] if options.ask else []
        labels = {"title": options.title, "xlabel": options.xlabel}
        return plot(self.posteriors, questions, kind=options.kind, offscreen=True, **labels)[0]
