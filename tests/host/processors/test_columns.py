"""A batch held by column gives what its records give one by one."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Batch, Operation, Rows
from headrace.columns import MetadataColumns
from headrace.values import to_json
from tests.support.processors import fates, step

A = ".Payload.After"
VALUES = st.sampled_from(
    [None, 0, 1, 2**64, True, "1", "x", "{}", Decimal("1.10"), {}, {"a": 2**53 + 1}]
)
STEPS = {
    "decode": step("json.decode", field=".Key"),
    "decode a field": step("json.decode", field=f"{A}.a"),
    "encode": step("json.encode", field=A),
    "set": step("field.set", field=f"{A}.b", value="{{ .Payload.After.a }}"),
    "set inside": step("field.set", field=f"{A}.a.b", value="{{ .Payload.After | toJson }}"),
    "set if": step("field.set", "{{ eq .Payload.After.a 1 }}", field=".Metadata.m", value="x"),
    "set metadata": step("field.set", field=".Metadata.m", value="{{ .Payload.After.b }}"),
    "exclude": step("field.exclude", fields=f"{A}.a.a,{A}.b,.Metadata.m"),
    "rename": step("field.rename", mapping=f"{A}.a.a:b,{A}.a:b,.Metadata.m:n"),
    "convert": step("field.convert", field=f"{A}.a", type="int"),
    "filter": step("filter", "{{ and .Payload.After.a .Payload.After.b | not }}"),
}
STEPS |= {
    f"{name} {constant}": step("filter", f"{{{{ {name} .Payload.After.a {constant} }}}}")
    for name, constant in (("ne", '"1"'), ("lt", '"x"'), ("ge", 1), ("eq", "true"))
}


@st.composite
def batches(draw):
    count = draw(st.integers(1, 4))

    def column(items):
        return st.lists(items, min_size=count, max_size=count)

    alike = column(st.sampled_from(["1", "x", "é"])) | column(st.sampled_from([0, 1, 2**64]))
    keys = st.dictionaries(st.sampled_from("ab"), VALUES).map(to_json) | st.just(b"{")
    return Batch(
        [b"%d" % number for number in range(count)],
        [Operation.CREATE] * count,
        MetadataColumns({"m": draw(column(st.sampled_from([None, "a", "b"])))}),
        draw(column(keys)),
        [None] * count,
        Rows(draw(st.dictionaries(st.sampled_from("abc"), column(VALUES) | alike, min_size=1))),
    )


@pytest.mark.parametrize("name", STEPS)
@settings(max_examples=30)
@given(batches())
def test_columns_equal_single_records(name, batch):
    before = repr(list(batch))
    alone = [fates(STEPS[name], [record])[0] for record in batch]
    assert repr(fates(STEPS[name], batch)) == repr(alone)
    assert repr(list(batch)) == before
