"""scikit-learn's selectors, on synthetic rows whose useful columns are known."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.utils.fixes import parse_version

import mtrlcvx as mx

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 3)) * [1e-3, 1e4, 1], columns=["noise", "wage", "age"])
SHOP = np.arange(90) % 3
Y = (X["wage"] / 5e3 + X["age"] / 2 + rng.normal(size=90) / 5).to_numpy()
TABLE = X.assign(shop=SHOP)


def ridge(task=None):
    return mx.MultiTaskRegressor(mx.Ridge(0.01), task, standardize=True)


def chosen(selector, table, y=Y):
    return selector.fit(table, y).get_feature_names_out().tolist()


def test_units_do_not_matter_without_a_task_column():
    assert chosen(SelectFromModel(ridge()), X) == ["wage"]
    assert chosen(RFE(ridge(), n_features_to_select=2), X) == ["wage", "age"]


def test_raw_coefficients_can_be_asked_for():
    assert "wage" not in chosen(SelectFromModel(ridge(), importance_getter="coef_"), X)


@pytest.mark.parametrize("getter", ["auto", "feature_importances_"])
def test_a_feature_never_becomes_the_task(getter):
    table = TABLE[["noise", "shop", "wage", "age"]]
    assert chosen(SelectFromModel(ridge(1), importance_getter=getter), table) == ["shop", "wage"]
    with pytest.raises(mx.InputError, match="put the task first or last"):
        RFE(ridge(1), importance_getter=getter).fit(table, Y)


def test_the_task_is_found_by_name_where_names_are_kept():
    selector = RFE(ridge("shop"), n_features_to_select=2)
    if parse_version(sklearn.__version__) >= parse_version("1.10"):
        assert chosen(selector, TABLE) == ["wage", "shop"]
    else:
        with pytest.raises(mx.InputError, match="task_column must be a position"):
            selector.fit(TABLE, Y)


def test_the_task_outlasts_features_that_are_all_zero():
    selector = RFE(mx.MultiTaskRegressor(mx.Lasso(1e9), 0), n_features_to_select=1)
    assert chosen(selector, TABLE[["shop", "noise", "age"]]) == ["shop"]


@pytest.mark.parametrize("model", [None, mx.Ridge(0.01)])
def test_cross_validated_elimination_goes_down_to_the_task(model):
    selector = RFECV(mx.MultiTaskRegressor(model, -1), cv=2)
    assert chosen(selector, TABLE[["wage", "shop"]], Y + SHOP) == ["wage", "shop"]


def test_the_task_alone_gives_each_task_its_mean(tmp_path):
    mx.save_model(ridge("shop").fit(TABLE[["shop"]], Y), tmp_path / "m.mtrl")
    means = pd.Series(Y).groupby(SHOP).transform("mean").to_numpy()
    assert mx.load_model(tmp_path / "m.mtrl").predict(TABLE) == pytest.approx(means)
    classifier = mx.MultiTaskClassifier(task_column="shop").fit(TABLE[["shop"]], Y + 9 * SHOP > 9)
    assert classifier.predict(pd.DataFrame({"shop": [0, 2]})).tolist() == [False, True]
