"""The page of `evaluate`, as a real browser shows it."""

import os
import shutil
from pathlib import Path

import pytest

import robustemb
import spam
from robustemb import RobustembError

MARKUP = "</blockquote><script>document.title='run'</script><img src=x>{{7*7}}&amp;"
LABELS = {"ham": "<b>ham</b>" + "m" * 80, "spam": '"><i>spam'}


def counts_cues(texts):
    counts = [sum(word in spam.CUES["spam"] for word in text.split()) for text in texts]
    return [{LABELS["spam"]: count / 3, LABELS["ham"]: 0.123456} for count in counts]


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("no chromium with chromedriver on the PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic disable-background-networking disable-component-update disable-sync"
    flags += " no-first-run" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags.split(), "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A result and its page."""
    texts = [f"free {MARKUP}", f"\u202e cash \u200b {'x' * 3000}", "win prize claim", "lunch at home", "free lunch"]
    data = texts, [LABELS[name] for name in ("spam", "spam", "spam", "ham", "ham")]
    path, threats = tmp_path_factory.mktemp("page") / "page.html", ["synonyms", "typos", "lookalikes", "padding"]
    options = {"threats": threats, "synonyms": spam.SYNONYMS, "held_out": False, "require": "clean>=0.5"}
    return robustemb.evaluate(counts_cues, data, html=path, **options), path


def show(browser, path, width):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get(path.resolve().as_uri())
    return lambda selector: [each.text for each in browser.find_elements("css selector", selector)]


@pytest.mark.parametrize("width", [1280, 360])
def test_it_fits_and_texts_stay_text(browser, hostile, width):
    result, path = hostile
    texts = show(browser, path, width)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert all(
        each.rect["x"] + each.rect["width"] <= width for each in browser.find_elements("css selector", ".graded td")
    )
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert (browser.title, texts("script, img, a, td b, td i")) == ("counts_cues: how hard it is to evade", [])

    first, second, *_ = texts("blockquote")
    assert (first, texts("blockquote del")[0], texts("blockquote ins")[0]) == (f"freegratis {MARKUP}", "free", "gratis")
    assert second.startswith("· cashmoney · x")
    assert "With right-to-left override, zero width space." in texts(".example figcaption")[1]
    assert "x […] x" in second and len(second) < 400
    assert len(texts("blockquote")) == len(result["examples"])


def test_it_shows_what_was_measured(browser, hostile):
    texts = show(browser, hostile[1], 1280)
    assert texts(".finding b") == ["80.0%", "0.0%", "No proof"]
    assert texts(".graded th") == ["Class", "clean", "synonyms", "typos", "lookalikes", "padding", "together", "texts"]
    assert texts(".graded tr:nth-child(2) td") == [
        LABELS["spam"],
        *["100.0%", "33.3%", "0.0%", "0.0%", "100.0%", "0.0%", "3"],
    ]
    assert texts("#not-covered b") == ["any-word", "masked-lm"]
    bars = browser.find_elements("css selector", ".charts figure:first-child .attacked rect")
    bottom, top = (each.rect["y"] for each in browser.find_elements("css selector", ".charts figure:first-child line"))
    heights = [bar.rect["height"] / (bottom - top) for bar in bars[:2]]
    assert heights == pytest.approx([0.8, 0.4], abs=0.02), "one swap breaks two of the four that were right"


@pytest.mark.parametrize("attacks", ["none", ["pwws", "greedy"]])
@pytest.mark.parametrize("certify", [False, True])
def test_only_what_was_measured_has_a_section(standard, task, attacks, certify):
    robustemb.evaluate(standard, task.data(6, seed=4), attacks=attacks, certify=certify, held_out=False, html="a.html")
    page = Path("a.html").read_text()
    assert ("Broken texts" in page, "No proof" in page, "None" in page) == (attacks != "none", not certify, False)


def test_each_example_is_explained():
    options = {"synonyms": {"cash": ["money"]}, "labels": list(LABELS.values()), "held_out": False}
    data = ["cash for you", "lunch"], [LABELS["spam"], LABELS["ham"]]
    (example,) = robustemb.evaluate(counts_cues, data, html="page.html", **options)["examples"]
    assert example["why_label"] == [{"word": "cash", "read_as": "cash", "weight": pytest.approx(1 / 3)}]
    assert "<bdi>cash</bdi> +0.33" in Path("page.html").read_text()


def test_the_page_takes_the_place_of_no_other_file():
    Path("data.csv").write_text("text,label\nfree,spam\n")
    with pytest.raises(RobustembError, match="would overwrite the input"):
        robustemb.evaluate(counts_cues, "data.csv", html="data.csv")
    with pytest.raises(RobustembError, match="a file of its own"):
        robustemb.evaluate(counts_cues, "data.csv", html="out.csv", save="./out.csv")
