"""Plugins and their settings, described for people."""

import textwrap
from collections.abc import Iterator, Mapping

from headrace.wire.pb.config.v1.parameter_pb2 import Parameter, Validation
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace_host.logs import printable
from headrace_host.parameters import may_be_shown, of
from headrace_host.pipelines import PipelineSpec
from headrace_host.registry import Executable, Registry


def sides(specification: Specification) -> dict[str, Mapping[str, Parameter]]:
    both = {"source": specification.source_params, "destination": specification.destination_params}
    return {role: parameters for role, parameters in both.items() if parameters}


def listing(plugins: Mapping[Executable, Specification]) -> Iterator[str]:
    rows = [
        (f"{executable.kind}:{spec.name}", spec.version, ", ".join(sides(spec)), spec.summary)
        for executable, spec in plugins.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def details(specification: Specification) -> Iterator[str]:
    yield f"{specification.name} {specification.version}: {specification.summary}"
    for role, parameters in sides(specification).items():
        yield f"\nSettings as a {role}:"
        for name in sorted(parameters, key=lambda name: (name.startswith("sdk."), name)):
            yield f"\n  {name}  ({', '.join(_traits(parameters[name]))})"
            indent = " " * 6
            yield textwrap.fill(
                parameters[name].description, 96, initial_indent=indent, subsequent_indent=indent
            )


def explanation(pipeline: PipelineSpec, registry: Registry) -> Iterator[str]:
    """Each connector's final settings, and where each came from."""
    for connector in pipeline.connectors:
        system = f", system {connector.system}" * bool(connector.system)
        yield f"  {connector.id}: {connector.role} {connector.plugin}{system}"
        specification = registry.find(connector.plugin).specification
        rows = {
            name: (parameter.default, "default")
            for name, parameter in of(specification, connector.role).items()
            if parameter.default and not name.startswith("sdk.")
        }
        for name, text in connector.settings.items():
            if text.strip():
                shown = text if may_be_shown(specification, connector.role, name) else "***"
                rows[name] = shown, connector.setting_origins.get(name, connector.origin)
        for name, (text, origin) in sorted(
            rows.items(), key=lambda row: (row[1][1] == "default", row[0])
        ):
            yield printable(f"    {name} = {text}  ({origin})")


def _traits(parameter: Parameter) -> Iterator[str]:
    rules = {rule.type: rule.value for rule in parameter.validations}
    if choices := rules.get(Validation.TYPE_INCLUSION):
        yield choices.replace(",", " | ")
    else:
        yield Parameter.Type.Name(parameter.type).removeprefix("TYPE_").lower()
    if Validation.TYPE_REQUIRED in rules:
        yield "required"
    if parameter.default:
        yield f"default: {parameter.default}"
    if parameter.secret:
        yield "secret"
