"""Servers that come as packages: Debian's, or conda-forge's."""

import contextlib
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

CACHE = Path.home() / ".cache/headrace/servers"


@contextlib.contextmanager
def installing(is_done: bool = False) -> Iterator[None]:
    """One test process at a time. What is installed already need not wait for another's build."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        if not is_done:
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def conda_forge(name: str, version: str) -> Path:
    """A cached folder with the package's programs."""
    folder = CACHE / f"{name}-{version}"
    with installing((folder / "complete").exists()):
        if not (folder / "complete").exists():
            tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            if not tool:
                raise RuntimeError(f"{name} comes from conda-forge: install micromamba or conda.")
            shutil.rmtree(folder, ignore_errors=True)
            create = [tool, "create", "--yes", "--quiet", f"--prefix={folder}"]
            channel = ["--override-channels", "--channel=conda-forge"]
            subprocess.run([*create, *channel, f"{name}={version}"], check=True)
            (folder / "complete").touch()
    return folder / "bin"


def debian(package: str, pattern: str) -> Path:
    """The program whose path matches, from the system. As root, a missing one is installed."""
    with installing(any(Path("/").glob(pattern)) and _is_configured(package)):
        if not any(Path("/").glob(pattern)) and os.getuid() == 0 and shutil.which("apt-get"):
            quietly = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
            subprocess.run(["apt-get", "update", "-qq"], check=True)
            with _starting_no_daemon(Path("/usr/sbin/policy-rc.d")):
                install = ["apt-get", "install", "-y", "-qq", package]
                subprocess.run(install, check=True, env=quietly)
    if not (found := sorted(Path("/").glob(pattern))):
        raise RuntimeError(f"/{pattern} is missing: install the package {package}.")
    return found[-1]


def _is_configured(package: str) -> bool:
    """Its files are there before that."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    with contextlib.suppress(OSError):
        return subprocess.run(query, capture_output=True, check=False).stdout == b"installed"
    return False


@contextlib.contextmanager
def _starting_no_daemon(policy: Path) -> Iterator[None]:
    """Debian starts a server that it installs, unless this script forbids it."""
    with contextlib.ExitStack() as stack:
        if not policy.exists():  # or else the machine has a policy of its own
            policy.write_text("#!/bin/sh\nexit 101\n")
            stack.callback(policy.unlink)
            policy.chmod(0o755)
        yield
