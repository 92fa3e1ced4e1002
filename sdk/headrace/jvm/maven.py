"""Resolves Maven coordinates into a folder of jars, once."""

import fcntl
import hashlib
import logging
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from headrace.errors import Fatal, Retry
from headrace.folder import sync

log = logging.getLogger("headrace")

_COORDINATE = re.compile(r"\w[\w.-]*:\w[\w.-]*(:\w[\w.+-]*)?", re.ASCII)
_RESOLVE_SECONDS = 900
_LOOK_SECONDS = 0.05
_OFFLINE = 'or name a folder that has the jars in "jvm.jars"'


def is_pinned(coordinate: str) -> bool:
    """Without a version, a bill of materials has to supply it."""
    moving = coordinate.endswith((":LATEST", ":RELEASE", "-SNAPSHOT"))
    return bool(_COORDINATE.fullmatch(coordinate)) and not moving


@dataclass(frozen=True)
class Libraries:
    """Jars, with all that they need. Of two versions, the one that is named first is taken."""

    artifacts: tuple[str, ...]
    """Each as `group:artifact:version`."""
    bill: str | None = None
    """A bill of materials, which fixes the versions of what the artifacts need."""
    without: tuple[str, ...] = ()
    """Each as `group:artifact`."""

    def resolve(self, closing: threading.Event | None = None) -> Path:
        """Returns the cached folder, which is complete. Raises Retry once `closing` is set."""
        closing = closing or threading.Event()
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace/jars")
        digest = hashlib.sha256(self._pom.encode()).hexdigest()[:12]
        folder = cache / "-".join([*self.artifacts[0].split(":")[1:], digest])
        if folder.exists():
            return folder
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (cache / "lock").open("w") as lock:
                _wait_until(lambda: _has_locked(lock), closing)
                if not folder.exists():
                    self._fetch(cache / "partial", closing).rename(folder)
                    log.info("the jars are in %s", folder)
        except OSError as error:
            advice = f"set XDG_CACHE_HOME, {_OFFLINE}"
            raise Fatal(f"{cache} cannot be written ({error.strerror}): {advice}") from None
        return folder

    def _fetch(self, scratch: Path, closing: threading.Event) -> Path:
        wanted = ", ".join(self.artifacts)
        if not shutil.which("mvn"):
            raise Fatal(f"Maven is needed to fetch {wanted}: install it (maven), {_OFFLINE}")
        log.info("fetching %s with Maven", wanted)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        (scratch / "pom.xml").write_text(self._pom)
        command = ["mvn", "--batch-mode", "--quiet", "--strict-checksums", "-DincludeScope=runtime"]
        # Artifacts of different groups can have the same name.
        command += ["-Dmdep.prependGroupId", "-DoutputDirectory=jars"]
        command.append("dependency:copy-dependencies")
        with (
            (scratch / "log").open("wb") as output,
            subprocess.Popen(command, cwd=scratch, stdout=output, stderr=output) as maven,
        ):
            try:
                _wait_until(lambda: maven.poll() is not None, closing)
            finally:
                maven.kill()
        if maven.returncode:
            said = re.sub(r"\x1b\[\d*m", "", (scratch / "log").read_text(errors="replace"))
            errors = re.findall(r"\[ERROR\] +([^\[\s].*)", said) or [said.strip() or "no answer"]
            advice = f"check the coordinates and the network, {_OFFLINE}"
            raise Fatal(f"Maven cannot fetch {wanted} ({errors[0][:600]}): {advice}")
        for jar in (scratch / "jars").iterdir():
            sync(jar)
        return scratch / "jars"

    @property
    def _pom(self) -> str:
        unwanted = "".join(_element("exclusion", coordinate) for coordinate in self.without)
        exclusions = f"<exclusions>{unwanted}</exclusions>"
        needed = "".join(_element("dependency", one, exclusions) for one in self.artifacts)
        imported = "<type>pom</type><scope>import</scope>"
        managed = _element("dependency", self.bill, imported) if self.bill else ""
        return _element(
            "project",
            "headrace:jars:1",
            f"<modelVersion>4.0.0</modelVersion><dependencies>{needed}</dependencies>"
            f"<dependencyManagement><dependencies>{managed}</dependencies></dependencyManagement>",
        )


def _wait_until(is_done: Callable[[], bool], closing: threading.Event) -> None:
    deadline = time.monotonic() + _RESOLVE_SECONDS
    while not is_done():
        if closing.wait(_LOOK_SECONDS) or time.monotonic() > deadline:
            raise Retry("Maven has not finished fetching the jars")


def _has_locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _element(name: str, coordinate: str, more: str = "") -> str:
    parts = zip(("groupId", "artifactId", "version"), coordinate.split(":"), strict=False)
    return f"<{name}>{''.join(f'<{tag}>{text}</{tag}>' for tag, text in parts)}{more}</{name}>"
