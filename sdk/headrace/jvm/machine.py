"""The JVM of this process: its start, its classes and its exceptions."""

import gc
import os
import re
import shlex
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jpype

from headrace.errors import ConfigError, Fatal
from headrace.jvm import logs
from headrace.jvm.config import JvmConfig
from headrace.jvm.maven import Libraries

_OLDEST_JAVA = 25
_INSTALL = f"install Java {_OLDEST_JAVA} or later, or set JAVA_HOME"
_ADD_JAR = 'name its library in "jvm.dependencies", or add the jar to the folder "jvm.jars"'
_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",  # the host restarts a crash, but cannot see a dead thread
    "-XX:-UsePerfData",  # its file would outlast the process
    "-XX:+UseCompactObjectHeaders",
    "--enable-native-access=ALL-UNNAMED",  # for JPype itself
    "--sun-misc-unsafe-memory-access=allow",  # or Netty and others would each cause a warning
    "-Djava.awt.headless=true",
]
_OUR_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_MOST_CAUSES = 20


def start(
    config: JvmConfig, libraries: Libraries, *options: str, closing: threading.Event | None = None
) -> None:
    """Call it from `open`. A process has one JVM for life, so later calls do nothing."""
    if jpype.isJVMStarted():
        return
    library, jars = _find_java(), _find_jars(config, libraries, closing)
    handlers = {number: signal.getsignal(number) for number in _OUR_SIGNALS}
    own = shlex.split(config.jvm_options)
    # The JVM refuses to start with two collectors.
    picks_collector = any(o.startswith("-XX:+Use") and o.endswith("GC") for o in own)
    usual = [option for option in _OPTIONS if not (picks_collector and option.endswith("GC"))]
    try:
        jpype.startJVM(
            *usual,
            *logs.options(),
            *options,
            *own,
            jvmpath=library,
            classpath=jars,
            interrupt=False,
        )
    except (OSError, RuntimeError) as error:
        raise Fatal(f'the JVM does not start ({error}); see the log, and "jvm.options"') from None
    for number, handler in handlers.items():
        signal.signal(number, handler)
    pipe = java("java.io.FileOutputStream")(logs.open_pipe())
    stream = java("java.io.PrintStream")(pipe, True, "UTF-8")
    java("java.lang.System").setOut(stream)
    java("java.lang.System").setErr(stream)
    gc.freeze()  # JPype runs Python's full collection whenever Java's runs


@cache
def java(name: str) -> Any:
    """The class of that full name. A nested one is `Outer$Inner`."""
    try:
        return jpype.JClass(name)
    except TypeError:
        raise Fatal(f"the Java class {name} is missing: {_ADD_JAR}") from None
    except jpype.JException as error:
        raise Fatal(f"the Java class {name} cannot be loaded: {explain(error)}") from None


def properties(settings: Mapping[str, object]) -> Any:
    result = java("java.util.Properties")()
    for name, value in settings.items():
        result.setProperty(name, str(value))
    return result


def causes(error: Any) -> Iterator[Any]:
    """A Java exception, then what caused it, and so on."""
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.getCause()


def is_caused_by(error: Any, *class_names: str) -> bool:
    kinds = tuple(map(java, class_names))
    return any(isinstance(cause, kinds) for cause in causes(error))


def explain(error: Any) -> str:
    """A Java exception and its causes on one line, each message once."""
    parts: list[str] = []
    for cause in causes(error):
        message = " ".join(str(cause.getMessage() or cause.getClass().getSimpleName()).split())
        if not any(message in earlier for earlier in parts):
            parts.append(message)
    if is_caused_by(error, "java.lang.ClassNotFoundException", "java.lang.NoClassDefFoundError"):
        parts.append(f"a Java class is missing; {_ADD_JAR}")
    return ": ".join(part.removesuffix(".") for part in parts)


def _find_java() -> Path:
    if not (home := os.environ.get("JAVA_HOME")):
        if not (program := shutil.which("java")):
            raise Fatal(f"Java is missing: {_INSTALL}")
        home = str(Path(program).resolve().parents[1])
    if not (library := next(Path(home).glob("lib/server/libjvm.*"), None)):
        raise Fatal(f"{home} has no JVM: {_INSTALL}")
    release = "".join(file.read_text() for file in Path(home).glob("release"))
    if (version := re.search(r'JAVA_VERSION="(\d+)', release)) and int(version[1]) < _OLDEST_JAVA:
        raise Fatal(f"{home} has Java {version[1]}: {_INSTALL}")
    return library


def _find_jars(
    config: JvmConfig, libraries: Libraries, closing: threading.Event | None
) -> list[Path]:
    artifacts = (*libraries.artifacts, *config.jvm_dependencies)
    folder = config.jvm_jars or replace(libraries, artifacts=artifacts).resolve(closing)
    if not (jars := sorted(folder.absolute().glob("*.jar"))):
        needed = f"{', '.join(artifacts)} and what they depend on"
        raise ConfigError({"jvm.jars": f"{folder} has no jars; it needs {needed}"})
    return jars
