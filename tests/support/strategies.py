"""Hypothesis strategies for values and records."""

from datetime import timedelta, timezone

from hypothesis import strategies as st

from headrace import Operation, Record

text = st.text(max_size=8)
zones = st.none() | st.integers(-1439, 1439).map(lambda m: timezone(timedelta(minutes=m)))
json_scalars = st.none() | st.booleans() | st.integers() | st.integers(-(10**30), 10**30) | text
scalars = st.one_of(
    json_scalars,
    st.floats(),
    st.decimals(allow_nan=False),
    st.binary(max_size=8),
    st.uuids(),
    st.dates(),
    st.times(timezones=zones),
    st.datetimes(timezones=zones),
    st.timedeltas(),
)


def fields_of(leaves):
    def containers(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3)

    return st.dictionaries(text, st.recursive(leaves, containers, max_leaves=4), max_size=3)


def records_of(leaves):
    data = st.none() | st.binary(max_size=8) | fields_of(leaves)
    metadata = st.sampled_from([{}, {"a": "b"}]) | st.dictionaries(text, text, max_size=2)
    position = st.binary(min_size=1, max_size=8)
    record = st.builds(Record, position, st.sampled_from(Operation), metadata, data, data, data)
    return st.lists(record, min_size=1, max_size=4)
