"""The report, as headless Chromium shows it."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import meanmap as mm
from helpers.watched import days_of_orders

NAME = '<img src="missing.png" onerror="document.title=1">{{ 7 * 7 }}'
LABEL = "</td></svg><script>document.title=1</script>é"


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")) and not os.environ.get("CI"):
        pytest.skip("the packages chromium and chromium-driver are not installed")
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "disable-background-networking",
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver or "chromedriver")) as own:
        yield own


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and gives a function that finds its elements."""

    def opened(result, width=1000):
        result.report(path := tmp_path / "report.html")
        browser.set_window_size(width, 800)
        browser.get(path.as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    return opened


@pytest.fixture(scope="module")
def history():
    rng = np.random.default_rng(0)
    before, after = days_of_orders(rng, 24), days_of_orders(rng, 6, 24)
    after.loc[300:399, "items"] += 4
    return mm.reference(before, time="time", period="day", rng=0).track(after, margin=0.02)


@pytest.mark.parametrize("width", [500, 1200])
def test_a_history(show, history, width):
    find = show(history, width)
    assert find("h1")[0].text == (
        "1 of 6 periods differs from the reference by more than 0.02, and most of all 2024-03-28, "
        "in column 'items'."
    )
    assert len(find("svg .reference circle")) == 24
    (flagged,) = find("svg .flagged circle")
    assert flagged.rect["y"] < find(".margin")[0].rect["y"] < find("svg .calm circle")[0].rect["y"]
    assert len(find(".periods tbody tr")) == 6
    assert find(".marked td")[0].text == "2024-03-28"
    assert [own.text for own in find("figcaption")] == ["items 2024-03-28"]


def test_bars_show_the_column_before_and_after(show, rng):
    x, y = np.repeat(np.arange(10), np.arange(10, 110, 10)), np.repeat(np.arange(10), 30)
    find = show(mm.reference(rng.permutation(x), rng=0).compare(rng.permutation(y)))
    before, after = (
        np.array([bar.rect["height"] for bar in find(f".histogram .{side}")])
        for side in ("reference", "flagged")
    )
    assert before / before.sum() == pytest.approx(np.bincount(x) / len(x), abs=0.003)
    assert after / before.sum() == pytest.approx(np.full(10, 0.1), abs=0.003)


def test_no_change(show, rng):
    x = rng.normal(size=(100, 2))
    find = show(mm.reference(x, rng=0).compare(x))
    assert find("h1.calm")[0].text == "The batch was not found to differ from the reference."
    assert not find("figure")


def test_names_and_labels_stay_text(show, browser, rng):
    x = pd.DataFrame({NAME: rng.choice(["a", "b"], 200), "n": rng.normal(size=200)})
    y = x.assign(**{NAME: rng.choice(["a", LABEL], 200)})
    find = show(mm.reference(x, rng=0).compare(y))
    assert not find("img, script")
    assert NAME in browser.title
    assert find("figcaption b")[0].text == NAME
    assert LABEL in [own.text for own in find(".shares th")]
