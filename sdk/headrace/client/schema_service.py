"""Serves schemas to one plugin."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from headrace.errors import Retry
from headrace.wire import transport
from headrace.wire.pb.connutils.v1 import schema_pb2 as messages
from headrace.wire.pb.schema.v1.schema_pb2 import Schema
from headrace.wire.schemas import NOT_FOUND, SERVICE, Schemas


def serve_schemas(schemas: Schemas, target: str) -> grpc.Server:
    """The socket is in the plugin's private folder, so its token needs no checking."""
    methods = {
        "CreateSchema": _handler(
            lambda request: schemas.create(request.subject, request.bytes),
            messages.CreateSchemaRequest,
            messages.CreateSchemaResponse,
        ),
        "GetSchema": _handler(
            lambda request: schemas.get(request.subject, request.version),
            messages.GetSchemaRequest,
            messages.GetSchemaResponse,
        ),
    }
    handlers = [grpc.method_handlers_generic_handler(SERVICE, methods)]
    server = grpc.server(ThreadPoolExecutor(1), handlers, options=transport.GRPC_OPTIONS)
    server.add_insecure_port(target)
    server.start()
    return server


def _handler(
    find: Callable[[Any], Schema | None], request_class: Any, response_class: Any
) -> grpc.RpcMethodHandler[Any, Any]:
    def answer(request: Any, context: grpc.ServicerContext) -> bytes:
        try:
            schema = find(request)
        except Retry as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
        if schema is None:
            context.abort(grpc.StatusCode.UNKNOWN, NOT_FOUND)
        return bytes(response_class(schema=schema).SerializeToString())

    return grpc.unary_unary_rpc_method_handler(answer, request_class.FromString)
