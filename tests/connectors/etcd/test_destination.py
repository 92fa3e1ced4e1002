import contextlib

import pytest

from headrace import Batch, Operation, Record, Reject, Retry
from headrace.testing.harness import in_background
from headrace.values import from_json
from headrace_etcd.config import EtcdDestinationConfig
from headrace_etcd.destination.destination import EtcdDestination
from headrace_etcd.server import Server, connect
from tests.connectors.etcd.namespace import Namespace, numbered
from tests.services.etcd import Etcd

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("etcd")]

FULL = {"headrace.image": "full"}


def put(key, after, metadata=None):
    return Record(b"", Operation.CREATE, metadata or {}, key, None, after)


def update(key, before, after):
    return Record(b"", Operation.UPDATE, {}, key, before, after)


def delete(key, before=None):
    return Record(b"", Operation.DELETE, {}, key, before)


def test_keys_and_values_are_written_as_they_are(space):
    records = [
        put(b"\0\xff", b"\xff"),
        put(b"", b"", {"etcd.revision": "7"}),
        put(b"json", b' { "a" : 1.10 }'),
        put({"b": "x", "a": 1}, {"n": 2**70}),
        put(b"", b"keyless, as Go spells it"),
        put(None, b"keyless"),
        put({"id": None}, {"n": 1}),
        put(b"nothing", None),
    ]
    *good, empty, keyless, null, nothing = space.destination().write(records)
    assert not any(good)
    assert "no key" in empty
    assert ("no key" in keyless, '"id"' in null, '"after"' in nothing) == (True, True, True)
    assert space.read() == {
        b"\0\xff": b"\xff",
        b"": b"",
        b"json": b' { "a" : 1.10 }',
        b'{"a":1,"b":"x"}': b'{"n":%d}' % 2**70,
    }


def test_objects_merge_unless_they_are_whole(space):
    stored = b'{"a":1.10,"b":1e400}'
    space.write(dict.fromkeys((b"part", b"full", b"text", b"off"), stored) | {b"was": b"text"})
    new = {"c": None}
    records = [put(b"part", new), put(b"full", new, FULL), put(b"text", b"{x"), put(b"was", new)]
    assert not any(space.destination().write(records))
    assert not any(space.destination(merge=False).write([put(b"off", new)]))
    assert space.read() == {
        b"part": b'{"a":1.10,"b":1e400,"c":null}',
        b"text": b"{x",
        **dict.fromkeys((b"full", b"was", b"off"), b'{"c":null}'),
    }


def test_writers_that_merge_into_one_key_lose_no_field(space):
    def add_fields(destination, name):
        return [destination.write([put(b"k", {f"{name}{n}": n})]) for n in range(30)]

    writers = {name: space.destination() for name in "ab"}
    running = [in_background(lambda n=name: add_fields(writers[n], n)) for name in writers]
    assert [work.result() for work in running] == [[[""]] * 30] * 2
    assert len(from_json(space.read()[b"k"])) == 60


def test_an_update_that_changes_the_key_moves_the_value(space):
    records = [
        put({"id": 1}, {"id": 1, "name": "Ada"}),
        update({"id": 1}, None, {"id": 2}),
        put({"id": 1}, {"id": 1, "age": 3}),
    ]
    assert not any(space.destination(key="users/{{ .Key.id }}").write(records))
    assert space.read() == {b"users/1": b'{"id":1,"age":3}', b"users/2": b'{"id":2,"name":"Ada"}'}


def test_moves_that_are_replayed_keep_the_fields(space):
    space.write({b"1": b'{"id":1,"name":"Ada"}'})
    moves = [update({"id": 1}, None, {"id": 2}), update({"id": 2}, None, {"id": 3})]
    destination = space.destination(key="{{ .Key.id }}")
    for _ in range(2):
        assert not any(destination.write(moves))
        assert space.read() == {b"3": b'{"id":3,"name":"Ada"}'}


