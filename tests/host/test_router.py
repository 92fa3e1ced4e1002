import pytest

from headrace import Batch, Record
from headrace.wire.run import Parcel, read_records
from headrace_host.engine.crew import Crew
from headrace_host.engine.ledger import Ledger
from headrace_host.engine.router import Router
from headrace_host.pipelines import load
from tests.support.host import destination, pipeline, processor, source


def route(workspace, *processors):
    """The parcel, its only delivery, and whether the source may send more."""
    workspace.write(pipeline(source("a"), destination("b"), processors=processors))
    (spec,) = load(workspace.folder / "pipeline.yml").pipelines
    crew, ledger = Crew(spec), Ledger(spec.sources, spec.destinations)
    parcel = Parcel(crew.wire.form.records(Batch.of([Record(b"%d" % n) for n in range(100)])))
    dispatch = Router(crew).route(spec.sources[0], parcel)
    ledger.add(spec.sources[0], parcel, dispatch)
    return parcel, dispatch.deliveries[spec.destinations[0]], ledger.has_room(spec.sources[0])


@pytest.mark.parametrize("processors", [[], [processor("filter", "false")]])
def test_a_message_that_nothing_changed_is_forwarded_untouched(workspace, processors):
    parcel, delivery, has_room = route(workspace, *processors)
    assert delivery.messages[0] is parcel.message and has_room


def test_what_processors_add_is_split_and_counts_towards_the_budget(workspace):
    growing = processor("field.set", field=".Key", value="x" * 60_000)
    parcel, delivery, has_room = route(workspace, growing)
    assert max(map(len, delivery.messages)) <= 2**21
    assert read_records(delivery.messages).positions == parcel.positions
    assert not has_room
