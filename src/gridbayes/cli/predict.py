"""`gridbayes predict`."""

from argparse import ArgumentParser, Namespace
from copy import copy

from gridbayes.cli import results, values
from gridbayes.cli.fitting import Fitted
from gridbayes.cli.options import add_method_and_reading, add_model, add_results, add_summary
from gridbayes.language.questions import unwrapped
from gridbayes.show.document import Section

USAGE = "gridbayes predict MODEL [DATA ...] [options]"
EXAMPLES = """\
  gridbayes predict "theta ~ uniform(0, 1); y ~ binomial(n, theta)" y=17 n=20 --new n=10 --ask "y >= 8"
  gridbayes predict "rate ~ gamma(2, 1); goals ~ poisson(rate)" goals=3,0,2 --what "poisson(2 * rate)"
  gridbayes predict line.model points.csv --new x=10,11,12 --plot next.png
  gridbayes predict mastery-pooled gradebook.csv --new-group --new total=20
"""


def add_options(parser: ArgumentParser) -> None:
    add_model(parser, None)
    add = parser.add_argument_group("what to predict").add_argument
    add("--what", metavar="TEXT", type=unwrapped, help="an observed name or a distribution (default: what is observed)")
    add("--new", metavar="DATA", action="append", help="new values as name=1,2,3, or a file of them; repeatable")
    add("--new-group", action="store_true", help="for a group that has no data")
    add("--from-prior", action="store_true", help="from the prior, before any data")
    shown = add_results(parser, without=("--explain", "--ask"))
    condition = 'a condition on the new value, such as "new > 3"; repeatable'
    shown.add_argument("--ask", metavar="QUESTION", type=unwrapped, action="append", default=[], help=condition)
    add_summary(shown)
    add_method_and_reading(parser, without=("--grid", "--range"))


def run(options: Namespace) -> None:
    results.check_options(options)
    level, fitted = values.number(options.level, "--level"), Fitted(options)
    (posterior,) = fitted.posteriors
    prediction = posterior.predict(options.what, _new(options), prior=options.from_prior, new_group=options.new_group)
    table = prediction.summary(*options.ask, level=level, hdi=options.hdi).with_digits(options.digits)
    report = fitted.report(table)
    report.notes[:0] = posterior.notes
    heading = f"{'Prior prediction' if prediction.prior else 'Prediction'} of {prediction.name}"
    heading += " in a new group" * options.new_group
    report.sections.append(Section(heading, [table.with_notes(())]))
    report.context.append(f"{heading}.")
    report.record |= {"level": level, "interval": "hdi" if options.hdi else "equal tails", "prediction": table}
    labels = {"title": options.title, "xlabel": options.xlabel}
    sources = [*fitted.sources, *prediction.sources]
    report.deliver(options, sources, lambda: prediction.plot(*options.ask, offscreen=True, **labels))


def _new(options: Namespace) -> object:
    if options.new is None:
        return None
    # A sheet, a renamed column and a wide layout describe the fitted data's files alone.
    reading = copy(options)
    reading.data, reading.sheet, reading.column, reading.wide = options.new, None, [], None
    if all("=" in item for item in options.new):
        return [values.typed_values(options.new, None)]
    files, typed = values.data_of(reading)
    return [*files, typed]
