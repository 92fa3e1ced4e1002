"""A Camel context with one endpoint, and the thread on which calls to it get a deadline."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import jpype

from headrace import ConfigError, Retry
from headrace.component import Context
from headrace.jvm import Libraries, machine
from headrace.jvm.machine import explain, java
from headrace.values import from_json
from headrace_camel.config import CamelConfig
from headrace_camel.failures import is_outage

log = logging.getLogger(__name__)


VERSION = "4.22.3"
LIBRARIES = Libraries(
    (
        f"org.apache.camel:camel-core:{VERSION}",
        "org.apache.camel:camel-catalog",
        "org.apache.camel:camel-http",
        "org.apache.camel:camel-mock",
        "org.slf4j:slf4j-simple:2.0.20",
    ),
    bill=f"org.apache.camel:camel-bom:{VERSION}",
)
# Without this, ActiveMQ's client listens on every interface for a moment, to make up an id.
# The number must differ between processes: a broker drops a message whose id it has seen.
_JVM_OPTIONS = [f"-Dactivemq.idgenerator.localport={os.getpid()}"]
# Left to themselves, these components trust any peer.
_VERIFYING = {
    "sftp": {"strictHostKeyChecking": "yes"},
    "netty": {"hostnameVerification": "true"},
    "netty-http": {"hostnameVerification": "true"},
}
_STOP_SECONDS = 1.0
_LOOK_SECONDS = 0.4
_NEVER = 10**8


class Camel:
    def __init__(self, config: CamelConfig, run: Context) -> None:
        machine.start(config, LIBRARIES, *_JVM_OPTIONS, closing=run.closing)
        self._config, self._closing = config, run.closing
        self._is_stuck = False
        self._thread = ThreadPoolExecutor(1)
        self.closers: list[Callable[[], None]] = []
        """Called before the context stops."""
        self.manual = _manual_of(config.uri.scheme)
        """What Camel's catalog says of the component. Empty for one that is not Camel's own."""
        self.context = java("org.apache.camel.impl.DefaultCamelContext")()
        self.context.disableJMX()
        self.context.setStreamCaching(java("java.lang.Boolean").FALSE)
        # At its timeout Camel fails the exchanges that await acks, which many consumers take as
        # leave to drop the message. Left alone, they end with the process, as in a crash.
        self.context.getShutdownStrategy().setTimeout(_NEVER)

    def start[T](self, defaults: Mapping[str, str], attach: Callable[[Any], T]) -> T:
        """Makes the endpoint, with options that the URI does not set, and calls `attach` on it."""
        scheme = self._config.uri.scheme
        try:
            self.context.start()
            self._prepare_component()
            uri = self._config.uri.with_defaults({**defaults, **_VERIFYING.get(scheme, {})})
            return self.call(lambda: attach(self.context.getEndpoint(uri)))
        except jpype.JException as error:
            if is_outage(error):
                raise Retry(explain(error)) from None
            raise ConfigError({"camelRoute": explain(error)}) from None

    def call[T](self, job: Callable[[], T], progress: Callable[[], int] = int) -> T:
        """Raises Retry once `progress` has stood still for the timeout, or the host has left."""
        seconds = self._config.timeout.total_seconds()
        seen, since = progress(), time.monotonic()
        future: Future[T] = self._thread.submit(job)
        while not wait([future], min(seconds, _LOOK_SECONDS)).done:
            if seen != (seen := progress()):
                since = time.monotonic()
            if self._closing.is_set():
                self._is_stuck = True
                raise Retry("the endpoint is still busy as the connector stops")
            if time.monotonic() - since >= seconds:
                raise Retry(f'the endpoint has not answered in {seconds:g} s (see "timeout")')
        return future.result()

    def close(self, patient: bool = True) -> None:
        """What has not stopped in a moment goes on stopping in the background."""
        self._thread.shutdown(wait=False, cancel_futures=True)
        stopping = threading.Thread(target=self._stop, daemon=True)
        stopping.start()
        stopping.join(_STOP_SECONDS if patient and not self._is_stuck else 0)

    def _stop(self) -> None:
        self._close_all()  # which ends a call that hangs
        self._thread.shutdown()
        self._close_all()  # what that call still opened

    def _close_all(self) -> None:
        for close in (*self.closers, self.context.stop):
            try:
                close()
            except jpype.JException as error:
                log.debug("closing failed: %s", explain(error))

    def _prepare_component(self) -> None:
        scheme = self._config.uri.scheme
        if (component := self.context.getComponent(scheme, True, False)) is None:
            raise ConfigError({"camelRoute": self._missing(scheme)})
        binder = java("org.apache.camel.support.PropertyBindingSupport")
        # In the order of their names, an object is made before its own options are set.
        for name, text in self._config.component.items():
            try:
                binding = binder.build().withMandatory(True).withIgnoreCase(True)
                binding.bind(self.context, component, machine.properties({name: text}))
            except jpype.JException as error:
                raise ConfigError({f"component.{name}": explain(error)}) from None
        java("org.apache.camel.support.service.ServiceHelper").startService(component)

    def _missing(self, scheme: str) -> str:
        if not (about := self.manual.get("component")):
            advice = 'check the spelling, or name its library in "jvm.dependencies"'
            return f'Camel {VERSION} has no component "{scheme}": {advice}'
        where = 'the folder "jvm.jars"' if self._config.jvm_jars else '"jvm.dependencies"'
        library = f"{about['groupId']}:{about['artifactId']}"
        return f'the component "{scheme}" is missing: add {library} to {where}'


def is_jms(endpoint: Any) -> bool:
    """Also true of the components built on `jms`: `activemq`, `activemq6` and `amqp`."""
    kind = "org.apache.camel.component.jms.JmsEndpoint"
    return any(ancestor.__name__ == kind for ancestor in type(endpoint).__mro__)


def _manual_of(scheme: str) -> Mapping[str, Any]:
    loader = java("org.apache.camel.CamelContext").class_.getClassLoader()
    page = loader.getResourceAsStream(f"org/apache/camel/catalog/components/{scheme}.json")
    if page is None:
        return {}
    with page:
        manual: Mapping[str, Any] = from_json(bytes(page.readAllBytes()))
    return manual
