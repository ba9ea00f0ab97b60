"""How large a file may be. A small one can unpack to a great deal, so its cells are counted before they are read."""

from gridbayes.errors import DataError, LimitError

MOST_BYTES = 2**31
MOST_CELLS = 200_000_000
# The readers of workbooks and JSON need several times the memory for each cell.
MOST_UNPACKED_BYTES = 2**30
MOST_JSON_BYTES = 2**28
MOST_SLOW_CELLS = 30_000_000


def check_size(source: str, size: int, most: int, kind: str) -> None:
    if size > most:
        raise LimitError(f"{source} holds more than {most / 2**20:,g} MiB, the limit for {kind}. Split it.")


def check_cells(source: str, rows: int, columns: int, most: int) -> None:
    if rows * columns > most:
        raise LimitError(
            f"{source} spans {rows:,} rows and {columns:,} columns, which is past the limit of {most:,} cells. "
            "Remove stray cells and columns that the model does not use, or split the file."
        )


def damaged(source: str, error: BaseException) -> DataError:
    """Return the refusal of a file that its format's library gave up on."""
    cause = str(error).partition("\n")[0]
    return DataError(f"{source} cannot be read ({cause:.120}). Save it again as CSV, xlsx, Parquet or JSON.")
