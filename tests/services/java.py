"""Java servers, from their jars on Maven Central."""

import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tests.services.packages import CACHE, installing

LOGGER = "org.slf4j:slf4j-simple:1.7.36"
"""Without it, Kafka's programs log nothing."""

_POM = """<project>
<modelVersion>4.0.0</modelVersion>
<groupId>test</groupId><artifactId>server</artifactId><version>1</version>
<dependencies>{}</dependencies>
</project>"""
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)


def jars(*coordinates: str) -> Path:
    """A cached folder with these `group:artifact:version` jars and all that they need."""
    if not (shutil.which("java") and shutil.which("mvn")):
        raise RuntimeError(
            "This server needs Java 17 or later and Maven: install default-jre and maven."
        )
    digest = hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:8]
    folder = CACHE / "-".join([*coordinates[0].split(":")[1:], digest])
    with installing():
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                dependencies = "".join(_DEPENDENCY.format(*c.split(":")) for c in coordinates)
                Path(scratch, "pom.xml").write_text(_POM.format(dependencies))
                copy = [
                    "dependency:copy-dependencies",
                    "-DincludeScope=runtime",
                    "-DoutputDirectory=jars",
                ]
                subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=scratch, check=True)
                Path(scratch, "jars").rename(folder)
    return folder


def java(classpath: Path, heap: str, for_speed: bool) -> list[str]:
    quick_start = [] if for_speed else ["-XX:TieredStopAtLevel=1"]
    return ["java", f"-Xmx{heap}", "-XX:+UseParallelGC", *quick_start, "-cp", f"{classpath}/*"]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
