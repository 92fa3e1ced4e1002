"""The hand-written BATCH body, against the driver's own."""

import io

from cassandra import ConsistencyLevel
from cassandra.protocol import BatchMessage
from cassandra.query import UNSET_VALUE, BatchType
from hypothesis import given
from hypothesis import strategies as st

from headrace_cassandra import frames


def columns_of(count):
    cells = st.lists(st.none() | st.binary(max_size=300), min_size=count, max_size=count)
    return st.tuples(cells, st.lists(st.none() | cells, max_size=4))


def body(kind, queries):
    written = io.BytesIO()
    kind(BatchType.UNLOGGED, queries, ConsistencyLevel.QUORUM).send_body(written, 4)
    return written.getvalue()


@given(st.binary(min_size=16, max_size=16), st.integers(1, 5).flatmap(columns_of))
def test_the_body_is_the_drivers(statement, drawn):
    first, others = drawn
    columns = [*others, first]
    rows = zip(*(column or [UNSET_VALUE] * len(first) for column in columns), strict=True)
    assert body(frames._Message, list(frames.queries(statement, columns))) == body(
        BatchMessage, [(True, statement, row) for row in rows]
    )
