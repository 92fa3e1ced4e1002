"""Java libraries inside a plugin's process. Only `machine` and `columns` import JPype."""

from headrace.jvm.config import JvmConfig
from headrace.jvm.maven import Libraries

__all__ = ["JvmConfig", "Libraries"]
