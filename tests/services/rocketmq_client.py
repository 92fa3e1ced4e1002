"""RocketMQ's ordinary Java producer and consumer, to fill and inspect topics.

They run in a process of their own, since a process has one JVM for life.
"""

import contextlib
import multiprocessing
import os
import signal
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple, cast

from jpype import JInt, JLong

from headrace.jvm import JvmConfig, machine
from headrace.jvm.columns import Column, given, method
from headrace.jvm.machine import java
from headrace.testing import eventually
from headrace_rocketmq.client import LIBRARIES, protocol, rocketmq
from tests.services.rocketmq import ACCESS_KEY, QUICK_START, SECRET_KEY

_TIMEOUT_MS = 30_000
_MESSAGE = "org.apache.rocketmq.common.message.MessageExt"


class Message(NamedTuple):
    body: bytes
    key: str | None = None
    tag: str | None = None
    queue: int = 0
    """Counted through the brokers, in the order of their names."""
    properties: Mapping[str, str] = {}


class Tool:
    def __init__(self, address: str) -> None:
        machine.start(JvmConfig.parse({}), LIBRARIES, *QUICK_START)
        keys = rocketmq("acl.common.SessionCredentials")(ACCESS_KEY, SECRET_KEY)
        login = rocketmq("acl.common.AclClientRPCHook")(keys)
        self._producer = rocketmq("client.producer.DefaultMQProducer")("tool", login)
        self._consumer = rocketmq("client.consumer.DefaultMQPullConsumer")("tool", login)
        self._producer.setSendMsgTimeout(_TIMEOUT_MS)
        for client in (self._producer, self._consumer):
            client.setNamesrvAddr(address)
            client.start()
        instance = self._producer.getDefaultMQProducerImpl().getMqClientFactory()
        self._api = instance.getMQClientAPIImpl()

    def new_topic(self, queues: int = 1, name: str = "", brokers: Sequence[str] = ["first"]) -> str:
        """Or gives an existing topic that many queues on each broker."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        config = rocketmq("common.TopicConfig")(name, queues, queues, 6)
        for broker in brokers:
            self._api.createTopic(self._address(broker), "TBW102", config, _TIMEOUT_MS)
        eventually(lambda: len(self._queues(name)) == queues * len(brokers))
        return name

    def delete_topic(self, topic: str) -> None:
        # Having deleted it, a broker without a timer wheel fails to clean that up.
        with contextlib.suppress(rocketmq("client.exception.MQClientException")):
            self._api.deleteTopicInBroker(self._address("first"), topic, _TIMEOUT_MS)

    def send(self, topic: str, messages: Sequence[Message | bytes]) -> None:
        """In batches, which unlike single sends can hold an empty body."""
        queues = self._queues(topic)
        whole = (Message(item) if isinstance(item, bytes) else item for item in messages)
        for number, run in groupby(whole, lambda message: message.queue):
            batch = java("java.util.ArrayList")([_in_java(topic, message) for message in run])
            batch = rocketmq("common.message.MessageBatch").generateFromList(batch)
            batch.setBody(batch.encode())
            self._send(batch, queues[number])

    def send_compressed(self, topic: str, body: bytes, kind: str | int) -> None:
        """With a name, the producer compresses. A number is the flags to claim for the body."""
        message, queue = _in_java(topic, Message(body)), self._queues(topic)[0]
        if isinstance(kind, str):
            self._producer.setCompressType(rocketmq("common.compression.CompressionType").of(kind))
            _check(self._producer.send(message, queue))
        else:
            self._send(message, queue, kind)

    def read(self, topic: str, *names: str) -> list[Message]:
        """Queue after queue, with these properties."""
        found = []
        for number, queue in enumerate(self._queues(topic)):
            pulled, offset = java("java.util.ArrayList")(), self._consumer.minOffset(queue)
            while (result := self._consumer.pull(queue, "*", offset, 1000)).getMsgFoundList():
                pulled.addAll(result.getMsgFoundList())
                offset = result.getNextBeginOffset()
            bodies = _column("getBody").blobs(pulled)
            texts = (_column("getProperty", n).texts(pulled) for n in ("KEYS", "TAGS", *names))
            found += [
                Message(body or b"", key, tag, number, dict(zip(names, values, strict=True)))
                for body, key, tag, *values in zip(bodies, *texts, strict=True)
            ]
        return found

    def count(self, topic: str) -> int:
        return sum(int(self._producer.maxOffset(queue)) for queue in self._queues(topic))

    def commits(self, topic: str, group: str) -> list[int | None]:
        return [self._commit(topic, group, queue) for queue in self._queues(topic)]

    def reset(self, topic: str, group: str, offset: int) -> None:
        """As `mqadmin resetOffsetByTime` does, for the first queue."""
        place = JLong(0), JInt(0), java("java.lang.Long")(offset)
        address = self._address("first")
        self._api.invokeBrokerToResetOffset(address, topic, group, *place, JLong(_TIMEOUT_MS))

    def has_producer(self, group: str) -> bool:
        with contextlib.suppress(rocketmq("client.exception.MQBrokerException")):
            address = self._address("first")
            return bool(self._api.getProducerConnectionList(address, group, _TIMEOUT_MS))
        return False

    def members(self, group: str) -> list[str]:
        listed = self._api.getConsumerIdListByGroup(self._address("first"), group, _TIMEOUT_MS)
        return list(map(str, listed))

    def _send(self, message: Any, queue: Any, flags: int = 0) -> None:
        spell = rocketmq("common.message.MessageDecoder").messageProperties2String
        header = protocol(
            "header.SendMessageRequestHeader",
            ProducerGroup="tool",
            Topic=queue.getTopic(),
            DefaultTopic="TBW102",
            DefaultTopicQueueNums=JInt(1),
            QueueId=JInt(queue.getQueueId()),
            SysFlag=JInt(flags),
            BornTimestamp=JLong(time.time_ns() // 10**6),
            Flag=JInt(0),
            Properties=spell(message.getProperties()),
            Batch=isinstance(message, rocketmq("common.message.MessageBatch")),
        )
        mode, broker = rocketmq("client.impl.CommunicationMode").SYNC, queue.getBrokerName()
        how = _TIMEOUT_MS, mode, None, self._producer.getDefaultMQProducerImpl()
        _check(self._api.sendMessage(self._address(broker), broker, message, header, *how))

    def _commit(self, topic: str, group: str, queue: Any) -> int | None:
        header = protocol(
            "header.QueryConsumerOffsetRequestHeader",
            ConsumerGroup=group,
            Topic=topic,
            QueueId=JInt(queue.getQueueId()),
            SetZeroIfNotFound=False,
        )
        with contextlib.suppress(rocketmq("client.exception.OffsetNotFoundException")):
            address = self._address(queue.getBrokerName())
            return int(self._api.queryConsumerOffset(address, header, _TIMEOUT_MS))
        return None

    def _queues(self, topic: str) -> list[Any]:
        with contextlib.suppress(rocketmq("client.exception.MQClientException")):
            return sorted(self._producer.fetchPublishMessageQueues(topic))
        return []

    def _address(self, broker: str) -> str:
        """Where it listens. What it advertises may be a proxy on another loopback address."""

        def find() -> Any:
            return self._api.getBrokerClusterInfo(_TIMEOUT_MS).getBrokerAddrTable().get(broker)

        return f"127.0.0.1:{str(eventually(find).selectBrokerAddr()).rpartition(':')[2]}"


def _check(receipt: Any) -> None:
    assert str(receipt.getSendStatus()) == "SEND_OK"


def _in_java(topic: str, message: Message) -> Any:
    made = rocketmq("common.message.Message")(topic, message.tag, message.key, message.body)
    rocketmq("common.message.MessageClientIDSetter").setUniqID(made)
    for name, value in message.properties.items():
        made.putUserProperty(name, value)
    return made


@cache
def _column(getter: str, *names: str) -> Column:
    return Column(given(method(_MESSAGE, getter, *["java.lang.String"] * len(names)), *names))


_tool_at = cache(Tool)


def _call(address: str, name: str, /, *arguments: Any, **more: Any) -> Any:
    try:
        return getattr(_tool_at(address), name)(*arguments, **more)
    except Exception as error:  # Java's cannot leave the process
        raise RuntimeError(f"{name}: {error!r}") from error


class _Remote:
    def __init__(self, pool: ProcessPoolExecutor, address: str) -> None:
        self._pool, self._address = pool, address

    def __getattr__(self, name: str) -> Any:
        call = partial(_call, self._address, name)
        return lambda *arguments, **more: self._pool.submit(call, *arguments, **more).result()


@contextlib.contextmanager
def tool_for(address: str) -> Iterator[Tool]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid = pool.submit(os.getpid).result()
        try:
            yield cast(Tool, _Remote(pool, address))
        finally:
            os.kill(pid, signal.SIGKILL)  # Java's threads would keep it alive
