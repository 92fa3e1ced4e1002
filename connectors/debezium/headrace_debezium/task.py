"""Drives a connector's task, as Kafka Connect's worker would.

The embedded engine would add a queue, an offset file and threads that commit by themselves.
"""

import contextlib
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import jpype

from headrace import ConfigError, Fatal, Retry
from headrace.jvm.columns import Column, method
from headrace.jvm.machine import explain, java
from headrace.suggest import did_you_mean
from headrace_debezium import crossing
from headrace_debezium.crossing import CONNECT, RECORD
from headrace_debezium.failures import translated

log = logging.getLogger("headrace")


_STOP_SECONDS = 1
# A start or a stop can take long, and must not hold up the plugin's own stop. On one thread, a task
# still cannot start before the last one has ended.
_thread = ThreadPoolExecutor(1)


class Task(contextlib.AbstractContextManager["Task"]):
    """Starts at the offsets of `token`. `prepare` runs just before, once no other task does."""

    def __init__(
        self, properties: dict[str, str], token: bytes, prepare: Callable[[], None] = lambda: None
    ) -> None:
        self.partition_count = 1
        """How many partitions the connector has asked about, once it has started."""
        self._properties = properties
        self._offsets = crossing.to_java(token)
        self._task: Any = None
        self._transform: Column | None = None
        self._starting = _thread.submit(self._start, prepare)
        self._pending: Future[Any] | None = self._starting

    def poll(self, timeout: float) -> Any:
        """A Java list of events, or None if there are none yet."""
        pending = self._pending = self._pending or _thread.submit(self._poll)
        if not wait([pending], timeout).done:
            return None
        self._pending = None
        with translated():
            return pending.result()

    def commit(self, token: bytes) -> None:
        """The database hears of it at the next poll, or at the stop."""
        _thread.submit(self._quietly, self._commit, crossing.to_java(token))

    def __exit__(self, *exception: object) -> None:
        self._starting.cancel()
        wait([_thread.submit(self._quietly, self._stop)], _STOP_SECONDS)

    def _start(self, prepare: Callable[[], None]) -> None:
        prepare()
        settings = java("java.util.HashMap")(self._properties)
        connector = _connector(self._properties["connector.class"])
        connector.start(settings)
        (own,) = connector.taskConfigs(1)
        self._task = connector.taskClass().getDeclaredConstructor().newInstance()
        reads = {"offset": self._offset_of, "offsets": self._offsets_of}
        reader = jpype.JProxy(java(f"{CONNECT}.storage.OffsetStorageReader"), dict=reads)
        context = {"configs": lambda: own, "offsetStorageReader": lambda: reader}
        self._task.initialize(
            jpype.JProxy(java(f"{CONNECT}.source.SourceTaskContext"), dict=context)
        )
        try:
            self._task.start(own)
        except jpype.JException as error:
            if "Error configuring an instance" in explain(error):
                _raise_problems(connector.validate(settings))
            raise
        if "transforms" in self._properties:
            owner = "io.debezium.embedded.Transformations"
            chain = java(owner)(crossing.configuration(self._properties))
            self._transform = Column(method(owner, "transform", RECORD).bindTo(chain))

    def _poll(self) -> Any:
        assert self._task
        events = self._task.poll()
        if _has_lost_the_binlog():
            raise Retry("the database has closed the connection")
        if events and self._transform:
            events = java("java.util.ArrayList")(self._transform.objects(events))
            events.removeAll(java("java.util.Collections").singleton(None))
        return events or None

    def _commit(self, offsets: Any) -> None:
        assert self._task
        self._offsets = offsets
        for partition, offset in offsets:
            self._task.commitRecord(java(RECORD)(partition, offset, "", None, None), None)
        self._task.commit()

    def _stop(self) -> None:
        if self._task:
            self._task.stop()

    def _offset_of(self, partition: Any) -> Any:
        return next((offset for own, offset in self._offsets if own.equals(partition)), None)

    def _offsets_of(self, partitions: Any) -> Any:
        self.partition_count = len(partitions)
        found = java("java.util.HashMap")()
        for partition in partitions:
            found.put(partition, self._offset_of(partition))
        return found

    @staticmethod
    def _quietly(job: Any, *arguments: Any) -> None:
        """A connection that fails here also fails the next poll, which reports it."""
        try:
            job(*arguments)
        except Exception as error:
            log.debug("Debezium's task failed: %s", error)


def await_stopped() -> None:
    """Waits until the tasks that were told to stop have done so."""
    _thread.submit(lambda: None).result()


def check_spellings(class_name: str, names: list[str]) -> None:
    """Debezium ignores a name that it does not know, and its list of names is not complete."""
    known = list(map(str, _connector(class_name).config().names()))
    for name in set(names).difference(known):
        if hint := did_you_mean(name, known, cutoff=0.93):
            if "clude.list" in hint:  # without its filter, it would give what is to stay private
                raise ConfigError({name: f"is not known to Debezium{hint}"})
            log.warning('Debezium does not know the setting "%s"%s', name, hint)


def _has_lost_the_binlog() -> bool:
    """The binlog client fails in silence, and a minute later reconnects at a place of its own."""
    beans = java("java.lang.management.ManagementFactory").getPlatformMBeanServer()
    pattern = java("javax.management.ObjectName")("debezium.*:context=streaming,*")
    names = beans.queryNames(pattern, None)
    counts = (beans.getAttributes(name, ["NumberOfDisconnects"]) for name in names)
    return any(attribute.getValue() for found in counts for attribute in found)


def _connector(class_name: str) -> Any:
    if not issubclass(kind := java(class_name), java(f"{CONNECT}.source.SourceConnector")):
        raise Fatal(f'setting "connector.class": {class_name} is not a source connector')
    return kind()


def _raise_problems(validation: Any) -> None:
    values = [value for value in validation.configValues() if value.errorMessages()]
    if values:
        raise ConfigError({str(value.name()): str(value.errorMessages()[0]) for value in values})
