import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Fatal, Retry
from headrace_rocketmq.client import Route
from headrace_rocketmq.config import RocketDestinationConfig, RocketSourceConfig
from headrace_rocketmq.ledger import Ledger
from headrace_rocketmq.names import differ_in_tags, member_name, on_same_topic
from headrace_rocketmq.position import Place, Queue, count_records
from headrace_rocketmq.routing import Router

ADDRESS = {"nameserver.address": "127.0.0.1:9876"}
A, B = Queue("broker-a", 0), Queue("broker-b", 2)
HEAD = b"rmq1:7d5465abcf9b:f3ecb9df880a"
STORED = HEAD + b":0:broker-a=5,broker-b=..7:broker-a/0=9"

queues = st.builds(Queue, st.text(min_size=1, max_size=5), st.integers(0, 5))
offsets = st.integers(0, 2**63)


def reading(**more):
    return RocketSourceConfig.parse(ADDRESS | {"consumer.group": "g", "consumer.topic": "t"} | more)


def ledger(folder, position=None, **more):
    return Ledger(reading(**more), position, folder)


@given(st.dictionaries(queues, offsets), queues, offsets)
def test_a_position_keeps_every_queue(others, queue, offset):
    place = Place("origin", "cluster", 3, others)
    position = place.prefix(queue) + b"%d" % offset
    assert Place.parse(place.position) == place
    assert Place.parse(position).offsets == others | {queue: offset}
    assert count_records([place.position, position]) == 1


def test_stored_position(tmp_path):
    assert ledger(tmp_path, STORED).acked == {A: 9, B: 7}


def test_stored_start_counts_until_a_position_from_its_replay_is_acked(tmp_path):
    (tmp_path / "start.json").write_bytes(b'"%b:1:broker-a=2:"' % HEAD)
    assert ledger(tmp_path).acked == ledger(tmp_path, STORED).acked == {A: 2}
    assert ledger(tmp_path, HEAD + b":1:broker-a=2:broker-a/0=3").acked == {A: 3}


def test_stored_member_name(tmp_path):
    first, again, other = (member_name(tmp_path / name, reading()) for name in ("", "", "other"))
    assert first == again != other
    (tmp_path / "member.json").write_text('{"version":1,"name":"headrace@0123"}')
    assert member_name(tmp_path, reading()) == "headrace@0123@ef6ff420b319@ddd9c40767f9"


def test_names_tell_which_members_share_the_topic_and_the_tags(tmp_path):
    def name(folder, topic, tags):
        config = reading(**{"consumer.topic": topic, "consumer.tag": tags})
        return member_name(tmp_path / folder, config)

    own, alike, java = name("a", "t", "x||y"), name("b", "t", "y || x"), "127.0.0.1@7#1"
    members = on_same_topic(own, [own, own, alike, name("c", "other", "*"), java])
    assert members == sorted([own, alike, java])
    assert not differ_in_tags(members)
    assert differ_in_tags([own, name("d", "t", "x")])


def test_stored_queues_keep_keys_in_place_while_a_broker_is_missing(tmp_path):
    class OneBrokerLeft:
        def route(self, topic):
            return Route({"a": "127.0.0.1:1"}, {"a": 1}, {"a": 1})

    def divide(keys, **more):
        config = RocketDestinationConfig.parse(ADDRESS | more)
        targets = Router(OneBrokerLeft(), config, tmp_path).divide(["t"] * len(keys), keys)
        return {target.queue: indexes for target, indexes in targets.items()}

    (tmp_path / "queues-1f311aac337f.json").write_text('{"version":1,"queues":{"a":1,"b":1}}')
    assert divide([b"4", b""]) == {Queue("a", 0): [0, 1]}
    with pytest.raises(Retry, match=r'broker "b".*reroute'):
        divide([b"1"])
    assert divide([b"1"], reroute="true") == {Queue("a", 0): [0]}


@pytest.mark.parametrize(
    "position", [b"12", b"\xff", STORED.replace(b"rmq1", b"rmq2"), STORED[:-1]]
)
def test_an_unreadable_position_is_never_taken_for_none(tmp_path, position):
    with pytest.raises(Fatal, match="not a RocketMQ source's"):
        ledger(tmp_path, position)


@pytest.mark.parametrize("name", ["consumer.group", "consumer.topic"])
def test_a_position_fits_no_other_group_or_topic(tmp_path, name):
    with pytest.raises(Fatal, match="another group or topic"):
        ledger(tmp_path, STORED, **{name: "other"})


def test_offsets_from_other_name_servers_skip_nothing(tmp_path):
    moved = ledger(tmp_path, STORED, **{"nameserver.address": "127.0.0.1:9877"})
    assert (moved.acked, moved.is_first_start) == ({}, False)


def test_the_first_start_outlasts_a_crash_with_no_position(tmp_path):
    ledger(tmp_path).begin({A: 40})
    again = ledger(tmp_path)
    assert (again.acked, again.is_first_start) == ({A: 40}, False)
