"""The long search for wrong digits: `python -m tests.hunt --one 0:10000 --others 0:1000`.

It prints each model with a wrong or short answer, then the counts, and fails if an answer was wrong.
`--adversarial 0:2000` tries models that are built to mislead a search, and `--show SEED` prints one of those.
"""

import argparse
import sys
import time
import traceback
from collections import Counter
from functools import partial
from multiprocessing import Pool

import numpy as np

from gridbayes.work import CORES

from .engine.adversarial import campaign
from .engine.adversarial.judge import SlowError, time_limit
from .engine.adversarial.kinds import KINDS, kind_of
from .engine.generator import generate
from .engine.judge import Judge
from .engine.judge_several import Verdicts, uniformity


def try_model(job):
    kind, seed, seconds = job
    started = time.process_time()
    try:
        with time_limit(seconds):
            return judged(kind, seed, started)
    except SlowError:
        return seed, Counter(slow=1), "", None
    except Exception:
        return seed, Counter(wrong=1), f"wrong: {traceback.format_exc()}", None


def judged(kind, seed, started):
    if kind == "one":
        with np.errstate(all="ignore"):
            case = generate(seed)
        found, text = Judge(case).run(), case.text
    else:
        text = (found := Verdicts(seed)).text
    report = "\n".join([text, *found.faults, f"took {time.process_time() - started:.1f} s"])
    return seed, found.counts, report, getattr(found, "rank", None)


def hunt(kind, seeds, processes, seconds):
    models, answers, ranks = Counter(), Counter(), []
    with Pool(processes) as pool:
        for seed, counts, report, rank in pool.imap_unordered(try_model, [(kind, seed, seconds) for seed in seeds]):
            verdict = next((worst for worst in ("wrong", "short", "slow", "right") if counts[worst]), "unsure")
            models[verdict] += 1
            answers += counts
            ranks += [] if rank is None else [rank]
            if verdict in ("wrong", "short", "slow"):
                print(f"== {kind} {seed}: {verdict}\n{report}", flush=True)
            if models.total() % 100 == 0:
                print(f"{kind} so far: {dict(models)}", flush=True)
    known = models.total() - models["unsure"]
    print(f"{kind}: models {dict(models)}, answers {dict(answers)}; {models['right'] / known:.2%} reach the tolerance")
    if ranks:
        print(f"{kind}: {len(ranks)} posterior cdfs at the truth are uniform with p = {uniformity(ranks):.2g}")
    return models["wrong"] == 0 and (not ranks or uniformity(ranks) > 1e-3)


def hunt_adversarial(seeds, processes, seconds):
    try_seed = partial(campaign.try_seed, seconds)
    if processes == 1:
        return campaign.report(map(try_seed, seeds))
    with Pool(processes) as pool:
        return campaign.report(pool.imap_unordered(try_seed, seeds))


def seed_range(text):
    return range(*map(int, text.split(":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one", type=seed_range, help="seeds of one-parameter models, FROM:TO")
    parser.add_argument("--others", type=seed_range, help="seeds of models with several parameters or groups")
    parser.add_argument("--adversarial", type=seed_range, help="seeds of adversarial models of 2 to 4 parameters")
    parser.add_argument(
        "--kinds", nargs="+", choices=KINDS, default=KINDS, help="skip adversarial seeds of other kinds"
    )
    parser.add_argument("--show", type=int, metavar="SEED", help="print one adversarial model, its data and answers")
    parser.add_argument("--processes", type=int, default=CORES)
    parser.add_argument("--seconds", type=float, help="give up on a model after this much processor time")
    options = parser.parse_args()
    if options.show is not None:
        campaign.show(options.show, options.seconds)
        return
    ranges = {"one": options.one, "others": options.others}
    if options.one is options.others is options.adversarial is None:
        ranges = {"one": range(10_000), "others": range(1000)}
    passed = [hunt(kind, seeds, options.processes, options.seconds) for kind, seeds in ranges.items() if seeds]
    if options.adversarial:
        seeds = [seed for seed in options.adversarial if kind_of(seed) in options.kinds]
        passed.append(hunt_adversarial(seeds, options.processes, options.seconds))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
