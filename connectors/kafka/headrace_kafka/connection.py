"""The connection settings, which the SDK holds."""

from headrace.kafka.connection import SECRET_PROPERTIES, Connection

__all__ = ["SECRET_PROPERTIES", "Connection"]
