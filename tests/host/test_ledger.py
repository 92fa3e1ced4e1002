import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Record
from headrace.client import PluginError
from headrace.wire.run import Acks, Form, Parcel
from headrace_host.engine.ledger import Delivery, Dispatch, Ledger


def ledger_with(sizes, destinations="ab"):
    ledger, start = Ledger("s", destinations), 0
    for size in sizes:
        records = [Record(b"%d" % number) for number in range(start, start + size)]
        parcel = Parcel(Form(is_packed=False).records(Batch.of(records)))
        whole = Delivery([parcel.message], range(size), parcel.last_position)
        ledger.add("s", parcel, Dispatch(dict.fromkeys(destinations, whole), {}))
        start += size
    return ledger


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=5),
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 7))),
    st.sets(st.integers(0, 24)),
)
def test_what_all_have_answered_is_released_once_with_the_right_rejections(sizes, answers, bad):
    ledger, answered, released = ledger_with(sizes), {"a": 0, "b": 0}, []
    for name, count in answers:
        ids = range(answered[name], min(answered[name] + count, sum(sizes)))
        rejections = {i: f"no {n}" for i, n in enumerate(ids) if name == "b" and n in bad}
        ledger.answer(name, Acks(len(ids), rejections, [b"%d" % number for number in ids]))
        answered[name] += len(ids)
        for entry, start, stop in ledger.take_answered():
            released += [
                (int(entry.parcel.position(i)), entry.rejections.get(i)) for i in range(start, stop)
            ]
        done = range(min(answered.values()))
        assert released == [(n, ("b", f"no {n}") if n in bad else None) for n in done]
        assert ledger.is_empty == (len(done) == sum(sizes))


@pytest.mark.parametrize(
    ("acks", "complaint"),
    [(Acks(1, {}, [b"1"]), "out of order"), (Acks(3, {}, None), "more records")],
)
def test_wrong_acks_are_an_error(acks, complaint):
    with pytest.raises(PluginError, match=complaint):
        ledger_with([2]).answer("a", acks)
