"""Rebalances whose timing a real group cannot be made to keep."""

import time

import pytest

from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.ledger import Ledger
from headrace_rocketmq.member import Member
from headrace_rocketmq.position import Queue

A, B = Queue("broker", 0), Queue("broker", 1)


class Brokers:
    """Stands in for a Group with two empty queues."""

    def __init__(self):
        self.addresses, self.queues = {"broker": "127.0.0.1:1"}, [A, B]
        self.ours, self.locked, self.commits, self.heartbeats = {A, B}, set(), {}, 0
        self.committed, self.commit = self.commits.get, self.commits.__setitem__
        self.unlock = self.locked.difference_update

    def look_up(self):
        pass

    def heartbeat(self):
        self.heartbeats += 1

    def share(self):
        return set(self.ours)

    def lock(self, queues):
        self.locked.update(queues)
        return set(queues)

    def end(self, queue):
        return 0


class Scene:
    def __init__(self, folder, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        settings = {"nameserver.address": "127.0.0.1:1", "brokerserver.heartbeat.interval": "4000"}
        config = RocketSourceConfig.parse(settings | {"consumer.group": "g", "consumer.topic": "t"})
        self.brokers, self.ledger = Brokers(), Ledger(config, None, folder)
        self.member = Member(self.brokers, self.ledger, config)
        self.member.join()

    def read(self, queue):
        """Returns the position of the queue's next message."""
        following = self.ledger.handed[queue] + 1
        position = self.ledger.place(self.ledger.handed).prefix(queue) + b"%d" % following
        self.ledger.hand_out(1, {queue: following})
        return position

    def tick(self, *acks):
        if acks:
            self.ledger.acknowledge(acks)
        self.now += 1
        self.ledger.catch_up()
        self.member.keep_up()


@pytest.fixture
def scene(tmp_path, monkeypatch):
    return Scene(tmp_path, monkeypatch)


def test_a_queue_stays_locked_while_the_pipeline_has_copies_from_before_a_replay(scene):
    held = scene.read(B)
    scene.ledger.replay(scene.member.reading)
    scene.brokers.ours = {A}
    scene.tick()
    assert scene.brokers.locked == {A, B}
    scene.tick(held)
    assert (scene.brokers.locked, scene.brokers.commits[B]) == ({A}, 0)


def test_a_queue_that_comes_back_goes_on_from_its_commit_even_if_that_went_down(scene):
    scene.tick(scene.read(B), scene.read(B), scene.read(B))
    late = scene.read(A)
    scene.brokers.ours = {A}
    scene.tick()
    assert scene.brokers.commits[B] == 3
    scene.tick(late)

    scene.brokers.commits[B] = 1  # the other member has followed a reset, or a topic made anew
    scene.brokers.ours = {A, B}
    scene.tick()
    assert scene.ledger.handed == {A: 1, B: 1}


def test_heartbeats_keep_their_interval(scene):
    before = scene.brokers.heartbeats
    for _ in range(13):
        scene.tick()
    assert scene.brokers.heartbeats - before == 3
