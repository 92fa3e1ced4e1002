"""The JVM module, through a plugin that uses it."""

import logging
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

from headrace import ConfigError, Retry
from headrace.client import PluginError
from headrace.jvm import JvmConfig
from headrace.testing import RunningSource, eventually
from tests.support import on_java
from tests.support.plugins import as_text

COMMAND = [sys.executable, on_java.__file__]
with_java = pytest.mark.integration


def has_jvm(source):
    maps = psutil.Process(source.plugin.process.pid).memory_maps()
    return any("libjvm" in Path(one.path).name for one in maps)


def failure(settings):
    with RunningSource(COMMAND, as_text(settings), patience=120) as source:
        with pytest.raises(PluginError) as error:
            source.start()
        assert error.value.fatal
        return str(error.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("jvm.dependencies", "camel-jms"),
        ("jvm.dependencies", "a:b:LATEST"),
        ("jvm.dependencies", "a:b:[1.0]"),
        ("jvm.dependencies", "a:b:1</version>"),
        ("jvm.options", "Xmx2g"),
        ("jvm.options", '-Da="b'),
    ],
)
def test_refused_settings(name, text):
    with pytest.raises(ConfigError, match=name):
        JvmConfig.parse({name: text})


def test_a_stop_ends_a_fetch(monkeypatch, tmp_path):
    (tmp_path / "mvn").write_text("#!/bin/sh\nexec sleep 100\n")
    (tmp_path / "mvn").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    closing = threading.Event()
    threading.Timer(0.2, closing.set).start()
    with pytest.raises(Retry):
        on_java.LIBRARIES.resolve(closing)
    assert not list(tmp_path.glob("headrace/jars/slf4j*"))


def test_missing_or_old_java(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "has no JVM: install Java 25" in failure({})
    (tmp_path / "lib/server").mkdir(parents=True)
    (tmp_path / "lib/server/libjvm.so").touch()
    (tmp_path / "release").write_text('JAVA_VERSION="11.0.2"\n')
    assert "has Java 11: install Java 25" in failure({})
    monkeypatch.delenv("JAVA_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Java is missing: install Java 25" in failure({})


@with_java
def test_missing_maven_or_jars(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "org.slf4j:none:0" in failure({"jvm.dependencies": "org.slf4j:none:0"})
    assert not list(tmp_path.glob("headrace/jars/slf4j*"))
    assert "has no jars; it needs org.slf4j:slf4j-simple" in failure({"jvm.jars": tmp_path})
    (tmp_path / "other.jar").touch()
    assert "org.slf4j.LoggerFactory is missing" in failure({"jvm.jars": tmp_path})
    monkeypatch.setenv("JAVA_HOME", str(Path(shutil.which("java")).resolve().parents[1]))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Maven is needed" in failure({})


@with_java
def test_a_folder_of_jars_logs_signals_and_columns(monkeypatch, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    jars = shutil.copytree(on_java.LIBRARIES.resolve(), tmp_path / "my jars")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "unused"))
    texts = ["a", "", "null", "\0\n", "é😀"]
    settings = {"jvm.jars": jars, "password": "correct-horse", "texts": "|".join(texts)}
    with RunningSource(COMMAND, as_text(settings), patience=120) as source:
        assert source.plugin.specification.name == "java"
        assert not has_jvm(source)
        (record,) = source.start().read(1)
        assert has_jvm(source)
        assert record.after == {
            "texts": [*texts, None],
            "blobs": [*(text.encode() for text in texts), None],
            "numbers": [1, 0, 4, 2, 3],
        }
        eventually(lambda: "printed" in caplog.text and "warned" in caplog.text)
        assert ("WARNING", "test - warned of ***") in [
            (r.levelname, r.message) for r in caplog.records
        ]
        assert "correct-horse" not in caplog.text
        os.kill(source.plugin.process.pid, signal.SIGINT)
        assert source.plugin.process.cause_of_death(0.5) is None
        os.kill(source.plugin.process.pid, signal.SIGTERM)
        assert "signal 15" in source.plugin.process.cause_of_death(30)
    assert not (tmp_path / "unused").exists()
