"""Options that several commands share."""

import argparse
from collections.abc import Callable, Collection
from typing import Any

from gridbayes.language.questions import unwrapped
from gridbayes.show.digits import DEFAULT_DIGITS

FORMATS = ("text", "json", "csv", "markdown", "latex")


def add_model(parser: argparse.ArgumentParser, count: str | None) -> None:
    parser.add_argument(
        "model", metavar="MODEL", nargs=count, help="the model's text in quotes, or a file that holds it"
    )
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="*",
        default=[],
        help="name=value, name=1,2,3, a file (CSV, xlsx, Parquet, JSON), or - for standard input",
    )


def add_results(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("results")
    add = _adder(group, without)
    add(
        "--ask",
        metavar="QUESTION",
        type=unwrapped,
        action="append",
        default=[],
        help='"theta > 0.75", or any formula; repeatable',
    )
    add("--explain", action="store_true", help="show the working, step by step")
    add(
        "--format",
        choices=FORMATS,
        default="text",
        metavar="FORMAT",
        help="text (default), json, csv, markdown or latex",
    )
    add("--output", "-o", metavar="FILE", help="also save as .txt .md .tex .html .json .csv .tsv .xlsx or .parquet")
    add("--plot", metavar="FILE", help="save a picture as .png, .svg or .pdf")
    add("--title", metavar="TEXT", default="", help="the title of what is saved")
    add("--xlabel", metavar="TEXT", help="the label of its horizontal axis")
    add("--digits", metavar="N", type=int, default=DEFAULT_DIGITS, help="significant digits (default %(default)s)")
    parser.set_defaults(kind=None)  # Only `fit` has several pictures to choose from.
    return group


def add_summary(group: "argparse._ArgumentGroup") -> None:
    group.add_argument(
        "--level", metavar="P", default="0.95", help="the intervals' probability (default 0.95, or 95%%)"
    )
    group.add_argument("--hdi", action="store_true", help="highest-density regions, in place of equal tails")


def add_method_and_reading(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    add = _adder(parser.add_argument_group("method"), without)
    add("--tolerance", metavar="T", type=float, help="the error to aim for (default 1e-6 up to 3 parameters)")
    add("--method", choices=("grid", "auto"), help="grid uses no closed form, and is the default without groups")
    add("--grid", metavar="N", help="the classroom method on N equally spaced points; 10,100,1000 compares sizes")
    add(
        "--range",
        metavar="LOW,HIGH",
        action="append",
        default=[],
        help="the ends of --grid; NAME=LOW,HIGH for each of two",
    )
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--sheet", action="append", help="a workbook's sheet, by name or number; repeat it to stack them, or say all")
    add("--encoding", help="a text file's encoding, such as cp949")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", metavar="ORDER", help="how to read 01/02/2026: dmy, mdy or ymd")
    add(
        "--column", metavar="NAME=HEADER", action="append", default=[], help="read NAME from another header; repeatable"
    )
    add("--wide", metavar="COLUMNS=NAME", help='read several columns as NAME: q1:q20=correct or "q*=correct"')
    add("--missing", metavar="TEXT", action="append", default=[], help="a cell that means no value; repeatable")
    add("--drop-missing", action="store_true", help="leave out rows with a missing predictor")
    add("--part-marks", metavar="HOW", help="round counts that are not whole: down, nearest or up")
    add("--namesakes", metavar="HOW", help="for one name with several ids or classes: split or merge")


def _adder(group: "argparse._ArgumentGroup", without: Collection[str]) -> Callable[..., None]:
    """Return a function that adds an option. One that a command goes without still has its default."""

    def add(*flags: str, **settings: Any) -> None:
        if flags[0] in without:
            group.set_defaults(**{flags[0].removeprefix("--"): settings.get("default")})
        else:
            group.add_argument(*flags, **settings)

    return add
