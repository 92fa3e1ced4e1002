import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# Options that make a JVM start sooner, at the cost of its speed later.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


@pytest.fixture(scope="session")
def spark_environment(tmp_path_factory):
    """A Spark home of the tests' own, since executors leave their files in it."""
    home, installed = tmp_path_factory.mktemp("spark"), Path(find_spec("pyspark").origin).parent
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(installed / name)
    defaults = {
        "spark.driver.extraJavaOptions": QUICK,
        "spark.executor.extraJavaOptions": QUICK,
        "spark.executor.memory": "512m",
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.ui.enabled": "false",
    }
    (home / "conf").mkdir()
    lines = (f"{name} {value}\n" for name, value in defaults.items())
    (home / "conf/spark-defaults.conf").write_text("".join(lines))
    return {
        **os.environ,
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_DIRS": str(home / "scratch"),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
