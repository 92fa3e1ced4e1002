"""The form in which one pipeline's records travel, and how the host reads and writes it."""

from collections.abc import Iterable

from headrace import Batch, Retry
from headrace.client import Plugin
from headrace.wire.avro import AvroReader, AvroWriter, Subjects
from headrace.wire.run import Form, Parcel
from headrace.wire.schemas import Schemas
from headrace_host.errors import PipelineError


class Wire:
    def __init__(
        self, is_packed: bool, schemas: Schemas | None = None, destinations: Iterable[Plugin] = ()
    ) -> None:
        self.form = Form(is_packed)
        self.schemas = None if is_packed else schemas
        self._reader = self.schemas and AvroReader(self.schemas)
        self._all_read_avro = all(plugin.reads_avro for plugin in destinations)

    def can_forward(self, parcel: Parcel) -> bool:
        """A destination that knows no Avro would take it for the record's own bytes."""
        is_harmless = self._all_read_avro or not self._reader
        return is_harmless or not AvroReader.may_apply_to(parcel.message)

    def open(self, parcel: Parcel) -> tuple[Batch, dict[int, str]]:
        """The records, and by index why any could not be decoded."""
        try:
            return self._reader.decode(parcel.open()) if self._reader else (parcel.open(), {})
        except Retry as error:
            raise PipelineError(str(error), fatal=False) from None

    def form_for(self, source: str) -> Form:
        """For the processed records of one source, on its thread."""
        if not (self.schemas and self._all_read_avro):
            return self.form
        return Form(False, AvroWriter(self.schemas, Subjects(f"{source}:processed")).encode)
