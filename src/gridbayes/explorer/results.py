"""The page's state to what it shows: the sections that `gridbayes fit` prints, and charts."""

import warnings
from typing import Any

from gridbayes.data.numerals import read_number
from gridbayes.data.typed import notes_on
from gridbayes.errors import AccuracyWarning, GridBayesError, LimitError
from gridbayes.explorer.charts import Views, charts_of
from gridbayes.explorer.entries import Entries
from gridbayes.explorer.problems import for_the_page, problem_of
from gridbayes.explorer.state import State, placed
from gridbayes.language.source import Source
from gridbayes.model.outline import outline_of
from gridbayes.posterior.documents.findings import Asked, Findings, gather
from gridbayes.posterior.fitting import fit
from gridbayes.posterior.groups.posterior import GroupPosterior
from gridbayes.posterior.posterior import Posterior
from gridbayes.show.document import Section
from gridbayes.show.table import Table


def results_of(state: State, views: Views) -> dict[str, Any]:
    """Return `problems` and, unless one of them stops the fit, `shown`. Only one thread at a time may call this."""
    refusals: list[GridBayesError] = []
    shown = None
    with warnings.catch_warnings(record=True, action="always", category=AccuracyWarning) as caught:
        try:
            shown = _shown(state, views, refusals)
            shown["warnings"] = list(dict.fromkeys(str(warning.message) for warning in caught))
        except GridBayesError as error:
            refusals.append(error)
        except MemoryError:
            refusals.append(LimitError("There is not enough memory for this. Use less data, or fewer values."))
    return {"shown": shown, "problems": [problem_of(error, state) for error in refusals]}


def _shown(state: State, views: Views, refusals: list[GridBayesError]) -> dict[str, Any]:
    state.check_size()
    outline, entries, decimal = outline_of(Source(state.model)), Entries(state.data), state.decimal or None
    typed = entries.values(decimal)
    # As on the command line, a single fit keeps its closed form for the check.
    method = "auto" if outline.key else "grid"
    posterior = fit(state.model, [entries.dataset(outline.wanted, decimal), typed], method=method)
    model, questions = posterior.model, _sound_questions(posterior, state, refusals)
    asked = Asked(questions, read_number(state.level), state.interval == "hdi")
    findings = gather([posterior], asked, lambda table: Findings(table).add_model(model))
    said = " ".join(model.notes)
    notes = [*findings.notes, *notes_on(typed, [name for name in model.dataset.unused if f"`{name}`" not in said])]
    in_words, *answers = findings.sections
    sections = [*_bayes_table(posterior, notes), *answers, in_words]
    charts = charts_of(posterior, questions, views, notes)
    return {
        "charts": charts,
        "sections": [{"title": title, "parts": list(map(_as_text, parts))} for title, parts in sections],
        "notes": list(map(for_the_page, dict.fromkeys(notes))),
    }


def _sound_questions(posterior: Posterior, state: State, refusals: list[GridBayesError]) -> list[str]:
    """Return the questions that can be read, so that one half typed does not hide the other answers."""
    sound = []
    for text, mark in state.questions:
        try:
            formula = posterior.model.quantity(text).node
            if isinstance(posterior, GroupPosterior):
                for label in posterior.groups.named_in(formula):
                    posterior.groups.number_of(label)
            sound.append(text)
        except GridBayesError as error:
            refusals.append(error if error.place else placed(error, mark))
    return sound


def _bayes_table(posterior: Posterior, notes: list[str]) -> list[Section]:
    structure = posterior.model.structure
    if structure.grouped or {parameter.discrete for parameter in structure.parameters.values()} != {True}:
        return []
    try:
        table = posterior.table()
    except LimitError as error:
        notes.append(error.in_one_line())
        return []
    return [Section("Bayes table", [table.with_notes(note for note in table.notes if note not in notes)])]


def _as_text(part: str | Table) -> str | dict[str, Any]:
    if isinstance(part, str):
        return part
    layout = part.layout(abridge=True)
    notes = [
        note.replace("A saved table has them all", "`gridbayes fit --output` saves them all") for note in layout.notes
    ]
    return layout._replace(notes=notes)._asdict()
