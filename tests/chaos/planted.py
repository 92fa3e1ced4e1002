"""The `file` destination with a bug: it acks each batch before it has written it."""

import headrace
from headrace_file.config import FileDestinationConfig
from headrace_file.destination import FileDestination


class Hasty(FileDestination):
    config_class = FileDestinationConfig
    _held = None

    def write(self, records):
        self._write_held()
        self._held = records

    def tick(self):
        self._write_held()

    def _write_held(self):
        if held := self._held:
            self._held = None
            super().write(held)


headrace.Connector(name="hasty", summary="Acks too soon.", destination=Hasty).serve()
