"""A model said back in words, so that a reader sees which name plays which role and how its numbers were taken."""

from collections.abc import Set
from typing import NamedTuple

from gridbayes.algebra.node import ONE, ZERO, Node, as_number, truth
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.rows import row_sum
from gridbayes.language.syntax import Call, Definition, Expression, Name, walk
from gridbayes.model.bound import BoundModel
from gridbayes.model.defaults import is_value, value_of
from gridbayes.model.draws import Drawn, Given
from gridbayes.model.lowering import Value
from gridbayes.model.questions import is_distribution
from gridbayes.model.structure import Observation

FEW_VALUES = 6
LONGEST_FORMULA = 70

_OPTIONS = {
    "lower": "truncated below at",
    "upper": "truncated above at",
    "censored": "censored (the real value is higher) where",
    "left_censored": "censored (the real value is lower) where",
    "weight": "weighted by",
}
_CENSORED = {"censored": "censored (still running)", "left_censored": "left-censored (failed earlier)"}


class Role(NamedTuple):
    """A name's part: parameter, observed, derived, data, default, question or target. `rows` counts its data."""

    name: str
    role: str
    rows: int | None
    words: str


def roles(model: BoundModel) -> list[Role]:
    """Return every name's role: parameters first, then observations, derived names, other data and questions."""
    structure, outline = model.structure, model.structure.outline
    found = [
        Role(name, "parameter", None, f"{name} is a parameter{_for_each(model, name)}. {prior_words(model, name)}")
        for name in outline.draws
        if name in structure.parameters
    ]
    for observation in structure.observations:
        name = observation.drawn.name
        words = f"{name} is observed ({_values(model, name)}). Likelihood: {distribution_words(observation.drawn)}."
        words += _censoring(model, observation)
        found.append(Role(name, "observed", model.dataset.columns[name].values.size, words))
    for target in outline.targets:
        found.append(Role("target", "target", None, f"The log density also has the term {_formula(target.value)}."))
    for name, definition in outline.definitions.items():
        if not definition.is_default:
            found.append(Role(name, "derived", None, f"{name} is derived: {_formula(definition.value)}."))
    for name, column in model.dataset.columns.items():
        if name not in outline.draws and name not in outline.defaults:
            found.append(Role(name, "data", column.values.size, f"{name} is data ({_values(model, name)})."))
    found += [_default_role(model, name) for name in outline.defaults]
    for name, question in outline.questions.items():
        if question.subject is not None:
            verb = "is predicted from" if is_distribution(question.value) else "stands for"
            found.append(Role(name, "question", None, f"{name} {verb} {_formula(question.value)}."))
    return found


def in_brief(model: BoundModel, *, questions: bool = True) -> list[str]:
    """Return the roles for a reader: the defaults together, and only the formulas that the results rest on.

    `questions` says whether the results include the model's own questions.
    """
    outline, every = model.structure.outline, roles(model)
    values = {x.name: value for x in every if x.role == "default" and (value := _default_value(model, x.name))}
    needed = _needed(model, questions, values.keys() | model.dataset.columns.keys())
    formulas = {x.name for x in every if x.role in ("derived", "question", "default")}
    words = [x.words for x in every if x.name not in formulas or (x.name in needed and x.name not in values)]
    for plain, title in ((True, "Defaults"), (False, "Defaults worked out from the data")):
        if typed := [f"{name}={x}" for name, x in values.items() if is_value(outline.defaults[name]) == plain]:
            words.append(f"{title}: {', '.join(typed)}.")
    return words


def _needed(model: BoundModel, questions: bool, known: Set[str]) -> set[str]:
    """Return the names that the results rest on, short of those behind a name whose value is `known`."""
    outline = model.structure.outline
    asked = {name: x.value for name, x in outline.questions.items()} if questions else {}
    formulas = {name: x.value for name, x in outline.definitions.items() if name not in known} | asked
    needed = {name for name in formulas if name in asked or name not in outline.mentions}
    pending = [x.value for x in outline.statements if not isinstance(x, Definition)] + [formulas[x] for x in needed]
    while pending:
        found = {piece.name for piece in walk(pending.pop()) if isinstance(piece, Name)} - needed
        needed |= found
        pending += [formulas[name] for name in found & formulas.keys()]
    return needed


def _default_role(model: BoundModel, name: str) -> Role:
    default, given = model.structure.outline.defaults[name], model.dataset.columns.get(name)
    formula, value = _formula(default.value), _default_value(model, name)
    if value is None and given is not None:
        return Role(name, "data", given.values.size, f"{name} is data ({_values(model, name)}), in place of {formula}.")
    origin = f", from {formula}" if value and given is None else ""
    return Role(name, "default", None, f"{name} is {value or formula} by default{origin}.")


