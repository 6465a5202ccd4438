"""A report as text, JSON and HTML."""

import base64
import datetime
import json
import math
import pickle
import re
import subprocess
import sys
from decimal import Decimal
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bqcp
from bqcp.reporting import numbers


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href", "srcset")]

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def pictures(self):
        encoded = [one.split(",")[1] for one in self.addresses if one.startswith("data:image/svg")]
        return [ElementTree.fromstring(base64.b64decode(one)) for one in encoded]


def test_the_opening_sentence_rounds_its_bound_down():
    report = bqcp.ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201)).report()
    assert 0.8635 < report.to_dict()["mean_rule"]["bound"] < 0.864
    assert report.statement == (
        "Coverage is 90.0% on average, and at least 86.3% with probability 95%; for 90% with "
        "probability 95%, use the threshold 188 (confidence=0.95), which is 3.9% wider."
    )


@pytest.mark.parametrize(
    ("n", "levels", "words"),
    [
        (8, (0.1, 0.95), "cannot support 90% coverage"),
        (28, (0.1, 0.95), "needs 29 calibration points"),
        (200, (0.1, 0.2), "narrower"),
        (200, (1 - 0.9, 0.95), "for 90% with"),
        (50_000, (0.0005, 0.999), "for 99.95% with probability 99.9%"),
    ],
)
def test_the_words_fit_the_case(n, levels, words):
    predictor = bqcp.ConformalRegressor().calibrate(np.zeros(n), np.arange(n))
    assert words in " ".join(str(predictor.report(None, None, *levels)).split())


@given(st.floats(0, 1), st.integers(1, 6))
def test_bounds_round_to_their_safe_side(value, decimals):
    coverage = float(numbers.Scale(False, decimals).safely(value)[:-1]) / 100
    assert value - 10.0 ** -(decimals + 2) - 1e-12 < coverage <= value + 1e-12
    risk = float(numbers.Scale(True, decimals).safely(value))
    assert value - 1e-12 <= risk < value + 10.0**-decimals + 1e-12


@given(st.floats(-1e300, 1e300, allow_subnormal=False) | st.floats(0.99999, 1))
def test_a_printed_threshold_covers_no_less_and_never_reaches_one_from_below(value):
    printed = Decimal(numbers.threshold(value))
    assert float(printed) >= value
    assert float(printed) == pytest.approx(value, rel=1.1e-4, abs=0)
    assert (printed < 1) == (value < 1)


def test_json_is_strict_and_spells_out_infinity(reports):
    def refuse(constant):
        raise AssertionError(constant)

    for report in reports.values():
        assert json.loads(report.to_json(), parse_constant=refuse).keys() == report.to_dict().keys()
    report = bqcp.Posterior(range(20)).report()
    written = json.loads(report.to_json(), parse_constant=refuse)["confidence_rule"]["threshold"]
    assert written == "Infinity"
    assert float(written) == report.to_dict()["confidence_rule"]["threshold"] == math.inf


@pytest.mark.parametrize(
    "labels", [[1, "a"], [True, False], pd.to_datetime(["2025-01-31", "2025-02-28"])]
)
def test_labels_of_any_type_reach_every_form(labels):
    groups = pd.Series(labels).repeat(40)
    predictor = bqcp.ConformalRegressor(weighting=bqcp.Groups()).calibrate(
        [0] * 80, range(80), groups
    )
    report = predictor.report([0] * 80, np.arange(80) + 0.5, context=groups)
    entries = json.loads(report.to_json())["breakdown"]["entries"]
    assert [entry["n_test"] for entry in entries] == [40, 40]
    assert all(str(entry["label"]) in str(report) for entry in entries)


def test_labels_stay_text_in_every_form(reports, hostile):
    report = reports["groups"]
    page = Page(report.to_html())
    assert not page.tags & {"script", "b"}
    written = [entry["label"] for entry in json.loads(report.to_json())["breakdown"]["entries"]]
    for label in [*hostile, "東京"]:
        assert label in page.texts
        assert label in written
        assert f"  {label} " in str(report)


def test_a_label_cannot_command_the_terminal():
    groups = ["\x1b[2Jgone\n"] * 5 + ["a\x00" + "x" * 10_000] * 50
    report = bqcp.Posterior.by_group(range(55), groups).report()
    assert str(report).replace("\n", "").isprintable()
    assert max(map(len, str(report).splitlines())) < 120
    assert len(Page(report.to_html()).pictures) > 1  # each is well-formed


