"""Corner plots, fitted curves and forests, against closed forms."""

import warnings
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

import gridbayes as gb
from gridbayes.posterior.plotting import plot
from gridbayes.show.fonts import FontWarning
from gridbayes.show.plots import new_axes, picture

SUM = "a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a + 2 * b, 1)"
LINE = "a ~ normal(0, 10); b ~ normal(0, 10); y ~ normal(a + b * x, 2)"
CLASS = "theta[student] ~ beta(1, 1); y ~ binomial(n, theta[student])"
POOLED = "mu ~ flat(); theta[school] ~ normal(mu, 5); y ~ normal(theta[school], 10)"
X, Y = np.arange(8.0), np.array([1.0, 4, 2, 7, 6, 11, 9, 14])
ROWS, SCHOOLS = {"x": X, "y": Y}, {"school": list("ABCD"), "y": [28, -3, 8, 12]}
MARKS = {"student": ["Ana", "Ben", "Dev"], "y": [17, 12, 3], "n": [20, 20, 4]}
AWKWARD = ["$x^$", r"50% & \input{x}", "_hidden", "<img src=x>"]


def draw(model, data, *questions, **options):
    return plot([gb.fit(model, data)], questions, offscreen=True, **options)


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata().T


def band(collection):
    """Return the places along a filled band, with its lower and upper edge."""
    x, y = collection.get_paths()[0].vertices.T
    places = np.unique(x)
    return places, *(np.array([edge(y[x == place]) for place in places]) for edge in (np.min, np.max))


def region_areas(ax):
    """Return the areas within the contours, from the innermost out."""
    rings = [[np.trapezoid(*part.T) for part in path.to_polygons()] for path in ax.collections[0].get_paths()]
    return np.cumsum([abs(sum(ring)) for ring in rings[::-1]])


def ellipse_areas(covariance):
    return np.pi * stats.chi2.ppf([0.5, 0.8, 0.95], 2) * np.linalg.det(covariance) ** 0.5


@pytest.mark.parametrize(
    ("model", "data", "ylabels"),
    [
        (SUM, {"y": 3}, ["density", "b", "density"]),
        (f"{SUM}; ask a > 0", {"y": 3}, ["probability density"] * 2),
        ("a ~ beta(2, 2); b ~ poisson(3)", None, ["probability density", "probability"]),
        (LINE, ROWS, ["y"]),
        (CLASS, MARKS, ["student"]),
    ],
)
def test_the_picture_suits_the_model(model, data, ylabels):
    assert [ax.get_ylabel() for ax in draw(model, data)] == ylabels


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("corner", "two or more"), ("forest", "no groups"), ("fit", "column of numbers"), ("corners", "`corner`")],
)
def test_a_kind_that_does_not_suit_is_refused(kind, advice):
    with pytest.raises(gb.QueryError, match=advice):
        draw("p ~ beta(2, 2)", None, kind=kind)


def test_contours_of_a_pair_are_the_normal_ellipses():
    covariance = np.linalg.inv(np.eye(2) + np.outer([1, 2], [1, 2]))
    assert region_areas(draw(SUM, {"y": 3})[1]) == pytest.approx(ellipse_areas(covariance), rel=0.02)


def test_smoothed_contours_of_three_parameters_are_close_to_the_ellipses():
    axes = draw("a ~ normal(0, 1); b ~ normal(a, 1); c ~ normal(b, 1)", None)
    covariance = np.minimum.outer([1, 2, 3], [1, 2, 3])
    for ax, pair in zip((axes[1], axes[3], axes[4]), combinations(range(3), 2), strict=True):
        assert region_areas(ax) == pytest.approx(ellipse_areas(covariance[np.ix_(pair, pair)]), rel=0.05)


def test_a_corner_with_a_count_has_bars_and_cells_that_hold_their_share():
    bars, cells, _ = draw("k ~ choice([1, 2, 3], [1, 2, 1]); m ~ normal(k, 1)", None)
    assert [text.get_text() for text in bars.texts] == ["25%", "50%", "25%"]
    corners, depth = cells.collections[0].get_coordinates(), cells.collections[0].get_array().filled(0)
    k = 1 + (corners[1:, 1:, 0] + corners[:-1, :-1, 0]) / 2
    mass = stats.norm.cdf(corners[1:, 1:, 1], k) - stats.norm.cdf(corners[:-1, :-1, 1], k)
    mass *= np.where(k == 2, 0.5, 0.25)
    assert [mass[depth >= level].sum() for level in (3, 2, 1)] == pytest.approx([0.5, 0.8, 0.95], abs=0.02)


