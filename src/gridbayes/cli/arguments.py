"""The list of commands. Each is a module with `USAGE`, `EXAMPLES`, `add_options` and `run`."""

import argparse
from collections.abc import Sequence
from importlib import import_module

from gridbayes import __version__

COMMANDS = {
    "fit": "summarise a posterior and answer questions",
    "table": "show a Bayes table: prior, likelihood, product, posterior",
    "predict": "give the distribution of a new observation",
    "check": "say how surprising each observed row is",
    "compare": "weigh models against each other by their evidence",
    "sensitivity": "ask the same questions under other priors",
    "elicit": "turn stated quantiles into a prior",
    "models": "list the ready-made models, or print one",
    "explore": "open a local page with sliders",
}
_EXAMPLES = """\
  gridbayes fit "theta ~ uniform(0, 1); y ~ binomial(n, theta)" y=17 n=20 --ask "theta > 0.75"
  gridbayes fit mastery gradebook.csv threshold=0.75 --report class.html
  gridbayes table --prior sick=1%,healthy=99% --likelihood sick=0.9,healthy=0.05
"""


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Return the options, with the command's function in `run`. Only that command's module is loaded."""
    if not arguments or arguments[0] not in COMMANDS:
        overview = _overview()
        overview.parse_args(arguments or ["--help"])
        overview.error(f"begin with a command: {', '.join(COMMANDS)}")
    name = arguments[0]
    import_module("numpy")  # At the foot of a long chain of imports, it takes 5 ms more.
    command, purpose = import_module(f"gridbayes.cli.{name}"), COMMANDS[name]
    parser = argparse.ArgumentParser(
        prog=f"gridbayes {name}",
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        usage=command.USAGE,
        epilog=f"examples:\n{command.EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=command.run)
    command.add_options(parser)
    # Data may stand both before and after an option.
    return parser.parse_intermixed_args(_with_signed_values(arguments[1:]))


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gridbayes",
        description="Bayesian inference for small models. Every digit printed is right, or it says so.",
        epilog=f"examples:\n{_EXAMPLES}\nFor a command's options: gridbayes fit --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"gridbayes {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    return parser


def _with_signed_values(arguments: Sequence[str]) -> list[str]:
    """Join `--range -3,3` into `--range=-3,3`, since argparse takes whatever starts with a minus for an option."""
    joined: list[str] = []
    for argument in arguments:
        if (
            joined
            and joined[-1] in ("--range", "--ask", "--prior", "--missing")
            and argument[:1] == "-" != argument[1:2]
        ):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined
