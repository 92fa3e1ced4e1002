"""Usage: python -m benchmarks [SUITE ...]"""

import importlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import hosts

SUITES = (
    "files",
    "formats",
    "processors",
    "sqlite",
    "kafka",
    "cassandra",
    "postgres",
    "mongo",
    "debezium",
    "camel",
    "rocketmq",
    "redis",
    "etcd",
    "http",
    "odata",
    "mail",
    "keycloak",
    "api",
    "interop",
    "sdks",
    "responsiveness",
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SUITES):
        sys.exit(f"No benchmark is called {unknown.pop()}; there are {', '.join(SUITES)}.")
    suites = [importlib.import_module(f"benchmarks.{name}") for name in names or SUITES]
    for suite in suites:
        if hasattr(suite, "install"):
            suite.install()
    if hosts.CONDUIT:
        _leave_the_network()
    else:
        print("Conduit is left out: set CONDUIT_BIN to the `conduit` executable of v0.19.0.")
    for suite in suites:
        with tempfile.TemporaryDirectory(prefix="headrace-bench-") as folder:
            suite.run(Path(folder))


def _leave_the_network() -> None:
    """Conduit's schema service listens on every interface, so go on with none but loopback."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        rights = ["--map-current-user", "--keep-caps"] if os.getuid() else []
        os.execvp("unshare", ["unshare", "--net", *rights, *sys.orig_argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


main(sys.argv[1:])