def _default_value(model: BoundModel, name: str) -> str | None:
    """Return a default's one number or label, unless the data has replaced it."""
    default, given = model.structure.outline.defaults[name], model.dataset.columns.get(name)
    if given is None:
        return _number(model.structure.values[name], model)
    if not is_value(default) or given.values.ndim:
        return None
    own = value_of(default.value, model.dataset.columns)
    same = own.values == given.values and list(own.labels or ()) == list(given.labels or ())
    return _values(model, name) if same else None


def _censoring(model: BoundModel, observation: Observation) -> str:
    """Return how many rows were read each way, since a flag that means the opposite would otherwise pass unseen."""
    given, rows = observation.drawn.given, observation.factor.rows
    flags = {words: as_number(truth(given[key].node)) for key, words in _CENSORED.items() if key in given}
    if not flags:
        return ""
    each = {"exact (failed)": 1 - sum(flags.values(), ZERO), **flags}
    weight = given["weight"].node if "weight" in given else ONE
    totals = [weight * flag if rows is None else row_sum(rows, weight * flag) for flag in each.values()]
    if any(total.free for total in totals):
        return ""
    counts = [
        f"{float(count):,.15g} as {words}" for count, words in zip(evaluate(totals, model.inputs), each, strict=True)
    ]
    return f" Rows read{', by weight' * ('weight' in given)}: {', '.join(counts)}."


def _for_each(model: BoundModel, name: str) -> str:
    key = model.structure.outline.key
    return f" for each {key.name}" if key and model.structure.is_grouped(model.structure.values[name]) else ""


def prior_words(model: BoundModel, name: str) -> str:
    prior = model.structure.parameters[name].prior
    return f"Prior: {distribution_words(prior, model)}{'' if prior.distribution.proper else ' (improper)'}."


def distribution_words(drawn: Drawn, model: BoundModel | None = None) -> str:
    """Return a distribution with the meaning of each argument, as in "normal with mean 0 and sd 10".

    Given the model, an argument that is set by a default is shown by its value.
    """
    options = [f"{words} {_argument(drawn.given[key], model)}" for key, words in _OPTIONS.items() if key in drawn.given]
    family = _choice_words(drawn.statement.value) if drawn.family == "choice" else _family_words(drawn, model)
    return ", ".join([family, *options])


def _argument(given: Given, model: BoundModel | None) -> str:
    defaults = model.structure.outline.defaults if model else {}
    is_set = any(isinstance(piece, Name) and piece.name in defaults for piece in walk(given.expression))
    return (model and is_set and _number(given.node, model)) or _formula(given.expression)


def _number(value: Value, model: BoundModel) -> str | None:
    if not isinstance(value, Node) or value.free or value.columns:
        return None
    return f"{float(evaluate([value], model.inputs)[0]):.6g}"


def _family_words(drawn: Drawn, model: BoundModel | None) -> str:
    arguments = getattr(drawn.distribution, "base", drawn.distribution).arguments
    typed = {argument.role: _argument(drawn.given[argument.name], model) for argument in arguments}
    words = [drawn.family, *(f"{end} {typed.pop(end)}" for end in ("from", "to") if end in typed)]
    # A bare letter, as in beta's `a`, would read as a word of the sentence.
    phrases = [f"{role} {'= ' * (len(role) == 1 or role == value)}{value}" for role, value in typed.items()]
    if phrases:
        words += ["with", " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))]
    return " ".join(words)


def _choice_words(call: Call) -> str:
    typed = dict(zip(("values", "weights"), call.operands, strict=False)) | {k.name: v for k, v in call.keywords}
    chances = f"with weights {_formula(typed['weights'])}" if "weights" in typed else "equally likely"
    return f"one of {_formula(typed['values'])}, {chances}"


def _formula(expression: Expression) -> str:
    text = expression.span.text
    return text if len(text) <= LONGEST_FORMULA else f"{text[: LONGEST_FORMULA - 4].rsplit(' ', 1)[0]} ..."


def _values(model: BoundModel, name: str) -> str:
    column = model.dataset.columns[name]
    values, labels = column.values, column.labels
    if name in model.dataset.unobserved:
        values = values[~model.dataset.unobserved[name]]
    if values.size > FEW_VALUES:
        spread = f"{len(labels):,} labels" if labels else f"from {values.min():.15g} to {values.max():.15g}"
        return f"{values.size:,} rows, {spread}"
    # By index, since a column in a Dask frame cannot be read whole.
    few = values[list(range(values.size))] if values.ndim else [values]
    shown = ", ".join(labels[int(value)] if labels else f"{value:.15g}" for value in few)
    return f"{values.size} row{'s' * (values.size > 1)}: {shown}" if values.ndim else shown
