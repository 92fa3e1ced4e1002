"""What a consumer asks of the brokers about its group and topic."""

import logging
from collections.abc import Collection, Iterator
from typing import Any

from jpype import JInt, JLong

from headrace import Retry
from headrace.jvm.machine import java
from headrace_rocketmq.client import Client, protocol, queues_of, rocketmq
from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.names import differ_in_tags, on_same_topic
from headrace_rocketmq.position import Queue

log = logging.getLogger(__name__)


class Group:
    """Its methods raise Java's exceptions."""

    def __init__(self, client: Client, config: RocketSourceConfig) -> None:
        self._client, self._api, self._config = client, client.api, config
        self.addresses: dict[str, str] = {}
        self.queues: list[Queue] = []
        self._members: list[str] = []

    def look_up(self) -> None:
        route = self._client.route(self._config.topic)
        self.addresses, self.queues = route.addresses, queues_of(route.readable)

    def heartbeat(self) -> None:
        config, kinds = self._config, "remoting.protocol.heartbeat"
        consumer = protocol(
            "heartbeat.ConsumerData",
            GroupName=config.group,
            ConsumeType=rocketmq(f"{kinds}.ConsumeType").CONSUME_ACTIVELY,
            MessageModel=rocketmq(f"{kinds}.MessageModel").CLUSTERING,
            ConsumeFromWhere=rocketmq("common.consumer.ConsumeFromWhere").CONSUME_FROM_LAST_OFFSET,
        )
        filters = rocketmq("remoting.protocol.filter.FilterAPI")
        subscription = filters.buildSubscriptionData(config.topic, config.tag_filter)
        consumer.getSubscriptionDataSet().add(subscription)
        beat = protocol("heartbeat.HeartbeatData", ClientID=self._client.name)
        beat.getConsumerDataSet().add(consumer)
        for address in self.addresses.values():
            self._api.sendHeartbeat(address, beat, self._client.timeout_ms)

    def share(self) -> set[Queue]:
        """The queues that fall to this member, by the rule that Java's members follow too."""
        name, group = self._client.name, self._config.group
        members = on_same_topic(name, self._list_members())
        if name not in members:
            raise Retry(
                f'the broker does not list this member of the group "{group}"; if that lasts, '
                'create the group, and see that the broker has no "rejectPullConsumerEnable"'
            )
        if members != self._members and differ_in_tags(members):
            log.warning(
                'the members of "%s" differ in "consumer.tag", so each passes over messages that '
                "another wants; give each filter a group of its own",
                group,
            )
        self._members = members
        rule = rocketmq("client.consumer.rebalance.AllocateMessageQueueAveragely")()
        as_list = java("java.util.ArrayList")
        queues = as_list(list(map(self._in_java, self.queues)))
        return _in_python(rule.allocate(group, name, queues, as_list(members)))

    def lock(self, queues: Collection[Queue]) -> set[Queue]:
        """Takes or renews the locks. Returns those that no other member has."""
        locked = set()
        for address, body in self._by_broker("body.LockBatchRequestBody", queues):
            locked |= _in_python(self._api.lockBatchMQ(address, body, self._client.timeout_ms))
        return locked

    def unlock(self, queues: Collection[Queue]) -> None:
        for address, body in self._by_broker("body.UnlockBatchRequestBody", queues):
            self._api.unlockBatchMQ(address, body, self._client.timeout_ms, False)

    def committed(self, queue: Queue) -> int | None:
        # Otherwise a broker says 0 for a young topic, whatever the start position.
        header = self.header("QueryConsumerOffset", queue, SetZeroIfNotFound=False)
        try:
            return int(self._ask(self._api.queryConsumerOffset, queue, header))
        except rocketmq("client.exception.OffsetNotFoundException"):
            return None

    def commit(self, queue: Queue, offset: int) -> None:
        header = self.header("UpdateConsumerOffset", queue, CommitOffset=JLong(offset))
        self._ask(self._api.updateConsumerOffset, queue, header)

    def oldest(self, queue: Queue) -> int:
        return max(0, int(self._ask(self._api.getMinOffset, queue, self._in_java(queue))))

    def end(self, queue: Queue) -> int:
        return int(self._ask(self._api.getMaxOffset, queue, self._in_java(queue)))

    def first_since(self, queue: Queue, moment_ms: int) -> int:
        found = self._ask(self._api.searchOffset, queue, self._in_java(queue), moment_ms)
        return max(int(found), self.oldest(queue))

    def header(self, request: str, queue: Queue, **more: object) -> Any:
        return protocol(
            f"header.{request}RequestHeader",
            ConsumerGroup=self._config.group,
            Topic=self._config.topic,
            BrokerName=queue.broker,
            QueueId=JInt(queue.number),
            **more,
        )

    def _list_members(self) -> list[str]:
        address, timeout = self.addresses[min(self.addresses)], self._client.timeout_ms
        try:
            listed = self._api.getConsumerIdListByGroup(address, self._config.group, timeout)
        except rocketmq("client.exception.MQBrokerException") as error:
            if "no consumer for this group" not in str(error.getErrorMessage()):
                raise
            return []
        return list(map(str, listed))

    def _ask(self, call: Any, queue: Queue, *arguments: object) -> Any:
        return call(self.addresses[queue.broker], *arguments, self._client.timeout_ms)

    def _by_broker(self, kind: str, queues: Collection[Queue]) -> Iterator[tuple[str, Any]]:
        for broker in {queue.broker for queue in queues}:
            body = protocol(kind, ConsumerGroup=self._config.group, ClientId=self._client.name)
            body.getMqSet().addAll([self._in_java(q) for q in queues if q.broker == broker])
            yield self.addresses[broker], body

    def _in_java(self, queue: Queue) -> Any:
        return rocketmq("common.message.MessageQueue")(self._config.topic, *queue)


def _in_python(queues: Any) -> set[Queue]:
    return {Queue(str(queue.getBrokerName()), int(queue.getQueueId())) for queue in queues}
