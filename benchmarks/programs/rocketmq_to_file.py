"""The bare loop: gathers polls in Java, crosses once, writes and syncs, and then commits.

Usage: rocketmq_to_file.py FILE NAME_SERVER TOPIC
"""

import os
import sys
import uuid
from pathlib import Path

import jpype

from headrace.jvm.columns import Column, method
from headrace_rocketmq.client import LIBRARIES, rocketmq

path, address, topic = sys.argv[1:]
options = "-Xmx1g", "-XX:+UseParallelGC", "-Drocketmq.serialize.type=ROCKETMQ"
jpype.startJVM(*options, classpath=[f"{LIBRARIES.resolve()}/*"])
consumer = rocketmq("client.consumer.DefaultLitePullConsumer")(uuid.uuid4().hex)
consumer.setNamesrvAddr(address)
consumer.setConsumeFromWhere(rocketmq("common.consumer.ConsumeFromWhere").CONSUME_FROM_FIRST_OFFSET)
consumer.setAutoCommit(False)
consumer.setPullBatchSize(32)
consumer.setPullThresholdForQueue(10_000)  # or it pauses for 50 ms whenever its cache is full
consumer.setPullThresholdForAll(100_000)
consumer.subscribe(topic, "*")
consumer.start()
bodies = Column(method("org.apache.rocketmq.common.message.MessageExt", "getBody"))

with Path(path).open("ab") as file:
    while True:
        messages = jpype.JClass("java.util.ArrayList")()
        for _ in range(150):
            if not messages.addAll(consumer.poll(10)):
                break
        if lines := bodies.blobs(messages):
            file.write(b"\n".join(filter(None, lines)) + b"\n")
            file.flush()
            os.fsync(file.fileno())
            consumer.commit()