def test_a_corner_takes_a_square_of_axes_or_one_panel():
    posterior, square = gb.fit(SUM, {"y": 3}), new_axes(4, offscreen=True)
    assert posterior.plot(kind="corner", ax=square) == [square[0], square[2], square[3]]
    assert not square[1].axison
    (one,) = new_axes(offscreen=True)
    assert posterior.plot(kind="corner", ax=one) is one
    assert (one.get_xlabel(), one.get_ylabel()) == ("a", "b")


def test_the_bands_of_a_line_are_those_of_the_normal_formula():
    (ax,) = draw(LINE, ROWS)
    design = np.c_[X**0, X]
    covariance = np.linalg.inv(design.T @ design / 4 + np.eye(2) / 100)
    for collection, noise in zip(ax.collections, (4, 0), strict=True):
        x, *edges = band(collection)
        at = np.c_[x**0, x]
        sd = np.sqrt(((at @ covariance) * at).sum(axis=1) + noise)
        exact = stats.norm.interval(0.95, at @ covariance @ design.T @ Y / 4, sd)
        assert np.array(edges) == pytest.approx(np.array(exact), abs=0.03 * sd.min())
    assert ax.lines[1].get_xydata() == pytest.approx(np.c_[X, Y])


def test_each_label_of_a_column_gets_its_own_curve():
    model = 'a ~ normal(0, 10); b ~ normal(0, 10); y ~ normal(a * x + b * (arm == "drug"), 2)'
    (ax,) = draw(model, ROWS | {"arm": ["drug", "none"] * 4})
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["arm = drug", "arm = none"]
    assert [list(dots.get_xdata()) for dots in ax.lines if dots.get_linestyle() == "None"] == [
        [0, 2, 4, 6],
        [1, 3, 5, 7],
    ]


def test_dilutions_with_a_control_are_evenly_spaced():
    (ax,) = draw("dose", {"dose": [0, 1, 10, 100, 1000], "n": [10] * 5, "deaths": [0, 1, 4, 8, 10]})
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0", "1", "10", "100", "1,000"]
    assert list(ax.lines[1].get_ydata()) == [0, 0.1, 0.4, 0.8, 1]


def test_a_forest_ranks_the_groups_and_gives_each_its_probability():
    (ax,) = draw(CLASS, MARKS, "theta > 0.75")
    exact = stats.beta(np.array([[13.0], [4], [18]]), np.array([[9.0], [2], [4]]))
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["Ben", "Dev", "Ana"]
    for intervals, levels in zip(ax.collections, ([0.25, 0.75], [0.025, 0.975]), strict=True):
        assert np.array(intervals.get_segments())[..., 0] == pytest.approx(exact.ppf(levels), abs=1e-6)
    chances = [f"{chance:.0%}" for chance in exact.sf(0.75).ravel()]
    assert [text.get_text() for text in ax.texts] == ["0.75", *chances, "P(theta > 0.75)"]


def test_pooling_is_shown_from_each_groups_own_estimate():
    (ax,) = draw(POOLED, SCHOOLS)
    own = np.sort(SCHOOLS["y"])
    assert line(ax, "own data alone")[0] == pytest.approx(own, abs=0.01)
    assert line(ax, "pooled median")[0] == pytest.approx(0.2 * own + 0.8 * own.mean(), abs=0.02)


def test_rates_far_apart_share_a_log_scale():
    (ax,) = draw("r[g] ~ gamma(1, 0.001); y ~ poisson(r[g])", {"g": list("abc"), "y": [1, 30, 5000]})
    low, high = ax.get_xlim()
    assert (ax.get_xlabel(), ax.get_xscale()) == ("r (log scale)", "function")
    assert 0 < low < stats.gamma.ppf(0.025, 2.0) < 5200 < high


