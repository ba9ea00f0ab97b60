"""The page's requests: what they answer, where they put a fault, and what they refuse."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from gridbayes import cli, work
from gridbayes.explorer.app import MOST_BYTES, create_app
from gridbayes.explorer.examples import examples
from gridbayes.explorer.server import listen
from gridbayes.explorer.shapes import UNITS
from gridbayes.explorer.state import State
from gridbayes.explorer.turns import StoppedError, Turns

QUIZ = {"model": "theta ~ beta(2, 2)\ny ~ binomial(n, theta)", "data": "y = 17\nn = 20", "ask": "theta > 0.75"}
MEAN = "mu ~ normal(0, 10)\ny ~ normal(mu, 1)"
CLASS = "theta[student] ~ beta(1, 1)\ny ~ binomial(n, theta[student])"
# These take a second or more, and have no kind of chart or slider of their own.
SLOW = ("dose:", "lifetime:", "mastery-pooled:", "screening-validated:")


@pytest.fixture(scope="module")
def client():
    return create_app(Turns(), {"secret": State("private")}).test_client()


@pytest.fixture
def results(client):
    def post(views=None, **state):
        reply = client.post("/results", json={"state": state, "views": views or {}})
        assert reply.status_code == 200
        return json.loads(reply.data, parse_constant=pytest.fail)

    return post


@pytest.fixture
def sliders(client):
    def post(carets=None, **state):
        reply = client.post("/sliders", json={"state": state, "carets": carets or {}})
        return {x["label"]: x | {"text": state[x["box"]][x["start"] : x["end"]]} for x in reply.json["sliders"]}

    return post


def section(reply, title):
    return next(found["parts"] for found in reply["shown"]["sections"] if found["title"] == title)


def column(reply, title, heading):
    (table,) = section(reply, title)
    return [float(row[table["header"].index(heading)]) for row in table["body"]]


def points(chart, label):
    """Return a layer's coordinates in the units of its axes."""
    layer = next(layer for layer in chart["layers"] if layer["label"].startswith(label))
    spans = np.array([chart["x"]["span"], chart["y"]["span"]])
    return (np.concatenate(layer["paths"]).reshape(-1, 2) / UNITS * np.ptp(spans, axis=1) + spans[:, 0]).T


def test_curves_table_and_answer_are_those_of_the_closed_form(results):
    reply, exact = results(**QUIZ, level="0.8"), stats.beta(19, 5)

    assert section(reply, "Answers") == [f"P(theta > 0.75) = {exact.sf(0.75):.4f}"]
    assert column(reply, "Posterior", "10%") == [round(exact.ppf(0.1), 4)]
    (chart,) = reply["shown"]["charts"]
    for label, law in {"posterior": exact, "prior": stats.beta(2, 2), "likelihood": stats.beta(18, 4)}.items():
        x, height = points(chart, label)
        assert height == pytest.approx(law.pdf(x), abs=0.005)
    x, height = points(chart, "P(theta > 0.75)")
    assert np.trapezoid(height, x) == pytest.approx(exact.sf(0.75), abs=0.001)


def test_a_wide_prior_is_called_a_prior_and_its_areas_are_true_on_a_log_scale(results):
    (chart,) = results(model="r ~ lognormal(0, 3)", ask="r > 10")["shown"]["charts"]

    assert "posterior" not in [layer["label"] for layer in chart["layers"]]
    assert [1, "10"] in chart["x"]["ticks"]
    x, height = points(chart, "prior")
    assert height == pytest.approx(stats.norm(0, 3 / np.log(10)).pdf(x), abs=0.001)
    x, height = points(chart, "P(r > 10)")
    assert np.trapezoid(height, x) == pytest.approx(stats.lognorm(3).sf(10), abs=0.001)


def test_a_discrete_model_has_bars_and_a_bayes_table(results):
    reply = results(model="sides ~ choice([4, 6, 12]); roll ~ discrete_range(1, sides)", data="roll = 6")

    assert column(reply, "Bayes table", "posterior") == [0, 0.6667, 0.3333]
    (chart,) = reply["shown"]["charts"]
    assert [text for _, text in chart["x"]["ticks"]] == ["4", "6", "12"]
    assert points(chart, "posterior")[1][1::4] == pytest.approx([0, 2 / 3, 1 / 3], abs=1e-4)


