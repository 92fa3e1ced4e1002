from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.columns import Rows, group_indexes
from headrace.sql.plan import Order, plan, without_repeats
from headrace.sql.shapes import Irregular, Run

# A table, a key, and the fields to set; or None, for a delete.
fields = st.dictionaries(st.sampled_from("ab"), st.integers(0, 9))
histories = st.lists(
    st.tuples(st.sampled_from("tu"), st.integers(0, 2), st.none() | fields), min_size=1
)


def kind(change):
    table, _, fields = change
    return table, None if fields is None else tuple(fields)


def shapes_of(history):
    shapes = []
    for (table, names), places in group_indexes(map(kind, history)).items():
        rows = Rows.of([{"id": history[i][1], **(history[i][2] or {})} for i in places])
        shapes.append((places, Run(table, ("id",), rows.columns, deletes=names is None)))
    return shapes


def changes_of(runs):
    return [
        (run.table, row.pop("id"), None if run.deletes else row)
        for run in runs
        for row in Rows(run.columns)
    ]


def applied(history):
    rows = {(table, 0): {"a": "old", "b": "old"} for table in "tu"}
    for table, key, fields in history:
        old = rows.pop((table, key), {})
        if fields is not None:
            rows[table, key] = old | fields
    return rows


@given(histories)
def test_folding_ends_on_the_same_rows_with_one_upsert_for_each(history):
    planned = changes_of(plan(shapes_of(history), Order.LAST))
    assert applied(planned) == applied(history)
    upserted = [change[:2] for change in planned if change[2] is not None]
    assert len(upserted) == len(set(upserted))


@given(histories)
def test_by_row_keeps_every_change_of_a_row_in_order(history):
    runs = list(plan(shapes_of(history), Order.BY_ROW))
    assert sorted(changes_of(runs), key=lambda c: c[:2]) == sorted(history, key=lambda c: c[:2])
    assert all(len(set(run.keys())) == run.size for run in runs)


@given(histories)
def test_strict_order_joins_only_neighbours_and_can_be_cut_at_repeats(history):
    runs = list(plan(shapes_of(history), Order.STRICT))
    assert len(runs) == len(list(groupby(history, kind)))
    parts = [part for run in runs for part in without_repeats(run)]
    assert changes_of(parts) == history
    assert all(len(set(part.keys())) == part.size for part in parts)


def test_two_keys_for_one_table_cannot_be_planned():
    shapes = [([n], Run("t", (key,), {key: [1]}, deletes=True)) for n, key in enumerate("ab")]
    with pytest.raises(Irregular):
        plan(shapes, Order.LAST)
