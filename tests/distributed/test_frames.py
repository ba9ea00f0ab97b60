"""Dask frames on the scheduler that runs in this thread, against the same rows in memory. The data is invented."""

import numpy as np
import pytest

import gridbayes as gb

dask = pytest.importorskip("dask", reason="Dask is an extra, and is not installed")
dd = pytest.importorskip("dask.dataframe", reason="Dask's frames are an extra, and are not installed")
pd = pytest.importorskip("pandas")

SEPARATE = "theta[g] ~ beta(1, 1); k ~ binomial(n, theta[g])"
POOLED = "a ~ gamma(2, 0.5); b ~ gamma(2, 0.5); theta[g] ~ beta(a, b); k ~ binomial(n, theta[g])"


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


def invented(size=2500, groups=40):
    rng = np.random.default_rng(1)
    g, x, n = rng.integers(groups, size=size), rng.uniform(1, 3, size), rng.integers(1, 9, size)
    return pd.DataFrame(
        {
            "g": g,
            "x": x,
            "n": n,
            "k": rng.binomial(n, rng.beta(4, 4, groups)[g]),
            "y": rng.normal(2 + x, 1),
            "wait": rng.exponential(2, size),
            "year": np.sort(rng.integers(1900, 1930, size)),
            "arm": np.where(np.arange(size) < 0.8 * size, "placebo", "drug"),
        }
    )


def split(rows):
    """Return partitions of unequal sizes, two of them empty."""
    cuts = [0, 0, len(rows) // 5, len(rows) // 5, len(rows) - 1, len(rows)]
    return dd.from_map(lambda k: rows.iloc[cuts[k] : cuts[k + 1]], range(5), meta=rows.iloc[:0], enforce_metadata=False)


def agree(found, expected):
    assert abs(found - expected) <= found.error + expected.error
    assert found.error <= 10 * expected.error + 1e-6


def columns_agree(frame, name, expected):
    assert (np.abs(frame[name].to_numpy() - expected) <= frame[f"{name}_error"].to_numpy() + expected.error).all()
    assert frame[f"{name}_error"].max() < 1e-4


@pytest.mark.parametrize(
    "model",
    [
        "t ~ beta(1, 1); k ~ binomial(n, t)",
        "t ~ normal(0, 9); y ~ normal(t * (x - mean(x)) / sd(x) + max(x) - min(x) + sum(n) / 1e4, 1)",
        "t ~ log_uniform(1, 100); wait ~ uniform(0, t)",
        "t ~ normal(0, 9); y ~ cauchy(t, 1)",
        "t ~ normal(0, 2); k ~ binomial(n, inv_logit(t * x))",
        "t ~ normal(0, 9); k ~ poisson(t + x)",
        "t ~ normal(0, 9); k ~ laplace(t, 50)",
        "t ~ gamma(2, 1); wait ~ weibull(t, 2, censored=wait > 5, weight=n)",
        "t ~ gamma(2, 1); wait ~ gamma(t, x, lower=0)",
        't ~ beta(1, 1); arm ~ choice(["drug", "placebo", "other"], [t, 1 - t, 0.1])',
        't ~ normal(0, 9); u ~ normal(0, 9); y ~ normal(where(arm == "drug", t, u), 1)',
        "t ~ discrete_range(1900, 1930); k ~ poisson(where(year < t, 2.2, 2.3))",
        "t ~ choice(year); target += -(t - 1915)^2 / 9",
        "t ~ normal(1, 1); u ~ normal(1, 1); k ~ poisson(t + u * x)",
    ],
)
def test_a_single_model_gives_what_it_gives_in_memory(model):
    rows = invented()
    spread, whole = gb.fit(model, split(rows)), gb.fit(model, rows)
    agree(spread["t"].mean(), whole["t"].mean())
    agree(spread.log_evidence, whole.log_evidence)
    assert spread.notes == whole.notes


def test_readings_far_from_zero_keep_their_digits():
    rows = pd.DataFrame({"y": 1e9 + np.random.default_rng(2).normal(0, 1e-3, 3000)})
    model = "mu ~ flat(); s ~ log_uniform(1e-6, 1); y ~ normal(mu, s)"
    agree(gb.fit(model, split(rows))["s"].mean(), gb.fit(model, rows)["s"].mean())


def test_a_named_index_scalars_and_a_second_sample_join_the_frame():
    rows, more = invented()[["k", "n"]].rename(columns={"n": "N "}).set_index("k"), {"z": [1, 0, 1], "a": 3}
    model = "t ~ beta(a, 1); k ~ binomial(n, t); z ~ bernoulli(t^2)"
    agree(gb.fit(model, [split(rows), more])["t"].sd(), gb.fit(model, [rows, more])["t"].sd())


def spoilt(column, cells):
    rows = invented(60, 5).astype({column: object})
    for row, cell in cells.items():
        rows.loc[row, column] = cell
    return rows


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SEPARATE, spoilt("n", {3: None, 31: None, 59: None})),
        (SEPARATE, spoilt("k", {3: None}).assign(n=spoilt("n", {59: "many"})["n"])),
        (SEPARATE, spoilt("g", {40: " "})),
        (SEPARATE, spoilt("k", {20: 99, 59: 99})),
        (SEPARATE, spoilt("k", {59: "yes"})),
        (SEPARATE, invented(0)),
        (SEPARATE, invented(60).rename(columns={"k": "kk"})),
        ("t ~ beta(1, 1); k ~ binomial(n, t)", spoilt("k", {44: 0.5})),
        ("t ~ uniform(0, 50); wait ~ uniform(0, t)", spoilt("wait", {44: 70})),
        ("t ~ gamma(2, 1); wait ~ lognormal(t, 1)", spoilt("wait", {44: 0})),
        ('t ~ normal(0, 1); y ~ normal(t * (arm == "Drug"), 1)', invented(60)),
        ('t ~ beta(1, 1); arm ~ choice(["drug", "placebo"], [t, 1 - t])', spoilt("arm", {50: "none"})),
    ],
)
def test_bad_data_is_refused_in_the_same_words_as_in_memory(model, rows):
    with pytest.raises(gb.GridBayesError) as in_memory:
        gb.fit(model, rows)
    with pytest.raises(type(in_memory.value)) as spread, dask.config.set({"dataframe.convert-string": False}):
        gb.fit(model, split(rows))
    assert str(spread.value) == str(in_memory.value)


