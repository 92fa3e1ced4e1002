"""Checks for sources and destinations alike: the specification, settings, and early stops."""

import contextlib
import re
import threading
from typing import Any

from headrace.client import PluginError
from headrace.testing.trial import Trial, promptly
from headrace.wire.pb.config.v1.parameter_pb2 import Validation


def describes_itself(trial: Trial[Any]) -> None:
    plugin = trial.plugin()
    specification = plugin.specification
    for field in ("name", "summary", "description", "version", "author"):
        text = getattr(specification, field)
        assert text and text == text.strip(), f"the {field} is empty or has spaces around it"
    assert re.fullmatch(r"v\d+\.\d+\.\d+\S*|\(devel\)", specification.version), "odd version"
    assert plugin.parameters, f"no {trial.role} settings are listed"
    for name, parameter in plugin.parameters.items():
        assert re.fullmatch(r"[A-Za-z0-9.*]+", name), f'the setting "{name}" is oddly named'
        assert parameter.description, f'the setting "{name}" has no description'
        assert all(rule.type for rule in parameter.validations), f'"{name}" has an untyped rule'


def tears_down_without_open(trial: Trial[Any]) -> None:
    trial.plugin().teardown()
    plugin = trial.plugin()
    plugin.configure(trial.driver.settings)
    plugin.teardown()


def refuses_bad_settings(trial: Trial[Any]) -> None:
    settings = trial.driver.settings
    faults = {"noSuchSetting": {**settings, "noSuchSetting": "1"}}
    for name, parameter in trial.plugin().parameters.items():
        if name in settings and Validation(type=Validation.TYPE_REQUIRED) in parameter.validations:
            faults[name] = {key: value for key, value in settings.items() if key != name}
    for name, faulty in faults.items():
        plugin = trial.plugin()
        try:
            plugin.configure(faulty)
        except PluginError as error:
            assert name in str(error), f'the error does not name "{name}": {error}'
        else:
            raise AssertionError(f'settings with a fault in "{name}" were accepted')
        plugin.teardown()


def is_deleted_without_configure(trial: Trial[Any]) -> None:
    plugin = trial.plugin()
    plugin.on_deleted(trial.driver.settings)
    plugin.teardown()


def stops_during_open(trial: Trial[Any]) -> None:
    plugin = trial.plugin()
    plugin.configure(trial.driver.settings)

    def open_() -> None:
        with contextlib.suppress(PluginError):
            plugin.open()

    opening = threading.Thread(target=open_, daemon=True)
    opening.start()
    with promptly("Teardown during Open"):
        plugin.teardown()
        opening.join(30)
    plugin.close()
    assert "status 0" in (plugin.process.cause_of_death(0) or ""), "it did not exit on Shutdown"


CHECKS = [
    describes_itself,
    tears_down_without_open,
    refuses_bad_settings,
    is_deleted_without_configure,
    stops_during_open,
]
