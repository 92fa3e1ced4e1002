"""Which checks apply to a connector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace.testing import blind_checks, destination_checks, plugin_checks, source_checks
from headrace.testing.drivers import DestinationDriver, Driver, SourceDriver
from headrace.testing.trial import Trial


@dataclass(frozen=True)
class Check:
    function: Callable[[Trial[Any]], None]
    packed: bool

    def __str__(self) -> str:
        return f"{self.function.__name__}-{'packed' if self.packed else 'plain'}"

    def run(self, driver: Driver) -> None:
        """Raises AssertionError or PluginError, saying what the plugin got wrong."""
        trial = Trial(driver, self.packed)
        with trial.cleanup:
            self.function(trial)


def checks_for(driver: type[Driver]) -> list[Check]:
    """Those that move records come twice, once for each wire form."""
    moving: list[Callable[[Trial[Any]], None]]
    if issubclass(driver, SourceDriver):
        moving = list(source_checks.select(driver))
    elif issubclass(driver, DestinationDriver):
        moving = list(destination_checks.select(driver))
    else:
        moving = list(blind_checks.select(driver))
    checks = [Check(function, packed=False) for function in plugin_checks.CHECKS]
    return checks + [Check(function, packed) for function in moving for packed in (False, True)]
