"""Every way in which gridbayes refuses, and its one warning."""

import re


class GridBayesError(Exception):
    """A refusal. The message says where the trouble is, what was found and how to mend it."""

    # If the trouble is in a model or a question: its whole text, and where the faulty part starts and ends.
    place: tuple[str, int, int] | None = None

    def in_one_line(self) -> str:
        """Return the message as a note: without the lines that point at the text, which it quotes instead."""
        message = re.sub(r"\n    .*\n +\^+", "", str(self))
        if self.place is not None:
            text, start, end = self.place
            message = message.replace("question: ", f"`{text[start:end]}`: ", 1)
        return " ".join(message.split())


class ModelError(GridBayesError):
    """The model cannot be read, or has no posterior."""


class DataError(GridBayesError):
    """The data cannot be read, or does not suit the model."""


class BadValueError(DataError):
    """A value in the data is missing, or is no finite number. `name` is the model's name for it."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class QueryError(GridBayesError):
    """A question or an option makes no sense for this posterior."""


class LimitError(GridBayesError):
    """The job is past a stated limit, or no digit of its answer can be trusted."""


class UndefinedError(GridBayesError):
    """The quantity does not exist, like the mean of a Cauchy posterior or the evidence under a flat prior."""


class IncompleteError(GridBayesError):
    """A command has given its results, but some of them were refused."""


class Refusal(str):
    """A note that says why some cells of a table have no answer. The command's exit status tells of it."""


class AccuracyWarning(UserWarning):
    """An answer fell short of the tolerance. Its `error` says by how much."""
