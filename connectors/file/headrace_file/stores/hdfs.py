"""HDFS, over its own protocol. fsspec's wrapper of this client cuts names at `?` and `#`."""

import logging
import posixpath
import re
from collections.abc import Collection, Sequence
from typing import Any

from hdfs_native import Client, FileStatus, WriteOptions

from headrace import ConfigError, Fatal
from headrace_file.errors import refusing_options
from headrace_file.location import Location
from headrace_file.stores.base import AppendingStore, Listing, Output, Store, Version

log = logging.getLogger(__name__)

_WRITE_OPTIONS = {"dfs.replication": "replication", "dfs.blocksize": "block_size"}
_UNDERSTOOD = re.compile(
    r"fs\.(defaultFS|viewfs\.)|hadoop\.security\.authentication|dfs\.(nameservices|ha\.namenodes\."
    r"|namenode\.rpc-address\.|client\.(failover\.|socket-timeout|use\.datanode\.hostname)"
    r"|data\.transfer\.protection|replication$|blocksize$)"
)
_CLIENT_OPTIONS = "kerberos_principal", "kerberos_keytab", "kerberos_cache"


class HdfsStore(AppendingStore):
    def __init__(self, client: Client, writing: WriteOptions) -> None:
        super().__init__()
        self._client, self._writing = client, writing

    def list(self, folder: str, deep: bool) -> Listing:
        found = [*self._client.list_status(folder)]
        files = {status.path: _version(status) for status in found if not status.isdir}
        return files, [status.path for status in found if status.isdir]

    def version(self, path: str) -> Version | None:
        try:
            status = self._client.get_file_info(path)
        except FileNotFoundError:
            return None
        return None if status.isdir else _version(status)

    def read(self, path: str, offset: int, size: int) -> bytes:
        reader = self._client.read(path)
        size = min(size, len(reader) - offset)
        return reader.read_range(offset, size) if size > 0 else b""

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._client.delete(path)

    def still_open(self, paths: Collection[str]) -> Collection[str]:
        return [path for path in paths if self._is_open(path)]

    def reclaim(self, path: str) -> bool:
        return self._client.recover_lease(path)

    def rename(self, old: str, new: str) -> None:
        self._client.mkdirs(posixpath.dirname(new), create_parent=True)
        self._client.rename(old, new, overwrite=True)

    def _create(self, path: str) -> Output:
        return self._client.create(path, self._writing)

    def _sync(self, output: Any) -> None:
        output.hsync()

    def _is_open(self, path: str) -> bool:
        """The client cannot ask. But the NameNode charges for a whole block while one is open."""
        try:
            status = self._client.get_file_info(path)
            charged = self._client.get_content_summary(path).space_consumed
        except FileNotFoundError:
            return True  # the next listing tells
        block, copies = status.blocksize or 1, status.replication or 1
        return charged == (status.length // block + 1) * block * copies


def _version(status: FileStatus) -> Version:
    return status.length, status.modification_time * 10**6, ""


def connect(config: Location) -> Store:
    protocol, authority, _ = config.address
    options = {name: str(value) for name, value in config.options.items()}
    if "host" in options:
        authority = ":".join(options.pop(name) for name in ("host", "port") if name in options)
    kerberos = {name: options.pop(name) for name in _CLIENT_OPTIONS if name in options}
    if "@" in authority or any("." not in name for name in options):
        known = f"host, port, {', '.join(_CLIENT_OPTIONS)} and Hadoop properties"
        problem = f"takes only {known} for HDFS; the user is that of HADOOP_USER_NAME"
        raise ConfigError({"uri" if "@" in authority else "fsspec.options": problem})
    folder = config.hadoop_conf_dir
    if folder and not any(folder.glob("*-site.xml")):
        raise ConfigError({"hadoopConfDir": "has no core-site.xml or hdfs-site.xml"})
    properties = options | config.hdfs
    for name in properties:
        if not _UNDERSTOOD.match(name):
            log.warning("the HDFS client is not Hadoop's, and may make no use of %s", name)
    url = f"{protocol}://{authority}" if authority else None  # then fs.defaultFS counts
    try:
        with refusing_options():
            client = Client(url, properties, str(folder) if folder else None, **kerberos)
    except RuntimeError as error:  # it has not connected yet
        raise Fatal(f"the HDFS client cannot use its address or site files: {error}") from None
    return HdfsStore(client, _write_options(properties))


def _write_options(properties: dict[str, str]) -> WriteOptions:
    """What is not given is as the NameNode has it."""
    writing = WriteOptions()
    for name, attribute in _WRITE_OPTIONS.items():
        if text := properties.get(name):
            if not (match := re.fullmatch(r"([1-9]\d{0,9})([kmg]?)", text.lower())):
                raise ConfigError({f"hdfs.{name}": "is not a number, with or without k, m or g"})
            unit = 1024 ** " kmg".index(match[2] or " ")
            setattr(writing, attribute, int(match[1]) * unit)
    return writing
