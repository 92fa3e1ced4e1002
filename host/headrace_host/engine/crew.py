"""The plugin processes of one pipeline: starting, configuring, opening and ending them."""

import contextlib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from headrace.client import Plugin, PluginError
from headrace.wire.errors import Malformed
from headrace.wire.pb.headrace.v1.extensions_pb2 import EXTENSION_PACKED, Announcement
from headrace.wire.specification import EXTENSIONS
from headrace_host.engine.wire import Wire
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.parameters import is_public
from headrace_host.pipelines import ConnectorSpec, PipelineSpec
from headrace_host.registry import Registry
from headrace_host.state import PipelineState, StoredConnector

_NAMES_A_SETTING = re.compile(r'setting "(.*?)":')


@contextlib.contextmanager
def blaming(connector: ConnectorSpec) -> Iterator[None]:
    """Turns a plugin's error into the pipeline's, with the connector's name and place."""
    try:
        yield
    except Malformed as error:
        raise PipelineError(f'"{connector.id}": {error}', fatal=True) from None
    except PluginError as error:
        if not error.bad_settings:
            raise PipelineError(f'"{connector.id}": {error}', fatal=error.fatal) from None
        problems = []
        for line in str(error).splitlines():
            named = _NAMES_A_SETTING.match(line)
            origin = connector.setting_origins.get(named[1] if named else "", connector.origin)
            problems.append(f'{origin}: connector "{connector.id}": {line}')
        raise InvalidPipeline(*problems) from None


class Crew:
    def __init__(self, pipeline: PipelineSpec) -> None:
        self.pipeline = pipeline
        self.plugins: dict[ConnectorSpec, Plugin] = {}
        self.wire = Wire(is_packed=False)
        self._problems: list[str] = []
        self._killed = False

    def start(self, registry: Registry, inherit: Sequence[int] = ()) -> None:
        for connector in self.pipeline.connectors:
            name = f"{self.pipeline.id}:{connector.id}"
            log = logging.getLogger(f"headrace.{name}")
            if connector not in (*self.pipeline.sources, *self.pipeline.destinations):
                log.setLevel(min(log.getEffectiveLevel(), logging.INFO))  # it may be the only copy
            if connector.stand_in:
                self.plugins[connector] = connector.stand_in()
                continue
            try:
                command = registry.find(connector.plugin).command
            except LookupError as error:
                self._problems.append(f"{connector.origin}: {error}")
                continue
            with blaming(connector):
                plugin = Plugin(
                    command, connector.role, connector_id=name, log=log, inherit=inherit
                )
            self.plugins[connector] = plugin
            log.debug("started process %d", plugin.process.pid)
        if self._killed:
            self.kill()

    def configure(self, state: PipelineState | None = None, recovery: bool = False) -> None:
        """Raises InvalidPipeline, with the problems of all connectors at once."""
        known = {}
        for connector, plugin in self.plugins.items():
            with blaming(connector):
                known[connector] = set(plugin.specification.extensions).intersection(EXTENSIONS)
        is_packed = all(EXTENSION_PACKED in extensions for extensions in known.values())
        destinations = [self.plugins[c] for c in self.pipeline.destinations if c in known]
        self.wire = Wire(is_packed, state.schemas if state else None, destinations)
        for connector, extensions in known.items():
            if self.wire.schemas:
                self.plugins[connector].serve_schemas(self.wire.schemas)
            announcement = Announcement(
                extensions=extensions if is_packed else extensions - {EXTENSION_PACKED},
                recovery=recovery,
                state_dir=str(state.connector_folder(connector.id)) if state else "",
            )
            try:
                with blaming(connector):
                    self.plugins[connector].configure(self._settings(connector), announcement)
            except InvalidPipeline as error:
                self._problems += error.problems
        if self._problems:
            raise InvalidPipeline(*self._problems)

    def open(self, state: PipelineState) -> None:
        """Destinations go first, so that no source holds records that have nowhere to go."""
        for connector in reversed(self.pipeline.connectors):
            with blaming(connector):
                if connector in self.pipeline.sources or connector in self.pipeline.destinations:
                    position = self._announce_lifecycle(connector, state)
                else:
                    position = None
                self.plugins[connector].open(position)

    def delete(self, connector: ConnectorSpec, state: PipelineState) -> None:
        """Has the plugin remove what it made in its system, under the settings that it last had."""
        plugin, stored = self.plugins[connector], state.load(connector.id)
        settings = connector.settings
        if stored and (stored.plugin, stored.role) == (plugin.specification.name, connector.role):
            settings = self._earlier_settings(connector, stored)
        with blaming(connector):
            plugin.on_deleted(settings)

    def is_native(self, connector: ConnectorSpec) -> bool:
        """Whether the plugin keeps our rule that an outage is never a rejection."""
        return bool(self.plugins[connector].specification.extensions)

    def teardown(self) -> None:
        """Everything is durable by now, so a failure is only worth a warning."""
        for connector, plugin in self.plugins.items():
            try:
                plugin.teardown()
            except PluginError as error:
                log = logging.getLogger(f"headrace.{self.pipeline.id}")
                log.warning('"%s" failed to tear down: %s', connector.id, error)

    def kill(self) -> None:
        """Safe from any thread. Every call to a plugin then fails, which frees its caller."""
        self._killed = True
        for plugin in list(self.plugins.values()):
            plugin.process.kill()

    def close(self, teardown_seconds: float = 0) -> None:
        """Ends every process, after a Teardown if that is given any time."""

        def close(plugin: Plugin) -> None:
            if teardown_seconds:
                with contextlib.suppress(PluginError):
                    plugin.teardown(teardown_seconds)
            plugin.close()

        with ThreadPoolExecutor(len(self.pipeline.connectors)) as pool:
            list(pool.map(close, self.plugins.values()))

    def _settings(self, connector: ConnectorSpec) -> Mapping[str, str]:
        """A Go destination would wait for a full batch, while we wait for its acks to send more."""
        settings = connector.settings
        waits = settings.get("sdk.batch.size", "0") != "0" and not settings.get("sdk.batch.delay")
        if waits and connector.role == "destination" and not self.is_native(connector):
            return {**settings, "sdk.batch.delay": "100ms"}
        return settings

    def _announce_lifecycle(self, connector: ConnectorSpec, state: PipelineState) -> bytes | None:
        """Tells the plugin whether the connector is new or changed. Returns its position."""
        plugin, settings = self.plugins[connector], connector.settings
        name = plugin.specification.name
        stored = state.load(connector.id)
        if stored and (stored.plugin, stored.role) != (name, connector.role):
            if stored.position:
                raise PluginError(
                    f'its stored position is that of a "{stored.plugin}" source; '
                    "give the connector a new id to start afresh",
                    fatal=True,
                )
            stored = None
        if stored and stored.had_settings(settings):
            return stored.position
        secrets = self._secrets(connector)
        public = {key: text for key, text in settings.items() if key not in secrets}
        if stored:
            plugin.on_updated(self._earlier_settings(connector, stored), settings)
        else:
            plugin.on_created(settings)
        state.save_settings(connector.id, name, connector.role, settings, public)
        return stored.position if stored else None

    def _secrets(self, connector: ConnectorSpec) -> dict[str, str]:
        specification, settings = self.plugins[connector].specification, connector.settings
        return {
            k: text
            for k, text in settings.items()
            if not is_public(specification, connector.role, k)
        }

    def _earlier_settings(
        self, connector: ConnectorSpec, stored: StoredConnector
    ) -> dict[str, str]:
        """Secrets are not stored, so the current ones stand in for the old."""
        return self._secrets(connector) | stored.public_settings
