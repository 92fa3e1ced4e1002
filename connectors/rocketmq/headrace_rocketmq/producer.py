"""Sends batches, one at a time for each queue, and waits for their receipts."""

import re
import time
import uuid
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import add
from typing import Any

from jpype import JInt, JLong

from headrace import Reject, Retry
from headrace.columns import select
from headrace_rocketmq.client import Client, protocol, refusal, rocketmq, translating
from headrace_rocketmq.config import RocketDestinationConfig
from headrace_rocketmq.routing import NEW_TOPIC_QUEUES, TEMPLATE_TOPIC, Target
from headrace_rocketmq.timer import Timer

_SEND_BATCH = 320
_STORED, _ILLEGAL = 0, 13
_UNCONFIRMED = {
    10: "the flush to disk timed out",
    11: "no replica is available",
    12: "a replica timed out",
}
_TOO_LARGE = re.compile("size exceeded|exceeds maxCapacity")
_BATCH_BYTES = 2**20
_STORE_OVERHEAD = 256
"""The most that a broker adds to a message, which counts against its limit for a batch."""


@dataclass
class _Lane:
    """What is still to be sent to one queue."""

    target: Target
    batches: deque[Sequence[int]]
    failures: int = 0


class Producer:
    def __init__(self, client: Client, config: RocketDestinationConfig) -> None:
        self._client, self._config = client, config
        self._group = config.group or str(uuid.uuid4())
        self._heartbeat = Timer(config.heartbeat_ms)
        self._addresses: set[str] = set()

    def write(self, packed: Sequence[bytes], targets: Mapping[Target, Sequence[int]]) -> None:
        """Returns when the brokers have confirmed every message. Raises Reject or Retry."""
        lanes = [_Lane(to, deque(_batches(packed, indexes))) for to, indexes in targets.items()]
        self._addresses.update(target.address for target in targets)
        refused: dict[int, str] = {}
        outage = None
        while lanes and not outage:
            sending = lanes if self._config.is_async else lanes[:1]
            for lane, receipt in [(lane, self._send(lane, packed)) for lane in sending]:
                try:
                    with translating():
                        reply = receipt.join()
                    self._settle(lane, reply, refused)
                except Retry as failure:
                    outage = failure
            lanes = [lane for lane in lanes if lane.batches]
        written = min((lane.batches[0][0] for lane in lanes), default=len(packed))
        if refused:  # an outage will show again with the rest
            raise Reject(refused, written=written)
        if outage:
            raise Retry(str(outage), written=written)

    def keep_alive(self) -> None:
        """Heartbeats only list the producer at its brokers, so no answer is awaited."""
        if not (self._addresses and self._heartbeat.take()):
            return
        beat = protocol("heartbeat.HeartbeatData", ClientID=self._client.name)
        beat.getProducerDataSet().add(protocol("heartbeat.ProducerData", GroupName=self._group))
        code = rocketmq("remoting.protocol.RequestCode").HEART_BEAT
        for address in self._addresses:
            request = self._client.request(code, protocol("header.HeartbeatRequestHeader"))
            request.setBody(beat.encode())
            self._client.send(address, request, self._client.timeout_ms)

    def _send(self, lane: _Lane, packed: Sequence[bytes]) -> Any:
        topic, queue, address = lane.target
        header = protocol(
            "header.SendMessageRequestHeader",
            ProducerGroup=self._group,
            Topic=topic,
            BrokerName=queue.broker,
            QueueId=JInt(queue.number),
            DefaultTopic=TEMPLATE_TOPIC,
            DefaultTopicQueueNums=JInt(NEW_TOPIC_QUEUES),
            BornTimestamp=JLong(time.time_ns() // 10**6),
            SysFlag=JInt(0),
            Flag=JInt(0),
            Properties="WAIT\1true\2",  # for the flush and the replicas, if the broker has those
            Batch=True,
        )
        compact = rocketmq("remoting.protocol.header.SendMessageRequestHeaderV2")
        request = self._client.request(
            _SEND_BATCH, compact.createSendMessageRequestHeaderV2(header)
        )
        request.setBody(b"".join(select(packed, lane.batches[0])))
        return self._client.send(address, request, self._config.timeout_ms)

    def _settle(self, lane: _Lane, reply: Any, refused: dict[int, str]) -> None:
        """Only an answered send is repeated at once. Any other could yet land after its repeat."""
        code, remark = reply.getCode(), str(reply.getRemark())
        if code != _STORED and code != _ILLEGAL and not _TOO_LARGE.search(remark):
            error = refusal(code, _UNCONFIRMED.get(code, remark))
            lane.failures += 1
            if isinstance(error, Retry) and lane.failures <= self._config.retries:
                return
            raise error
        batch, lane.failures = lane.batches.popleft(), 0
        if code == _STORED:
            return
        if half := len(batch) // 2:
            lane.batches.extendleft([batch[half:], batch[:half]])
        else:
            refused[batch[0]] = f"the broker refuses the message: {remark:.300}"


def _batches(packed: Sequence[bytes], indexes: Sequence[int]) -> Iterator[Sequence[int]]:
    sizes = map(add, map(len, select(packed, indexes)), repeat(_STORE_OVERHEAD))
    before = list(accumulate(sizes, initial=0))
    start = 0
    while start < len(indexes):
        stop = max(start + 1, bisect_right(before, before[start] + _BATCH_BYTES) - 1)
        yield indexes[start:stop]
        start = stop
