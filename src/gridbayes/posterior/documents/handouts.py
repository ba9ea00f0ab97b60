"""A page for each group.

A page is put together from the group's own row and from words that no data went into. Nothing is taken from the
report and then censored: its previews of the data, its notes and its shared parameters all tell of other groups.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gridbayes.algebra.node import in_order
from gridbayes.errors import DataError, LimitError, QueryError
from gridbayes.estimate import Array
from gridbayes.language.parser import parse_expression
from gridbayes.language.source import Source
from gridbayes.language.syntax import Expression, Line, Name, Requirement, Target, Text, walk
from gridbayes.model.inputs import given_rows
from gridbayes.posterior.documents.findings import MODEL, Asked
from gridbayes.posterior.documents.reporting import FOOTER, MOST_ROWS, Part, drawn, sources_of
from gridbayes.posterior.documents.wording import distribution_words
from gridbayes.posterior.groups.posterior import GroupPosterior
from gridbayes.posterior.groups.summary import group_table
from gridbayes.posterior.plotting.groups import usual_names
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.summary import default_questions
from gridbayes.show.characters import printable
from gridbayes.show.columns import ColumnLike
from gridbayes.show.digits import format_number
from gridbayes.show.file_names import file_names
from gridbayes.show.files import FilePath, refuse_inputs, whole_files
from gridbayes.show.page import Illustrated, Page, is_a_page
from gridbayes.show.table import Layout, Table

MOST_HANDOUTS = 1000
TYPED_DIGITS = 15
ABSENT = "There is no data to go by, so there is no estimate."
_KIND = "handout"


def write_handouts(
    posterior: Posterior, folder: FilePath, questions: Sequence[str], title: str, level: float
) -> dict[str, Path]:
    for question in questions:
        if not is_private(grouped(posterior), question):
            raise posterior.model.quantity(question).span.error(
                "a handout answers only what is asked of each group on its own.",
                "Use a per-group name with no label, and no comparison with other groups or summary of their rows.",
            )
    return save_handouts(posterior, Asked(questions, level), folder, title, sources_of(posterior))


def grouped(posterior: Posterior) -> GroupPosterior:
    """Return the posterior, if it can have handouts."""
    if not isinstance(posterior, GroupPosterior):
        raise QueryError("Handouts are for a model with groups, such as `theta[student]`. Write a report instead.")
    if (count := len(posterior.groups) + len(posterior.groups.absent)) > MOST_HANDOUTS:
        raise LimitError(
            f"There are {count:,} groups, and the limit for handouts is {MOST_HANDOUTS:,}. "
            "Fit one class at a time, or save the table of all groups."
        )
    if (roster := posterior.model.dataset.roster) is not None and roster.in_doubt:
        raise DataError(f"One handout might show the data of several people. {roster.note}")
    return posterior


def is_private(posterior: GroupPosterior, question: str) -> bool:
    """Tell whether a question has an answer for each group, and quotes neither another group nor all of the rows."""
    model, quantity = posterior.model, posterior.model.quantity(question)
    if quantity.indirect is None:
        # The shading of `theta > max(correct) / 20` would show the best mark.
        tells = any(part.columns for part in in_order([quantity.node]))
    else:
        # The node of a prediction has only its parameters, so its text is read.
        named = {name: x.value for name, x in model.structure.outline.questions.items()}
        names = set(_names_in(named.get(question) or parse_expression(Source(question))))
        names = {inner for name in names for inner in (_names_in(named[name]) if name in named else [name])}
        single = [name for name, column in model.dataset.columns.items() if not column.values.ndim]
        tells = quantity.indirect.kind != "prediction" or not names <= {*model.structure.parameters, *single}
    return model.structure.is_grouped(quantity.node) and not tells and not posterior.groups.named_in(quantity.node)


def save_handouts(
    fitted: Posterior, asked: Asked, folder: FilePath, title: str, sources: Iterable[FilePath]
) -> dict[str, Path]:
    """Write every page or none, and return the paths by label. Questions that are not private are left out."""
    posterior, sources = grouped(fitted), list(sources)
    names = file_names([*posterior.groups.labels, *posterior.groups.absent], ".html")
    wanted = dict.fromkeys([*usual_names(posterior), *default_questions(posterior), *asked.questions])
    questions = [question for question in wanted if is_private(posterior, question)]
    formulas = [question for question in questions if posterior.model.quantity(question).indirect is None]

    def is_a_handout(path: Path) -> bool:
        refuse_inputs(path, sources)
        return path.is_file() and is_a_page(path, _KIND)

    with whole_files(folder, names.values(), is_a_handout) as draft:
        tables = {
            question: group_table(posterior, [question], asked.level, asked.hdi)
            .with_digits(asked.digits)
            .with_notes(())
            for question in questions
        }
        guide, (model, settings) = _guide(posterior, asked), _model_words(posterior, questions)
        pictures: dict[bytes, list[Part]] = {}

        def results(number: int, label: str) -> list[Illustrated]:
            data = _own_data(posterior, number)
            # Drawing takes nearly all of the time, and groups with the same data have the same picture.
            if (same := b"".join(values.tobytes() for values in data.values())) not in pictures:
                pictures[same] = drawn([posterior], formulas, group=label)
            return [
                Illustrated("Results", [*_own_answers(posterior, tables, label), *settings, guide]),
                Illustrated("", pictures[same]),
                Illustrated("Data", _shown(posterior, data)),
                Illustrated(MODEL, model),
            ]

        for number, (label, name) in enumerate(names.items()):
            sections = results(number, label) if number < len(posterior.groups) else [Illustrated("Results", [ABSENT])]
            page = Page(label, sections, subtitle=title, footer=FOOTER, kind=_KIND)
            with (draft / name).open("xb") as file:
                file.write(f"{page.render()}\n".encode())
    return {label: Path(folder, name) for label, name in names.items()}


def _own_answers(posterior: GroupPosterior, tables: Mapping[str, Table], label: str) -> list[str | Layout]:
    """Return one group's row of each table: a row for a quantity, and a line for a probability."""
    rows: dict[tuple[str, ...], list[list[str]]] = {}
    lines = []
    for question, table in tables.items():
        quantity = posterior.model.quantity(question)
        row = list(table[table.columns[0]]).index(label)
        header, (cells,), *_ = table.part([row], table.columns[1:]).layout()
        if quantity.is_event or quantity.labels is not None:
            lines += [f"{heading} = {cell}" for heading, cell in zip(header, cells, strict=True)]
        else:
            rows.setdefault(tuple(header), []).append([printable(question), *cells])
    layouts = [Layout(["quantity", *top], body, None, [False, *[True] * len(top)], []) for top, body in rows.items()]
    return [*layouts, *lines]


