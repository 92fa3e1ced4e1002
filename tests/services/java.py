"""Java servers, from their jars on Maven Central."""

from collections.abc import Mapping
from pathlib import Path

from headrace.jvm import Libraries

LOGGER = "org.slf4j:slf4j-simple:1.7.36"
"""Without it, Kafka's programs log nothing."""


def jars(*coordinates: str) -> Path:
    """A cached folder with these `group:artifact:version` jars and all that they need."""
    return Libraries(coordinates).resolve()


def java(classpath: Path, heap: str, for_speed: bool, program: str = "java") -> list[str]:
    quick_start = [] if for_speed else ["-XX:TieredStopAtLevel=1"]
    return [program, f"-Xmx{heap}", "-XX:+UseParallelGC", *quick_start, "-cp", f"{classpath}/*"]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
