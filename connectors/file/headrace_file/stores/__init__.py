"""The file systems, behind one small interface."""

from functools import partial
from typing import cast

from headrace_file.errors import load
from headrace_file.location import Location
from headrace_file.stores.base import Store, Version
from headrace_file.stores.guard import Guard
from headrace_file.stores.local import LocalStore

__all__ = ["Store", "Version", "connect"]

_DRIVERS = {"hdfs": "hdfs", "viewfs": "hdfs", "s3": "s3", "sftp": "sftp"}


def connect(config: Location) -> Store:
    """Its methods raise Retry, Fatal, or FileNotFoundError."""
    if (protocol := config.address.protocol) == "file":
        return cast(Store, Guard(config, LocalStore, timeout=None))
    driver = _DRIVERS.get(protocol)
    module = load(f"{__name__}.{driver or 'generic'}", driver or "file")
    return cast(
        Store, Guard(config, partial(module.connect, config), config.timeout.total_seconds())
    )
