"""Running many adversarial trials, and printing what they find."""

from collections import Counter, defaultdict

from .judge import VERDICTS, Trial, describe

MOST_CHARACTERS = 170


def try_seed(seconds, seed):
    """Return a trial's kind, its route, its counts for the table, and a line on it unless it was right."""
    trial = Trial(seed, seconds)
    counts = Counter({trial.verdict: 1, "answers": trial.counts["right"] + trial.counts["wrong"]})
    counts.update({"engine s": trial.engine_seconds, "oracle s": trial.oracle_seconds})
    first = " ".join(next(detail for verdict, detail in trial.findings if verdict == trial.verdict).split())
    line = (
        f"{seed} {trial.kind} ({trial.plan.route}, tolerance {trial.plan.tolerance}) {trial.verdict}: "
        f"{first[:MOST_CHARACTERS]} [{trial.engine_seconds:.1f} s]"
    )
    return trial.kind, trial.plan.route, counts, line * (trial.verdict != "right")


def print_table(heading, rows):
    columns = [*VERDICTS, "answers", "engine s", "oracle s"]
    print(f"\n{heading:16}" + "".join(f"{column:>10}" for column in columns))
    for name, counts in [*sorted(rows.items()), ("all", sum(rows.values(), Counter()))]:
        print(f"{name:16}" + "".join(f"{counts[column]:10.{int(column.endswith(' s'))}f}" for column in columns))


def report(outcomes):
    """Print the outcomes of `try_seed` as they come, and then their totals. Return whether none was wrong."""
    by_kind, by_route = defaultdict(Counter), defaultdict(Counter)
    for kind, route, counts, line in outcomes:
        by_kind[kind] += counts
        by_route[route] += counts
        if line:
            print(line, flush=True)
    print_table("kind", by_kind)
    print_table("route", by_route)
    return not any(counts["wrong"] for counts in by_kind.values())


def show(seed, seconds):
    """Print one seed's model and data, and every answer beside the oracle's."""
    print(describe(seed), flush=True)
    for verdict, detail in Trial(seed, seconds).findings:
        print(f"# {verdict}: {' '.join(detail.split())}")
