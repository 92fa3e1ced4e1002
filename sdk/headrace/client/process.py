"""A plugin's process: its start, its handshake, its output and its end."""

import contextlib
import logging
import os
import re
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import IO

from headrace.client import logs
from headrace.client.errors import PluginError
from headrace.stdout import COOKIE, COOKIE_NAME
from headrace.wire import schemas, transport

_HANDSHAKE = re.compile(r"1\|(\d+)\|(unix|tcp)\|([^|]+)\|(\w*)(?:\|.*)?")
_HANDSHAKE_SECONDS = 60
_LONGEST_LINE = 2**28

# Leads the plugin's process group, and kills the group when its stdin closes. The kernel closes
# that when the host dies, however it dies, so no plugin in any language outlives the host.
_WATCHDOG = "trap '' HUP INT TERM; read -r _; rm -rf -- \"$0\"; kill -s KILL 0"


class PluginProcess:
    """Starts at once. `address` waits for the handshake, so several can start side by side."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        log: logging.Logger,
        inherit: Sequence[int] = (),
    ) -> None:
        self._log = log
        self._last_words = ""
        self._handshake: Future[re.Match[str] | None] = Future()
        folder = transport.make_socket_dir()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )
        self.schema_target = f"unix:{folder}/schemas"
        variables = {
            # A Go plugin will not start without these two, even if nothing is served there.
            schemas.TARGET_VARIABLE: self.schema_target,
            schemas.TOKEN_VARIABLE: "none",
            COOKIE_NAME: COOKIE,
            "PLUGIN_PROTOCOL_VERSIONS": transport.PROTOCOL_VERSION,
            "CONDUIT_CONNECTOR_LOG_LEVEL": logs.level_for_plugin(log),
            transport.SOCKET_DIR_VARIABLE: folder,
        }
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **variables, **environment},
                pass_fds=inherit,
                process_group=self._watchdog.pid,
            )
        except OSError as error:
            self._watchdog.communicate()
            raise PluginError(f"cannot run {command[0]}: {error.strerror}", fatal=True) from None
        self.pid = self._process.pid
        self._readers = [
            threading.Thread(target=self._read_stdout, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._relay, args=[self._process.stderr], daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    def address(self) -> str:
        """Where the plugin listens, as a gRPC target."""
        try:
            handshake = self._handshake.result(_HANDSHAKE_SECONDS)
        except TimeoutError:
            raise PluginError(f"the plugin did not start within {_HANDSHAKE_SECONDS} s") from None
        if handshake is None:
            cause = self.cause_of_death(1) or "the plugin closed its output"
            # One that gave up by itself would do so again.
            raise PluginError(
                f"{cause} before it was ready", fatal=self._process.poll() not in _KILLED
            )
        version, network, address, protocol = handshake.groups()
        if (version, protocol) != (transport.PROTOCOL_VERSION, "grpc"):
            raise PluginError(
                "the plugin does not speak connector protocol 2 over gRPC", fatal=True
            )
        return f"unix:{address}" if network == "unix" else address

    def cause_of_death(self, timeout: float) -> str | None:
        """How the process ended, or None if it is still alive after `timeout` seconds."""
        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        if status < 0:
            return f"the plugin was killed by signal {-status}"
        self._readers[1].join(timeout)
        last_words = f' ("{self._last_words}")' if self._last_words else ""
        return f"the plugin exited with status {status}{last_words}"

    def kill(self) -> None:
        """Kills the plugin alone, as a crash would. Safe from any thread."""
        self._process.kill()

    def close(self, grace: float) -> None:
        """Gives the plugin `grace` seconds to exit, then kills it and whatever it started."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self._process.kill()
        self._process.wait()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()
        for reader in self._readers:
            reader.join(1)

    def _read_stdout(self, stream: IO[bytes]) -> None:
        handshake = None
        while not handshake and (line := stream.readline(_LONGEST_LINE)):
            if not (handshake := _HANDSHAKE.fullmatch(line.decode(errors="replace").strip())):
                logs.relay(line, self._log)
        self._handshake.set_result(handshake)
        self._relay(stream)

    def _relay(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_LONGEST_LINE):
                self._last_words = (logs.relay(line, self._log) or self._last_words)[:500]


_KILLED = (-signal.SIGKILL, -signal.SIGTERM)
