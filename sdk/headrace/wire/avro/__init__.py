"""Structured data as Avro, for hosts and plugins that lack the packed form.

It travels as raw data, with the subject and version of its schema in the record's metadata.
"""

from headrace.wire.avro.reader import AvroReader
from headrace.wire.avro.writer import AvroWriter, Subjects

__all__ = ["AvroReader", "AvroWriter", "Subjects"]
