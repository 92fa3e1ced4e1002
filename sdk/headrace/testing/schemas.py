"""Schemas in memory, for plugins under test."""

from collections import defaultdict

from headrace.errors import Retry
from headrace.wire.pb.schema.v1.schema_pb2 import Schema


class MemorySchemas:
    def __init__(self) -> None:
        self.texts: dict[str, list[bytes]] = defaultdict(list)
        self.is_open = True
        """Conduit closes its service before it drains a pipeline."""

    def create(self, subject: str, text: bytes) -> Schema:
        if text not in self.texts[subject]:
            self.texts[subject].append(text)
        schema = self.get(subject, self.texts[subject].index(text) + 1)
        assert schema
        return schema

    def get(self, subject: str, version: int) -> Schema | None:
        if not self.is_open:
            raise Retry("the schema service has closed")
        if not 0 < version <= len(self.texts[subject]):
            return None
        text = self.texts[subject][version - 1]
        return Schema(subject=subject, version=version, type="TYPE_AVRO", bytes=text)
