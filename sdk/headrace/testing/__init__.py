"""The conformance suite, and the means to drive a plugin from a test.

A connector joins the suite with a driver:

    @pytest.mark.parametrize("check", checks_for(MyDriver), ids=str)
    def test_conformance(check, tmp_path):
        check.run(MyDriver(tmp_path))
"""

from headrace.testing.drivers import DestinationDriver, Replay, SourceDriver
from headrace.testing.harness import RunningDestination, RunningSource, eventually
from headrace.testing.suite import checks_for

__all__ = [
    "DestinationDriver",
    "Replay",
    "RunningDestination",
    "RunningSource",
    "SourceDriver",
    "checks_for",
    "eventually",
]
