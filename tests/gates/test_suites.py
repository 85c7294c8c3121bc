"""The suites that judge profiles, and the Data Docs."""

import shutil
import subprocess
import sys
from string import Formatter

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from firstbite.gates import variation
from firstbite.gates.suites import PROFILE_SUITES, SuiteRunner, read_suite
from firstbite.store.folder import Folder
from servers import require
from shop import DAY, city_days

MARKUP = "<script>x</script>"


@pytest.mark.parametrize("name", PROFILE_SUITES)
def test_each_limit_fails_the_row_that_is_past_it_and_no_other(name):
    rows, expected = [], set()
    for expectation in read_suite(name):
        arguments = expectation["kwargs"]
        for limit, outwards in ("min_value", -0.001), ("max_value", 0.001):
            if limit in arguments:
                city = f"{arguments['column']} past {limit}"
                rows.append({"city": city, arguments["column"]: arguments[limit] + outwards})
                rows.append({"city": f"not {city}", arguments["column"]: arguments[limit] - outwards})
                expected.add((city, f"{name}.{expectation['meta']['check']}"))
    fields = {field for e in read_suite(name) for _, field, _, _ in Formatter().parse(e["meta"]["message"]) if field}
    profile = pd.DataFrame(rows).assign(day=pd.Timestamp(DAY))
    profile = profile.assign(**dict.fromkeys(fields - set(profile), 1))
    assert {(row["city"], failure.check) for row, failure in SuiteRunner().failures(name, profile)} == expected


def test_the_chances_are_those_of_scipys_distributions():
    for hits, trials, a, b in (0, 40, 30, 120), (25, 3000, 2.5, 0.5), (900, 200_000, 22.5, 127.5):
        expected = stats.betabinom.cdf(hits, trials, a, b)
        assert variation._beta_binomial_cdf(hits, trials, a, b) == pytest.approx(expected, rel=1e-6)
    days = variation.volume(pd.Series([100] * 20 + [30], city_days(pd.date_range(DAY, periods=21))))
    size = 1 / 0.12**2
    assert days.drop_surprise.iloc[-1] == round(-np.log10(stats.nbinom.cdf(30, size, size / (size + 100))), 1)


@pytest.mark.parametrize("mean", [0.02, 3])
def test_a_city_has_the_same_measures_alone_as_among_others(mean):
    random, days = np.random.default_rng(0), pd.date_range(DAY, periods=60)
    cities = [
        pd.DataFrame(random.poisson(mean * size, (len(own), 24)), city_days(own, name))
        for name, size, own in (("A", 9, days), ("B", 1, days[7:].delete([3, 10])), ("C", 1, days[-2:]))
    ]
    cities[0].iloc[-3:] = cities[1].iloc[:2] = 0  # One city's silence must not run on into the next one's.

    def measures(hourly):
        totals = hourly.sum(axis=1)
        return variation.volume(totals).join([variation.cut_off(hourly), variation.rise(hourly[0], totals + 1)])

    pd.testing.assert_frame_equal(measures(pd.concat(cities)), pd.concat(map(measures, cities)))


def test_validating_imports_no_library_that_it_does_not_use_and_leaves_each_importable():
    script = """
import sys, pandas
from firstbite.gates import profiles, validation
from firstbite.gates.suites import SuiteRunner
frame = pandas.DataFrame({"city": ["Puri"], "restaurants": [0]})
assert SuiteRunner().failures("restaurants", frame)
assert not {"altair", "boto3", "jsonschema", "pyspark", "scipy.stats", "sqlalchemy"} & set(sys.modules)
partition = {"values": ["Puri"], "weights": [1]}
arguments = {"column": "city", "partition_object": partition, "threshold": 1}
needs_scipy = {"type": "expect_column_kl_divergence_to_be_less_than", "kwargs": arguments}
assert validation.validate("suite", [needs_scipy], frame).success
import botocore, jsonschema, scipy.stats
assert jsonschema.__file__ and scipy.stats.__file__
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_validating_after_spark_is_imported_does_not_end_a_program_that_has_no_main_file():
    script = "import pyspark.sql, firstbite.gates.gx; print('still running')"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "still running\n"


@pytest.fixture
def site(tmp_path):
    """Data Docs that two tasks wrote, one with a failure in each of many cities."""
    first, second, cities = SuiteRunner(), SuiteRunner(), [MARKUP, *map(str, range(300))]
    failures = first.failures("restaurants", pd.DataFrame({"city": cities, "restaurants": 0}))
    assert [row["city"] for row, _ in failures] == cities  # Some of a result's lists stop at 200.
    second.failures("release", pd.DataFrame({"city": [f"St. Mary-le-Bow {MARKUP}"]}))
    for runner in first, second:
        runner.write_data_docs(Folder(tmp_path), "docs")
    return tmp_path / "docs"


def test_the_data_docs_show_a_name_as_text_and_have_no_script_or_address(site):
    pages = [page.read_text() for page in site.rglob("*.html")]
    assert len(pages) == 3
    for page in pages:
        assert "&lt;script&gt;x" in page
        assert "<script" not in page
        assert "//" not in page


@pytest.mark.system
@pytest.mark.parametrize("width", [375, 1280])
def test_the_data_docs_open_in_a_browser_with_no_network(site, width):
    require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": width, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((site / "index.html").as_uri())
        for suite, words in ("restaurants", "restaurants: failed"), ("release", f"St. Mary-le-Bow {MARKUP}: passed"):
            page.get_by_role("link", name=suite).click()
            assert words in page.get_by_role("heading").inner_text()
            assert MARKUP in page.inner_text("body")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.get_by_role("link", name="All suites").click()
    assert len(requests) == 5
    assert all(url.startswith(site.as_uri()) for url in requests)
    assert complaints == []
