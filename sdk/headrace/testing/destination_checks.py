"""What every destination must do."""

from collections.abc import Callable, Iterator, Sequence

from headrace.batch import Batch
from headrace.record import Fields, Operation, Record
from headrace.testing import samples
from headrace.testing.drivers import DestinationDriver
from headrace.testing.harness import RunningDestination
from headrace.testing.trial import Trial, expect_rows, promptly
from headrace.values import to_json
from headrace.wire import run

type DestinationTrial = Trial[DestinationDriver]


def writes_before_it_acks(trial: DestinationTrial) -> None:
    rows = samples.rows(range(20))
    destination = trial.destination()
    write_all(destination, records_of(rows))
    destination.kill()
    _expect(trial, rows, "acked records are missing after kill -9")


def answers_single_record_messages_in_order(trial: DestinationTrial) -> None:
    rows = samples.rows(range(min(200, trial.driver.bulk)))
    destination = trial.destination()
    for record in records_of(rows):
        destination.send([record])
    assert not any(destination.answers(len(rows))), "good records were rejected"
    _expect(trial, rows, "wrong rows")


def stops_with_nothing_written(trial: DestinationTrial) -> None:
    with promptly("stopping an idle destination"):
        trial.destination().stop()


def stops_while_writing(trial: DestinationTrial) -> None:
    rows, step = samples.rows(range(trial.driver.bulk)), trial.driver.bulk // 6
    destination = trial.destination()
    for start in range(0, len(rows), step):
        destination.send(records_of(rows[start : start + step]))
    with promptly("stopping a busy destination"):
        assert not any(destination.stop()), "good records were rejected"
    _expect(trial, rows, "after a stop in mid-stream")


def converges_after_kill_9_and_replay(trial: DestinationTrial) -> None:
    rows, step = samples.rows(range(trial.driver.bulk)), trial.driver.bulk // 12
    acked = 0
    for _ in range(2):
        destination = trial.destination()
        for start in range(acked, len(rows), step):
            destination.send(records_of(rows[start : start + step]))
        acked += len(destination.answers(2 * step))
        destination.kill()
    write_all(trial.destination(), records_of(rows[acked:]))
    found = trial.driver.rows()
    if not trial.driver.upserts:  # it may repeat rows, but must not lose, tear or reorder them
        found = list({str(row["id"]): row for row in found}.values())
    _expect(trial, rows, "after kill -9 and a replay", found)


def keeps_awkward_values(trial: DestinationTrial) -> None:
    driver = trial.driver
    rows = [{"id": number, "value": value} for number, value in enumerate(driver.values)]
    records = records_of(rows)
    write_all(trial.destination(), records)
    if not trial.packed:  # the destination can only store what the plain form brought it
        arrived = run.read_records([run.Form(is_packed=False).records(Batch.of(records))])
        rows = [record.after for record in arrived if isinstance(record.after, dict)]
    wanted = [row | {"value": driver.stored_form(row["value"])} for row in rows]
    _expect(trial, wanted, "a value changed")


def keeps_awkward_names(trial: DestinationTrial) -> None:
    row = {"id": 1, "value": "plain"} | {name: f"in {name}" for name in trial.driver.names}
    write_all(trial.destination(), records_of([row]))
    _expect(trial, [row], "a name changed")


def takes_json_in_raw_data(trial: DestinationTrial) -> None:
    rows = samples.rows(range(5))
    records = records_of(rows)
    for record in records:
        record.key, record.after = to_json(record.key), to_json(record.after)
    write_all(trial.destination(), records)
    _expect(trial, rows, "wrong rows")


def keeps_neighbouring_large_keys_apart(trial: DestinationTrial) -> None:
    rows = samples.rows(range(2**53, 2**53 + 2)) + samples.rows(range(2**63 - 2, 2**63))
    write_all(trial.destination(), records_of(rows))
    _expect(trial, rows, "large keys lost digits")


def rejects_one_bad_record_among_good_ones(trial: DestinationTrial) -> None:
    rows = samples.rows(range(9))
    records = records_of([dict(row) for row in rows])
    word = trial.driver.spoil(records[4])
    answers = trial.destination().write(records)
    assert [bool(answer) for answer in answers] == [index == 4 for index in range(9)], answers
    assert word in answers[4], f'the reason does not name "{word}": {answers[4]}'
    _expect(trial, rows[:4] + rows[5:], "around a bad record")


def ends_on_the_last_change_of_each_key(trial: DestinationTrial) -> None:
    create, update, delete = Operation.CREATE, Operation.UPDATE, Operation.DELETE
    histories = [
        [create, update],
        [create, delete],
        [create, delete, create],
        [update],
        [create, create],
        [delete],
        [create, update, delete, update],
    ]
    records = [
        samples.record({"id": key, "value": f"step {step}"}, history[step])
        for step in range(4)
        for key, history in enumerate(histories)
        if step < len(history)
    ]
    wanted = [
        {"id": key, "value": f"step {len(history) - 1}"}
        for key, history in enumerate(histories)
        if history[-1] is not delete
    ]
    destination = trial.destination()
    for attempt in ("in one batch", "on a replay"):
        write_all(destination, records)
        _expect(trial, wanted, attempt)
    for record in records:
        write_all(destination, [record])
    _expect(trial, wanted, "one by one")


def tells_absent_from_null(trial: DestinationTrial) -> None:
    destination = trial.destination()
    write_all(destination, records_of(samples.rows(range(2))))
    changes: list[Fields] = [{"id": 0}, {"id": 1, "value": None}]
    write_all(destination, [samples.record(row, Operation.UPDATE) for row in changes])
    _expect(trial, [{"id": 0, "value": "value 0"}, changes[1]], "absent keeps, and null clears")


def select(driver: type[DestinationDriver]) -> Iterator[Callable[[DestinationTrial], None]]:
    yield from (writes_before_it_acks, answers_single_record_messages_in_order)
    yield from (stops_with_nothing_written, stops_while_writing, converges_after_kill_9_and_replay)
    yield from (keeps_awkward_values, keeps_awkward_names, takes_json_in_raw_data)
    yield keeps_neighbouring_large_keys_apart
    if driver.has_bad_input:
        yield rejects_one_bad_record_among_good_ones
    if driver.upserts:
        yield from (ends_on_the_last_change_of_each_key, tells_absent_from_null)


def records_of(rows: Sequence[Fields]) -> list[Record]:
    return list(map(samples.record, rows))


def write_all(destination: RunningDestination, records: list[Record]) -> None:
    for answer in destination.write(records):
        assert not answer, f"a good record was rejected: {answer}"


def _expect(
    trial: DestinationTrial, rows: list[Fields], complaint: str, found: list[Fields] | None = None
) -> None:
    found = trial.driver.rows() if found is None else found
    if trial.driver.upserts:
        found = sorted(found, key=lambda row: int(row["id"]))
    expect_rows(found, rows, complaint)
