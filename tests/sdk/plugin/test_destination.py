import contextlib
import threading
import time

import pytest

from headrace import Batch, Record
from headrace.client import PluginError
from headrace.testing import RunningDestination, eventually
from headrace.testing.schemas import MemorySchemas
from headrace.wire.avro import AvroWriter, Subjects
from tests.support.plugins import PUPPET, Journal, as_text

both_forms = pytest.mark.parametrize("packed", [False, True], ids=["plain", "packed"])


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def puppet(journal):
    with contextlib.ExitStack() as stack:

        def start(settings, packed=True):
            settings = as_text({"journal": journal, **settings})
            return stack.enter_context(RunningDestination(PUPPET, settings, packed)).start()

        yield start


def records(ids, size=0):
    return [Record(b"", after={"id": number, "padding": "x" * size}) for number in ids]


def batch_sizes(journal):
    return [len(event) - 1 for event in journal.events("write")]


@both_forms
def test_rejected_records_get_their_own_reasons_and_the_rest_are_written(puppet, journal, packed):
    answers = puppet({"reject": "1,4"}, packed).write(records(range(6)))
    assert answers == ["", "bad id 1", "", "", "bad id 4", ""]
    assert journal.items("write") == [0, 2, 3, 5]


def test_a_rejection_is_never_empty(puppet):
    assert puppet({"reject": 0, "reason": "-"}, packed=False).write(records([0])) == ["rejected"]


@both_forms
def test_retry_rewrites_only_what_was_not_durable(puppet, journal, packed):
    destination = puppet({"fault": "retry", "faultAt": 3, "reject": 1}, packed)
    assert list(map(bool, destination.write(records(range(10))))) == [n == 1 for n in range(10)]
    assert journal.events("write", "teardown", "open") == [
        ["open"],
        ["write", 0, 2],
        ["teardown"],
        ["open"],
        ["write", 3, 4, 5, 6, 7, 8, 9],
    ]


def test_the_durable_part_is_acked_while_the_outage_lasts(puppet):
    destination = puppet({"fault": "retry", "faultAt": 3, "once": False})
    destination.send(records(range(10)))
    assert destination.answers(3) == [""] * 3
    assert destination._next_message(0.3) is None
    destination.plugin.teardown(2)


@both_forms
def test_stop_and_teardown_return_at_once_after_a_failure(puppet, packed):
    destination = puppet({"fault": "empty", "faultAt": 0}, packed)
    destination.send(records([0]))
    destination.send(records([1]))
    with pytest.raises(PluginError, match="RuntimeError"):
        destination.answers(1)
    with pytest.raises(PluginError, match="before the last record"):
        destination.plugin.stop_destination(b"2", timeout=2)
    destination.plugin.teardown(2)


def test_stop_waits_for_the_record_that_it_overtook(puppet, journal):
    destination = puppet({}, packed=False)
    stop = threading.Thread(target=destination.plugin.stop_destination, args=[b"1"])
    stop.start()
    stop.join(0.3)
    assert stop.is_alive()
    destination.send(records([7]))
    stop.join(10)
    assert journal.items("write") == [7]


def test_messages_that_queue_up_are_written_together(puppet, journal, tmp_path):
    destination = puppet({"gate": tmp_path / "gate"}, packed=False)
    for record in records(range(100)):
        destination.send([record])
    time.sleep(0.5)
    (tmp_path / "gate").touch()
    destination.answers(100)
    assert journal.items("write") == list(range(100))
    assert len(batch_sizes(journal)) < 20


def test_batch_size_alone_is_a_cap_and_never_a_wait(puppet, journal):
    puppet({"sdk.batch.size": 4}).write(records(range(9)))
    assert batch_sizes(journal) == [4, 4, 1]


def test_batch_delay_waits_for_a_full_batch_or_a_stop(puppet, journal):
    destination = puppet({"sdk.batch.size": 3, "sdk.batch.delay": "1h"})
    for record in records(range(3)):
        destination.send([record])
        time.sleep(0.05)
    destination.answers(3)
    destination.send(records([3]))
    assert destination.stop() == [""]
    assert batch_sizes(journal) == [3, 1]


def test_the_rate_is_limited(puppet, journal):
    destination = puppet({"sdk.rate.perSecond": 50, "sdk.rate.burst": 10})
    started = time.monotonic()
    destination.write(records(range(35)))
    assert time.monotonic() - started >= 0.49
    assert batch_sizes(journal) == [10, 10, 10, 5]


@both_forms
def test_messages_far_over_grpcs_default_limit_pass(puppet, journal, packed):
    destination = puppet({}, packed)
    assert not any(destination.write(records([-1], 20_000_000) + records(range(10_000), 1000)))
    assert len(journal.items("write")) == 10_001


def test_an_unreadable_change_is_rejected_and_never_written(puppet, journal):
    bad = Record.unreadable(b"", b"?", "line 2 is broken", {})
    assert puppet({}, packed=False).write([bad, *records([1])]) == ["line 2 is broken", ""]
    assert journal.items("write") == [1]


def test_a_schema_is_fetched_while_its_record_still_waits(puppet, journal):
    schemas, destination = MemorySchemas(), puppet({"sdk.rate.perSecond": 1}, packed=False)
    destination.plugin.serve_schemas(schemas)
    destination.send(records([1, 2]))
    destination.answers(1)
    destination.send(AvroWriter(schemas, Subjects()).encode(Batch.of(records([3]))))
    time.sleep(0.5)
    schemas.is_open = False
    assert destination.answers(2) == ["", ""]
    assert journal.items("write") == [1, 2, 3]


def test_a_schema_that_cannot_be_fetched_is_no_rejection(puppet):
    encoded = AvroWriter(MemorySchemas(), Subjects()).encode(Batch.of(records([1])))
    with pytest.raises(PluginError, match="schema service"):
        puppet({}, packed=False).write(encoded)


def test_nothing_is_written_after_a_tick_has_failed(puppet, journal):
    destination = puppet({"fault": "tick", "sdk.rate.perSecond": 10, "sdk.rate.burst": 1})
    with pytest.raises(PluginError, match="lease is lost"):
        destination.write(records(range(100)))
    assert journal.events("write", "tick")[-1] == ["tick"]


def test_an_idle_destination_ticks(puppet, journal):
    puppet({})
    eventually(lambda: journal.events("tick"))
