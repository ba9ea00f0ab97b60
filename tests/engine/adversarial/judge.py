"""Holding the engine's answers for one adversarial model against the oracle's."""

import re
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

import gridbayes as gb
from gridbayes.work import watched

from ..reference import UnsureError
from .kinds import generate, kind_of
from .laws import Listed
from .oracle import Oracle
from .parts import pick, short

# From worst to best. A model takes the worst of its answers' verdicts.
VERDICTS = ("wrong", "short", "slow", "unsure", "right")
DRAWS = 2000
# The chance that right draws fail one test. It must be small beside one in all the tests of a long hunt.
FALSE_ALARM = 1e-9


class SlowError(BaseException):
    """The time for one model is up. It is no `Exception`, so that nothing in the engine can take it for a failure."""


def time_limit(seconds):
    """Return a context in which the engine gives up after this much processor time, if any is given."""
    deadline = time.process_time() + (seconds or np.inf)

    def check():
        if time.process_time() > deadline:
            raise SlowError

    return watched(check)


class Plan(NamedTuple):
    """How a model is put to the engine."""

    route: str
    tolerance: float | None


def count_parameters(case):
    return case.text.count("~") - len(re.findall(rf"^(?:{'|'.join(case.data)}) ~", case.text, re.MULTILINE))


def plan_for(seed, case):
    rng = np.random.default_rng([seed, 5])
    routes = ["fit"] * 4 + ["sample"] + ["update"] * case.by_rows + ["compare"] * bool(case.rival)
    routes += ["groups"] * 2 * (case.by_rows and count_parameters(case) == 2 and "g" not in case.data)
    return Plan(pick(rng, *routes), pick(rng, *[None] * 3 * (not case.mode_of), 1e-4, 1e-3, 1e-2))


def describe(seed):
    """Return a seed's model and data as Python that fits them."""
    case = generate(seed)
    plan, data = plan_for(seed, case), {name: np.asarray(x).tolist() for name, x in case.data.items()}
    lines = [f"# {kind_of(seed)} {seed}, by way of {plan.route}", f'model = """\n{case.text}\n"""', f"data = {data}"]
    return "\n".join([*lines, f"post = gb.fit(model, data, tolerance={plan.tolerance})"])


def rows_of(data, part):
    return {name: column[part] for name, column in data.items()}


