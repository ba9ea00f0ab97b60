"""A report to hand on: a fit's findings on one page, with what was read, pictures and further checks."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np

from gridbayes import __version__
from gridbayes.errors import GridBayesError
from gridbayes.estimate import Estimates
from gridbayes.model.bound import BoundModel
from gridbayes.posterior.documents.findings import CHECK, MODEL, Asked, Findings, gather
from gridbayes.posterior.groups.posterior import GroupPosterior
from gridbayes.posterior.plotting import _suitable, plot
from gridbayes.posterior.plotting.groups import usual_names
from gridbayes.posterior.plotting.request import Request
from gridbayes.posterior.posterior import Posterior
from gridbayes.show.digits import format_number
from gridbayes.show.files import FilePath, extension_of, whole_file
from gridbayes.show.page import Illustrated, Listing, Page, Picture
from gridbayes.show.plots import picture
from gridbayes.show.table import SCREEN_ROWS, Layout, Table

# A longer table is abridged: this many rows already print on twenty pages.
MOST_ROWS = 1000
MOST_NAMES = 20
# A model of more lines goes at the end, so that the answers stay on the first page.
SHORT_TEXT = 6
FOOTER = f"Made with gridbayes {__version__}."

Part = str | Table | Layout | Picture | Listing


def write_report(
    posterior: Posterior, path: FilePath, questions: Sequence[str], title: str, level: float, hdi: bool
) -> None:
    check_report_name(path)
    asked, model = Asked(questions, level, hdi), posterior.model
    findings = gather([posterior], asked, lambda table: Findings(table).add_model(model))
    save_report([posterior], asked, findings, path, title, sources_of(posterior))


def sources_of(posterior: Posterior) -> list[FilePath]:
    """Return what may be the files of the data and of the model."""
    return [*posterior.model.dataset.sources, posterior.model.structure.outline.source.name]


def check_report_name(path: FilePath) -> None:
    extension_of(path, (".html", ".htm"))


def save_report(
    posteriors: Sequence[Posterior],
    asked: Asked,
    findings: Findings,
    path: FilePath,
    title: str,
    sources: Iterable[FilePath],
) -> None:
    """Write the findings that `gather` gave for these posteriors, with the sections that only a report has."""
    posterior, model = posteriors[-1], posteriors[-1].model
    # Opened first, so that a path that cannot be written costs no plotting.
    with whole_file(path, sources) as file:
        said = {section.title: section.parts for section in findings.sections}
        answers = [
            Illustrated(heading, [shown for part in parts for shown in _within_bounds(part, asked.digits)])
            for heading, parts in findings.sections
            if heading not in (MODEL, CHECK)
        ]
        checks = said.get(CHECK, ())
        text = model.structure.outline.source.text.strip()
        is_short = text.count("\n") < SHORT_TEXT
        sections = [
            Illustrated(MODEL, [*said[MODEL], *[Listing(text)] * is_short]),
            Illustrated("What was read", _what_was_read(model)),
            *answers,
            Illustrated("Bayes table", [] if asked.explain else _bayes_table(posterior, asked.digits)),
            Illustrated("Plots", _pictures(posteriors, asked.questions)),
            Illustrated("Checks", [_accuracy(posterior, findings), *filter(None, [" ".join(map(str, checks))])]),
            Illustrated("Notes", [_without_folders(note, model) for note in findings.distinct_notes]),
            Illustrated("The model as written", [Listing(text)] * (not is_short)),
        ]
        page = Page(title or _title(posterior), sections, footer=FOOTER, kind="report")
        file.write(f"{page.render()}\n".encode())


def _title(posterior: Posterior) -> str:
    if not posterior.parameters:
        return "Evidence for a model"
    return f"{'Posterior' if posterior.model.structure.likelihood else 'Prior'} of {_in_words(posterior.parameters)}"


def _in_words(names: Sequence[str]) -> str:
    *first, last = [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES:,} more"] if len(names) > MOST_NAMES else names
    return f"{', '.join(first)} and {last}" if first else last


def _what_was_read(model: BoundModel) -> list[str]:
    """Return a sentence for each source of data. A file goes by its name alone, since its folders are private."""
    dataset, outline = model.dataset, model.structure.outline
    runs: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for name, column in dataset.columns.items():
        for origin in column.origins:
            runs[origin.source, origin.size][name] = None
    lines = [
        f"{PurePath(source).name or 'Given directly'}: {size:,} row{'s' * (size != 1)} of {_in_words(list(names))}."
        for (source, size), names in runs.items()
    ]
    if single := [name for name, x in dataset.columns.items() if not x.origins and name not in outline.defaults]:
        lines.append(f"Single values: {_in_words(single)}.")
    if dataset.unused:
        lines.append(f"In the data, but not used: {_in_words(dataset.unused)}.")
    if dataset.sources and not runs:  # A Python model reads its columns itself.
        lines.insert(0, f"Read from {_in_words([path.name for path in dataset.sources])}.")
    return lines


def _without_folders(note: str, model: BoundModel) -> str:
    origins = (origin for column in model.dataset.columns.values() for origin in column.origins)
    for folder in sorted({PurePath(origin.source).parent for origin in origins} - {PurePath()}, reverse=True):
        note = note.replace(f"{folder}{os.sep}", "")
    return note


def _within_bounds(part: str | Table, digits: int) -> list[Part]:
    """Return a part as it is, or a very long table abridged, after a table of how its numbers are spread."""
    if isinstance(part, str) or len(part) <= MOST_ROWS:
        return [part]
    ranks = {"lowest": 0.0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "highest": 1.0}
    spread = {}
    for name in part:
        if isinstance(column := part[name], Estimates) and (known := np.count_nonzero(~np.isnan(column))):
            rows = np.argsort(np.asarray(column))[[round(rank * (known - 1)) for rank in ranks.values()]]
            spread[name] = column[rows]
    abridged = part.layout(abridge=True)
    headings = dict(zip(part, abridged.header, strict=True))
    across = Table({"": list(ranks), **spread}, headings=headings, digits=digits)
    return [
        f"Over all {len(part):,} rows, with each column ranked on its own:",
        across,
        "The first and last rows:",
        abridged,
    ]


def _bayes_table(posterior: Posterior, digits: int) -> list[Part]:
    """Return the Bayes table, if the model has one that is short enough to read."""
    try:
        table = posterior.table()
    except GridBayesError:
        return []
    own_notes = [note for note in table.notes if note not in posterior.notes]
    return [table.with_digits(digits).with_notes(own_notes)] if len(table) <= SCREEN_ROWS else []


def _pictures(posteriors: Sequence[Posterior], questions: Sequence[str]) -> list[Part]:
    """Return the picture that suits the model, and curves for the parameters and questions that it lacks."""
    posterior, model = posteriors[0], posteriors[0].model
    if not posterior.parameters:
        return []
    quantities = {text: model.quantity(text) for text in (*model.structure.outline.questions, *questions)}
    asked = [text for text, quantity in quantities.items() if quantity.indirect is None and quantity.node.free]
    if isinstance(posterior, GroupPosterior):
        of_each = [text for text in asked if model.structure.is_grouped(quantities[text].node)]
        shared = [name for name in posterior.parameters if model.structure.values[name] not in model.structure.grouped]
        single = [text for text in asked if text not in of_each]
        events = [text for text in of_each if quantities[text].is_event]
        # Side by side, forests are too narrow for a page.
        others = [[text] for text in of_each if text not in (*events, *usual_names(posterior))]
        wanted = [[*usual_names(posterior), *events] * bool(events), *others, *filter(None, [shared, single])]
    else:
        kind = _suitable(Request(posteriors, [], None, "", None, True))
        # A corner has each parameter's curve on its diagonal.
        curves = asked if kind == "corner" else [*posterior.parameters, *asked]
        wanted = [*[[]] * (kind != "curves"), *filter(None, [curves])]
    return [part for subjects in wanted for part in drawn(posteriors, list(dict.fromkeys(subjects)))]


def drawn(posteriors: Sequence[Posterior], questions: Sequence[str], group: str | None = None) -> list[Part]:
    """Return a picture, or a sentence on why there is none: the numbers are worth handing on without it."""
    try:
        axes = plot(posteriors, questions, offscreen=True, group=group)
    except GridBayesError as refusal:
        # A refusal about one group may quote the data of another.
        return [f"There is no plot: {str(refusal).splitlines()[0]}"] * (group is None)
    return [Picture(picture(axes[0], ".svg"), f"A plot of {_in_words(questions or posteriors[0].parameters)}")]


def _accuracy(posterior: Posterior, findings: Findings) -> str:
    if posterior.refined:
        return "The refined rows show only the digits that their numerical errors support. The grid's are as computed."
    tables = filter(None, [findings.table, findings.record.get("overall")])
    errors = [x for table in tables for name, x in table.fields().items() if name in {f"{y}_error" for y in table}]
    largest = max((np.nanmax(field, initial=0.0) for field in errors if field.dtype.kind == "f"), default=0.0)
    bound = f" The largest such error is about {format_number(float(largest), 1)}." if 0 < largest < np.inf else ""
    return f"No sampler was used. Numbers show only the digits that their numerical errors support.{bound}"
