"""Descriptors that know their plugin, and refuse a wrong setting on the line that has it."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import ClassVar

from headrace.client import PluginError, Role
from headrace.config.kinds import kind_of, parse_choice
from headrace.suggest import did_you_mean
from headrace.wire.pb.config.v1.parameter_pb2 import Parameter, Validation
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace_host import parameters
from headrace_host.api.streams import Transformer, caller
from headrace_host.api.systems import Expander, System
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.spelling import BACKUP_STREAM, BACKUP_SYSTEM
from headrace_host.registry import Registry

_ROLES: tuple[Role, ...] = ("source", "destination")
_TYPES = {
    Parameter.TYPE_BOOL: bool,
    Parameter.TYPE_DURATION: timedelta,
    Parameter.TYPE_FLOAT: float,
    Parameter.TYPE_INT: int,
}


class SpecificSystem(System):
    """Subclass it with a `plugin`, and for one that is not built in, with its `folder`."""

    plugin: ClassVar[str]
    folder: ClassVar[Path | None] = None

    def __init__(
        self, name: str, transformer: Transformer | None = None, expander: Expander | None = None
    ) -> None:
        super().__init__(name, self.plugin, transformer, expander)

    def check(self, settings: Mapping[str, str], role: Role | None) -> None:
        try:
            specification = _specification(self.plugin, self.folder)
        except (LookupError, PluginError) as error:
            raise InvalidPipeline(f"{caller()}: {error}") from None
        sides = [parameters.of(specification, one) for one in ([role] if role else _ROLES)]
        if not any(sides):
            raise InvalidPipeline(f'{caller()}: the plugin "{specification.name}" has no {role}')
        problems = [
            f'{caller()}: system "{self.name}": setting "{name}": {problem}'
            for name, text in settings.items()
            if name not in (BACKUP_SYSTEM, BACKUP_STREAM)
            if (problem := _problem(name, text.strip(), sides))
        ]
        if problems:
            raise InvalidPipeline(*problems)


@cache
def _specification(plugin: str, folder: Path | None) -> Specification:
    return Registry(folder).find(plugin).specification


def _problem(name: str, text: str, sides: list[parameters.Parameters]) -> str | None:
    """None if the setting suits one of the sides."""
    exact = [side[name] for side in sides if name in side]
    found = exact or [one for side in sides for one in parameters.matching(side, name)]
    if not found:
        return "is not known" + did_you_mean(name, (one for side in sides for one in side))
    problems = [_value_problem(parameter, text) for parameter in found]
    return problems[0] if all(problems) else None


def _value_problem(parameter: Parameter, text: str) -> str | None:
    try:
        for rule in parameter.validations:
            if text and rule.type == Validation.TYPE_INCLUSION:
                parse_choice(text, tuple(rule.value.split(",")))
        if text and parameter.type in _TYPES:
            kind_of(_TYPES[parameter.type]).parse(text)
    except ValueError as error:
        return f"the value {error}"
    return None


class CamelSystem(SpecificSystem):
    plugin = "builtin:camel"


class CassandraSystem(SpecificSystem):
    plugin = "builtin:cassandra"


class DebeziumSystem(SpecificSystem):
    plugin = "builtin:debezium"


class EtcdSystem(SpecificSystem):
    plugin = "builtin:etcd"


class FileSystem(SpecificSystem):
    plugin = "builtin:file"


class GeneratorSystem(SpecificSystem):
    plugin = "builtin:generator"


class HttpSystem(SpecificSystem):
    plugin = "builtin:http"


class KafkaSystem(SpecificSystem):
    plugin = "builtin:kafka"


class KeycloakSystem(SpecificSystem):
    plugin = "builtin:keycloak"


class LogSystem(SpecificSystem):
    plugin = "builtin:log"


class MailSystem(SpecificSystem):
    plugin = "builtin:mail"


class MongoSystem(SpecificSystem):
    plugin = "builtin:mongo"


class ODataSystem(SpecificSystem):
    plugin = "builtin:odata"


class PostgresSystem(SpecificSystem):
    plugin = "builtin:postgres"


class RedisSystem(SpecificSystem):
    plugin = "builtin:redis"


class RocketMQSystem(SpecificSystem):
    plugin = "builtin:rocketmq"


class SqliteSystem(SpecificSystem):
    plugin = "builtin:sqlite"
