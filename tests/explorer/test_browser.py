"""The command and its page, in headless Chromium."""

import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.system("chromium")

QUIZ = {"model": "theta ~ beta(2, 2)\ny ~ binomial(n, theta)", "data": "y = 17\nn = 20", "ask": "theta > 0.75"}
LABELS = ["<img src=x onerror=alert(1)>", "=1+1", r"50% & \input{x}", "$x^$", "../x", "민수"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def printed_address(tmp_path_factory):
    """Start the command on a file of marks. Afterwards Ctrl-C must end it quietly."""
    marks = tmp_path_factory.mktemp("explore") / "marks.csv"
    marks.write_text('student,correct,notes\n"Kim, A",17,private\n007,12,private\n')
    command = [sys.executable, "-m", "gridbayes", "explore", "mastery", marks, "total=20", "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=60)[1], server.returncode) == ("", 0)
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def home(printed_address):
    return printed_address.partition("#")[0]


@pytest.fixture
def page(browser, home):
    """A page that must raise no error, open no dialog, and ask nothing of any other server."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        yield page
    assert faults == []


def expect_answer(page, a, b):
    expect(page.locator("#answers")).to_have_text(f"P(theta > 0.75) = {stats.beta(a, b).sf(0.75):#.4g}")


def test_dragging_rewrites_the_number_and_the_results_follow(page, home):
    page.goto(home)
    expect_answer(page, 19, 5)
    curve = page.locator(".canvas .line.posterior")
    before, track = curve.get_attribute("d"), page.get_by_role("slider", name="y", exact=True).bounding_box()

    page.mouse.move(track["x"] + 0.85 * track["width"], track["y"] + track["height"] / 2)
    page.mouse.down()
    page.mouse.move(track["x"] + 0.5 * track["width"], track["y"] + track["height"] / 2, steps=8)

    expect(page.locator("#data")).to_have_value("y = 10\nn = 20")
    expect_answer(page, 12, 12)
    expect(page.get_by_role("table", name="Posterior")).to_contain_text("0.5000")
    assert curve.get_attribute("d") != before


def test_the_keyboard_alone_moves_a_slider_and_copies_a_link_that_holds_the_state(page, home):
    page.goto(home)
    expect(page.get_by_role("slider")).to_have_count(5)

    # The examples, the link, the model, its two sliders, the data, and then y.
    for key in [*["Tab"] * 7, "ArrowRight", "ArrowRight", *["Shift+Tab"] * 5, "Enter"]:
        page.keyboard.press(key)

    expect(page.locator("#share")).to_have_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    page.goto(link)
    expect_answer(page, 21, 3)


def test_a_fault_is_underlined_until_it_is_mended(page, home):
    page.goto(home)
    expect_answer(page, 19, 5)

    # The server counts the die as one character, and the browser as two.
    page.locator("#model").fill("# 🎲\ntheta ~ beta(1, 1)\ny ~ binomal(n, theta)")
    expect(page.locator("mark.fault")).to_have_text("binomal")
    expect(page.locator("#model-problems")).to_contain_text("Did you mean binomial?")
    expect(page.locator("#status")).to_have_text("Not updated")

    page.locator("#model").fill("# 🎲\ntheta ~ beta(1, 1)\ny ~ binomial(n, theta)")
    expect_answer(page, 18, 4)
    expect(page.locator("mark.fault")).to_have_count(0)


def test_back_undoes_the_choice_of_an_example(page, home):
    page.goto(f"{home}#{urlencode(QUIZ | {'data': 'y = 3; n = 4'})}")
    expect_answer(page, 5, 3)

    page.locator("#examples").select_option(label="Which die was rolled?")
    expect(page.get_by_role("table", name="Bayes table")).to_be_visible()
    page.go_back()

    expect_answer(page, 5, 3)


def test_a_link_with_no_room_for_the_data_says_so(page, home):
    page.goto(home)
    expect_answer(page, 19, 5)

    page.locator("#data").fill("y = 1\nn = 2\n# " + "€ " * 100_000)
    page.locator("#share").click()

    expect(page.locator("#share")).to_contain_text("too long")
    assert "data=" not in page.url


def test_labels_stay_text_and_a_phone_does_not_scroll_sideways(page, home):
    data = "student\ty\tn\n" + "".join(f"{label}\t3\t5\n" for label in LABELS)
    model = "theta[student] ~ beta(1, 1); y ~ binomial(n, theta[student])"
    page.set_viewport_size({"width": 360, "height": 740})

    page.goto(f"{home}#{urlencode({'model': model, 'data': data, 'ask': f'`{LABELS[0]}` > 0'})}")

    expect(page.locator("tbody th")).to_have_text(LABELS)
    expect(page.locator(".canvas")).to_contain_text("<img")
    expect(page.locator("#ask-problems")).to_contain_text(LABELS[0])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_printed_address_opens_with_the_columns_that_the_model_uses(page, printed_address):
    page.goto(printed_address)

    expect(page.locator("tbody th")).to_have_text(["Kim, A", "007"])
    expect(page.locator("tbody tr").first).to_contain_text(f"{stats.beta(18, 4).sf(0.75):.4f}")
    assert "private" not in page.locator("#data").input_value()
