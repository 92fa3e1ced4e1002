import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Operation
from headrace.changes import BadRecord, Change, fold, resolve_keys

fields = st.dictionaries(st.sampled_from("abc"), st.none() | st.integers(0, 3))
changes = st.lists(st.builds(Change, st.integers(0, 2), st.none() | fields, st.booleans()))


def apply(changes, table):
    table = dict(table)
    for key, values, replace in changes:
        old = table.pop(key, {})
        if values is not None:
            table[key] = values if replace else old | values
    return table


@given(changes, st.dictionaries(st.integers(0, 2), fields))
def test_folding_equals_applying_one_by_one(changes, table):
    folded = list(fold(changes))
    assert len({change.key for change in folded}) == len(folded)
    assert apply(folded, table) == apply(changes, table)


def test_the_key_is_filled_from_key_and_payload():
    keys = resolve_keys(Operation.CREATE, {"a": 1}, {}, {"b": 2, "c": 3}, ["a", "b"])
    assert keys == ({"a": 1, "b": 2}, None)


@pytest.mark.parametrize(("key", "before"), [({"a": 1}, {}), ({"a": 2}, {"a": 1}), ({}, {"a": 1})])
def test_an_update_can_change_the_key(key, before):
    assert resolve_keys(Operation.UPDATE, key, before, {"a": 2}, ["a"]) == ({"a": 2}, {"a": 1})


@pytest.mark.parametrize(
    ("key", "after", "reason"),
    [({}, {}, "missing"), ({"a": None}, {}, "null"), ({"a": 1}, {"a": 2}, "another")],
)
def test_a_key_must_be_whole_and_clear(key, after, reason):
    with pytest.raises(BadRecord, match=f'"a".*{reason}'):
        resolve_keys(Operation.CREATE, key, {}, after, ["a"])