class Trial:
    """One model's trial. `findings` has a verdict and a description for each answer, and `verdict` is the worst."""

    def __init__(self, seed, seconds=None):
        self.seed, self.kind, self.findings, self.warned = seed, kind_of(seed), [], []
        self.rng, self.engine_seconds, started = np.random.default_rng([seed, 6]), 0.0, time.process_time()
        self.case, self.seconds = generate(seed), seconds
        self.plan = plan_for(seed, self.case)
        try:
            with np.errstate(all="ignore"):
                self.oracle = Oracle(self.case.solve)
            with suppress(SlowError):
                self._run()
        except UnsureError:
            self.findings.append(("unsure", "the oracle cannot vouch for the evidence"))
        self.oracle_seconds = time.process_time() - started - self.engine_seconds
        self.counts = Counter(verdict for verdict, _ in self.findings)
        self.verdict = next(verdict for verdict in VERDICTS if self.counts[verdict])

    def _call(self, label, ask):
        """Return what the engine answers, or None once its refusal or failure is recorded."""
        started = time.process_time()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", gb.AccuracyWarning)
            try:
                with time_limit(self.seconds and max(self.seconds - self.engine_seconds, 1e-9)):
                    return ask()
            except SlowError:
                self.findings.append(("slow", f"{label}: out of time"))
                raise
            except gb.GridBayesError as refusal:
                # Every model here is proper, its data is possible, and all that is asked of it exists.
                false = isinstance(refusal, gb.UndefinedError) or re.search("is (impossible|improper)", str(refusal))
                self.findings.append(("wrong" if false else "short", f"{label} refused: {refusal}"))
            except Exception as failure:
                place = traceback.extract_tb(failure.__traceback__)[-1]
                self.findings.append(("wrong", f"{label} raised {failure!r} in {place.name}"))
            finally:
                self.engine_seconds += time.process_time() - started
                self.warned = [("short", f"{label} warned: {warning.message}") for warning in caught]
                self.findings += self.warned
        return None

    def _know(self, read, scale):
        with np.errstate(all="ignore"), suppress(UnsureError):
            return self.oracle.know(read, scale)
        return None

    def _look_closer(self):
        with np.errstate(all="ignore"), suppress(UnsureError):
            self.oracle.look_closer()
            return True
        return False

    def _hold(self, label, ask, read, scale=1.0):
        """Judge one answer. A question that the oracle cannot answer is not put to the engine."""
        if (known := self._know(read, scale)) is None or (answer := self._call(label, ask)) is None:
            return
        value, error = float(answer), answer.error

        def misses():
            return not abs(value - known.value) <= error + known.doubt

        if misses():
            known = self._know(read, scale) if self._look_closer() else None
        if known is None:
            self.findings.append(("unsure", f"{label} is {value!r} ± {error:.2g}, but the oracle's grids disagree"))
        else:
            detail = f"{label} is {value:.12g} ± {error:.2g}, truly {known.value:.12g} ± {known.doubt:.2g}"
            self.findings.append(("wrong" if misses() else "right", detail + " (it warned)" * bool(self.warned)))

    def _fit(self):
        case, fit = self.case, partial(gb.fit, tolerance=self.plan.tolerance)
        if self.plan.route == "update":
            half = len(case.data["y"]) // 2
            return fit(case.text, rows_of(case.data, slice(half))).update(rows_of(case.data, slice(half, None)))
        if self.plan.route == "groups":
            # The first group is the model itself, and the second lacks its last row.
            size, names = len(case.data["y"]), re.findall(r"^(\w+) ~", case.text, re.MULTILINE)
            text = re.sub(rf"\b({'|'.join(set(names) - set(case.data))})\b", r"\1[g]", case.text)
            rows = np.arange(2 * size - 1)
            return fit(text, rows_of(case.data, rows % size) | {"g": rows // size})
        return fit(case.text, case.data)

    def _run(self):
        if (posterior := self._call("the fit", self._fit)) is None:
            return
        self._ask_evidence(posterior)
        if self.case.mode_of:
            self._ask(posterior, self.case.mode_of, "mode")
        names = list(self.oracle.finest.laws)
        for name in names:
            self._ask(posterior, name, "mean")
        self._ask(posterior, pick(self.rng, *names), "sd")
        for text in self.oracle.finest.events:
            self._hold(f"P({text})", partial(posterior.prob, text), lambda solution, text=text: solution.events[text])
        if self.plan.route == "sample":
            self._judge_draws(posterior)
        # Beyond two parameters, a marginal law costs the engine far more than all its moments.
        if self.rng.random() < (1 if count_parameters(self.case) == 2 else 0.3):
            self._ask_marginal(posterior, pick(self.rng, *[x for x in names if self.oracle.finest.laws[x].has_cdf]))

    def _ask_evidence(self, posterior):
        if self.plan.route == "compare":
            text, log_evidence = self.case.rival
            self._hold(
                "log Bayes factor",
                lambda: gb.bayes_factor(posterior, gb.fit(text, {"y": self.case.data["y"]})).log,
                lambda solution: solution.log_evidence - log_evidence,
            )
        elif self.plan.route != "groups":
            self._hold("log evidence", lambda: posterior.log_evidence, lambda solution: solution.log_evidence)

    def _own(self, answer):
        return answer[0] if self.plan.route == "groups" and np.ndim(answer) else answer

    def _ask(self, posterior, name, question, *arguments):
        law = self.oracle.finest.laws[name]
        self._hold(
            f"{name}.{question}({', '.join(map(str, arguments))})",
            lambda: self._own(getattr(posterior[name], question)(*arguments)),
            lambda solution: getattr(solution.laws[name], question)(*arguments),
            law.sd() + 1e-5 * abs(law.mean()) + 1e-5 * isinstance(law, Listed),
        )

    def _ask_marginal(self, posterior, name):
        law = self.oracle.finest.laws[name]
        # A small far peak swells the sd, so that this cut tends to fall between the peaks.
        cut = short(law.mean() + law.sd() * self.rng.uniform(-1.5, 1.5), 8)
        self._hold(
            f"P({name} > {cut})",
            lambda: self._own(posterior.prob(f"{name} > {cut}")),
            lambda solution: 1 - solution.laws[name].cdf(cut),
        )
        further = pick(
            self.rng, None, None, None, ("mode",), ("mode",), ("quantile", pick(self.rng, 0.025, 0.5, 0.975))
        )
        if further:
            self._ask(posterior, name, *further)

    def _judge_draws(self, posterior):
        """No draw may be impossible, and the count below each of a few cuts must be binomial."""
        if (draws := self._call("sample", lambda: posterior.sample(DRAWS, seed=self.seed))) is None:
            return
        for name, law in self.oracle.finest.laws.items():
            if name not in draws:
                continue
            faults = [f"{x!r} is impossible" for x in draws[name][~law.allows(draws[name])][:1].tolist()]
            for cut in law.mean() + law.sd() * np.array([-2, -0.5, 0, 0.5, 2]):
                if known := self._know(lambda solution, name=name, cut=cut: solution.laws[name].cdf(cut), 1.0):
                    slack, below = known.doubt + (self.plan.tolerance or 1e-4), np.sum(draws[name] <= cut)
                    least, most = np.clip([known.value - slack, known.value + slack], 0, 1)
                    if min(stats.binom.cdf(below, DRAWS, least), stats.binom.sf(below - 1, DRAWS, most)) < FALSE_ALARM:
                        faults.append(f"{below} of {DRAWS} lie below {cut:.6g}, where the cdf is {known.value:.4g}")
            self.findings.append(("wrong" if faults else "right", f"draws of {name}: {faults[0] if faults else 'fit'}"))
