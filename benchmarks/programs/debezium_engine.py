"""Debezium's embedded engine alone. It makes JSON, and writes only a line end for each change.

Usage: debezium_engine.py SETTINGS_AS_JSON OUTPUT
"""

import json
import sys
from pathlib import Path
from typing import Any

import jpype

from headrace.jvm import machine
from headrace.jvm.machine import java
from headrace_debezium.config import DebeziumConfig

ENGINE = "io.debezium.engine.DebeziumEngine"

settings = json.loads(sys.argv[1])
config = DebeziumConfig.parse({"connector.class": settings["connector.class"]})
machine.start(config, config.libraries)
output = Path(sys.argv[2]).open("wb", buffering=0)  # noqa: SIM115


def handle(events: Any, committer: Any) -> None:
    output.write(b"\n" * len(events))
    committer.markProcessed(events[-1])
    committer.markBatchFinished()


own = {
    "name": "bench",
    "offset.storage.file.filename": "offsets",
    "converter.schemas.enable": "false",
}
builder = java(ENGINE).create(java("io.debezium.engine.format.Json").class_)
builder.using(machine.properties(settings | own))
builder.notifying(jpype.JProxy(java(f"{ENGINE}$ChangeConsumer"), dict={"handleBatch": handle}))
builder.build().run()