def test_each_group_has_a_row_beside_its_own_label(results):
    (chart,) = results(model=CLASS, data="student\ty\tn\n007\t9\t10\n<b>\t1\t10\n")["shown"]["charts"]

    names = {round(place): text for place, text in chart["y"]["ticks"]}
    medians = {names[round(y)]: x for x, y in points(chart, "median").T}
    assert medians == pytest.approx({"007": stats.beta(10, 2).median(), "<b>": stats.beta(2, 10).median()}, abs=1e-3)


@pytest.mark.parametrize(
    "example", [x for x in examples() if not x["title"].startswith(SLOW)], ids=lambda x: x["title"]
)
def test_examples_have_charts_and_sliders_and_no_fault(results, sliders, example):
    reply = results(**example["state"])

    assert reply["problems"] == []
    assert reply["shown"]["charts"]
    for slider in (found := sliders(**example["state"])).values():
        assert slider["low"] <= float(slider["text"]) == slider["value"] <= slider["high"]
    assert found


@pytest.mark.parametrize(
    "data",
    [
        "y = 1.5, 2, 4",
        "y=[1.5,2,4]  # three",
        "y = 1.5 2 4",
        "y\n1.5\n2\n4\n",
        "id\ty\r\na\t1.5\r\nb\t2\r\nc\t4",
        "# from a spreadsheet\nid;y\na;1,5\nb;2\nc;4\n\nother = 1",
    ],
)
def test_data_is_read_however_it_was_pasted(results, data):
    assert column(results(model=MEAN, data=data), "Posterior", "mean") == [round(7.5 / 3.01, 3)]


@pytest.mark.parametrize(
    ("changes", "box", "underlined", "words"),
    [
        ({"model": QUIZ["model"].replace("beta", "bta")}, "model", "bta", "Did you mean `beta`?"),
        ({"data": "y = 17"}, "model", "n", "neither in the data"),
        ({"data": "n = 20\ny = many"}, "data", "y = many", "not a number"),
        ({"data": "y = 25\nn = 20"}, "data", "y = 25", "above `n`"),
        ({"data": "y = 1\nn = 2\ny = 2"}, "data", "y = 2", "twice"),
        ({"data": "# marks\ny,n\n1,5\n7,5\n2,5"}, "data", "7,5", "row 3"),
        ({"data": "17\n20"}, "data", "17", "as in y = 3, 0, 2"),
        ({"ask": "theta > 0.5\nP(tehta < 0.2)"}, "ask", "tehta", "Did you mean `theta`?"),
        (
            {"model": CLASS, "data": "student = a, b; y = 1, 2; n = 5", "ask": "theta['z']"},
            "ask",
            "theta['z']",
            "never",
        ),
        ({"ask": "theta\n" * 12 + "-theta"}, "ask", "-theta", "12 questions"),
        ({"model": "#" * 10_001}, "model", "", "takes 10,000"),
        ({"data": "".join(f"a{k} = 1\n" for k in range(201))}, "data", "a200 = 1", "200 names"),
        ({"data": "y,n\n" + "," * 200}, "data", "y,n", "200 columns"),
        ({"data": "y,n\n" + "," * 150 + "\n1" * 10_000}, "data", "y,n", "1,000,000 cells"),
    ],
    ids=range(14),
)
def test_a_fault_is_marked_at_its_place(results, changes, box, underlined, words):
    state = QUIZ | changes

    (problem,) = results(**state)["problems"]

    mark = problem["marks"][0]
    assert (problem["box"], state[mark["box"]][mark["start"] : mark["end"]]) == (box, underlined)
    assert words in problem["message"]


def test_a_half_typed_or_undrawable_question_costs_the_others_nothing(results):
    reply = results(**QUIZ | {"ask": "theta >\nmax(theta, 0.8)\n2 * theta\ntheta > 0.75"})

    assert len(reply["problems"]) == len(section(reply, "Answers")) == 1
    assert [chart["name"] for chart in reply["shown"]["charts"]] == ["theta", "2 * theta"]


def test_axes_keep_their_place_while_a_slider_moves(results):
    (before,) = results(model=MEAN, data="y = 0")["shown"]["charts"]
    (after,) = results({"mu": before["view"]}, model=MEAN, data="y = 3")["shown"]["charts"]

    assert (after["x"]["span"][0], after["y"]["span"]) == (before["x"]["span"][0], before["y"]["span"])
    assert after["x"]["span"][1] > 6


