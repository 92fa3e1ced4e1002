"""Commands that run a pipeline in Headrace or in Conduit."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

Connector = tuple[str, Mapping[str, Any]]
"""A plugin and its settings."""

CONDUIT = os.environ.get("CONDUIT_BIN")
NO_CONDUIT = "Conduit is left out: set CONDUIT_BIN to the `conduit` executable of v0.19.0."


def write_pipeline(folder: Path, source: Connector, destination: Connector) -> Path:
    connectors = [
        {"id": role, "type": role, "plugin": plugin, "settings": {k: str(v) for k, v in s.items()}}
        for role, (plugin, s) in (("source", source), ("destination", destination))
    ]
    pipeline = {"id": "bench", "status": "running", "connectors": connectors}
    path = folder / "pipeline.yml"
    path.write_text(yaml.safe_dump({"version": "2.2", "pipelines": [pipeline]}))
    return path


def headrace(folder: Path, source: Connector, destination: Connector, *options: str) -> list[str]:
    pipeline = write_pipeline(folder, source, destination)
    return [sys.executable, "-m", "headrace_host", "run", str(pipeline), *options]


def conduit(folder: Path, source: Connector, destination: Connector, batch: int) -> list[str]:
    """Its v2 engine with metrics off and batching at the source, which is its fastest."""
    assert CONDUIT
    batching = {"sdk.batch.size": batch, "sdk.batch.delay": "20ms"}
    pipeline = write_pipeline(folder, (source[0], {**source[1], **batching}), destination)
    # Conduit's schema service listens on every interface, so give it a network of its own.
    isolation = ["unshare", "--net", "--map-root-user"] if shutil.which("unshare") else []
    return [
        *isolation,
        CONDUIT,
        "run",
        f"--pipelines.path={pipeline}",
        "--api.enabled=false",
        "--preview.pipeline-arch-v2",
        "--preview.pipeline-arch-v2-disable-metrics",
        f"--connectors.max-receive-record-size={2**28}",
    ]
