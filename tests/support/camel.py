"""Starts the camel connector, with a JVM that is quick to start."""

import os
import time

from headrace.testing import RunningDestination, RunningSource
from tests.support.plugins import builtin

CAMEL = builtin("camel")
QUICK = {"jvm.options": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
PAYLOAD = {"sdk.record.format": "payload"}
PATIENCE = 120
"""The first start fetches the jars."""


def reading(settings):
    return RunningSource(CAMEL, {**QUICK, **settings}, patience=PATIENCE)


def writing(settings):
    return RunningDestination(CAMEL, {**QUICK, **settings}, patience=PATIENCE)


def seconds_to_tear_down(running):
    """With acks outstanding the SDK holds Stop for them, so a host in a hurry cancels instead."""
    started = time.monotonic()
    running.stream.cancel()
    running.plugin.teardown()
    return time.monotonic() - started


def drop(folder, name, content):
    """Puts a file there whole, and old enough to be read at once."""
    draft = folder / ".draft"
    draft.write_bytes(content)
    os.utime(draft, (time.time() - 60,) * 2)
    draft.rename(folder / name)


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))