def test_sliders_stay_where_the_model_allows(sliders):
    model = "p ~ beta(2, 2); y ~ binomial(n, p); hit ~ bernoulli(p); wait ~ exponential(p, censored=late)"
    found = sliders(model=model, data="y = 17; n = 20; hit = 1; wait = 1, 9; late = 0", ask="p > 0.75")

    assert [(found[name]["low"], found[name]["high"], found[name]["step"]) for name in ("y", "hit", "late")] == [
        (0, 20, 1),
        (0, 1, 1),
        (0, 1, 1),
    ]
    assert found["n"]["floor"] == 17
    assert found["p: a"]["low"] > 0 < found["wait #1"]["low"]
    assert found["p > …"]["axis"] == "p"


def test_any_other_number_has_a_slider_while_the_cursor_is_on_it(sliders):
    state = {"model": "p ~ beta(2, 2); y ~ normal(1 - p, 3)", "data": "id;y\na;-1,5\nb;2"}
    usual = sliders(**state)

    found = sliders({"model": state["model"].index("1 -"), "data": state["data"].index(",5")}, **state)

    assert [(x["text"], x["value"]) for label, x in found.items() if label not in usual] == [("1", 1), ("-1,5", -1.5)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8763", "Origin": "http://127.0.0.1:8763"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_the_page_itself_is_answered(client, headers, status):
    assert client.get("/start", headers=headers).status_code == status
    assert client.post("/results", json={"state": QUIZ}, headers=headers).status_code == status


def test_data_from_the_command_line_goes_only_to_who_has_the_key(client):
    assert client.get("/start?key=secret").json["opening"]["model"] == "private"
    assert client.get("/start").json["opening"] is client.get("/start?key=other").json["opening"] is None


def test_a_request_cannot_name_a_file(client, results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model := tmp_path / "quiz.model").write_text(QUIZ["model"])
    (data := tmp_path / "marks.csv").write_text("y,n\n17,20\n")

    for name in ("quiz.model", str(model)):
        assert results(**QUIZ | {"model": name})["shown"] is None
    for name in ("marks.csv", str(data), "n = 20\ny = marks.csv"):
        assert results(**QUIZ | {"data": name})["shown"] is None
    for path in ("/marks.csv", "/static/marks.csv", "/static/..%2Fapp.py", "/static/../app.py"):
        assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        "[" * 100_000,
        '{"state": {"model": 1}}',
        '{"state": {"path": "x"}}',
        '{"state": {"data": "\\ud800"}}',
        '{"state": {}, "views": {"x": [0, NaN, 1]}, "carets": {"x": "y"}}',
    ],
    ids=range(6),
)
@pytest.mark.parametrize("path", ["/results", "/sliders"])
def test_a_malformed_request_is_refused(client, path, body):
    assert client.post(path, data=body, content_type="application/json").status_code == 400


def test_a_form_or_a_large_body_is_refused(client):
    assert client.post("/results", data=json.dumps({"state": QUIZ}), content_type="text/plain").status_code == 415
    assert client.post("/results", json={"state": {"data": "1" * MOST_BYTES}}).status_code == 413


def test_work_past_the_time_limit_is_refused():
    reply = create_app(Turns(most_seconds=-1), {}).test_client().post("/results", json={"state": QUIZ})

    assert reply.status_code == 503
    assert "gridbayes fit" in reply.json["refusal"]


def test_a_fit_stops_midway_when_the_page_gives_up_and_the_next_is_answered(client, results):
    calls = iter([False] * 3)
    gone = {"waitress.client_disconnected": lambda: next(calls, True)}

    assert client.post("/results", json={"state": QUIZ}, environ_base=gone).status_code == 503
    assert results(**QUIZ)["shown"]


def test_closing_stops_the_work_in_hand_and_the_work_that_waits():
    turns = Turns()
    with ThreadPoolExecutor() as pool, turns.take(lambda: False):
        waiting = pool.submit(turns.take(lambda: False).__enter__)
        turns.close()
        assert isinstance(waiting.exception(), StoppedError)
        with pytest.raises(StoppedError):
            work.spend(1)


def test_it_listens_on_loopback_and_says_when_its_port_is_taken(capsys):
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert (taken.family, host) == (socket.AF_INET, "127.0.0.1")
        assert cli.run(["explore", "--port", str(port), "--no-browser"]) == 2
    assert f"Port {port} cannot be used" in capsys.readouterr().err


def test_advice_that_needs_an_option_of_the_command_is_left_out():
    from gridbayes.data.gaps import DROP_MISSING
    from gridbayes.data.request import option
    from gridbayes.explorer.problems import for_the_page

    assert for_the_page(f"Fill it in, or leave such rows out with {DROP_MISSING}.") == "Fill it in."
    assert for_the_page(f"It is 7.5. Round it with {option('part_marks')}. More.") == "It is 7.5. More."
