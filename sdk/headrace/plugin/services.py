"""Binds sessions to the protocol's gRPC methods, and their errors to status codes."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import grpc
from google.protobuf.message_factory import GetMessageClass

from headrace.connector import Connector
from headrace.errors import ConfigError, Fatal, Retry
from headrace.plugin.destination import DestinationSession
from headrace.plugin.session import Interrupted, Session
from headrace.plugin.source import SourceSession
from headrace.plugin.worker import Worker
from headrace.secrets import mask
from headrace.wire.methods import METHODS
from headrace.wire.specification import specify

log = logging.getLogger("headrace")

# gRPC carries the message in a header, and drops headers over 8 kB.
_MAX_ERROR_BYTES = 2500


def handlers(
    connector: Connector, worker: Worker, shutdown: Callable[[], None]
) -> list[grpc.GenericRpcHandler]:
    services: dict[str, dict[str, Callable[..., Any]]] = {
        "plugin.GRPCController": {"Shutdown": lambda _: shutdown()},
        "connector.v2.SpecifierPlugin": {
            "Specify": lambda _: {"specification": specify(connector)}
        },
        "connector.v2.SourcePlugin": (
            _methods(SourceSession(connector.source, worker))
            if connector.source
            else _missing(f'the plugin "{connector.name}" has no source')
        ),
        "connector.v2.DestinationPlugin": (
            _methods(DestinationSession(connector.destination, worker))
            if connector.destination
            else _missing(f'the plugin "{connector.name}" has no destination')
        ),
    }
    return [
        grpc.method_handlers_generic_handler(
            service, {name: _handler(service, name, method) for name, method in methods.items()}
        )
        for service, methods in services.items()
    ]


def _methods(session: Session[Any]) -> dict[str, Callable[..., Any]]:
    return {
        "Configure": session.configure,
        "LifecycleOnCreated": session.on_created,
        "LifecycleOnUpdated": session.on_updated,
        "LifecycleOnDeleted": session.on_deleted,
        "Open": session.open,
        "Run": session.run,
        "Stop": session.stop,
        "Teardown": session.teardown,
    }


def _missing(reason: str) -> dict[str, Callable[..., Any]]:
    def refuse(request: object) -> NoReturn:
        raise Fatal(reason)

    return {"Configure": refuse, "Teardown": lambda _: None}


def _handler(
    service: str, name: str, method: Callable[..., Any]
) -> grpc.RpcMethodHandler[Any, Any]:
    descriptor = METHODS[service][name]
    response_class = GetMessageClass(descriptor.output_type)

    def unary(request: Any, context: grpc.ServicerContext) -> bytes:
        try:
            return response_class(**method(request) or {}).SerializeToString()
        except BaseException as error:
            _abort(context, error)

    def stream(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            yield from method(requests, context)
        except (Exception, SystemExit) as error:
            _abort(context, error)

    if descriptor.server_streaming:
        return grpc.stream_stream_rpc_method_handler(stream)
    request_class = GetMessageClass(descriptor.input_type)
    return grpc.unary_unary_rpc_method_handler(unary, request_class.FromString)


def _abort(context: grpc.ServicerContext, error: BaseException) -> NoReturn:
    """Conduit ignores these codes, so they need no announcement."""
    text = str(error)
    match error:
        case ConfigError():
            code = grpc.StatusCode.INVALID_ARGUMENT
        case Fatal():
            code = grpc.StatusCode.FAILED_PRECONDITION
        case Retry() | Interrupted():
            code = grpc.StatusCode.ABORTED
        case _:
            code = grpc.StatusCode.UNKNOWN
            text = f"{type(error).__name__}: {text}"
            log.error("unexpected error in the connector", exc_info=error)
    shortened = mask(text).encode()[:_MAX_ERROR_BYTES].decode(errors="ignore")
    context.abort(code, shortened or type(error).__name__)
