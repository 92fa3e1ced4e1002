"""An executor's part, called as Spark calls it."""

import json
import logging
import pickle
import socket
import subprocess
import sys
from dataclasses import replace

import msgspec
import psutil
import pyarrow
import pytest

from headrace import Batch, Record
from headrace.kafka.config import KafkaSourceConfig
from headrace.testing import eventually
from headrace_host.pipelines import load
from headrace_host.spark import functions, keeper, logs, worker
from headrace_host.spark.job import Counts, Job, Report
from headrace_host.spark.messages import MessageReader
from tests.support.host import destination, pipeline, processor, source

KAFKA = {"servers": "127.0.0.1:1", "topics": "t", "value.format": "json"}


def table(ids, headers=None):
    count = len(ids)
    return pyarrow.record_batch(
        {
            "topic": ["t"] * count,
            "partition": [0] * count,
            "offset": list(ids),
            "ms": [1] * count,
            "key": [None] * count,
            "value": [json.dumps({"id": number}).encode() for number in ids],
            "headers": [headers] * count,
        }
    )


@pytest.fixture
def job(workspace, monkeypatch):
    monkeypatch.setattr(logs, "start_in_worker", lambda level: None)
    monkeypatch.chdir(workspace.folder)

    def make(*destinations, **more):
        workspace.write(pipeline(source("kafka", **KAFKA), *destinations, **more))
        (spec,) = load(workspace.folder / "pipeline.yml").pipelines
        reader = MessageReader(KafkaSourceConfig.parse(KAFKA), "group")
        return Job(spec, reader, None, workspace.folder / "state", functions.gather(spec))

    # Naming the puppet spares the run that would ask it for its name.
    def find(registry, name):
        return replace(registry.builtin[0], command=(str(workspace.folder / "plugins" / name),))

    monkeypatch.setattr("headrace_host.registry.Registry.find", find)
    yield make
    keeper.dismiss("job", workspace.folder / "state")


def write(job, *tables):
    (answer,) = worker.write("job", pickle.dumps(job), logging.INFO, iter(tables))
    return msgspec.json.decode(answer[0][0].as_py(), type=Report)


def test_plugins_serve_one_task_after_another_until_they_are_idle(workspace, job, monkeypatch):
    one, journal = job(workspace.puppet(destination, "out")), workspace.journal("out")
    before = psutil.Process().children()
    assert list(worker.write("job", pickle.dumps(one), logging.INFO, iter([table([])]))) == []
    assert not journal.events("open")
    assert write(one, table([0, 1]), table([2])).counts == Counts(written=3)
    monkeypatch.setattr(keeper, "KEEP_SECONDS", 0.01)
    assert write(one, table([3])).counts == Counts(written=1)
    assert journal.items("write") == [0, 1, 2, 3]
    eventually(lambda: {*psutil.Process().children()} <= {*before})
    assert journal.events("open", "teardown") == [["open"], ["teardown"]]


def test_a_dismissal_returns_once_the_plugins_are_torn_down(workspace, job):
    one = replace(job(workspace.puppet(destination, "out")), machine="another")
    place = write(one, table([0])).place
    assert place.endswith(f"{workspace.folder}/.headrace")
    (answer,) = worker.dismiss("job", pickle.dumps(one), iter(()))
    assert workspace.journal("out").events("teardown")
    assert place.encode() in answer[0][0].as_py()


def test_a_relative_path_starts_at_the_drivers_folder_even_if_that_is_missing(workspace, job):
    folder = workspace.folder / "of/the/driver"
    out = workspace.puppet(destination, "out") | {"settings": {"journal": "own"}}
    one = replace(job(out), folder=folder)
    assert write(one, table([0, 1])).counts == Counts(written=2)
    assert '["write", 0, 1]' in (folder / "own").read_text()


def test_nothing_is_written_after_an_unreadable_message_without_a_queue(workspace, job):
    one = job(workspace.puppet(destination, "out"))
    bad = [{"key": "\N{REPLACEMENT CHARACTER}", "value": b""}]
    report = write(one, table([0, 1]), table([2], bad), table([3]))
    assert (report.counts, report.is_fatal) == (Counts(written=2), True)
    assert "offset 2: a header's name is not UTF-8 text" in report.error
    assert workspace.journal("out").items("write") == [0, 1]


def test_a_foreign_plugin_gets_plain_records_and_its_rejection_is_tried_again(workspace, job):
    report = write(job(workspace.puppet(destination, "out", "foreign", reject=1)), table([0, 1]))
    assert (report.counts, report.is_fatal) == (Counts(written=1), False)
    assert "\"out\" rejected the record at position 'k1:group:t:0:1': bad id 1" in report.error


def test_a_function_comes_along_when_its_file_is_missing_or_differs(workspace, job):
    own = workspace.folder / "own.py"
    own.write_text("def keep(record):\n    return record.after['id'] % 2 == 1 and record\n")
    step = processor("custom.python", function="own.py:keep")
    one = job(workspace.puppet(destination, "out"), processors=[step])
    own.write_text("def keep(record):\n    return False\n")
    assert write(one, table(range(4))).counts == Counts(written=2, filtered=2)


def test_a_function_that_an_executor_cannot_load_rejects_no_record(workspace, job):
    (workspace.folder / "own.py").write_text("def keep(record):\n    return record\n")
    step = processor("custom.python", function="own.py:keep")
    one = job(workspace.puppet(destination, "out"), processors=[step])
    report = write(replace(one, functions={"own.py": b"import not_installed"}), table([0]))
    assert (report.counts, report.is_fatal) == (Counts(), True)
    assert "on an executor" in report.error
    assert "not_installed" in report.error


def test_a_step_that_has_run_can_be_pickled(workspace, job):
    odd = '{{ eq .Metadata.kind "odd" }}'
    step = processor("field.set", odd, field=".Payload.After.a", value="{{ .Metadata.kind }}!")
    (step,) = job(destination("log"), processors=[step]).pipeline.processors
    batch = Batch.of([Record(b"1", metadata={"kind": kind}, after={}) for kind in ("odd", "even")])
    for one in (step, None):
        afters = (one or pickle.loads(pickle.dumps(step))).run(batch).records.afters
        assert list(afters) == [{"a": "odd!"}, {}]


def test_a_waiting_worker_ends_when_spark_closes_its_connection():
    sparks = """
import socket, sys, time
from headrace_host.spark.tether import to_the_task
def main(outfile):
    with to_the_task():
        outfile.sendall(b"waiting")
        time.sleep(30)
main(socket.socket(fileno=int(sys.argv[1])))
"""
    ours, theirs = socket.socketpair()
    code = f"exec(compile({sparks!r}, 'pyspark/worker.py', 'exec'))"
    command = [sys.executable, "-c", code, str(theirs.fileno())]
    with theirs, subprocess.Popen(command, pass_fds=[theirs.fileno()]) as process:
        with ours:
            ours.settimeout(30)
            assert ours.recv(7) == b"waiting"
            ours.sendall(b"input that it has not read")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        assert process.wait(10) == 1
