import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.tables.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::mtrlcvx.errors.DataWarning")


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


def test_a_column_is_judged_by_all_its_cells():
    columns = {
        "number": ["1,234.5", "N/A", "2"] * 4,
        "date": ["Jan-24", "2024Q2", "2024-W05"] * 4,
        "duration": ["1 days 02:00:00", "3:30", "PT2H"] * 4,
        "category": ["1.2.10", "marketing 2024", "555 1234"] * 4,
    }
    with pytest.warns(mx.DataWarning, match="'number' lacks 4 values"):
        schema = learn(**columns)
    assert [column.kind for column in schema.columns] == list(columns)
    features = np.array(encode(schema, **columns))[:3]
    assert features[:, schema.spans["number"]].tolist() == [[1234.5, 0], [618.25, 1], [2, 0]]
    assert (features[:, 2] - 19723).tolist() == [0, 91, 28]
    assert 24 * features[:, 3] == pytest.approx([26, 3.5, 2])
    with pytest.raises(mx.InputError, match=r"'\$5', which is not a number.*--categorical 'price'"):
        learn(price=["$5", "$6"])


@pytest.mark.parametrize(
    "stored",
    [
        lambda days: days.to_period("D"),
        lambda days: days.date,
        lambda days: days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda days: days - pd.Timestamp(0),
        lambda days: (days - pd.Timestamp(0)).to_pytimedelta().astype(object),
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: days.to_period("W-THU").astype(str),
    ],
)
def test_dates_periods_and_durations_are_days(stored):
    values = stored(pd.to_datetime(["1970-01-02", "1970-02-06"]))
    assert encode(learn(day=values), day=values) == [[1], [36]]


def test_day_and_month_are_never_guessed():
    early, late = (pd.DataFrame({"day": [day]}) for day in ("02/01/1970", "14/01/1970"))
    with pytest.raises(mx.InputError, match="dayfirst=True or False"):
        Schema.learn([(early, None)], None)
    assert Schema.learn([(early, None)], None, dayfirst=False).columns[0].mean == 31
    schema = Schema.learn(
        [(early, None), (early.assign(day="01/01/1970"), None), (late, None)], None
    )
    assert schema.columns[0].mean == pytest.approx((1 + 0 + 13) / 3)
    assert encode(schema, day=["03/01/1970"]) == [[2]]
    with pytest.raises(mx.InputError, match="'01/14/1970', which is not a date with the day first"):
        learn(day=["14/01/1970", "01/14/1970"])
    with pytest.raises(mx.InputError, match="A year that comes first needs four digits"):
        learn(day=["24/01/13", "24/01/14", "24/02/15"])


def test_a_declared_category_keeps_all_its_levels_and_their_order():
    sizes = pd.Categorical(["S", "L", "M"] * 400, ["S", "M", "L", "XL"], ordered=True)
    item, size = learn(item=pd.Categorical(range(1200)), size=sizes).columns
    assert (len(item.levels), item.order, size.order) == (1200, [], ["S", "M", "L"])


def test_categories_that_some_chunks_store_as_numbers_are_refused():
    chunks = [(pd.DataFrame({"size": sizes}), None) for sizes in ([1], ["L", "L", "XL"])]
    with pytest.raises(mx.InputError, match="some chunks store them as numbers"):
        Schema.learn(chunks, None)


@pytest.mark.parametrize("values", [[1.0, None, 2.0, 2.0], ["a", None, "a", "a"]])
def test_a_wholly_empty_feature_is_not_like_a_gap(values):
    schema = Schema.learn([(pd.DataFrame({"x": values}), None)], None, warn=str)
    encode(schema, x=values)
    with pytest.warns(mx.DataWarning, match="'x' is empty in all of these 2 rows"):
        encode(schema, x=[None, None])


@pytest.mark.parametrize("seed", range(20))
def test_numbers_of_any_dtype_are_encoded_in_place_among_other_columns(seed):
    rng, given, expected = np.random.default_rng(seed), {}, []
    weights = rng.uniform(0.5, 2, 12)
    for name in rng.permutation(np.array([0, 3, 7, "a", "b", "c", "d"], object)):
        values = rng.permutation(12).astype(float)
        form = rng.choice(["float32", "int64", "Int64", "float64[pyarrow]", "str", "gap", "levels"])
        if form == "gap":
            given[name] = np.r_[np.nan, values[1:]]
            mean = np.average(values[1:], weights=weights[1:])
            expected += [np.r_[mean, values[1:]], np.eye(12)[0]]
        elif form == "levels":
            given[name] = pd.Categorical(values % 2)
            expected += [values % 2]
        else:
            given[name] = pd.Series(values).astype(form)
            expected += [values]
    table = pd.DataFrame(given)
    chunks = [(table[:5], weights[:5]), (table[5:], weights[5:])]
    features, _ = Schema.learn(chunks, None, warn=str).encode(table)
    np.testing.assert_allclose(features, np.column_stack(expected))
