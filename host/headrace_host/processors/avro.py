"""`avro.*`: values in Confluent's framing, with their schemas in a schema registry."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from headrace import Fatal, Problems, setting
from headrace.config.registry import Registry
from headrace_host.processors.avro_inference import Inference
from headrace_host.processors.base import Converter
from headrace_host.processors.encodings import as_raw, parse_json

if TYPE_CHECKING:
    from headrace.formats.framed_avro import FramedAvro


class _Avro(Converter):
    refused: ClassVar = {
        "url": 'use "schemaRegistry.url"',
        "auth.basic.*": 'use "schemaRegistry.username" and "schemaRegistry.password"',
    }
    field: str = setting("The field to work on.", default=".Payload.After")
    registry: Registry | None = setting("The registry.", name="schemaRegistry", default=None)

    @cached_property
    def _avro(self) -> FramedAvro:
        from headrace.formats.framed_avro import FramedAvro  # slow to import

        assert self.registry
        return FramedAvro(self.registry)

    def check(self) -> Problems:
        yield from super().check()
        if not self.registry:
            yield "schemaRegistry.url", "is required: the address of a Confluent schema registry"
            return
        try:
            _ = self._avro
        except ImportError:
            yield "schemaRegistry.url", "needs a client: pip install 'headrace[kafka]'"
        except Fatal as error:
            yield "schemaRegistry.url", str(error)


class Decode(_Avro):
    def convert(self, value: Any) -> Any:
        return self._avro.decode(as_raw(value))


class Encode(_Avro):
    strategy: Literal["preRegistered", "autoRegister"] = setting(
        "Whether the schema is in the registry, or is inferred and added.", name="schema.strategy"
    )
    subject: str = setting("Its subject.", name="schema.preRegistered.subject", default="")
    version: int | None = setting(
        "Its version.", name="schema.preRegistered.version", default=None, minimum=1
    )
    new_subject: str = setting("Where to add it.", name="schema.autoRegister.subject", default="")

    @cached_property
    def _inference(self) -> Inference:
        return Inference()

    def check(self) -> Problems:
        yield from super().check()
        for strategy, name, value in (
            ("preRegistered", "subject", self.subject),
            ("preRegistered", "version", self.version),
            ("autoRegister", "subject", self.new_subject),
        ):
            if bool(value) != (strategy == self.strategy):
                yield f"schema.{strategy}.{name}", f"is needed with {strategy}, and only there"

    def convert(self, value: Any) -> Any:
        if self.strategy == "preRegistered":
            header, schema = self._avro.writer(self.subject, version=self.version)
            value = schema.from_raw(as_raw(value)) if isinstance(value, bytes | str) else value
        else:
            if not isinstance(value := parse_json(value), dict):
                raise ValueError("is not structured data")
            text = json.dumps(self._inference.schema(value))
            header, schema = self._avro.writer(self.new_subject, text)
        return header + schema.encode(value)
