"""Schemas in memory, behind a service that can close as Conduit's does."""

from collections import defaultdict

from headrace import Retry
from headrace.wire.pb.schema.v1.schema_pb2 import Schema


class MemorySchemas:
    def __init__(self):
        self.texts = defaultdict(list)
        self.is_open = True

    def create(self, subject, text):
        if text not in self.texts[subject]:
            self.texts[subject].append(text)
        return self.get(subject, self.texts[subject].index(text) + 1)

    def get(self, subject, version):
        if not self.is_open:
            raise Retry("closed")
        if not 0 < version <= len(self.texts[subject]):
            return None
        text = self.texts[subject][version - 1]
        return Schema(subject=subject, version=version, type="TYPE_AVRO", bytes=text)
