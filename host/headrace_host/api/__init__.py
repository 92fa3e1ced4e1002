"""Pipelines in Python, on the same engine as the `headrace` command."""

from headrace_host.api.pipeline import Pipeline
from headrace_host.api.reading import read
from headrace_host.api.specific import (
    CamelSystem,
    CassandraSystem,
    DebeziumSystem,
    EtcdSystem,
    FileSystem,
    GeneratorSystem,
    HttpSystem,
    KafkaSystem,
    KeycloakSystem,
    LogSystem,
    MailSystem,
    MongoSystem,
    ODataSystem,
    PostgresSystem,
    RedisSystem,
    RocketMQSystem,
    SpecificSystem,
    SqliteSystem,
)
from headrace_host.api.streams import Input, Output
from headrace_host.api.systems import GenericSystem, System
from headrace_host.errors import InvalidPipeline, PipelineError

__all__ = [
    "CamelSystem",
    "CassandraSystem",
    "DebeziumSystem",
    "EtcdSystem",
    "FileSystem",
    "GeneratorSystem",
    "GenericSystem",
    "HttpSystem",
    "Input",
    "InvalidPipeline",
    "KafkaSystem",
    "KeycloakSystem",
    "LogSystem",
    "MailSystem",
    "MongoSystem",
    "ODataSystem",
    "Output",
    "Pipeline",
    "PipelineError",
    "PostgresSystem",
    "RedisSystem",
    "RocketMQSystem",
    "SpecificSystem",
    "SqliteSystem",
    "System",
    "read",
]
