"""Calls to a running plugin."""

import contextlib
import logging
import queue
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import grpc
from google.protobuf.message_factory import GetMessageClass

from headrace.client import logs
from headrace.client.errors import PluginError
from headrace.client.process import PluginProcess
from headrace.client.schema_service import serve_schemas
from headrace.wire import transport
from headrace.wire.methods import METHODS
from headrace.wire.pb.config.v1.parameter_pb2 import Parameter
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace.wire.pb.headrace.v1.extensions_pb2 import EXTENSION_ERROR_CODES, Announcement
from headrace.wire.pb.plugin.plugin_pb2 import StdioData
from headrace.wire.schemas import Schemas

type Role = Literal["source", "destination"]

_CALL_SECONDS = 60.0
_TEARDOWN_SECONDS = 15.0
_EXIT_SECONDS = 2.0


class Plugin:
    """A plugin process that serves one connector. Every failure is a PluginError."""

    def __init__(
        self,
        command: Sequence[str],
        role: Role = "source",
        *,
        connector_id: str = "load-specifications",
        log: logging.Logger | None = None,
        inherit: Sequence[int] = (),
    ) -> None:
        self.role = role
        self._service = f"connector.v2.{role.capitalize()}Plugin"
        self._log = log or logging.getLogger(f"headrace.{connector_id}")
        self._announcement = Announcement()
        self._specification: Specification | None = None
        self._connection: Any = None
        self._schema_server: grpc.Server | None = None
        self._connecting = threading.Lock()
        environment = {
            "CONDUIT_CONNECTOR_ID": connector_id,
            "CONDUIT_CONNECTOR_MAX_RECEIVE_RECORD_SIZE": str(2**31 - 1),
        }
        self.process = PluginProcess(command, environment, self._log, inherit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def specification(self) -> Specification:
        if self._specification is None:
            response = self._call("connector.v2.SpecifierPlugin", "Specify")
            self._specification = response.specification
        return self._specification

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """The settings that the plugin takes in its role."""
        specification = self.specification
        return (
            specification.source_params
            if self.role == "source"
            else specification.destination_params
        )

    @property
    def reads_avro(self) -> bool:
        return "sdk.schema.extract.payload.enabled" in self.parameters

    def serve_schemas(self, schemas: Schemas) -> None:
        self._schema_server = serve_schemas(schemas, self.process.schema_target)

    def configure(
        self, settings: Mapping[str, str], announcement: Announcement | None = None
    ) -> None:
        self._announcement = announcement or Announcement()
        self._call(self._service, "Configure", config=settings, announcement=announcement)

    def on_created(self, settings: Mapping[str, str]) -> None:
        self._call(self._service, "LifecycleOnCreated", None, config=settings)

    def on_updated(self, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        self._call(
            self._service, "LifecycleOnUpdated", None, config_before=before, config_after=after
        )

    def on_deleted(self, settings: Mapping[str, str]) -> None:
        self._call(self._service, "LifecycleOnDeleted", config=settings)

    def open(self, position: bytes | None = None) -> None:
        """Lasts as long as the plugin waits for its system. Killing the process ends the wait."""
        fields = {"position": position} if self.role == "source" else {}
        self._call(self._service, "Open", None, **fields)

    def run(self) -> RunStream:
        return RunStream(self, self._channel.stream_stream(f"/{self._service}/Run"))

    def stop_source(self, timeout: float = _CALL_SECONDS) -> bytes:
        """Returns the position of the last record that the stream will bring."""
        position: bytes = self._call(self._service, "Stop", timeout).last_position
        return position

    def stop_destination(self, last_position: bytes, timeout: float = _CALL_SECONDS) -> None:
        self._call(self._service, "Stop", timeout, last_position=last_position)

    def teardown(self, timeout: float = _TEARDOWN_SECONDS) -> None:
        self._call(self._service, "Teardown", timeout)

    def close(self) -> None:
        """Ends the process: politely if it answers, and for certain."""
        channel, self._connection = self._connection, None
        if channel:
            with contextlib.suppress(grpc.RpcError):  # a Go plugin exits instead of answering
                channel.unary_unary("/plugin.GRPCController/Shutdown")(b"", _EXIT_SECONDS)
            channel.close()
        if self._schema_server:
            self._schema_server.stop(None).wait()
        self.process.close(_EXIT_SECONDS if channel else 0)

    @property
    def _channel(self) -> Any:
        with self._connecting:
            if self._connection is None:
                options = [*transport.GRPC_OPTIONS, ("grpc.default_authority", "localhost")]
                self._connection = grpc.insecure_channel(self.process.address(), options)
                printed = self._connection.unary_stream("/plugin.GRPCStdio/StreamStdio")(b"")
                threading.Thread(target=self._relay_prints, args=[printed], daemon=True).start()
            return self._connection

    def _relay_prints(self, messages: Iterator[bytes]) -> None:
        with contextlib.suppress(grpc.RpcError):
            for message in messages:
                for line in StdioData.FromString(message).data.splitlines():
                    logs.relay(line, self._log)

    def _call(
        self, service: str, name: str, timeout: float | None = _CALL_SECONDS, **fields: Any
    ) -> Any:
        method = METHODS[service][name]
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        try:
            response = self._channel.unary_unary(f"/{service}/{name}")(request, timeout=timeout)
        except grpc.RpcError as error:
            if name.startswith("Lifecycle") and error.code() == grpc.StatusCode.UNIMPLEMENTED:
                return None
            raise self.explain(name, error) from None
        return GetMessageClass(method.output_type).FromString(response)

    def explain(self, call: str, error: grpc.RpcError) -> PluginError:
        code, text = error.code(), error.details() or error.code().name
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return PluginError(f"the plugin did not answer {call} in time")
        if code == grpc.StatusCode.UNAVAILABLE:
            return PluginError(self.process.cause_of_death(0.5) or text)
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return PluginError(f"the plugin does not serve {call} as a {self.role}", fatal=True)
        coded = EXTENSION_ERROR_CODES in self._announcement.extensions
        return PluginError(
            text,
            fatal=coded and code == grpc.StatusCode.FAILED_PRECONDITION,
            # Configure touches no system, so any plugin that refuses it is refusing the settings.
            bad_settings=call == "Configure"
            or (coded and code == grpc.StatusCode.INVALID_ARGUMENT),
        )


class RunStream:
    """Both directions of Run, as undecoded messages. The sender bounds what it queues."""

    def __init__(self, plugin: Plugin, method: Any) -> None:
        self._plugin = plugin
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._responses = method(iter(self._requests.get, None))
        self._responses.add_callback(self.finish)  # frees the thread that waits for requests

    def send(self, message: bytes) -> None:
        self._requests.put(message)

    def receive(self) -> bytes | None:
        """Waits for the next message. Returns None once either end has ended the stream."""
        try:
            message: bytes | None = next(self._responses, None)
        except grpc.RpcError as error:
            if self._responses.cancelled():
                return None
            raise self._plugin.explain("Run", error) from None
        return message

    def finish(self) -> None:
        """Ends our direction, after what is queued."""
        self._requests.put(None)

    def cancel(self) -> None:
        self._responses.cancel()
