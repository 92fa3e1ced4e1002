"""Runs the conformance suite on an executable, and reports in plain words."""

import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from headrace.client import Plugin, PluginError, Role
from headrace.testing.subject import FOLDER, NAME, Subject, filled
from headrace.testing.suite import Check
from headrace.wire.errors import Malformed
from headrace.wire.pb.config.v1.parameter_pb2 import Validation
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace.wire.specification import EXTENSIONS
from headrace_host import catalog
from headrace_host.errors import AuthoringError
from headrace_host.logs import printable

Settings = Mapping[Role, Mapping[str, str]]


def sides_to_check(specification: Specification, given: Settings, round_trip: bool) -> Settings:
    """Those with settings. If none has any, those that need none."""
    offered = catalog.sides(specification)
    needy = {
        role: sorted(
            name
            for name, parameter in parameters.items()
            if "*" not in name
            and any(rule.type == Validation.TYPE_REQUIRED for rule in parameter.validations)
        )
        for role, parameters in offered.items()
    }
    chosen = {role: settings for role, settings in given.items() if settings} or {
        role: {} for role in given if needy.get(role) == []
    }
    if missing := [role for role in chosen if role not in offered]:
        raise AuthoringError(f"the plugin lists no {missing[0]} settings, so it is no {missing[0]}")
    if not chosen:
        hints = (" ".join(f"--{role} {n}=..." for n in names) for role, names in needy.items())
        raise AuthoringError(
            f"the plugin needs settings: {', or '.join(hints)}"
            if needy
            else "the plugin lists settings for neither a source nor a destination"
        )
    if round_trip and not all(map(_starts_empty, given.values())):
        raise AuthoringError(
            f"--round-trip needs an empty system for each check: put {FOLDER} or {NAME} in a"
            " setting of both the source and the destination"
        )
    return chosen


def _starts_empty(settings: Mapping[str, str]) -> bool:
    return any(FOLDER in value or NAME in value for value in settings.values())


def try_settings(command: Sequence[str], sides: Settings) -> None:
    """One message for wrong settings, rather than one from every check."""
    for role, settings in sides.items():
        with tempfile.TemporaryDirectory() as folder, Plugin(command, role) as plugin:
            try:
                plugin.configure(filled(settings, Path(folder), "headrace"))
            except PluginError as error:
                raise AuthoringError(f"the {role} refuses its settings: {error}") from None


def examine(subject: Subject, specification: Specification, wanted: Callable[[str], bool]) -> bool:
    """Prints a line for each check. Returns whether all passed."""
    knows_packed = set(EXTENSIONS) <= set(specification.extensions)
    checks = [
        (role, check)
        for role, check in subject.checks()
        if (knows_packed or not check.packed) and wanted(_title(role, check))
    ]
    if not checks:
        raise AuthoringError("--only and --skip leave no check")
    failures = 0
    for role, check in checks:
        complaint = _complaint(subject, role, check)
        click.echo(f"{'ok' if complaint is None else 'FAILED':8}{_title(role, check)}")
        if complaint is not None:
            click.echo(textwrap.indent(printable(complaint), " " * 10))
            failures += 1
    click.echo(f"\n{len(checks) - failures} passed, {failures} failed")
    for gap in _gaps(subject, specification):
        click.echo(f"Not checked: {gap}")
    return not failures


def _title(role: Role, check: Check) -> str:
    claim = check.function.__name__.replace("_", " ").replace("kill 9", "kill -9")
    return f"the {role} {claim}{' (packed)' * check.packed}"


def _complaint(subject: Subject, role: Role, check: Check) -> str | None:
    try:
        subject.run(role, check)
    except (AssertionError, PluginError) as error:
        return str(error)
    except (Malformed, ValueError, KeyError, TypeError) as error:
        return f"it sent something that cannot be understood: {error!r}"
    return None


def _gaps(subject: Subject, specification: Specification) -> Iterator[str]:
    for role in catalog.sides(specification):
        if role not in subject.settings:
            yield f"the {role}. Give it settings with --{role}."
    if not subject.round_trip:
        yield "that values arrive unchanged and survive a crash. That takes --round-trip."
