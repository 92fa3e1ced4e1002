"""Positions, repeats and the list of copied collections. The policy is tested on PostgreSQL."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError, Fatal
from headrace.cdc import ChangeConfig, copies
from headrace.cdc.place import Place, digest
from headrace.cdc.repeats import Repeats


@given(st.binary(), st.integers(0, 2**40), st.binary())
def test_a_position_gives_its_place_back(token, count, cursor):
    in_stream = Place(digest("origin"), "0", token, count)
    in_snapshot = Place(digest("origin"), "0", token, 0, digest("t"), cursor)
    for place in (in_stream, in_snapshot):
        assert Place.parse(place.position) == place


@given(st.lists(st.integers(0, 12), min_size=1).map(sorted), st.data())
def test_a_stream_that_starts_again_anywhere_brings_each_change_once(offsets, data):
    tokens = [b"%d" % offset for offset in offsets]
    delivered = data.draw(st.integers(1, len(tokens)))
    last = tokens[delivered - 1]
    repeats = Repeats("long", last, tokens[:delivered].count(last))
    start, found = data.draw(st.sampled_from([0, tokens.index(last)])), []
    while start < len(tokens):
        part = tokens[start : start + data.draw(st.integers(1, 4))]
        indexes, numbers = repeats.sift(part)
        found += [(start + index, number) for index, number in zip(indexes, numbers, strict=True)]
        start += len(part)
    rest = range(delivered, len(tokens))
    assert found == [(index, tokens[: index + 1].count(tokens[index])) for index in rest]


@pytest.mark.parametrize(
    ("kind", "new"), [("long", [1]), ("comparable", [0]), ("unordered", [0, 1])]
)
def test_each_offset_type_has_its_order(kind, new):
    assert list(Repeats(kind, b"20", 1).sift([b"3", b"100"])[0]) == new


def test_a_long_offset_must_be_a_number():
    with pytest.raises(Fatal, match=r"offset\.type"):
        Repeats("long", b"1", 1).sift([b"x"])


def test_only_new_collections_are_left_to_copy(tmp_path):
    assert copies.divide(["b", "c"], copies.NONE_COPIED, tmp_path) == ([], ["b", "c"])
    assert copies.divide(["a", "c"], copies.all_copied(["b", "c"]), tmp_path) == (["c"], ["a"])
    assert copies.divide(["a", "c"], copies.all_copied(["c", "a"]), tmp_path) == (["c", "a"], [])
    assert copies.divide(["a", "c"], "unknown", tmp_path) == ([], ["a", "c"])


def test_the_seeds_spelling_is_accepted():
    config = ChangeConfig.parse({"manager.parameter.onResumeFail": "skip", "parameter.pollMs": "5"})
    assert (config.on_resume_fail, config.poll_seconds) == ("SKIP", 0.005)


def test_settings_that_cannot_work_are_refused():
    faults = {"backoffSteps": "10,-1", "offset.type": "long", "manager": "x"}
    with pytest.raises(ConfigError) as raised:
        ChangeConfig.parse(faults)
    assert set(raised.value.problems) == set(faults)
