"""What needs no server: settings, tokens, parsing, keys and merges."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, ConfigError, Operation, Record, Reject, Rows
from headrace.cdc.place import Place
from headrace_etcd.config import EtcdDestinationConfig, EtcdSourceConfig
from headrace_etcd.destination.keys import Keys
from headrace_etcd.destination.writes import Write, combine, overlay
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import key_range
from headrace_etcd.source.columns import parse_events, parse_pairs
from headrace_etcd.source.records import last_whole_revision, token_after, token_within
from tests.support.docs import blocks

URL = {"url": "http://etcd.test"}


def test_addresses():
    config = EtcdSourceConfig.parse({"parameter.url": "https://a.test/, https://[::1]:4001"})
    assert (config.addresses, config.uses_tls) == (["a.test:2379", "[::1]:4001"], True)


@pytest.mark.parametrize("config_class", [EtcdSourceConfig, EtcdDestinationConfig])
@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ({"url": "etcd.test:2379"}, "url", "http://host:port"),
        ({"url": "http://etcd.test/v3"}, "url", "http://host:port"),
        ({"url": "http://etcd.test:70000"}, "url", "http://host:port"),
        ({"url": "http://me:dummy@etcd.test"}, "url", '"user" and "password"'),
        ({"url": "https://a.test,http://b.test"}, "url", "cannot mix"),
        ({"tls.caFile": "ca.pem"}, "url", "https://"),
        ({"tls.insecureSkipVerify": "true"}, "tls.insecureSkipVerify", "tls.caFile"),
        ({"user": "me"}, "password", "is needed"),
        ({"password": "dummy-password"}, "user", "is needed"),
    ],
)
def test_refusals(config_class, settings, name, words):
    with pytest.raises(ConfigError) as caught:
        config_class.parse(URL | settings)
    assert words in caught.value.problems[name]


def test_the_example_of_the_readme_is_valid(workspace):
    (example,) = blocks("connectors/etcd/README.md", "yaml")
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")


@given(st.text(min_size=1, max_size=2), st.text(max_size=2), st.binary(max_size=2))
def test_a_range_has_exactly_the_keys_with_the_prefix(namespace, other, rest):
    first, end = key_range(prefix := namespace.encode())
    for key in (prefix + rest, other.encode() + rest, prefix[:-1] + rest):
        assert (first <= key < end) == key.startswith(prefix)


@given(st.integers(1, 2**63 - 2))
def test_tokens_rise_as_text_and_as_numbers(revision):
    tokens = [token_after(revision), token_within(revision + 1), token_after(revision + 1)]
    assert tokens == sorted(set(tokens)) == sorted(tokens, key=int)
    assert list(map(last_whole_revision, tokens)) == [revision, revision, revision + 1]


PAIRS = st.builds(
    pb.KeyValue,
    key=st.binary(min_size=1, max_size=2),
    mod_revision=st.integers(1, 2**63 - 1),
    version=st.integers(0, 2),
    value=st.binary(max_size=2),
    lease=st.sampled_from([0, -1, 2**62]),
)


@given(st.lists(st.builds(pb.Event, kv=PAIRS, prev_kv=st.none() | PAIRS), min_size=1, max_size=4))
def test_columns_equal_the_messages_read_one_by_one(events):
    pairs, befores = parse_events([event.SerializeToString() for event in events])
    assert list(zip(*pairs, strict=True)) == [
        (e.kv.key, e.kv.mod_revision, e.kv.version, e.kv.value, e.kv.lease) for e in events
    ]
    assert befores == [e.prev_kv.value if e.HasField("prev_kv") else None for e in events]
    assert parse_pairs([event.kv.SerializeToString() for event in events]) == pairs


def test_stored_positions():
    within = Place.parse(b"cdc1:0123456789ab:ba9876543210:c:00000000000000000425:3")
    assert (within.token, within.count) == (token_within(43), 3)
    paging = Place.parse(b"cdc1:0123456789ab:0:s:00000000000000000420:ddd9c40767f9:/app/a:\xff")
    assert (paging.token, paging.cursor) == (token_after(42), b"/app/a:\xff")


VALUES = st.sampled_from([None, b"", b"{x", b"{}", b'{"a":1}', b'{"a":2,"b":2}', b'{"c":null}'])
WRITES = st.builds(
    lambda v, merges: Write(b"k", v, merges and v is not None), VALUES, st.booleans()
)


@given(VALUES, st.lists(WRITES, min_size=1, max_size=5))
def test_combined_writes_equal_those_applied_in_turn(stored, writes):
    def fields_after(*writes):
        value = stored
        for write in writes:
            value = overlay(value, write.value) if write.merges else write.value
        return value and sorted(value.strip(b"{}").split(b","))

    assert fields_after(combine(writes)) == fields_after(*writes)


@pytest.mark.parametrize("form", [list, Rows.of])
def test_structured_keys_by_row_and_by_column(form):
    def keys_of(operation, key, after):
        batch = Batch.of([Record(b"1", operation)])
        batch.keys, batch.afters = form([key]), form([after])
        return Keys("/n/", None).of(batch)

    assert keys_of(Operation.CREATE, {"b": 1, "a": 2}, {"b": 1}) == ([b'/n/{"a":2,"b":1}'], {})
    assert keys_of(Operation.UPDATE, {"a": 1}, {"a": 2}) == ([b'/n/{"a":2}'], {0: b'/n/{"a":1}'})
    for key in ({"a": None}, {"a": 1}):
        with pytest.raises(Reject, match='field "a"'):
            keys_of(Operation.CREATE, key, {"a": 2})
