"""The schema service, as those who use it see it."""

import os
from dataclasses import replace
from typing import Any, Final, Protocol

import grpc

from headrace.batch import Batch
from headrace.errors import Retry
from headrace.record import SCHEMA_KEYS, Metadata
from headrace.wire import transport
from headrace.wire.pb.connutils.v1 import schema_pb2 as messages
from headrace.wire.pb.schema.v1.schema_pb2 import Schema

SERVICE: Final = "connutils.v1.SchemaService"
TARGET_VARIABLE: Final = "CONDUIT_CONNECTOR_UTILITIES_GRPC_TARGET"
TOKEN_VARIABLE: Final = "CONDUIT_CONNECTOR_TOKEN"
NOT_FOUND: Final = "schema subject not found"
"""Go's client knows this error by its text."""

_CALL_SECONDS = 10


def without_schema_keys(batch: Batch) -> Batch:
    """They describe the wire. Any that a connector or a function sets is from another one."""
    if SCHEMA_KEYS.isdisjoint(batch.metadata_names()):
        return batch
    cleaned = batch.map_metadata(
        lambda metadata: Metadata({k: v for k, v in metadata.items() if k not in SCHEMA_KEYS})
    )
    return replace(batch, metadata=cleaned)


class Schemas(Protocol):
    """Both methods raise Retry while the schemas cannot be reached."""

    def create(self, subject: str, text: bytes) -> Schema:
        """The same text under the same subject gives the version that it has already."""

    def get(self, subject: str, version: int) -> Schema | None: ...


class HostSchemas:
    """Those of the host that started this plugin."""

    def __init__(self) -> None:
        self._channel: Any = None

    def create(self, subject: str, text: bytes) -> Schema:
        request = messages.CreateSchemaRequest(subject=subject, type=Schema.TYPE_AVRO, bytes=text)
        return messages.CreateSchemaResponse.FromString(self._call("CreateSchema", request)).schema

    def get(self, subject: str, version: int) -> Schema | None:
        request = messages.GetSchemaRequest(subject=subject, version=version)
        try:
            return messages.GetSchemaResponse.FromString(self._call("GetSchema", request)).schema
        except Retry as error:
            if "not found" in str(error):  # every error of the service has the same code
                return None
            raise

    def _call(self, method: str, request: Any) -> bytes:
        if not (target := os.environ.get(TARGET_VARIABLE)):
            raise Retry("the host has no schema service")
        options = [*transport.GRPC_OPTIONS, ("grpc.default_authority", "localhost")]
        self._channel = self._channel or grpc.insecure_channel(target, options)
        token = [("conduit-connector-token", os.environ.get(TOKEN_VARIABLE, ""))]
        call = self._channel.unary_unary(f"/{SERVICE}/{method}")
        try:
            return bytes(call(request.SerializeToString(), _CALL_SECONDS, token))
        except grpc.RpcError as error:
            raise Retry(f"the host's schema service failed: {error.details()}") from None
