"""Labels that look like code are sent through every output, and read back as that format's own readers would."""

import base64
import csv
import json
import subprocess
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

from gridbayes.cli import run
from gridbayes.show.formats import every_format

LABELS = ["<img src=x onerror=alert(1)>", "=1+1", r"50% & \input{x}", "$x^$", "../x"]
GROUPS = ["fit", "p[name] ~ beta(1, 1); y ~ binomial(9, p[name])", "marks.csv"]
HYPOTHESES = ["table", f"h ~ choice([{', '.join(f'{chr(34)}{label}{chr(34)}' for label in LABELS)}])"]
EXTENSIONS = [module.EXTENSION for module in every_format().values()]
OUTPUTS = [
    *([*command, "--output", f"out{extension}"] for command in (GROUPS, HYPOTHESES) for extension in EXTENSIONS),
    *([*command, "--plot", f"out{extension}"] for command in (GROUPS, HYPOTHESES) for extension in (".svg", ".pdf")),
    [*GROUPS, "--count", "2", "--draws", "out.csv"],
    [*GROUPS, "--title", "".join(LABELS), "--report", "out.html"],
    ["fit", HYPOTHESES[1], "--explain", "--report", "out.html"],
    [*GROUPS, "--handouts", "out"],
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text = ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        assert tag not in ("script", "a")
        assert not any(name.startswith("on") for name in found)
        if tag == "img":
            self.text += of_svg(base64.b64decode(found["src"].removeprefix("data:image/svg+xml;base64,")))

    def handle_data(self, data):
        self.text += data


def of_svg(content):
    """Letters are drawn as outlines, each string after a comment that spells it."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    elements = list(ElementTree.fromstring(content, parser).iter())
    assert not any(str(element.tag).endswith(("img", "script")) for element in elements)
    return " ".join(Page(x.text).text for x in elements if x.tag is ElementTree.Comment)


def of_cells(path, delimiter):
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert not any(cell.startswith("=") for cell in cells)
    return " ".join(cells)


def of_workbook(path):
    with zipfile.ZipFile(path) as book:
        sheets = [ElementTree.fromstring(book.read(name)) for name in book.namelist() if "/sheet" in name]
    assert not any("1+1" in formula.text for sheet in sheets for formula in sheet.iterfind(".//{*}f"))
    return " ".join(map(str, pl.read_excel(path).to_series()))


def program(name, *arguments):
    return subprocess.run([name, *arguments], check=True, capture_output=True, encoding="utf-8").stdout


def of_latex(path):
    program("xelatex", "-halt-on-error", "-no-shell-escape", path)
    return program("pdftotext", "-layout", path.with_suffix(".pdf"), "-")


def of_handouts(folder):
    files = list(folder.iterdir())
    assert len(files) == len(LABELS)
    assert all(file.name[0].isalnum() and not set(file.name) & set("<>=%&\\{}$^/") for file in files)
    texts = [READERS[".html"](file) for file in files]
    assert [sum(label in text for label in LABELS) for text in texts] == [1] * len(LABELS)
    return " ".join(texts)


READERS = {
    "": of_handouts,
    ".csv": lambda path: of_cells(path, ","),
    ".html": lambda path: Page(path.read_text("utf-8")).text,
    ".json": lambda path: str(json.loads(path.read_bytes())).replace("\\\\", "\\"),
    ".md": lambda path: Page(MarkdownIt().enable("table").render(path.read_text("utf-8"))).text,
    ".parquet": lambda path: " ".join(pl.read_parquet(path).to_series()),
    ".pdf": lambda path: program("pdftotext", "-raw", path, "-"),
    ".svg": lambda path: of_svg(path.read_bytes()),
    ".tex": of_latex,
    ".tsv": lambda path: of_cells(path, "\t"),
    ".txt": lambda path: path.read_text("utf-8"),
    ".xlsx": of_workbook,
}


def case(arguments):
    programs = {".pdf": ["pdftotext"], ".tex": ["xelatex", "pdftotext"]}.get(Path(arguments[-1]).suffix)
    marks = [pytest.mark.system(*programs)] if programs else []
    return pytest.param(arguments, marks=marks, id=" ".join([arguments[0], *arguments[-2:]]))


@pytest.mark.parametrize("arguments", [case(arguments) for arguments in OUTPUTS])
def test_labels_stay_text(arguments, tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    pl.DataFrame({"name": LABELS, "y": [4] * len(LABELS)}).write_csv("marks.csv")
    path = Path(arguments[-1])
    assert run(arguments) == 0
    assert {*tmp_path.iterdir(), *folder.iterdir()} == {folder, folder / "marks.csv", folder / path}
    # Typesetting moves spaces about, and a plot leaves out the middle of a long label.
    text = "".join(READERS[path.suffix](path).split())
    shown = [label[:15] if "--plot" in arguments else label for label in LABELS]
    assert [label for label in shown if label.replace(" ", "") not in text] == []