def _guide(posterior: GroupPosterior, asked: Asked) -> str:
    pooled = f" The estimate also draws on what the data says of every {posterior.groups.key} taken together."
    return (
        f"The mean is the estimate, and the sd its uncertainty. Given the model and the data, the value lies between "
        f"the last two numbers of its row with probability {100 * asked.level:.10g}%."
    ) + pooled * bool(posterior.groups.shared)


def _own_data(posterior: GroupPosterior, number: int) -> dict[str, Array]:
    groups, dataset = posterior.groups, posterior.model.dataset
    names = [*(seen.drawn.name for seen in groups.observations), *dataset.columns]
    shown = set(groups.columns) - set(map(given_rows, dataset.unobserved))
    return {name: dataset.as_given(name)[groups.rows_of(number)] for name in names if name in shown}


def _shown(posterior: GroupPosterior, data: Mapping[str, Array]) -> list[Layout]:
    """Return a group's rows, without any column that names groups, as that of a partner would."""
    cells: dict[str, ColumnLike] = {}
    for name, values in data.items():
        if (labels := posterior.model.dataset.columns[name].labels) is None:
            cells[name] = [None if np.isnan(x) else x for x in values] if np.isnan(values).any() else values
        elif set(posterior.groups.labels).isdisjoint(labels):
            cells[name] = [labels[code] for code in values.astype(np.intp).tolist()]
    tables = [Table(cells, digits=TYPED_DIGITS)] if cells else []
    return [table.layout(abridge=len(table) > MOST_ROWS) for table in tables]


def _model_words(posterior: GroupPosterior, questions: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the statements that a group's results rest on, in words, and the single numbers that they use."""
    structure, groups, columns = posterior.model.structure, posterior.groups, posterior.model.dataset.columns
    outline, said = structure.outline, dict[Line, str]()
    for name, parameter in structure.parameters.items():
        each = f" for each {groups.key}" * (parameter.leaf in structure.grouped)
        said[parameter.prior.statement] = f"{name} is a parameter{each}. Prior: {distribution_words(parameter.prior)}."
    for seen in groups.observations:
        said[seen.drawn.statement] = f"{seen.drawn.name} is observed. Likelihood: {distribution_words(seen.drawn)}."
    said |= {x: f"The log density also has the term {x.value.span.text}." for x in outline.targets}
    said |= {x: f"{name} is derived: {x.value.span.text}." for name, x in outline.definitions.items()}
    said |= {x: f"{name} stands for {x.value.span.text}." for name, x in outline.questions.items() if x.subject}
    labels = {label for column in columns.values() for label in column.labels or ()}

    def singles_out(piece: Expression) -> bool:  # as in `where(student == "Ana", 0.1, 0)`
        return (
            piece.value in labels if isinstance(piece, Text) else isinstance(piece, Name) and piece.name == groups.key
        )

    names = {*questions, *(p.name for p in groups.own), *(seen.drawn.name for seen in groups.observations)}
    names |= {name for x in questions if not structure.has_name(x) for name in _names_in(parse_expression(Source(x)))}
    public, shown = {x for x in said if not any(map(singles_out, walk(x.value)))}, set[Line]()
    while reached := {x for x in public - shown if _bears_on(x, names)}:
        shown |= reached
        names |= {name for x in reached for name in _names_in(x.value)}
    single = [
        f"{name} = {format_number(float(x.values), TYPED_DIGITS)}"
        for name, x in columns.items()
        if name in names and not x.values.ndim and x.labels is None
    ]
    rest = ["The rest of the model is not shown."] * (not shown.issuperset(outline.statements))
    return [*(said[x] for x in said if x in shown), *rest], [f"Settings: {', '.join(single)}."] * bool(single)


def _names_in(expression: Expression) -> list[str]:
    return [piece.name for piece in walk(expression) if isinstance(piece, Name)]


def _bears_on(line: Line, names: Collection[str]) -> bool:
    if isinstance(line, Target | Requirement):
        return any(isinstance(piece, Name) and piece.key for piece in walk(line.value))
    return line.subject is not None and line.subject.name in names
