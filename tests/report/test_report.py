import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mtrlcvx as mx
from mtrlcvx.cli.app import app

RELEASED = Path(__file__).parents[1] / "storage" / "released" / "format_2"
NAMES = ["<script>alert(1)</script>", 'R&D "$5 to $10"', "北京 {{ 7 * 7 }}"]
FEATURE = "<img src=x> \x07"


class Page(HTMLParser):
    """The page's tags, the text between them, and the text within its pictures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)

    def labels(self, picture):
        svg = base64.b64decode(self.links[picture].removeprefix("data:image/svg+xml;base64,"))
        return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def random_data(n_tasks, n_features):
    rng = np.random.default_rng(0)
    return mx.TaskData.from_matrix(rng.normal(size=(9, n_features)), rng.normal(size=(9, n_tasks)))


def page_of(fitted, folder):
    mx.write_report(fitted, folder / "page.html")
    return Page(folder / "page.html")


@pytest.fixture(scope="module")
def regressor():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"task": NAMES * 10, FEATURE: rng.normal(size=30), "x": rng.random(30)})
    model = mx.KMTRL(0.125, 0.5, [mx.Order(NAMES[:2], NAMES[1:])])
    return mx.MultiTaskRegressor(model, "task").fit(table, table[FEATURE] + rng.normal(size=30))


def test_the_command_writes_a_page_in_which_names_stay_text(regressor, tmp_path):
    mx.save_model(regressor, tmp_path / "shops.mtrl")
    result = CliRunner().invoke(app, ["report", str(tmp_path / "shops.mtrl"), "--title", "<i>&"])
    assert result.exit_code == 0, result.output
    page = Page(tmp_path / "shops.html")
    assert not page.tags & {"script", "i", "link"}
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    assert {"<i>&", *NAMES, FEATURE, str(regressor.model_.constraints[0])} <= set(page.texts)
    assert set(NAMES) <= set(page.labels(0)) & set(page.labels(1))
    assert "model KMTRL" in page.text
    assert "lambda1 0.125" in page.text
    second = [regressor.intercept_[1], *regressor.coef_[1]]
    assert " ".join([NAMES[1], *(f"{value:.4g}" for value in second)]) in page.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mtrl"], "no file"),
        (["shops.mtrl", "--out", "shops.mtrl"], "also uses it"),
        (["shops.mtrl", "--out", "nowhere/page.html"], "does not exist"),
    ],
)
def test_the_command_refuses_bad_paths(arguments, cause, regressor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mx.save_model(regressor, "shops.mtrl")
    result = CliRunner().invoke(app, ["report", *arguments])
    assert (result.exit_code, cause in result.output) == (2, True)
    assert mx.load_model("shops.mtrl").tasks_ == NAMES


def test_an_unconverged_fit_says_so(tmp_path):
    with pytest.warns(mx.ConvergenceWarning):
        solution = mx.solve(mx.Robust(0.1, 0.1), random_data(4, 5), max_iter=1)
    text = page_of(solution, tmp_path).text
    assert "NOT converged" in text
    assert "Certified" not in text


def test_a_large_model_shows_a_part_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("mtrlcvx.report.page.MAX_TASKS", 5)
    model = mx.KMTRL(0.1, 0.1, [mx.Sign((28, 29), 1)])
    page = page_of(mx.solve(model, random_data(30, 50)), tmp_path)
    assert "shows 5 of the 30 tasks" in page.text
    assert "the 40 features with the largest effects" in page.text
    assert set(page.labels(0)[:5]) == {"0", "1", "2", "28", "29"}


def test_one_task_whose_coefficients_are_all_zero(tmp_path):
    text = page_of(mx.solve(mx.L21(1e6), random_data(1, 2)), tmp_path).text
    assert "2, of which 0 in use" in text


def test_an_unfitted_estimator_is_refused(tmp_path):
    with pytest.raises(mx.InputError, match="has been fitted"):
        mx.write_report(mx.MultiTaskRegressor(), tmp_path / "page.html")


def test_the_default_has_its_effects_and_a_held_out_score_beside_pooling(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"task": np.arange(200) % 5, "x": rng.normal(size=200)})
    y = 3 * X.task + X.x + rng.normal(size=200)
    fitted = mx.MultiTaskRegressor(task_column="task").fit(X, y)
    mx.write_report(fitted, tmp_path / "page.html", X=X, y=y)
    text = Page(tmp_path / "page.html").text
    assert " ".join(["x", *(f"{value:.4g}" for value in fitted.summary().loc["x"])]) in text
    ours, pooled = map(float, re.search(r"this model (\S+) pooled.*?tasks (\S+)", text).groups())
    # The noise is 1, and the tasks' levels have a variance of 18.
    assert (ours, pooled) == pytest.approx((1, 19**0.5), rel=0.1)
    assert "Residuals" in text


def test_several_classes_have_sections_for_each_pair_and_no_single_plot(tmp_path, monkeypatch):
    monkeypatch.setattr("mtrlcvx.report.page.MAX_PAIRS", 1)
    fitted = mx.load_model(RELEASED / "three_classes_ridge.mtrl")
    text = page_of(fitted, tmp_path).text
    assert "the first 1 of 3. medium against large" in text
    assert "small against" not in text
    for draw in (mx.plots.correlation, mx.plots.coefficients, mx.plots.effects):
        with pytest.raises(mx.InputError, match="each pair of classes"):
            draw(fitted)


def test_classes_are_written_as_in_the_table_and_no_feature_is_made_up(tmp_path):
    X = pd.DataFrame({"task": np.arange(60) % 4})
    fitted = mx.MultiTaskClassifier(task_column="task").fit(X, np.arange(60.0) % 3)
    text = page_of(fitted, tmp_path).text
    assert "classes 0, 1, 2" in text
    assert "2 against 1" in text
    assert "features 1" not in text
    assert "(constant)" not in text
