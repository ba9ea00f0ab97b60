"""What is typed on the command line, as the values that the library takes."""

import math
import os.path
import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from gridbayes.data import File
from gridbayes.data.numerals import read_number
from gridbayes.data.typed import cells
from gridbayes.errors import DataError, ModelError, QueryError
from gridbayes.language.questions import unwrapped
from gridbayes.language.source import did_you_mean
from gridbayes.model.texts import is_bare_name, ready_made

_FILE_OPTIONS = tuple(field.name for field in fields(File) if field.name not in ("path", "columns"))
_READING_OPTIONS = (*_FILE_OPTIONS, "column")
question = unwrapped


def model_of(argument: str) -> str | Path:
    """Return the path that `argument` names, or the argument itself if it is a model's text or a ready-made name."""
    # A file of the user's own wins over a ready-made model, but a folder called `mastery` does not.
    if is_bare_name(argument) and (not _exists(argument) or Path(argument).is_dir()):
        return _ready_made_name(argument)
    if _exists(argument) or re.fullmatch(r"[^~∼=(]*[./\\][^~∼=(]*", argument):
        return Path(os.path.expanduser(argument))  # noqa: PTH111
    return argument


def _ready_made_name(word: str) -> str:
    if word not in (names := ready_made()):
        # The shell may have split a model that had no quotes.
        advice = f'Put a model in quotes: "{word} ~ beta(1, 1); ...". `gridbayes models` lists the ready-made ones.'
        raise ModelError(f"`{word}` is neither a file nor a model. {did_you_mean(word, names, advice)}")
    return word


def data_of(options: Namespace) -> tuple[list[File], dict[str, str | list[str]]]:
    """Return the data files with their reading options, and the values given as `name=value`."""
    typed = [argument for argument in options.data if "=" in argument and not _exists(argument)]
    paths = [argument for argument in options.data if argument not in typed]
    for path in paths:
        if not math.isnan(read_number(path.strip(",[]"))) and not _exists(path):
            raise DataError(f"`{path}` has no name. Write values with no spaces, as in y=17 or y=3,0,2.")
    if not paths:
        refuse_options(options, _READING_OPTIONS, "applies to data files, and none is given")
    reading = {name: getattr(options, name) for name in _FILE_OPTIONS}
    columns = pairs(options.column, "--column", 'correct="Jumlah Benar"')
    files = [File(path, columns=columns, **reading) for path in paths]
    return files, typed_values(typed, options.decimal)


def typed_values(arguments: Iterable[str], decimal: str | None) -> dict[str, str | list[str]]:
    return {name: cells(name, text, decimal) for name, text in pairs(arguments, "The data", "y=17").items()}


def pairs(items: Iterable[str], where: str, example: str) -> dict[str, str]:
    """Return the text after each `name=`."""
    found: dict[str, str] = {}
    for item in items:
        name, equals, text = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise QueryError(f"{where} has `{item}`, which is not a name and a value. Write it like {example}.")
        if name in found:
            raise QueryError(f"{where} gives `{name}` twice. Give it once.")
        found[name] = text
    return found


def number(text: str, where: str) -> float:
    """Return a number typed as 0.25, 25% or 1/4."""
    above, slash, below = text.partition("/")
    divisor = read_number(below) if slash else 1.0
    value = read_number(above) / divisor if divisor and "," not in text else math.nan
    if math.isnan(value):
        raise QueryError(f"{where} has `{text}`, which is not a number. Write it like 0.25, 25% or 1/4.")
    if value == 0 and re.search("[1-9]", above.lower().partition("e")[0]):
        raise QueryError(f"{where} has `{text}`, which is too small for a double. Scale the numbers up.")
    return value


def numbers(text: str, option: str) -> dict[str, float] | list[float]:
    """Return a list typed as `a=0.2,b=0.8`, or with no names as `0.2,0.8`."""
    items = text.split(",")
    if "=" not in text:
        return [number(item, option) for item in items]
    return {name: number(value, option) for name, value in pairs(items, option, "sick=0.01,healthy=0.99").items()}


def grid_sizes(text: str | None) -> list[int]:
    if text is None:
        return []
    sizes = [size.strip() for size in text.split(",")]
    if not all(re.fullmatch("[1-9][0-9]{0,17}", size) for size in sizes):
        raise QueryError(f"--grid is `{text}`. Give a count of points, such as 1000, or several: 10,100,1000.")
    return list(dict.fromkeys(map(int, sizes)))


def grid_range(texts: list[str]) -> tuple[float, float] | dict[str, tuple[float, float]] | None:
    if len(texts) == 1 and "=" not in texts[0]:
        return _ends(texts[0])
    return {name: _ends(text) for name, text in pairs(texts, "--range", "mu=0,10").items()} or None


def refuse_options(options: Namespace, names: Iterable[str], reason: str) -> None:
    """Refuse options that would otherwise be ignored unsaid."""
    for name in names:
        if getattr(options, name) not in (None, "", []) and getattr(options, name) is not False:
            raise QueryError(f"--{name.replace('_', '-')} {reason}. Leave it out.")


def refuse_model_options(options: Namespace) -> None:
    names = ("ask", "tolerance", "grid", "range", *_READING_OPTIONS)
    refuse_options(options, names, "needs a model, and this table has typed numbers")


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 (Path's own raises on text too long for a file name)


def _ends(text: str) -> tuple[float, float]:
    ends = re.split("[,:]", text)
    if len(ends) != 2:
        raise QueryError(f"--range is `{text}`. Give its two ends, as in 0,1.")
    return number(ends[0], "--range"), number(ends[1], "--range")
