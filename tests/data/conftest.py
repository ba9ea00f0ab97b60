import pytest
import xlsxwriter

from gridbayes.data import File, load
from tests.data.reading import QUIZ, wanted_by


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="quiz.csv"):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


@pytest.fixture
def read(saved):
    """Read a file's content, or a path, as a model or a `Wanted` asks."""

    def read(content, model=QUIZ, **options):
        return load(File(saved(content) if isinstance(content, str | bytes) else content, **options), wanted_by(model))

    return read


@pytest.fixture
def workbook(tmp_path):
    """Write sheets whose tables start at B3. `finish` is given the book before it is closed."""

    def workbook(finish=None, **sheets):
        path = tmp_path / "quiz.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd", "nan_inf_to_errors": True}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(at + 2, 1, row)
            if finish:
                finish(book)
        return path

    return workbook
