import itertools
import threading
import time

import pytest

from headrace import Batch, Record, Retry
from headrace.cdc import Progress, Quiet
from headrace.http import polling
from headrace.http.polling import read_ahead, spanning
from headrace.testing import eventually


def page(*numbers):
    return Batch.of([Record(b"%d" % number) for number in numbers])


def test_only_the_last_record_leads_past_a_page():
    assert spanning(page(1, 2, 3), b"a", b"b").positions == [b"a", b"a", b"b"]
    assert spanning(page(), b"a", b"b") == Progress(b"b")


def test_an_error_comes_after_all_before_it():
    def events():
        yield from map(page, range(50))
        raise Retry("away")

    positions = []
    with pytest.raises(Retry):
        for batch in read_ahead(events(), lambda: 0, lambda: 30):
            positions += batch.positions
    assert positions == page(*range(50)).positions


def test_pages_are_joined_until_there_is_no_more_to_wait_for(monkeypatch):
    monkeypatch.setattr(polling, "_GATHER_SECONDS", 3600)
    events = (time.sleep(0.01) or event for event in (page(1), page(2), page(3), Quiet()))
    assert list(read_ahead(events, lambda: 0, lambda: 30)) == [page(1, 2, 3), Quiet()]


def test_empty_pages_neither_split_a_batch_nor_stall_the_thread(monkeypatch):
    monkeypatch.setattr(polling, "_GATHER_SECONDS", 3600)
    events = [page(1), Progress(b"a"), page(2), Progress(b"b"), Progress(b"c")]
    assert list(read_ahead(iter(events), lambda: 0, lambda: 30)) == [page(1, 2), Progress(b"c")]
    large = itertools.count(step=2**20).__next__
    assert list(itertools.islice(read_ahead(iter(events), large, lambda: 30), 6)) == events


def test_nothing_is_asked_during_a_pause():
    asked = []
    ahead = read_ahead((asked.append(n) or Quiet() for n in range(3)), lambda: 0, lambda: 30)
    assert next(ahead) == Quiet()
    time.sleep(0.05)
    assert asked == [0]
    assert list(ahead) == [Quiet(), Quiet()]


def test_it_stays_little_ahead_and_ends_when_closed():
    asked, threads = [], set()

    def events():
        threads.add(threading.current_thread())
        for number in itertools.count():
            asked.append(number)
            yield page(number)

    ahead = read_ahead(events(), lambda: len(asked) * 2**20, lambda: 30)
    assert len(next(ahead)) == 1
    eventually(lambda: len(asked) == 2)
    time.sleep(0.05)
    ahead.close()
    eventually(lambda: not any(thread.is_alive() for thread in threads))
    assert asked == [0, 1]


def test_a_silent_server_holds_nothing_up():
    answered = threading.Event()
    ahead = read_ahead((answered.wait(30) and page(1) for _ in "a"), lambda: 0, lambda: 0.01)
    assert not next(ahead)
    answered.set()
    assert [record.position for batch in ahead for record in batch] == [b"1"]
