"""What is committed, with a stand-in for the client."""

from confluent_kafka import TopicPartition

from headrace.kafka.config import KafkaSourceConfig
from headrace_kafka.offsets import Offsets

MOVED, KEPT = ("t", 0), ("t", 1)


class Coordinator:
    def __init__(self):
        self.commits = {MOVED: 5, KEPT: 0}

    def committed(self, wanted, timeout):
        places = [(one.topic, one.partition) for one in wanted]
        return [TopicPartition(*place, self.commits[place]) for place in places]

    def commit(self, offsets, asynchronous):
        self.commits |= {(one.topic, one.partition): one.offset for one in offsets}
        return offsets


def test_late_acks_do_not_commit_past_the_replay_of_a_partition_that_came_back():
    coordinator = Coordinator()
    settings = {"servers": "127.0.0.1:1", "topics": "t", "commitOffsetsSize": "1"}
    offsets = Offsets(coordinator, KafkaSourceConfig.parse(settings))
    offsets.take([MOVED, KEPT])
    offsets.handed_out += 6
    offsets.give_up([MOVED])
    offsets.take([MOVED])
    offsets.handed_out += 2
    offsets.acknowledge({MOVED: 9, KEPT: 0}, 6)
    assert coordinator.commits == {MOVED: 5, KEPT: 1}
    offsets.acknowledge({MOVED: 6}, 2)
    assert coordinator.commits == {MOVED: 7, KEPT: 1}