def test_every_question_about_independent_groups():
    rows = invented(300)
    spread, whole = gb.fit(SEPARATE, split(rows)), gb.fit(SEPARATE, rows)
    theta, expected = spread["theta"], whole["theta"]
    frame = theta.mean().compute()
    assert frame["g"].tolist() == list(expected.labels)
    assert frame.index.tolist() == (rows.drop_duplicates("g").index + 1).tolist()
    columns_agree(frame, "mean", expected.mean())
    columns_agree(theta.quantile([0.1, 0.9]).compute(), "quantile(0.9)", expected.quantile(0.9))
    columns_agree(theta.hdi(0.8).compute(), "high", expected.hdi(0.8)[0][1])
    columns_agree(theta.pdf(0.5).compute(), "pdf", expected.pdf(0.5))
    event = "theta > mean(k / n)"
    columns_agree(spread.prob(event).compute(), f"P({event})", whole.prob(event))
    agree(spread.prob("theta[3] > theta[17]"), whole.prob("theta[3] > theta[17]"))
    agree(spread.overall("theta[3]")["mode"][0], whole["theta[3]"].mode())
    assert "40 groups" in repr(spread)


@pytest.mark.parametrize(
    "model",
    [
        'theta[g] ~ normal(0, sd(x)); y ~ normal(theta[g] + (x - mean(x)) * (arm == "drug"), 1)',
        "theta[g] ~ normal(4, 2); y ~ student_t(4, theta[g], 1); r ~ flat(lower=0); wait ~ exponential(r); m = 1 / r",
        POOLED,
        "mu ~ normal(0, 1); theta[g] ~ normal(mu, 1); k ~ binomial(n, inv_logit(theta[g]))",
        "s ~ gamma(2, 1); theta[g] ~ gamma(2, s); k ~ poisson(theta[g] * x); wait ~ exponential(s / 2)",
    ],
)
def test_groups_give_what_they_give_in_memory(model):
    rows = invented(100, 12)
    spread, whole = gb.fit(model, split(rows)), gb.fit(model, rows)
    columns_agree(spread["theta"].mean().compute(), "mean", whole["theta"].mean())
    agree(spread["theta[3]"].median(), whole["theta[3]"].median())
    agree(spread._log_total(), whole._log_total())
    for name in set(whole.parameters) - {"theta"}:
        agree(spread[name].sd(), whole[name].sd())
    assert spread.notes == whole.notes


