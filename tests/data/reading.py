"""What the tests of reading share."""

from gridbayes.data import Wanted
from gridbayes.model.outline import outline_of
from gridbayes.model.texts import source_of

# With no statements, these have no outcome, so that every missing value is refused.
QUIZ = Wanted(("name", "n"), ("theta", "y"), text=frozenset({"name"}), trials=(("y", "n"),))
SAMPLE = Wanted((), ("mu", "y"))

MASTERY = "theta[student] ~ beta(1, 1); correct ~ binomial(total, theta[student])"
ONE_RATE = "theta ~ beta(1, 1); correct ~ binomial(total, theta)"
MEAN = "mu ~ flat(); y ~ normal(mu, 1)"
LINE = "a ~ flat(); b ~ flat(); y ~ normal(a + b * x, 1)"


def wanted_by(model):
    return outline_of(source_of(model)).wanted if isinstance(model, str) else model


def plain(dataset):
    return {
        name: [column.labels[int(code)] for code in column.values] if column.labels else column.values.tolist()
        for name, column in dataset.columns.items()
    }


def said(dataset):
    return " ".join(dataset.notes)
