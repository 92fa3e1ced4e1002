"""A connector's description, as the protocol's Specification message."""

from headrace.config.common import CommonConfig
from headrace.config.kinds import Kind
from headrace.config.model import Config, Setting
from headrace.connector import Connector
from headrace.wire.pb.config.v1.parameter_pb2 import Parameter, Validation
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace.wire.pb.headrace.v1.extensions_pb2 import (
    EXTENSION_UNSPECIFIED,
    Extension,
    StreamSettings,
)

EXTENSIONS = [number for number in Extension.values() if number != EXTENSION_UNSPECIFIED]


def specify(connector: Connector) -> Specification:
    source, destination = connector.source, connector.destination
    return Specification(
        name=connector.name,
        summary=connector.summary,
        description=connector.description or connector.summary,
        version=connector.version,
        author=connector.author,
        source_params=_parameters(source.config_class) if source else None,
        destination_params=_parameters(destination.config_class) if destination else None,
        extensions=EXTENSIONS,  # type: ignore[arg-type]
        source_streams=_streams(source.config_class) if source else None,
        destination_streams=_streams(destination.config_class) if destination else None,
    )


def _streams(config: type[Config]) -> StreamSettings:
    assert issubclass(config, CommonConfig)
    oldest, upcoming = ({n: pair[i] for n, pair in config.start_settings.items()} for i in (0, 1))
    return StreamSettings(name=config.stream_setting, oldest=oldest, upcoming=upcoming)


def _parameters(config: type[Config]) -> dict[str, Parameter]:
    return {name: _parameter(setting) for name, setting in config.describe().items()}


def _parameter(setting: Setting) -> Parameter:
    kind = setting.kind
    assert isinstance(kind, Kind)
    rules = []
    if setting.required:
        rules.append(Validation(type=Validation.TYPE_REQUIRED))
    if kind.choices:
        rules.append(Validation(type=Validation.TYPE_INCLUSION, value=",".join(kind.choices)))
    # The protocol's bounds are strict and ours are not, so only whole numbers translate.
    if kind.name == "int" and setting.minimum is not None:
        rules.append(Validation(type=Validation.TYPE_GREATER_THAN, value=str(setting.minimum - 1)))
    if kind.name == "int" and setting.maximum is not None:
        rules.append(Validation(type=Validation.TYPE_LESS_THAN, value=str(setting.maximum + 1)))
    return Parameter(
        default=setting.default_text,
        description=setting.description,
        type=f"TYPE_{kind.name.upper()}",
        validations=rules,
        secret=kind.secret or bool(setting.secret_keys),
        secret_names=setting.secret_keys,
    )
