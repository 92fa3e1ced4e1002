"""The one Spark session that all pipelines of a run share, and its JVM."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import warnings
from collections import deque
from pathlib import Path
from typing import Any

import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from headrace import Fatal, Retry
from headrace.jvm import Libraries
from headrace_host.errors import PipelineError
from headrace_host.spark import logs
from headrace_host.spark.deadline import within
from headrace_host.spark.failures import explain

SPARK_ERRORS = Py4JError, PySparkException, ConnectionError

KAFKA_JARS = Libraries(
    (f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}",),
    # Spark has these, in versions of its own choosing.
    without=(
        "at.yawk.lz4:*",
        "com.google.code.findbugs:*",
        "org.apache.hadoop:*",
        "org.apache.spark:spark-tags_2.13",
        "org.scala-lang.modules:*",
        "org.slf4j:*",
        "org.xerial.snappy:*",
    ),
)
_REQUIRED = {
    "spark.speculation": "false",  # a second copy of a task would write old values over new ones
    "spark.ui.showConsoleProgress": "false",
}
_DEFAULTS = {
    # Over TCP, a worker with unread input cannot see that its task is over.
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.sql.streaming.pollingDelay": "100ms",
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
    "spark.sql.redaction.options.regex": "(?i)url|jaas|keystore",
}
_STOP_SECONDS = 10


class Cluster:
    def __init__(self, master: str) -> None:
        self._master = master
        self._lock = threading.Lock()
        self._session: SparkSession | None = None
        self._jvm: subprocess.Popen[bytes] | None = None
        self._failure: str | None = None
        self._closing = threading.Event()

    def session(self) -> SparkSession:
        """Starts Spark on the first call. Raises PipelineError."""
        with self._lock:
            if not (self._session or self._failure):
                try:
                    self._session = self._start()
                except PipelineError as error:
                    self._failure = str(error)
            if not self._session or self._has_ended(self._session):
                raise PipelineError(self._failure or "Spark's driver has ended", fatal=True)
            return self._session

    def close(self) -> None:
        """A start that is under way gets only the time to end Maven. Its JVM ends with us."""
        self._closing.set()
        if self._lock.acquire(timeout=1):
            self._lock.release()
        if not (jvm := self._jvm):
            return
        with contextlib.suppress(*SPARK_ERRORS, TimeoutError, subprocess.TimeoutExpired):
            if self._session:
                within(_STOP_SECONDS, self._session.stop)
            assert jvm.stdin
            jvm.stdin.close()  # which it takes for the end of its parent
            jvm.wait(_STOP_SECONDS)
        if jvm.poll() is None:
            os.killpg(jvm.pid, signal.SIGKILL)

    def _has_ended(self, session: SparkSession) -> bool:
        try:
            return bool(session.sparkContext._jsc.sc().isStopped())
        except SPARK_ERRORS:
            return True

    def _start(self) -> SparkSession:
        logs.log.info("starting on %s", self._master)
        logs.silence_py4j()
        warnings.filterwarnings("ignore", ".*support pandas")  # Spark asks for it, but uses Arrow
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        defaults = dict(_DEFAULTS)
        if self._master.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            defaults["spark.ui.enabled"] = "false"
        launch = SparkConf(loadDefaults=False).setMaster(self._master).setAppName("headrace")
        launch.setAll([*_REQUIRED.items(), *_jars(self._closing).items()])
        gateway = self._launch(launch)
        try:
            SparkContext._ensure_initialized(gateway=gateway)
            conf = SparkConf()  # now it has the user's spark-defaults.conf too
            for name, value in defaults.items():
                conf.setIfMissing(name, value)
            return SparkSession.builder.config(conf=conf).getOrCreate()
        except SPARK_ERRORS as error:
            raise PipelineError(f"{explain(error)}; check --spark", fatal=True) from None

    def _launch(self, conf: SparkConf) -> Any:
        """Left to itself, Spark would print its stack traces into our log."""
        output, write_end = os.pipe()
        recent: deque[str] = deque(maxlen=1)
        relay = threading.Thread(
            target=logs.relay, args=[os.fdopen(output, "rb"), recent], daemon=True
        )
        relay.start()
        # In a session of its own, a signal to our process group does not end it before the drain.
        how = {"stdout": write_end, "stderr": write_end, "start_new_session": True}
        try:
            gateway = launch_gateway(conf, how)  # type: ignore[no-untyped-call]
        except (PySparkException, OSError) as error:
            gateway, reason = None, str(error)
        os.close(write_end)
        if not gateway:
            relay.join(1)
            message = f"Spark did not start ({recent[0] if recent else reason})"
            raise PipelineError(f"{message}; check --spark, and that Java is there", fatal=True)
        self._jvm = gateway.proc
        return gateway


def _jars(closing: threading.Event) -> dict[str, str]:
    """A Spark that has its Kafka source already needs neither Maven nor a network."""
    folder = Path(_find_spark_home(), "jars")
    if any(folder.glob("*spark-sql-kafka-*.jar")):
        return {}
    try:
        return {"spark.jars": ",".join(sorted(map(str, KAFKA_JARS.resolve(closing).iterdir())))}
    except (Fatal, Retry) as error:
        message = re.sub(
            r"or name a folder.*", lambda _: f"or put the jars in {folder}", str(error)
        )
        raise PipelineError(message, fatal=True) from None
