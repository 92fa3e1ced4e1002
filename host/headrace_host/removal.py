"""Deletes connectors for good: what they made in their systems, and then their state."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from headrace_host import reports
from headrace_host.engine.crew import Crew, blaming
from headrace_host.errors import PipelineError
from headrace_host.locks import pipeline_lock
from headrace_host.pipelines import ConnectorSpec, PipelineSpec
from headrace_host.pipelines.model import DEAD_LETTER_ID, LOOP
from headrace_host.registry import Registry
from headrace_host.state import PipelineState, StoredConnector, stored_connectors

log = logging.getLogger("headrace")

_FINISH_SECONDS = 120


@contextlib.contextmanager
def claiming(folder: Path, pipeline: str) -> Iterator[tuple[PipelineState, int]]:
    with (
        pipeline_lock(folder, pipeline) as lock,
        contextlib.closing(PipelineState(folder, pipeline)) as state,
    ):
        yield state, lock


def delete(
    pipeline: PipelineSpec,
    registry: Registry,
    folder: Path,
    only: str | None = None,
    confirm: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Yields the id of each source and destination once it is gone."""
    stored_connectors(folder)  # with the wrong folder, a running host would go unnoticed
    chosen = [connector for connector in pipeline.connectors if only in (None, connector.id)]
    with claiming(folder, pipeline.id) as (state, lock):
        for connector in chosen:
            _warn_of_other_secrets(connector, state.load(connector.id))
        confirm()
        for connector in chosen:
            alone = _Alone(pipeline, connector, registry, state, lock)
            if connector.role == "destination" and state.connector_folder(connector.id).exists():
                alone.finish_writing()
            if is_listed := connector.id != DEAD_LETTER_ID:
                alone.delete()
            state.forget(connector.id)
            if is_listed:
                yield connector.id
        if not only and (loop := state.load(LOOP)) and loop.plugin == LOOP:
            state.forget(LOOP)
        if not (left := stored_connectors(folder).get(pipeline.id, {})):
            reports.delete(folder, pipeline.id)
        for name in sorted(left.keys() - {connector.id for connector in pipeline.connectors}):
            log.warning('"%s" still has state; to delete it, put it back in the pipeline', name)


def _warn_of_other_secrets(connector: ConnectorSpec, stored: StoredConnector | None) -> None:
    """They are not stored, and one may be the address."""
    if stored and not stored.had_settings({**connector.settings, **stored.public_settings}):
        advice = "if the present ones are for another server, nothing is dropped on the old one"
        log.warning('"%s" last ran with other settings; %s', connector.id, advice)


class _Alone:
    """One connector's plugin, without the rest of its pipeline."""

    def __init__(
        self,
        pipeline: PipelineSpec,
        connector: ConnectorSpec,
        registry: Registry,
        state: PipelineState,
        lock: int,
    ) -> None:
        self._pipeline = alone = replace(pipeline, sources=[], destinations=[], dead_letters=None)
        (alone.sources if connector.role == "source" else alone.destinations).append(connector)
        self._connector, self._registry, self._state, self._lock = connector, registry, state, lock

    def finish_writing(self) -> None:
        """After a crash, acked records can be staged where only the private folder leads."""
        with self._configured() as crew:
            (deadline := threading.Timer(_FINISH_SECONDS, crew.kill)).start()
            try:
                with blaming(self._connector):
                    crew.plugins[self._connector].open()
                    crew.plugins[self._connector].teardown()
            except PipelineError as error:
                private = self._state.connector_folder(self._connector.id)
                advice = f"it may have writing to finish; to do without that, remove {private}"
                raise PipelineError(f"{error}; {advice}", fatal=True) from None
            finally:
                deadline.cancel()

    def delete(self) -> None:
        with self._configured() as crew:
            stored = self._state.load(self._connector.id)
            name = crew.plugins[self._connector].specification.name
            if stored and stored.position and stored.plugin != name:
                problem = f'"{self._connector.id}" last ran as a "{stored.plugin}" source'
                advice = "give it that plugin again, which alone can drop what it made"
                raise PipelineError(f"{problem}; {advice}", fatal=True)
            crew.delete(self._connector, self._state)

    @contextlib.contextmanager
    def _configured(self) -> Iterator[Crew]:
        with contextlib.closing(Crew(self._pipeline)) as crew:
            crew.start(self._registry, inherit=[self._lock])
            crew.configure(self._state)
            yield crew
