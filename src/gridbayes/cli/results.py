"""Gathering a command's results, and sending them to the screen and to files."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gridbayes.cli.console import show, tell
from gridbayes.cli.values import refuse_options
from gridbayes.errors import IncompleteError, QueryError, Refusal
from gridbayes.posterior.documents.findings import Findings
from gridbayes.show import formats
from gridbayes.show.digits import check_digits
from gridbayes.show.files import FilePath, resolved

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def check_options(options: Namespace) -> None:
    """Refuse options that are sure to fail, before any time goes into a fit."""
    check_digits(options.digits)
    if options.output is not None:
        formats.file_format(options.output)
    if options.plot is None:
        titled = {"report", "handouts"} & _saved(options).keys()
        refuse_options(
            options, ("xlabel",) if titled else ("title", "xlabel"), "labels the picture, and there is no --plot"
        )
        refuse_options(options, ("kind",), "chooses the picture, and there is no --plot")
    else:
        from gridbayes.show.plots import check_plot_name

        check_plot_name(options.plot)
    named: dict[object, str] = {}
    for name, path in _saved(options).items():
        if (other := named.setdefault(resolved(path), name)) != name:
            raise QueryError(f"--{other} and --{name} both name {path}. Give each its own.")


def _saved(options: Namespace) -> dict[str, str]:
    paths = {name: getattr(options, name, None) for name in ("output", "plot", "report", "handouts", "draws")}
    return {name: path for name, path in paths.items() if path is not None}


class Report(Findings):
    """Findings that a command sends out."""

    def deliver(
        self, options: Namespace, sources: Sequence[FilePath], plot: Callable[[], "Axes | Sequence[Axes]"]
    ) -> None:
        """Save the files first, so that a refusal leaves nothing on standard output."""
        document, notes = self.document(), self.distinct_notes
        if options.plot is not None:
            from gridbayes.show.plots import given_axes, save_plot

            save_plot(given_axes(plot(), 1)[0], options.plot, sources=sources)
        if options.output is not None:
            document.save(options.output, sources)
        # On a screen the notes come by standard error, and would otherwise be there twice.
        shown = document._replace(sections=self.sections) if options.format == "text" else document
        show(shown.render(options.format), options.format)
        saved = [f"Saved {path}." for path in _saved(options).values()]
        for note in [*self.context * (options.format == "csv"), *notes, *saved]:
            tell("note", note)
        if any(isinstance(note, Refusal) for note in self.notes):
            raise IncompleteError("Some results are missing. The notes say which, and why.")
