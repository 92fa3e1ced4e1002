"""What every source must do."""

from collections.abc import Callable, Iterator

from headrace.record import ERROR, Fields, Record
from headrace.testing import samples
from headrace.testing.drivers import Replay, SourceDriver
from headrace.testing.harness import RunningSource
from headrace.testing.trial import Trial, expect_rows, expect_unique_positions, promptly

type SourceTrial = Trial[SourceDriver]

_QUIET_SECONDS = 0.2


def reads_in_order_with_unique_positions(trial: SourceTrial) -> None:
    source, wanted = _start_with(trial, samples.rows(range(10)))
    records = source.read(10)
    if trial.driver.follows:
        source.ack_through(records[-1].position)
        wanted += trial.driver.put(samples.rows(range(10, 30)))
        records += source.read(20)
    _expect(trial, records + source.read_for(_QUIET_SECONDS), wanted, "wrong records")
    expect_unique_positions(records)
    source.stop()


def is_quiet_without_data(trial: SourceTrial) -> None:
    source = trial.source()
    assert not source.read_for(_QUIET_SECONDS), "records came from an empty system"
    with promptly("stopping an idle source"):
        source.stop()


def resumes_from_any_position(trial: SourceTrial) -> None:
    source, wanted = _start_with(trial, samples.rows(range(12)))
    records = source.read(12)
    source.kill()
    for index in (0, 5, 10, 11):
        resumed = trial.source(records[index].position)
        rest = resumed.read(11 - index) + resumed.read_for(_QUIET_SECONDS * (index > 5))
        _expect(trial, rest, wanted[index + 1 :], f"after resuming at record {index}")
        keys = [record.key for record in records[index + 1 :]]
        assert [record.key for record in rest] == keys, "keys changed on a replay"
        resumed.kill()


def resumes_after_a_clean_stop(trial: SourceTrial) -> None:
    source, _ = _start_with(trial, samples.rows(range(10)))
    source.read(10)
    position = source.stop()
    wanted = trial.driver.put(samples.rows(range(10, 15)))
    resumed = trial.source(position)
    records = resumed.read(5) + resumed.read_for(_QUIET_SECONDS)
    _expect(trial, records, wanted, "after a clean stop")


def replays_after_kill_9(trial: SourceTrial) -> None:
    driver = trial.driver
    if driver.follows:  # changes made while it runs take another path than those found at the start
        source = trial.source()
        wanted = driver.put(samples.rows(range(300)))
    else:
        source, wanted = _start_with(trial, samples.rows(range(300)))
    for _ in range(2):
        records = _read_from(trial, source, wanted[0], 100)
        _expect(trial, records, wanted[:100], "after kill -9")
        position, wanted = records[69].position, wanted[70:]
        source.ack_through(position)
        source.kill()
        source = trial.source(position)
    _expect(trial, _read_from(trial, source, wanted[0], len(wanted)), wanted, "after kill -9")


def stops_while_reading(trial: SourceTrial) -> None:
    source, wanted = _start_with(trial, samples.rows(range(5000)))
    source.read(1)
    with promptly("stopping a busy source"):
        position = source.stop()
    delivered = 1 + len(source.read_for(0))
    if delivered < len(wanted) and trial.driver.replay is not Replay.NEVER:
        rest = _read_from(trial, trial.source(position), wanted[delivered], 1)
        _expect(trial, rest, wanted[delivered : delivered + 1], "after a stop in mid-stream")


def keeps_awkward_values(trial: SourceTrial) -> None:
    rows = [{"id": number, "value": value} for number, value in enumerate(trial.driver.values)]
    source, wanted = _start_with(trial, rows)
    _expect(trial, source.read(len(wanted)), wanted, "a value changed")


def keeps_awkward_names(trial: SourceTrial) -> None:
    row = {"id": 1, "value": "plain"} | {name: f"in {name}" for name in trial.driver.names}
    source, wanted = _start_with(trial, [row])
    _expect(trial, source.read(1), wanted, "a name changed")


def marks_one_bad_record_among_good_ones(trial: SourceTrial) -> None:
    source, wanted = _start_with(trial, samples.rows(range(3)))
    original = trial.driver.put_bad()
    wanted += trial.driver.put(samples.rows(range(3, 6)))
    records = source.read(7)
    bad = records.pop(3)
    assert bad.metadata.get(ERROR), f"the bad record lacks the metadata {ERROR}"
    assert (bad.key, bad.after) == (None, original), "it must be keyless and hold the original"
    _expect(trial, records, wanted, "around a bad record")


def select(driver: type[SourceDriver]) -> Iterator[Callable[[SourceTrial], None]]:
    yield from (reads_in_order_with_unique_positions, stops_while_reading)
    yield from (keeps_awkward_values, keeps_awkward_names)
    if driver.follows:
        yield is_quiet_without_data
    if driver.replay is Replay.SEEKS:
        yield resumes_from_any_position
    if driver.replay is not Replay.NEVER:
        yield from (resumes_after_a_clean_stop, replays_after_kill_9)
    if driver.has_bad_input:
        yield marks_one_bad_record_among_good_ones


def _start_with(trial: SourceTrial, rows: list[Fields]) -> tuple[RunningSource, list[Fields]]:
    """The rows go in first, unless the source sees only what happens while it runs."""
    if trial.driver.replay is Replay.NEVER:
        return trial.source(), trial.driver.put(rows)
    wanted = trial.driver.put(rows)
    return trial.source(), wanted


def _read_from(
    trial: SourceTrial, source: RunningSource, first: Fields, count: int
) -> list[Record]:
    """Reads `count` records. A source that redelivers may send acked ones before `first`."""
    records = source.read(1)
    while trial.driver.replay is Replay.REDELIVERS:
        row = trial.driver.row_of(records[0])
        if not row or int(row["id"]) >= int(first["id"]):
            break
        records = source.read(1)
    return records + source.read(count - 1)


def _expect(trial: SourceTrial, records: list[Record], rows: list[Fields], complaint: str) -> None:
    expect_rows(map(trial.driver.row_of, records), rows, complaint)
