"""The settings that say where the files are."""

import re
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from headrace import Config, Problems, Secret, setting
from headrace.values import from_json

SECRET_NAMES = r"(?i)secret|pass|token|credential|(^|[._])key$|connection.?string"
S3_OPTIONS = {
    "fs.s3a.endpoint": "endpoint_url",
    "fs.s3a.endpoint.region": "region",
    "fs.s3a.access.key": "key",
    "fs.s3a.secret.key": "secret",
    "fs.s3a.session.token": "token",
    "fs.s3a.path.style.access": "path_style",
}
"""What S3 takes from Hadoop's properties."""

_SYNONYMS = {"s3a": "s3", "s3n": "s3", "ssh": "sftp", "local": "file", "": "file"}
# `?` and `#` belong to the path here.
_URI = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?=/)(?://([^/]*))?)?(.*)", re.DOTALL)
_STRING_OR_BARE_NAME = re.compile(r'("(?:[^"\\]|\\.)*")|([A-Za-z_][\w.]*)(?=\s*:)')


class Address(NamedTuple):
    protocol: str
    authority: str
    """The host with its user and port, or the bucket."""
    path: str

    def login(self) -> dict[str, Any]:
        """Raises ValueError."""
        parts = urlsplit(f"//{self.authority}")
        user = parts.username and unquote(parts.username)
        given = {"host": parts.hostname, "port": parts.port, "username": user}
        return {name: value for name, value in given.items() if value}

    def show(self, path: str) -> str:
        """A path of this file system, as users know it. A name need not be valid text."""
        path = path.encode(errors="backslashreplace").decode()
        if self.protocol == "file":
            return path
        return f"{self.protocol}://{self.authority}{'/' * (not path.startswith('/'))}{path}"


class Location(Config):
    given_path: Path | None = setting("The file or folder.", name="path", default=None)
    uri: str = setting(
        "The root of `path` on a file system, such as `hdfs://host:8020/data`, `s3://bucket/data` "
        "or `sftp://user@host/data`.",
        default="",
    )
    protocol: str = setting(
        "The fsspec protocol, if `uri` names none.", name="fsspec.protocol", default=""
    )
    options_text: Secret | None = setting(
        "The file system's options and credentials, as a JSON object.",
        name="fsspec.options",
        default=None,
    )
    hdfs: dict[str, str] = setting(
        "Hadoop properties, which override those of the site files.",
        default={},
        secret_keys=SECRET_NAMES,
    )
    hadoop_conf_dir: Path | None = setting(
        "The folder of core-site.xml and hdfs-site.xml. By default, `HADOOP_CONF_DIR`.",
        default=None,
    )
    known_hosts: Path | None = setting(
        "For SFTP: the file of trusted host keys. By default, ~/.ssh/known_hosts.", default=None
    )
    timeout: timedelta = setting(
        "How long a call to a remote file system may take.", default=timedelta(minutes=2)
    )

    @property
    def path(self) -> Path:
        return self.given_path or Path()

    @property
    def is_plain(self) -> bool:
        """Whether nothing but a local `path` is given."""
        return not (self.uri or self.protocol)

    @cached_property
    def address(self) -> Address:
        scheme, authority, root = self._uri_parts
        protocol = _protocol(scheme or self.protocol)
        path = Path(root, str(self.path).lstrip("/")) if root else self.path
        if protocol == "file":
            path = path.absolute()
        elif authority or protocol in ("hdfs", "viewfs"):
            path = "/" / path
        return Address(protocol, authority, str(path))

    @cached_property
    def options(self) -> dict[str, Any]:
        """Raises ValueError. Names need no quotes."""
        text = _STRING_OR_BARE_NAME.sub(lambda m: m[1] or f'"{m[2]}"', self.options_text or "{}")
        if not isinstance(options := from_json(text), dict):
            raise ValueError
        hide_secrets(options)
        return options

    @property
    def _uri_parts(self) -> tuple[str, ...]:
        match = _URI.fullmatch(self.uri)
        assert match
        return match.groups("")

    def check(self) -> Problems:
        yield from super().check()
        protocol, authority, _ = self.address
        if not (self.given_path or self.uri):
            yield "path", "is required"
        if re.match(r"(s3[an]?|hdfs|viewfs|sftp|ssh|gs|abfss?):/", str(self.path)):
            yield "path", 'is an address; put it in "uri"'
        if self.protocol and _protocol(self.protocol) != protocol:
            yield "fsspec.protocol", f'contradicts "uri", which is for {protocol}'
        if ":" in authority.rpartition("@")[0]:
            yield "uri", 'holds a password; put it in "fsspec.options"'
        elif protocol == "file" and authority not in ("", "localhost"):
            yield "uri", "names a host; write a local folder as file:///folder"
        else:
            try:
                self.address.login()
            except ValueError:
                yield "uri", "has no valid host and port"
        if not self.timeout:
            yield "timeout", "must be more than 0"
        yield from self._check_options()
        yield from self._check_hadoop()

    def _check_options(self) -> Problems:
        protocol = self.address.protocol
        if self.known_hosts and protocol != "sftp":
            yield "knownHosts", "is only for SFTP"
        try:
            options = self.options
        except ValueError:
            yield "fsspec.options", "is not a JSON object"
            return
        if options and protocol == "file":
            yield "fsspec.options", 'needs a remote file system, in "uri" or "fsspec.protocol"'
        inner = (options.get(f"{kind}_protocol") for kind in ("target", "remote"))
        if any(_protocol(str(name)) == "sftp" for name in inner):
            yield "fsspec.options", 'would reach SFTP with no check of its host key; use "uri"'
        if options.keys() & {"host_key_policy", "known_hosts"}:
            yield "fsspec.options", 'cannot switch off the check of host keys; see "knownHosts"'
        if protocol == "sftp" and not (self.address.authority or options.get("host")):
            yield "uri", 'must name the host, unless "fsspec.options" does'

    def _check_hadoop(self) -> Problems:
        protocol = self.address.protocol
        is_hdfs = protocol in ("hdfs", "viewfs")
        if self.hadoop_conf_dir and not is_hdfs and protocol != "s3":
            yield "hadoopConfDir", "is only for HDFS and S3"
        for name in self.hdfs:
            if name.endswith(".impl"):
                advice = 'register a Python class with fsspec, and name it in "fsspec.protocol"'
                yield f"hdfs.{name}", f"names a Java class; {advice}"
            elif not is_hdfs and not (protocol == "s3" and name in S3_OPTIONS):
                yield f"hdfs.{name}", f'has no meaning for {protocol}; use "fsspec.options"'


def hide_secrets(options: dict[str, Any]) -> None:
    """Has their values masked from now on."""
    for name, value in options.items():
        if isinstance(value, dict):
            hide_secrets(value)
        elif isinstance(value, str) and re.search(SECRET_NAMES, name):
            Secret(value)


def _protocol(name: str) -> str:
    return _SYNONYMS.get(name.lower(), name.lower())
