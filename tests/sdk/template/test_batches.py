import pytest

from headrace.batch import Batch
from headrace.columns import Rows
from headrace.errors import Reject
from headrace.record import Operation, Record
from headrace.template import Template


def batch_of(afters):
    count = len(afters)
    return Batch.uniform([b"p"] * count, Operation.CREATE, {"a": "b"}, [b"k"] * count, afters)


def test_every_failing_record_is_rejected():
    batch = batch_of([{"id": 1}, {}, {"id": 3}, {"id": None}])
    with pytest.raises(Reject) as caught:
        Template("{{ .Payload.After.id }}").render_each(batch)
    assert caught.value.written == 0
    assert caught.value.reasons == {
        1: "template: column 4: `.Payload.After.id` is missing",
        3: "template: column 4: `.Payload.After.id` is null",
    }


def test_shared_metadata_is_read_once():
    reads = []

    class Counting(dict):
        def get(self, *arguments):
            reads.append(self)
            return super().get(*arguments)

    first, second = Counting(t="a"), Counting(t="b")
    batch = Batch.of([Record(b"1", metadata=metadata) for metadata in [first, second] * 50])
    assert Template("{{ .Metadata.t }}").render_each(batch) == ["a", "b"] * 50
    assert reads == [first, second]


def test_unread_columns_are_left_alone():
    class Untouchable(Rows):
        def __iter__(self):
            raise AssertionError("the rows were assembled")

    batch = batch_of(Untouchable({"id": [1, 2]}))
    assert Template("{{ upper .Key }}").render_each(batch) == ["K", "K"]


def test_raw_payloads_are_not_copied():
    payloads = [b"\xff first", b"second"]
    outputs = Template('{{ printf "%s" .Payload.After }}').render_each_bytes(batch_of(payloads))
    assert list(map(id, outputs)) == list(map(id, payloads))


@pytest.mark.parametrize("text", ["{{ .Payload.After }}\n", "{{ toJson .Payload.After }}\n"])
def test_rows(text):
    batch = batch_of(Rows({"a": ["x\n", float("inf")]}))
    assert Template(text).render_each(batch) == ['{"a":"x\\n"}\n', '{"a":"Infinity"}\n']


def test_a_value_without_a_json_form_is_rejected_alone():
    with pytest.raises(Reject) as caught:
        Template("{{ toJson .Payload.After }}").render_each(batch_of([{}, {"a": object()}]))
    assert list(caught.value.reasons) == [1]
