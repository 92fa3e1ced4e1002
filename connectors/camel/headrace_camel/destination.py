"""The destination: one exchange for each record, in order."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jpype

from headrace import Batch, ConfigError, Destination, Reject, Retry
from headrace.folder import sync
from headrace.jvm.machine import java
from headrace_camel.camel import Camel, is_jms
from headrace_camel.config import CamelDestinationConfig
from headrace_camel.failures import reason_to_reject
from headrace_camel.headers import Header, Headers

log = logging.getLogger(__name__)

# Camel would choose GET, and drop the body, for a URI that has a query.
_HTTP = {"httpMethod": "POST", "ignoreResponseBody": "true"}
_DEFAULTS = {"http": _HTTP, "https": _HTTP, "mock": {"retainLast": "1"}}
_HIDDEN_DRAFTS = {"tempPrefix": ".part-"}


@dataclass
class _Progress:
    """Of one batch. Camel's thread fills it in."""

    finished: int = 0
    rejection: str = ""
    """Of the record after the finished ones, which ends the attempt."""
    files: list[Any] = field(default_factory=list)
    abandoned: bool = False


class CamelDestination(Destination[CamelDestinationConfig]):
    _camel: Camel | None = None

    def open(self) -> None:
        self._camel = camel = Camel(self.config, self.context)
        if camel.manual.get("component", {}).get("consumerOnly"):
            raise ConfigError({"camelRoute": f"{self.config.uri.scheme}: can only be a source"})
        self._headers = Headers(self.config, camel.manual)
        camel.start(self._defaults(), self._attach)

    def write(self, records: Batch) -> None:
        assert self._camel
        bodies, headers = self.config.record_format.encode(records), self._headers.of(records)
        progress = _Progress()
        try:
            self._camel.call(
                lambda: self._send(bodies, headers, progress), lambda: progress.finished
            )
        except Retry as outage:
            progress.abandoned, written = True, progress.finished
            _sync(progress.files[:])
            raise Retry(str(outage), written=written) from None
        _sync(progress.files)
        if progress.rejection:
            raise Reject({progress.finished: progress.rejection}, written=progress.finished)

    def teardown(self) -> None:
        if self._camel:
            self._camel.close()
            self._camel = None

    def _defaults(self) -> dict[str, str]:
        uri = self.config.uri
        if uri.scheme == "file":
            appends = uri.options.get("fileexist", "").lower() == "append"
            return {} if appends or "tempfilename" in uri.options else _HIDDEN_DRAFTS
        defaults = dict(_DEFAULTS.get(uri.scheme, {}))
        if "camelhttpmethod" in map(str.lower, self.config.header):
            defaults.pop("httpMethod", None)
        return defaults

    def _attach(self, endpoint: Any) -> None:
        assert self._camel
        context = self._camel.context
        if self.config.uri.scheme == "file":
            _check_folder(Path(str(endpoint.getFile().getAbsolutePath())))
        if is_jms(endpoint):  # or else each message would have a connection of its own
            factory = endpoint.getConfiguration().getOrCreateTemplateConnectionFactory()
            cached = java("org.springframework.jms.connection.CachingConnectionFactory")(factory)
            self._camel.closers.append(cached.destroy)
            endpoint.setTemplateConnectionFactory(cached)
            cached.createConnection().close()
        # The unit of work runs what a component leaves for the exchange's end, such as closing.
        producer = endpoint.createProducer()
        context.addService(producer)
        factory = java("org.apache.camel.support.PluginHelper").getInternalProcessorFactory(context)
        self._endpoint = endpoint
        self._processor = factory.addUnitOfWorkProcessorAdvice(context, producer, None)
        if self.config.uri.scheme == "mock":
            log.warning("mock: keeps nothing, so the records are acked and discarded")

    def _send(
        self, bodies: list[bytes], headers: list[tuple[str, Sequence[Header]]], progress: _Progress
    ) -> None:
        create, process = self._endpoint.createExchange, self._processor.process
        as_bytes, writes_files = java("byte[]"), self.config.uri.scheme == "file"
        for index, body in enumerate(bodies):
            if progress.abandoned:
                return
            exchange = create()
            message = exchange.getMessage()
            message.setBody(as_bytes(body))
            for name, values in headers:
                if (value := values[index]) is not None:
                    message.setHeader(name, as_bytes(value) if isinstance(value, bytes) else value)
            try:
                process(exchange)
                error = exchange.getException()
            except jpype.JException as thrown:
                error = thrown
            if error is not None:
                progress.rejection = reason_to_reject(error, self.config.reject_statuses)
                return
            if writes_files:
                progress.files.append(message.getHeader("CamelFileNameProduced"))
            progress.finished += 1


def _check_folder(folder: Path) -> None:
    """Or else the records would be blamed, as one is whose name leads through a file."""
    for path in (folder, *folder.parents):
        if os.path.isfile(path):  # noqa: PTH113, since Path's would raise for a closed folder
            raise ConfigError({"camelRoute": f"{path} is a file, not a folder"})


def _sync(produced: list[Any]) -> None:
    """Camel's `forceWrites` syncs nothing."""
    files = {Path(str(name)).absolute() for name in produced if name is not None}
    folders = {folder for parent in {file.parent for file in files} for folder in _chain(parent)}
    try:
        for path in (*files, *folders):
            sync(path)
    except FileNotFoundError, PermissionError:  # taken by a reader already, or closed to us
        os.sync()
    except OSError as error:
        raise Retry(f"the files cannot be synced: {error.strerror}") from None


def _chain(folder: Path) -> Iterator[Path]:
    """The folder and those above it on its file system, since Camel may have made any of them."""
    for above in (folder, *folder.parents):
        yield above
        if os.path.ismount(above):
            return
