"""Commands that run a pipeline in Headrace, in Conduit, in Kafka Connect, or as a bare loop."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from tests.services.base import free_ports
from tests.services.java import java, write_properties

Connector = tuple[str, Mapping[str, Any]]
"""A plugin and its settings."""

Processor = Mapping[str, Any]
"""An entry of a pipeline file's `processors`, without its id."""

CONDUIT = os.environ.get("CONDUIT_BIN")
CONDUIT_PLUGINS = os.environ.get("CONDUIT_PLUGINS")
CONDUIT_BATCHES = (1000, 10_000) if CONDUIT else ()
CONDUIT_PAYLOAD = {
    "sdk.record.format": "template",
    "sdk.record.format.options": '{{ printf "%s" .Payload.After }}',
}


def write_pipeline(
    folder: Path, source: Connector, destination: Connector, processors: Sequence[Processor] = ()
) -> Path:
    def describe(name: str, plugin: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {"id": name, "plugin": plugin, "settings": {k: str(v) for k, v in settings.items()}}

    pipeline = {
        "id": "bench",
        "status": "running",
        "connectors": [
            {"type": role, **describe(role, *connector)}
            for role, connector in (("source", source), ("destination", destination))
        ],
        "processors": [{"id": f"step{n}", **step} for n, step in enumerate(processors)],
    }
    path = folder / "pipeline.yml"
    path.write_text(yaml.safe_dump({"version": "2.2", "pipelines": [pipeline]}))
    return path


def headrace(
    folder: Path,
    source: Connector,
    destination: Connector,
    *options: str,
    processors: Sequence[Processor] = (),
) -> list[str]:
    pipeline = write_pipeline(folder, source, destination, processors)
    return [sys.executable, "-m", "headrace_host", "run", str(pipeline), *options]


def batched(connector: Connector, size: int) -> Connector:
    batching = {"sdk.batch.size": size, "sdk.batch.delay": "20ms"} if size else {}
    return connector[0], {**connector[1], **batching}


def conduit(
    folder: Path,
    source: Connector,
    destination: Connector,
    batch: int,
    processors: Sequence[Processor] = (),
    *,
    plugins: str | Path | None = CONDUIT_PLUGINS,
    v2: bool = True,
) -> list[str]:
    """Its v2 engine with metrics off and batching at the source is its fastest."""
    assert CONDUIT
    source = batched(source, batch)
    return [
        CONDUIT,
        "run",
        f"--pipelines.path={write_pipeline(folder, source, destination, processors)}",
        *[f"--connectors.path={plugins}"] * ("standalone:" in source[0] + destination[0]),
        "--api.enabled=false",
        *["--preview.pipeline-arch-v2", "--preview.pipeline-arch-v2-disable-metrics"] * v2,
        f"--connectors.max-receive-record-size={2**28}",
    ]


def connect(folder: Path, jars: Path, servers: str, connector: Mapping[str, object]) -> list[str]:
    """A standalone Kafka Connect worker, with large compressed batches and full confirmation."""
    worker = {
        "bootstrap.servers": servers,
        "listeners": f"http://127.0.0.1:{free_ports(1)[0]}",
        "offset.storage.file.filename": folder / "offsets",
        "plugin.discovery": "service_load",
        "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        "value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        "producer.acks": "all",
        "producer.enable.idempotence": "true",
        "producer.enable.metrics.push": "false",
        "producer.compression.type": "lz4",
        "producer.linger.ms": 20,
        "producer.batch.size": 500_000,
    }
    return [
        *java(jars, "2g", for_speed=True),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "org.apache.kafka.connect.cli.ConnectStandalone",
        str(write_properties(folder / "worker.properties", worker)),
        str(write_properties(folder / "connector.properties", {"name": "bench", **connector})),
    ]


def program(name: str, *arguments: object) -> list[str]:
    return [
        sys.executable,
        str(Path(__file__).parent / f"programs/{name}.py"),
        *map(str, arguments),
    ]
