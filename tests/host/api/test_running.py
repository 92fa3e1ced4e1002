import subprocess
import sys
import threading
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import psutil
import pytest

from headrace import Reject
from headrace.testing import eventually
from headrace_host import api
from headrace_host.api import GenericSystem, InvalidPipeline, Pipeline, PipelineError, read
from headrace_host.state import stored_connectors
from tests.support.docs import ROOT, blocks
from tests.support.host import query, source


@pytest.fixture
def puppet(workspace):
    workspace.puppet(source, "in")
    system = GenericSystem("puppet", "puppet").with_settings(journal=workspace.journal("in"))
    return lambda **settings: system.input(batch=2, **settings)


def ids(batch):
    return [record.after["id"] for record in batch]


def table():
    return GenericSystem("db", "sqlite").with_settings(path="db").output("t")


@pytest.mark.parametrize(
    ("number", "printed"),
    [(0, "1 written, 1 filtered\n"), (1, "1\n2\n"), (2, "[b'EU', b'US']\n{'systems.logs.samza")],
)
def test_the_documented_examples(number, printed):
    Path("orders.csv").write_text("id,total\n1,9.90\n2,120\n")
    for region in ("eu", "us"):
        Path(f"{region}-app.log").write_text(f"{region}\n")
    example = blocks("docs/python.md", "python")[number]
    result = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True)
    assert (result.stdout[: len(printed)], result.stderr) == (printed, "")
    assert number or len(list(filter(None, example.splitlines()))) <= 10


def test_everything_public_is_documented():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in api.__all__ if name not in text] == []


def test_functions_built_in_processors_and_dead_letters(puppet):
    def picky(batch):
        if 3 in ids(batch):
            raise Reject({ids(batch).index(3): "three"})
        return batch

    pipeline = Pipeline("p").read(puppet(count=6)).process(lambda r: r.after["id"] != 1 and r)
    pipeline.process(picky, batch=True).write(
        table().process("field.set", field=".Payload.After.x", value="y")
    )
    with pytest.raises(PipelineError, match=r'processor "picky" rejected .* three'):
        pipeline.run(plugins="plugins")
    tally = pipeline.dead_letters(GenericSystem("disk", "file").output("letters")).run(
        plugins="plugins"
    )
    assert (tally.written, tally.rejected) == (2, 1)
    assert query("db", "SELECT id, x FROM t") == [(number, "y") for number in (0, 2, 4, 5)]


def test_a_pipeline_on_another_thread_is_stopped(puppet, workspace):
    pipeline, tallies = Pipeline("p").read(puppet(end=False)).write(table()), []
    thread = threading.Thread(target=lambda: tallies.append(pipeline.run(plugins="plugins")))
    thread.start()
    eventually(lambda: len(workspace.journal("in").items("ack")) == 10)
    pipeline.stop()
    thread.join(30)
    assert (tallies[0].status, tallies[0].written) == ("stopped", 10)


def test_a_stop_that_comes_before_the_run_is_not_lost():
    Path("a").write_text("a\n")
    disk = GenericSystem("disk", "file")
    pipeline = Pipeline("p").read(disk.input("a", follow=False)).write(disk.output("b"))
    pipeline.stop()
    assert pipeline.run().written == 0


def test_a_batch_is_acked_only_as_the_loop_moves_on(puppet, workspace):
    children = set(psutil.Process().children(recursive=True))
    for batch in read(puppet(), plugins="plugins"):
        if ids(batch) == [4, 5]:
            break
    assert workspace.journal("in").items("ack") == ["0", "1", "2", "3"]
    assert set(psutil.Process().children(recursive=True)) <= children
    with pytest.raises(ZeroDivisionError):
        for batch in read(puppet(), plugins="plugins"):
            1 / (ids(batch)[0] - 6)
    assert list(map(ids, read(puppet(), plugins="plugins"))) == [[6, 7], [8, 9]]
    assert list(read(puppet(end=False), plugins="plugins", until_idle=0.1)) == []


def test_a_loop_outlasts_a_crash_and_hears_of_a_fatal_error(puppet):
    found = [
        n for batch in read(puppet(fault="exit", faultAt=5), plugins="plugins") for n in ids(batch)
    ]
    assert found == list(range(10))
    with pytest.raises(PipelineError, match="beyond repair"):
        list(read(puppet(count=20, fault="fatal", faultAt=15, once=False), plugins="plugins"))


@pytest.mark.filterwarnings("error::DeprecationWarning:headrace_host.state")
def test_a_loop_gets_typed_values_beside_a_foreign_plugin_and_can_be_deleted(workspace):
    row = {"price": Decimal("1.10"), "blob": b"\xff", "large": 2**62 + 1, "whole": 2.0}

    def typed(record):
        record.after = row
        return record

    workspace.puppet(source, "in", "foreign")
    foreign = GenericSystem("f", "foreign").input(journal=workspace.journal("in"), count=1)
    pipeline = Pipeline("p").read(foreign).process(typed)
    for batch in read(pipeline, plugins="plugins"):
        found = batch[0].after
        break
    assert repr(found) == repr(row)
    pipeline.delete(plugins="plugins")
    assert len(workspace.journal("in").events("deleted")) == 1
    assert stored_connectors(Path(".headrace")) == {}


def test_a_program_can_end_with_its_iterator_open():
    Path("a").write_text("a\n")
    program = "from headrace_host.api import *; it = read(GenericSystem('d', 'file').input('a'))"
    result = subprocess.run(
        [sys.executable, "-c", f"{program}; next(it)"], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_mistakes_are_named():
    lines = GenericSystem("disk", "file").input("a", fromat="csv")
    with pytest.raises(InvalidPipeline, match=r'test_running.py:\d+: .* did you mean "format"'):
        next(read(lines))
    with pytest.raises(InvalidPipeline, match="needs an output"):
        Pipeline("p").read(lines).run()
    with pytest.raises(InvalidPipeline, match=r'the id "\.\./p" must be'):
        Pipeline("../p").read(lines).write(table()).run()
    with pytest.raises(InvalidPipeline, match='the system "disk" is also described'):
        Pipeline("p").read(lines).write(GenericSystem("disk", "log").output()).run()
    with pytest.raises(InvalidPipeline, match="processor cannot be used"):
        Pipeline("p").process(lambda: None)
    with pytest.raises(TypeError, match=r"system.output\(\.\.\.\), and not Input"):
        Pipeline("p").write(lines)
    with pytest.raises(TypeError, match='"until_idle" must be a number'):
        next(read(lines, until_idle=timedelta(seconds=1)))
    with pytest.raises(TypeError, match="NoneType"):
        lines.system.output(None)
    with pytest.raises(TypeError, match='no option "stat"'):
        Pipeline("p").read(lines).write(table()).run(stat="x")
