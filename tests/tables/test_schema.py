import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.tables.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::mtrlcvx.estimators.DataWarning")


def learn(**columns):
    return Schema.learn([(pd.DataFrame(columns), None)], None)


def encode(schema, **columns):
    return schema.transform(pd.DataFrame(columns))[0].tolist()


def test_text_becomes_categories():
    schema = learn(shift=["night", "day", " day ", None], sex=["f", "m", "f", "f"])
    assert schema.names == ["shift=(missing)", "shift=day", "shift=night", "sex=m"]
    assert encode(schema, shift=["night", ""], sex=["m", "f"]) == [[0, 0, 1, 1], [1, 0, 0, 0]]


def test_an_unseen_category_gets_the_average():
    schema = learn(shift=["a", "a", "b", "c"])
    with pytest.warns(mx.DataWarning, match="'shift' holds 'z'"):
        assert encode(schema, shift=["z", "c"]) == [[0.5, 0.25, 0.25], [0, 0, 1]]


def test_declared_codes_are_categories_however_they_are_stored_later():
    schema = learn(code=pd.Categorical([1, 2, 3, 3]))
    assert (
        encode(schema, code=[3.0, 1.0]) == encode(schema, code=["3", "1"]) == [[0, 0, 1], [1, 0, 0]]
    )


def test_many_levels_are_encoded_sparsely():
    frame = pd.DataFrame({"town": [f"t{i % 60:02}" for i in range(180)], "x": 2.0})
    features, _ = Schema.learn([(frame, None)], None).transform(frame)
    assert sparse.issparse(features)
    assert np.array_equal(
        features.toarray(), pd.get_dummies(frame["town"]).assign(x=2).astype(float)
    )


def test_missing_numbers_are_filled_and_marked():
    with pytest.warns(mx.DataWarning, match="'a' lacks 1 value"):
        schema = learn(a=pd.array([1, None, 5], "Int64"), b=[1, 2, 6])
    assert encode(schema, a=[np.nan, 7], b=[0, 0]) == [[3, 1, 0], [7, 0, 0]]
    with pytest.warns(mx.DataWarning, match="'b' lacks 1 value"):
        assert encode(schema, a=[1], b=[None]) == [[1, 0, 3]]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([f"pupil {i}" for i in range(30)], "identifier"),
        ([None] * 30, "empty"),
        (["ok"] * 30, "one value"),
    ],
)
def test_useless_columns_are_left_out_and_not_needed_later(values, reason):
    with pytest.warns(mx.DataWarning, match=f"'id' is left out.*{reason}"):
        schema = learn(id=values, x=range(30))
    assert encode(schema, x=[4]) == [[4]]


def test_dates_are_days_and_numeric_text_is_numbers():
    schema = learn(day=pd.to_datetime(["1970-01-02", "1970-01-05"]), size=["1.5", "2"])
    assert encode(schema, day=["1970-01-11"], size=[3]) == [[10, 3]]
    assert len(schema.notes) == 2
    with pytest.raises(mx.InputError, match="'day' holds 'soon', which is not a date"):
        encode(schema, day=["soon"], size=[3])


def test_a_stray_word_is_named_by_row_and_column():
    ages = pd.Series([31, "forty", "28"], index=[10, 11, 12])
    with pytest.raises(mx.InputError, match="Row 11 of column 'age' holds 'forty'"):
        learn(age=ages)
    with pytest.raises(mx.InputError, match="Row 11 of column 'age' holds 'forty'"):
        encode(learn(age=[1, 2]), age=ages)


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, np.inf], "Row 1 .* not finite"), ([1j, 2], "complex"), ([[1], [2]], "numbers or text")],
)
def test_values_that_are_not_features(values, message):
    with pytest.raises(mx.InputError, match=message):
        learn(x=values)
