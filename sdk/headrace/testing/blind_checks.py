"""What can be asked of a plugin whose system the suite can neither fill nor look into."""

from collections.abc import Callable, Iterator
from typing import Any

from headrace.record import Record
from headrace.testing import destination_checks, samples
from headrace.testing.destination_checks import records_of
from headrace.testing.drivers import BlindSourceDriver, Driver, Replay
from headrace.testing.harness import RunningSource
from headrace.testing.trial import Trial, expect_unique_positions, promptly

_FEWEST, _MOST = 3, 20


def gives_unique_positions(trial: Trial[BlindSourceDriver]) -> None:
    expect_unique_positions(_first_records(trial.source()))


def resumes_with_the_next_record(trial: Trial[BlindSourceDriver]) -> None:
    source = trial.source()
    records = _first_records(source)
    source.kill()
    known = list(map(_content, records))
    for index in sorted({0, len(records) // 2, len(records) - 2}):
        resumed = trial.source(records[index].position)
        place = f"opened at the position of record {index + 1}"
        assert resumed.has_record(), f"{place}, it sent nothing, so record {index + 2} is lost"
        first = _content(resumed.read(1)[0])
        if trial.driver.replay is Replay.REDELIVERS:
            while first != known[index + 1] and first in known[: index + 1]:
                first = _content(resumed.read(1)[0])
        if first != known[index + 1]:
            assert first in known, f"{place}, it sent a record that it had not sent before"
            number = known.index(first) + 1
            harm = "repeats records" if number <= index + 1 else f"skips record {index + 2}"
            raise AssertionError(f"{place}, it went on with record {number}, which {harm}")
        resumed.kill()


def stops_while_reading(trial: Trial[BlindSourceDriver]) -> None:
    source = trial.source()
    source.read(1)
    with promptly("stopping a busy source"):
        source.stop()


def acks_each_record_in_order(trial: Trial[Driver]) -> None:
    records = records_of(samples.rows(range(100)))
    destination = trial.destination()
    for record in records[:50]:
        destination.send([record])
    destination.send(records[50:])
    for answer in destination.answers(len(records)):
        assert not answer, f"a good record was rejected: {answer}"


def acks_everything_when_stopped(trial: Trial[Driver]) -> None:
    destination = trial.destination()
    for start in range(0, 1000, 250):
        destination.send(records_of(samples.rows(range(start, start + 250))))
    with promptly("stopping a busy destination"):
        assert not any(destination.stop()), "good records were rejected"


def select(driver: type[Driver]) -> Iterator[Callable[[Trial[Any]], None]]:
    if issubclass(driver, BlindSourceDriver):
        yield gives_unique_positions
        if driver.replay is not Replay.NEVER:
            yield resumes_with_the_next_record
        yield stops_while_reading  # last, because its acks may remove the records
    else:
        yield acks_each_record_in_order
        yield destination_checks.stops_with_nothing_written
        yield acks_everything_when_stopped


def _first_records(source: RunningSource) -> list[Record]:
    records = source.read_until_quiet(_MOST)
    assert len(records) >= _FEWEST, (
        f"it sent {len(records)} records, and its system must hold at least {_FEWEST} for this"
    )
    return records


def _content(record: Record) -> tuple[object, ...]:
    """Positions and metadata may differ from one run to the next."""
    return record.key, record.before, record.after
