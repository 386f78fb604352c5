import copy
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.cli.example import KNOWLEDGE, example_tables

PAST, NEW = (
    days.assign(sky=np.where(days["sunshine"] > 7, "blue", "grey")) for days in example_tables()
)
X, Y = PAST.drop(columns="sales"), PAST["sales"]
KIOSKS = X["kiosk"].unique()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mtrl"


@pytest.fixture(scope="module")
def fitted():
    return mx.MultiTaskRegressor(task_column="kiosk", knowledge=KNOWLEDGE).fit(X, Y)


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)
    return path


def test_everything_comes_back(fitted, path):
    mx.save_model(fitted, path)
    loaded = mx.load_model(path)
    np.testing.assert_array_equal(loaded.predict(NEW), fitted.predict(NEW))
    np.testing.assert_equal(loaded.model_.get_params(), fitted.model_.get_params())
    widths = [np.ptp(each.predict_interval(NEW), axis=1) for each in (loaded, fitted)]
    assert np.abs(widths[0] / widths[1] - 1).mean() < 0.01
    pd.testing.assert_frame_equal(loaded.summary(), fitted.summary())
    assert loaded.get_params() == fitted.get_params()
    for name in ("names", "objective", "lower_bound", "account", "history", "omega_factor"):
        np.testing.assert_equal(getattr(loaded.solution_, name), getattr(fitted.solution_, name))


@pytest.mark.parametrize(
    "model", [mx.MixedModel(), mx.default_model(), mx.MTRL(weighting="rows", shared=mx.Shared())]
)
def test_the_model_that_was_named_keeps_its_type(fitted, path, model):
    mx.save_model(copy.copy(fitted).set_params(model=model), path)
    loaded = mx.load_model(path).model
    assert (type(loaded), loaded) == (type(model), model)


def test_omega_is_stored_as_its_factor(path):
    rng = np.random.default_rng(0)
    wide = mx.MultiTaskRegressor(mx.MTRL(0.1, 0.1)).fit(
        rng.normal(size=(9, 2)), rng.normal(size=(9, 300))
    )
    assert wide.solution_.omega.shape == (300, 300)
    mx.save_model(wide, path)
    assert path.stat().st_size < 300 * 300
    np.testing.assert_array_equal(mx.load_model(path).solution_.omega, wide.solution_.omega)


@pytest.mark.parametrize(
    "model",
    [
        mx.EMTRL(1, 1, pd.DataFrame(np.diag(np.arange(1.0, 9)), KIOSKS[::-1], KIOSKS[::-1])),
        mx.GraphRegularized(1, 1, sparse.eye_array(8, k=1) + sparse.eye_array(8, k=-1)),
    ],
)
def test_a_model_with_a_matrix_can_be_fitted_again(path, model):
    mx.save_model(first := mx.MultiTaskRegressor(model, "kiosk").fit(X, Y), path)
    again = mx.MultiTaskRegressor(mx.load_model(path).model_, "kiosk").fit(X, Y)
    np.testing.assert_allclose(again.coef_, first.coef_)


def test_a_users_own_code_is_not_stored(path):
    model = mx.KMTRL(1, 1, [lambda omega: [omega[0, 1] <= 0]])
    mx.save_model(own := mx.MultiTaskRegressor(model, "kiosk").fit(X, Y), path)
    loaded = mx.load_model(path)
    assert loaded.model_ is None
    assert loaded.solution_.account[0].statement == "omega[0, 1] ≤ 0"
    np.testing.assert_array_equal(loaded.predict(NEW), own.predict(NEW))


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_file_that_is_cut_short(fitted, path, share):
    mx.save_model(fitted, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(mx.InputError, match="cut short"):
        mx.load_model(path)


def test_a_newer_format(fitted, path):
    mx.save_model(fitted, path)
    rewritten(path, "model.json", lambda text: json.dumps(json.loads(text) | {"format": 4}))
    with pytest.raises(mx.InputError, match=r"has format 4.*Upgrade"):
        mx.load_model(path)


@pytest.mark.parametrize("member", ["model.json", "array3.npy"])
def test_a_part_that_was_changed(fitted, path, member):
    mx.save_model(fitted, path)
    np.save(other := io.BytesIO(), np.zeros(2))

    def change(old):
        return other.getvalue() if "npy" in member else old.replace(b"beach", b"peach")

    with pytest.raises(mx.InputError, match="damaged"):
        mx.load_model(rewritten(path, member, change))


def test_a_pickled_array_is_refused(fitted, path):
    mx.save_model(fitted, path)
    np.save(pickled := io.BytesIO(), np.array([{}], dtype=object))
    with pytest.raises(mx.InputError, match="damaged") as error:
        mx.load_model(rewritten(path, "array0.npy", lambda _: pickled.getvalue()))
    assert "allow_pickle" in str(error.value.__cause__)


@pytest.mark.parametrize("written", [0, -1, 1, 2, 2.5, "3", None])
def test_a_format_that_is_not_the_files_own(fitted, path, written):
    mx.save_model(fitted, path)
    rewritten(path, "model.json", lambda text: json.dumps(json.loads(text) | {"format": written}))
    with pytest.raises(mx.InputError, match="damaged"):
        mx.load_model(path)


def test_a_file_of_format_2_that_was_changed(path):
    path.write_bytes((Path(__file__).with_name("released") / "format_2/dirty.mtrl").read_bytes())
    rewritten(path, "model.json", lambda text: text.replace(b"price", b"prize"))
    with pytest.raises(mx.InputError, match="damaged"):
        mx.load_model(path)


def test_a_parameter_that_was_code_is_asked_for_also_after_a_second_saving(path):
    own = mx.MultiTaskRegressor(mx.Ridge(), "kiosk", cv=mx.WithinTaskKFold("kiosk", 2))
    mx.save_model(own.fit(X, Y), path)
    mx.save_model(mx.load_model(path), path)
    with pytest.raises(mx.InputError, match="'cv' was WithinTaskKFold"):
        mx.load_model(path).fit(X, Y)