def test_the_models_own_questions_are_answered_or_named_in_a_note():
    rows = invented(200, 8)
    model = f"{SEPARATE}; default cut = 0.4; ask high = theta > cut * mean(x) / 2; ask top = best(theta)"
    spread, whole = gb.fit(model, split(rows)), gb.fit(model, rows)
    frame = spread.summary().compute()
    columns_agree(frame, "P(high)", whole.prob("high"))
    assert "P(top)" not in frame
    assert "`top` cannot be answered" in spread.notes[-1]


def test_a_group_may_have_a_labelled_state():
    rows = invented(60, 8)
    model = 'kind[g] ~ choice(["low", "high"]); k ~ binomial(n, where(kind[g] == "high", 0.6, 0.4))'
    event = 'kind == "high"'
    columns_agree(gb.fit(model, split(rows)).summary().compute(), f"P({event})", gb.fit(model, rows).prob(event))


def test_a_workers_warning_reaches_the_user():
    with pytest.warns(gb.AccuracyWarning, match="above the tolerance"):
        gb.fit(SEPARATE, split(invented(30, 3)), tolerance=1e-13)["theta[1]"].mode()


def test_unobserved_rows_and_dates_are_read_as_in_memory():
    rows = invented(60, 5).assign(day=pd.date_range("2026-01-01", periods=60)[::-1]).astype({"k": float, "x": object})
    rows.loc[[0, 30, 31, 32, 59], "k"], rows.loc[20, "x"] = np.nan, None
    model = "b ~ normal(0, 0.1); k ~ binomial(n, inv_logit(b * (day + x)))"
    spread, whole = (gb.fit(model, data, drop_missing=True) for data in (split(rows), rows))
    agree(spread["b"].mean(), whole["b"].mean())
    assert spread.notes == whole.notes
    rows.loc[rows["g"] == 2, "k"] = np.nan
    assert sorted(gb.fit(SEPARATE, split(rows)).summary()["g"].compute()) == ["0", "1", "3", "4"]


def test_a_source_that_changes_is_refused_when_it_is_read_again():
    from gridbayes.data import Wanted, partitions

    first, second = (partitions._read({"y": "y"}, Wanted(("y",), ()), invented(size), 0) for size in (5, 6))
    with pytest.raises(gb.DataError, match="held other rows"):
        partitions._partition({}, {}, second, first.facts.checksum)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda frame: gb.fit("t ~ normal(0, 9); y ~ laplace(t, 1)", frame), "a kink"),
        (lambda frame: gb.fit("t ~ normal(0, 9); y ~ laplace(t * x, 1)", frame), "a kink"),
        (lambda frame: gb.fit("t ~ choice(x); y ~ normal(t, 1)", frame), "lists every value"),
        (lambda frame: gb.fit("t ~ flat(); y ~ normal(t, 1)", {"y": frame["y"]}), "collected whole"),
        (lambda frame: gb.fit("t ~ flat(); y ~ normal(t, 1)", [frame, {"y": [1]}]), "concat"),
        (lambda frame: gb.fit("t ~ flat(); y ~ normal(t * z, 1)", [frame, {"z": np.ones(12_000)}]), "`z` goes row"),
        (lambda frame: gb.fit('t ~ flat(); y ~ normal(t * (x == "1"), 1)', frame), "only name groups"),
        (lambda frame: gb.fit(SEPARATE, frame)["theta"].prob_best(), "in one place"),
        (lambda frame: gb.fit(SEPARATE, frame).prob("best(theta)"), "in one place"),
        (lambda frame: gb.fit(SEPARATE, frame).summary("expected_loss(theta)"), "in one place"),
        (lambda frame: gb.fit(SEPARATE, frame)["theta[1]"].plot(), "in one place"),
        (lambda frame: gb.fit(SEPARATE, frame).sample(3), "in one place"),
        (lambda frame: gb.fit(SEPARATE, frame).prob("theta > theta[1]"), "beside a named one"),
        (lambda frame: gb.fit(SEPARATE, frame)["theta[99]"].mean(), "never `99`"),
        (lambda frame: gb.fit(SEPARATE, frame).summary("theta[1] > 0.5"), "overall"),
        (lambda frame: gb.fit(f"{SEPARATE}; c ~ beta(1, 1)", frame).prob("theta > c"), "nothing to do"),
        (lambda frame: np.asarray(gb.fit(SEPARATE, frame).model.dataset.columns["k"].values), "all 12,000 rows"),
    ],
)
def test_what_would_collect_the_frame_is_refused(attempt, message):
    with pytest.raises(gb.GridBayesError, match=message):
        attempt(split(invented(12_000, 5)))