def test_a_page_holds_all_that_it_shows(reports):
    for report in reports.values():
        html = report.to_html()
        page = Page(html)
        assert len(page.pictures) >= 2
        assert all(address.startswith("data:") for address in page.addresses)
        assert not re.search(r"url\(|@import|https?:", html)
        assert report.statement in page.texts


def test_a_notebook_gets_a_fragment_whose_style_stays_inside_it(reports):
    html = reports["intervals"]._repr_html_()
    assert not Page(html).tags & {"html", "body", "meta"}
    style = re.sub(r"/\*.*?\*/|@media[^{]*{", "", html.split("</style>")[0].split("<style>")[1])
    selectors = [one.strip() for rule in re.findall(r"([^{}]+){", style) for one in rule.split(",")]
    assert len(selectors) > 20
    assert all(selector.startswith(".bqcp-report") for selector in selectors)


def test_a_page_is_the_same_under_dark_colours_or_latex_and_leaves_the_settings_alone():
    posterior = bqcp.Posterior(range(5))
    plain = posterior.report().to_html()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(dict.items(matplotlib.rcParams))
        assert posterior.report().to_html() == plain
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_the_labels_of_house_prices_do_not_collide(rng):
    f = rng.uniform(2e5, 3e6, (2, 400))
    y, X = rng.normal(f, 0.1 * f), np.stack([f, 0.1 * f], axis=-1)
    report = bqcp.ConformalRegressor(score="normalized").calibrate(X[0], y[0]).report(X[1], y[1])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        pictures = Page(report.to_html()).pictures
    assert len(pictures) == 3
    for picture in pictures:
        ticks = [one for one in picture.iter() if one.get("id", "").startswith("xtick")]
        texts = [text for one in ticks for text in one.findall(".//{*}text")]
        places = np.array([float(one.get("x")) for one in texts])
        widths = np.array([6.1 * len(one.text) for one in texts])  # of a digit, in points
        assert len(texts) > 1
        assert (abs(np.diff(places)) > (widths[1:] + widths[:-1]) / 2).all()


def test_a_title_and_the_names_of_files_stay_text(reports, hostile):
    report = reports["intervals"].titled(hostile[0], model=hostile[3], sources=hostile[4])
    page, about = Page(report.to_html()), report.to_dict()["about"]
    assert not page.tags & {"script", "b"}
    assert {hostile[0], hostile[3], hostile[4]} <= set(page.texts)
    assert (about["title"], about["sources"]) == (hostile[0], [hostile[4]])
    assert about["date"] == datetime.date.today().isoformat()
    assert str(report).startswith(hostile[0])


def test_a_map_shows_where_test_rows_were_missed(reports):
    assert "Where test rows were missed." in Page(reports["map"].to_html()).texts


def test_text_needs_no_matplotlib_and_a_page_no_pyplot():
    program = (
        "import sys, bqcp; report = bqcp.Posterior(range(5)).report(); str(report);"
        "assert 'matplotlib' not in sys.modules; report.to_html();"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_million_rows_in_thousands_of_groups_make_a_small_page(rng):
    (errors, y), groups = rng.normal(size=(2, 10**6)), rng.integers(5000, size=10**6)
    predictor = bqcp.ConformalRegressor(weighting=bqcp.Groups()).calibrate(0 * y, errors, groups)
    report = predictor.report(0 * y, y, context=groups)
    assert len(report.to_html().encode()) < 200_000
    assert len(str(report).splitlines()) < 120


def test_a_full_map_makes_a_small_page(rng):
    places = rng.random((2500, 2))
    predictor = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel())
    report = predictor.calibrate(np.zeros(2500), rng.normal(size=2500), places).report()
    assert len(report.to_html().encode()) < 1_000_000


def test_a_models_own_text_stays_out_of_the_report():
    class Secretive:
        def predict(self, X):
            return X

        def __repr__(self):
            return "password"

    report = bqcp.ConformalRegressor(Secretive()).calibrate([0] * 50, range(50)).report()
    assert "model=Secretive" in str(report)
    assert "password" not in str(report) + report.to_json()


def test_save_follows_the_extension(reports, tmp_path):
    report = reports["groups"]
    forms = {"a.HTML": report.to_html(), "a.json": report.to_json(), "a.txt": str(report)}
    for name, content in forms.items():
        report.save(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8") == content + "\n"
    with pytest.raises(ValueError, match=r"Use \.html, \.json or \.txt"):
        report.save(tmp_path / "a.pdf")
    assert {path.name for path in tmp_path.iterdir()} == forms.keys()


def test_a_report_survives_a_pickle(reports):
    for report in reports.values():
        assert pickle.loads(pickle.dumps(report)).to_json() == report.to_json()
