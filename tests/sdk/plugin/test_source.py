import contextlib
import threading

import pytest

from headrace.client import Plugin, PluginError
from headrace.record import READ_AT, SOURCE_ID
from headrace.testing import RunningSource, eventually
from headrace.wire import run
from headrace.wire.pb.headrace.v1.extensions_pb2 import SOURCE_STATE_ENDED, SOURCE_STATE_INTERRUPTED
from tests.support.plugins import PUPPET, Journal, as_text

both_forms = pytest.mark.parametrize("packed", [False, True], ids=["plain", "packed"])


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def puppet(journal):
    with contextlib.ExitStack() as stack:

        def configure(settings, packed=True):
            settings = as_text({"journal": journal, **settings})
            return stack.enter_context(RunningSource(PUPPET, settings, packed))

        yield configure


def parcels(source, records):
    """The messages that bring this many records."""
    found = []
    while sum(parcel.count for parcel in found) < records:
        found.append(run.Parcel(source._next_message(30)))
    return found


@both_forms
def test_acks_reach_the_connector_once_and_in_order(puppet, journal, packed):
    source = puppet({"count": 30, "end": False}, packed).start()
    records = source.read(30)
    assert records[0].metadata[SOURCE_ID] == "test:source"
    assert records[0].metadata[READ_AT].isdigit()
    source.ack_through(b"4")
    eventually(lambda: journal.items("ack") == ["0", "1", "2", "3", "4"])
    assert source.stop() == b"29"
    assert journal.items("ack") == list(map(str, range(30)))
    assert len(journal.events("teardown")) == 1


def test_stop_waits_for_outstanding_acks(puppet):
    source = puppet({"end": False}, packed=False).start()
    source.read(10)
    stop = threading.Thread(target=source.plugin.stop_source)
    stop.start()
    stop.join(0.5)
    assert stop.is_alive()
    source.ack_through(b"9")
    stop.join(2)
    assert not stop.is_alive()


def test_stop_names_no_position_when_nothing_was_sent(puppet):
    assert puppet({"end": False}).start(b"9").stop() == b""


def test_extensions_are_used_only_when_announced(puppet):
    for settings in ({"count": 0}, {"count": 0, "end": False, "checkpoints": True}):
        assert not puppet(settings, packed=False).start().receive(0.3)
    source = puppet({"count": 3}).start()
    eventually(lambda: source.receive(1) and source.state == SOURCE_STATE_ENDED)
    assert len(source.read_for(0)) == 3


@both_forms
def test_retry_waits_for_acks_and_reopens_at_the_last_one(puppet, journal, packed):
    source = puppet({"fault": "retry", "faultAt": 6}, packed).start()
    source.read(6)
    assert not source.read_for(0.3)
    assert source.state == (SOURCE_STATE_INTERRUPTED if packed else 0)
    assert not journal.events("teardown")
    source.ack_through(b"5")
    assert [record.after["id"] for record in source.read(4)] == [6, 7, 8, 9]
    events = journal.events("open", "teardown")
    recovery = False if packed else None  # Conduit does not say
    assert events == [["open", None, recovery], ["teardown"], ["open", "5", recovery]]


def test_a_checkpoint_made_between_reads_precedes_the_next_records(puppet):
    first, second = parcels(puppet({"checkpoints": True}).start(), 2)
    assert (first.last_position, second.positions[0]) == (b"-1+0", b"0")


def test_waiting_for_acks_includes_records_held_for_a_fuller_batch(puppet, journal):
    source = puppet({"batch": 1, "lockstep": True, "sdk.batch.delay": "1h"}).start()
    assert len(source.read(1) + source.read_for(0.3)) == len(journal.events("read")) == 1


def test_open_outlasts_an_outage(puppet, journal):
    assert puppet({"openRetries": 2}).start().read(1)
    assert len(journal.events("open")) == 3


def test_teardown_ends_an_open_that_is_retrying(puppet, journal):
    source = puppet({"openRetries": 1000})
    threading.Thread(
        target=lambda: (eventually(lambda: journal.events("open")), source.plugin.teardown())
    ).start()
    with pytest.raises(PluginError, match="not up yet"):
        source.plugin.open()


@pytest.mark.parametrize(("fault", "text"), [("fatal", "beyond repair"), ("empty", "RuntimeError")])
def test_an_error_follows_the_records_before_it(puppet, fault, text):
    source = puppet({"fault": fault, "faultAt": 5}).start()
    source.read(5)
    with pytest.raises(PluginError, match=text) as raised:
        source.read(1)
    assert raised.value.fatal == (fault == "fatal")


def test_a_stalled_source_stops_reading_and_keeps_ticking(puppet, journal):
    source = puppet({"count": 10**9, "size": 1000})
    source.plugin.open()
    stream = source.plugin.run()
    eventually(lambda: len(journal.events("tick")) >= 2)
    assert journal.items("read")[-1] < 10_000
    stream.cancel()


def test_a_source_can_wait_for_its_acks(puppet):
    source = puppet({"batch": 2, "lockstep": True}).start()
    assert len(source.read(2) + source.read_for(0.3)) == 2
    source.ack_through(b"1")
    assert source.read(1)[0].position == b"2"


@both_forms
def test_a_large_batch_is_split_by_size(puppet, packed):
    source = puppet({"count": 10_000, "batch": 10_000, "size": 1000}, packed).start()
    found = parcels(source, 10_000)
    assert max(len(parcel.message) for parcel in found) < 4 * 2**20
    assert [p for parcel in found for p in parcel.positions] == [b"%d" % n for n in range(10_000)]


def test_batch_size_alone_is_a_cap_and_with_a_delay_a_goal(puppet):
    capped = puppet({"batch": 7, "sdk.batch.size": 3, "end": False}).start()
    assert [parcel.count for parcel in parcels(capped, 10)] == [3, 3, 1, 3]
    waiting = puppet({"batch": 1, "sdk.batch.size": 4, "sdk.batch.delay": "300ms", "end": False})
    assert [parcel.count for parcel in parcels(waiting.start(), 10)] == [4, 4, 2]


def test_a_record_over_the_limit_is_refused_by_name(puppet):
    source = puppet({"size": 3000, "sdk.record.maxBytes": 2048}).start()
    with pytest.raises(PluginError, match=r"position '0'.*sdk\.record\.maxBytes") as raised:
        source.read(1)
    assert raised.value.fatal


def test_deletion_needs_no_configure(journal):
    with Plugin(PUPPET) as plugin:
        plugin.on_deleted({"journal": str(journal)})
        plugin.teardown()
    assert journal.events("deleted", "teardown") == [["deleted"]]
