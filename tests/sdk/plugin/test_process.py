"""The plugin as Conduit meets it: a process, its handshake, its log and its end."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import grpc
import psutil
import pytest

from headrace.client import PluginError
from headrace.stdout import COOKIE, COOKIE_NAME
from headrace.testing import RunningSource, eventually
from headrace.wire.pb.connector.v2.source_pb2 import Source
from tests.support.host import is_gone
from tests.support.plugins import PUPPET, as_text, builtin

ENVIRONMENT = {**os.environ, COOKIE_NAME: COOKIE, "PLUGIN_PROTOCOL_VERSIONS": "2,1"}


@pytest.fixture
def process():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(PUPPET, env=ENVIRONMENT, text=True, **pipes) as process:
        process.handshake = process.stdout.readline()
        process.socket = Path(process.handshake.split("|")[3])
        with grpc.insecure_channel(f"unix:{process.socket}") as process.channel:
            yield process
        process.kill()


def call(process, method, message=b""):
    return process.channel.unary_unary(method)(message, timeout=10)


def test_the_handshake_is_the_first_line_and_the_socket_is_private(process):
    assert re.fullmatch(r"1\|2\|unix\|/[^|]+\|grpc\|\n", process.handshake)
    assert stat.S_IMODE(process.socket.parent.stat().st_mode) == 0o700


def test_sigint_is_ignored_and_shutdown_ends_it_cleanly(process):
    process.send_signal(signal.SIGINT)
    call(process, "/plugin.GRPCController/Shutdown")
    assert process.wait(2) == 0
    assert process.stdout.read() == ""
    assert not process.socket.parent.exists()


def test_logs_are_in_conduits_form_and_hide_secrets(process, tmp_path):
    settings = {"journal": tmp_path / "j", "password": "hunter2", "fault": "leak", "faultAt": 0}
    request = Source.Configure.Request(config=as_text(settings)).SerializeToString()
    call(process, "/connector.v2.SourcePlugin/Configure", request)
    call(process, "/connector.v2.SourcePlugin/Open")
    with pytest.raises(grpc.RpcError) as raised:
        next(process.channel.stream_stream("/connector.v2.SourcePlugin/Run")(iter([])))
    assert raised.value.details() == "RuntimeError: bad login ***"
    process.kill()
    lines = process.stderr.read().splitlines()
    warning, error = (json.loads(line) for line in lines if line.startswith("{"))
    assert (warning["@level"], warning["@message"]) == ("warn", "connecting with ***")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00", warning["@timestamp"])
    assert error["@level"] == "error"
    assert "bad login ***" in error["traceback"]
    assert {"printed while importing", "a stray print"} < set(lines)
    assert "hunter2" not in "".join(lines)


def test_it_exits_when_its_host_dies():
    host = f"import subprocess, time; subprocess.Popen({PUPPET!r}); time.sleep(60)"
    with psutil.Popen(
        [sys.executable, "-c", host], env=ENVIRONMENT, stdout=subprocess.PIPE
    ) as host:
        host.stdout.readline()
        (plugin,) = host.children()
        host.kill()
        eventually(lambda: is_gone(plugin), 5)


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (os.environ, "started by a host"),
        (ENVIRONMENT | {"PLUGIN_PROTOCOL_VERSIONS": "1"}, "offers 1"),
    ],
)
def test_it_explains_itself_without_a_suitable_host(environment, message):
    done = subprocess.run(builtin("log"), env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_missing_side_is_refused():
    with pytest.raises(PluginError, match='"log" has no source'):
        RunningSource(builtin("log"), {})


def test_importing_a_connector_loads_neither_grpc_nor_the_host():
    code = "import sys, headrace_file; assert not {'grpc', 'headrace_host'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
