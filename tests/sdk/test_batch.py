import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Rows
from headrace.columns import group_indexes
from headrace.record import Metadata
from tests.support.strategies import json_scalars, records_of


@given(records_of(json_scalars), records_of(json_scalars), st.slices(4))
def test_a_batch_acts_as_the_list_of_its_records(first, second, part):
    batch, records = Batch.join([Batch.of(first), Batch.of(second)]), first + second
    assert list(batch) == records
    assert list(batch[part]) == records[part]
    assert list(batch.select([1])) == [batch[1]] == [records[1]]
    assert batch.map_metadata(len) == [len(record.metadata) for record in records]


@pytest.mark.parametrize(("names", "stays_columnar"), [("ab", True), ("ba", False), ("ac", False)])
def test_rows_join_by_column_only_when_their_fields_agree(names, stays_columnar):
    def batch(fields):
        rows = Rows({name: [name] for name in fields})
        return Batch.uniform([b"1"], Operation.CREATE, {}, [None], rows)

    afters = Batch.join([batch("ab"), batch(names)]).afters
    assert isinstance(afters, Rows) == stays_columnar
    assert list(afters) == [{"a": "a", "b": "b"}, {name: name for name in names}]


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers()), min_size=1))
def test_dicts_become_columns_only_if_nothing_changes(rows):
    alike = Rows.if_alike(rows)
    assert repr(list(alike)) == repr(rows)
    assert isinstance(alike, Rows) == (bool(rows[0]) and len(set(map(tuple, rows))) == 1)


@given(records_of(json_scalars), st.randoms())
def test_interleaving_puts_records_back_in_order(records, chance):
    groups = group_indexes(chance.randrange(3) for _ in records).values()
    parts = [(indexes, Batch.of(records).select(indexes)) for indexes in groups]
    assert list(Batch.interleave(parts)) == records


def test_shared_metadata_is_copied_on_change():
    shared = Metadata(a="1")
    one, other = Record(b"1", metadata=shared), Record(b"2", metadata=shared)
    one.metadata |= {"b": "2"}
    assert (one.metadata, other.metadata) == ({"a": "1", "b": "2"}, {"a": "1"})
    assert copy.deepcopy(one) == one
    with pytest.raises(TypeError, match="shared"):
        other.metadata["b"] = "2"