def test_100000_groups_make_a_small_picture_that_spans_them_all():
    right = np.random.default_rng(0).binomial(30, 0.7, 100_000)
    (ax,) = draw(CLASS, {"student": np.arange(100_000), "y": right, "n": 30})
    medians, ranks = line(ax, "median")
    assert (ranks[0], ranks[-1]) == (1, 100_000)
    assert medians == pytest.approx(
        stats.beta.median(1.0 + right, 31.0 - right)[right.argsort()][ranks.astype(int) - 1]
    )
    assert len(picture(ax, ".svg")) < 300_000


def test_a_few_groups_are_drawn_as_their_densities():
    (ax,) = draw(CLASS, MARKS, kind="curves")
    x, y = line(ax, " Ben")
    assert y == pytest.approx(stats.beta.pdf(x, 13.0, 9.0), abs=0.01)


def test_steps_follow_the_posterior_row_by_row():
    densities, course = gb.fit("p ~ beta(2, 2); y ~ bernoulli(p)", {"y": [1, 1, 0]}).steps().plot(offscreen=True)
    x, y = line(densities, "row 2")
    assert y == pytest.approx(stats.beta.pdf(x, 4.0, 2.0), abs=1e-6)
    assert line(course, "median")[1] == pytest.approx(stats.beta.median([2.0, 3, 4, 4], [2.0, 2, 2, 3]))


@pytest.mark.parametrize(
    ("model", "data", "kind"),
    [
        (CLASS, {"student": AWKWARD, "y": [1, 2, 3, 4], "n": 5}, "forest"),
        (CLASS, {"student": AWKWARD, "y": [1, 2, 3, 4], "n": 5}, "curves"),
        ('`$x^$` ~ choice(["$x^$", "b"]); m ~ normal(`$x^$` == "b", 1)', None, "corner"),
        (LINE.replace("* x", "* `$x^$`"), {"$x^$": X, "y": Y}, "fit"),
    ],
)
def test_labels_stay_text_and_no_setting_changes(model, data, kind):
    settings = dict(dict.items(matplotlib.rcParams))
    ax = draw(model, data, kind=kind, title="$y^$")[0]
    # Read as mathtext, either would stop the drawing.
    assert picture(ax, ".pdf").startswith(b"%PDF")
    assert {"$x^$", "$y^$"} <= {text.get_text().strip() for text in ax.figure.findobj(Text)}
    assert dict(dict.items(matplotlib.rcParams)) == settings


@pytest.mark.system
def test_korean_is_drawn_or_else_gets_one_note():
    model, data = "실력[학생] ~ beta(1, 1); 정답 ~ binomial(20, 실력[학생])", {"학생": ["가", "나"], "정답": [12, 17]}
    with warnings.catch_warnings(record=True, action="always") as notes:
        (ax,) = draw(model, data, "실력 > 0.75")
        picture(ax, ".png", dpi=30)
    assert (ax.get_xlabel(), [note.category for note in notes]) in (("실력", []), ("□□", [FontWarning]))


@pytest.mark.parametrize(
    ("model", "data", "questions"),
    [
        ("p ~ beta(2, 2); y ~ binomial(20, p)", {"y": 17}, ["p > 0.75", " or ".join(["0.61 < p < 0.62"] * 7)]),
        (POOLED, SCHOOLS, ["theta > 10", "-100 < theta < 12.345678"]),
    ],
)
def test_long_titles_and_legends_stay_on_the_page_and_apart(model, data, questions):
    (ax,) = draw(model, data, *questions, title="A title that goes on and on. " * 4)
    ax.figure.draw_without_rendering()
    boxes = [part.get_window_extent() for part in (ax.title, ax.get_legend(), ax.patch)]
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert boxes[-1].height > 0.3 * ax.figure.bbox.height


def test_a_regression_in_which_no_row_counts_is_drawn_as_its_prior():
    model = "a ~ normal(0, 3); b ~ normal(0, 3); y ~ normal(a + b * x, 1, weight=0)"
    assert {"a", "b"} <= {ax.get_xlabel() for ax in draw(model, {"x": [1, 2, 3], "y": [1, 2, 3]})}