@pytest.mark.parametrize("has_rejection", [False, True])
def test_an_outage_repeats_no_move(space, monkeypatch, has_rejection):
    space.write({b"1": b'{"id":1,"name":"Ada"}'})
    real_txn = Server.txn

    def txn(server, request):
        reply = real_txn(server, request)
        if b"Bob" in request.SerializeToString():
            raise Retry("the reply is lost")
        return reply

    monkeypatch.setattr(Server, "txn", txn)
    destination = EtcdDestination.__new__(EtcdDestination)
    settings = space.settings(key="{{ .Key.id }}", maxRequestBytes=2**22)
    destination.config = EtcdDestinationConfig.parse(settings)
    records = [
        put({"id": 0}, b"x" * 2_000_000 * has_rejection),
        update({"id": 1}, None, {"id": 2}),
        put({"id": 1}, {"id": 1, "name": "Bob"}),
    ]
    space.callback(destination.teardown)
    destination.open()
    with pytest.raises(Reject if has_rejection else Retry) as caught:
        destination.write(Batch.of(records))
    assert caught.value.written == 2
    assert space.read()[b"2"] == b'{"id":2,"name":"Ada"}'


@pytest.mark.parametrize("record", [put(b"k", b"old"), put(b"k", {"n": 0}), delete(b"k")])
def test_a_transaction_that_arrives_late_does_not_undo_a_later_write(space, monkeypatch, record):
    held = []

    def hold(server, request):
        held.append(request)
        raise Retry("timed out")

    destination = EtcdDestination.__new__(EtcdDestination)
    destination.config = EtcdDestinationConfig.parse(space.settings())
    space.callback(destination.teardown)
    destination.open()
    with monkeypatch.context() as patch, pytest.raises(Retry):
        patch.setattr(Server, "txn", hold)
        destination.write(Batch.of([record]))
    assert not any(space.destination().write([record, put(b"k", b"new")]))
    with contextlib.closing(connect(destination.config)) as server:
        server.txn(*held)
    assert space.read() == {b"k": b"new"}


def test_a_key_that_another_client_has_written_is_replaced(space):
    destination = space.destination()
    space.write({b"a": b"theirs", b"b": b"theirs"})
    assert not any(destination.write([put(b"a", b"ours"), delete(b"b")]))
    assert space.read() == {b"a": b"ours"}


def test_a_key_from_the_payload_follows_updates_and_deletes(space):
    ada, bob, eve = ({"name": name} for name in ("ada", "bob", "eve"))
    records = [put(None, ada), put(None, bob), update(None, ada, eve), delete(None, bob)]
    records += [put(None, {"name": ""}), put(None, {"age": 1})]
    *good, empty, missing = space.destination(key="{{ .Payload.After.name }}").write(records)
    assert not any(good)
    assert ("empty key" in empty, "is missing" in missing) == (True, True)
    assert space.read() == {b"eve": b'{"name":"eve"}'}


def test_another_record_format(space):
    space.write({b"old": b"1"})
    spelling = {
        "sdk.record.format": "template",
        "sdk.record.format.options": "{{.Payload.After.n}}",
    }
    records = [delete(b"old"), put(b"bad", {"m": 1}), put(b"good", {"n": 2})]
    assert list(map(bool, space.destination(**spelling).write(records))) == [False, True, False]
    assert space.read() == {b"good": b"2"}


def test_transactions_are_as_full_as_the_default_limits_allow(space):
    destination = space.destination()
    for values, transactions in ((numbered(300), 3), (numbered(4, b"x" * 600_000), 2)):
        revision = space.etcd.revision()
        assert not any(destination.write([put(*pair) for pair in values.items()]))
        assert space.etcd.revision() - revision == transactions
        assert space.read().items() >= values.items()


def test_a_server_with_lower_limits_than_the_settings(tmp_path):
    class Strict(Etcd):
        flags = ("--max-txn-ops=10", "--max-request-bytes=20000")

    with Strict() as etcd, Namespace(etcd, tmp_path) as space:
        values = numbered(100, b"x" * 3000)
        records = [put(*pair) for pair in values.items()]
        # Too large for the server's log, too large for its gRPC, and too large only once merged.
        records += [put(b"00000", b"x" * 30_000), put(b"huge", b"x" * 1_000_000)]
        records += [put(b"grows", {name: "x" * 12_000}) for name in "ab"]
        answers = space.destination().write(records)
        assert [i for i, answer in enumerate(answers) if "too large" in answer] == [100, 101, 103]
        assert space.read() == values | {b"grows": b'{"a":"%b"}' % (b"x" * 12_000)}
