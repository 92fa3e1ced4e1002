"""S3, and servers that speak its protocol."""

import io
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar
from xml.etree import ElementTree

from botocore.exceptions import NoCredentialsError
from s3fs import S3FileSystem

from headrace import Fatal, Retry
from headrace_file.errors import refusing_options
from headrace_file.location import S3_OPTIONS, Location, hide_secrets
from headrace_file.stores.base import COPY_BYTES, Listing, Store, Version
from headrace_file.stores.generic import UNCACHED, FsspecStore

_DELETES = 1000
_PART_BYTES = 2 * COPY_BYTES


class S3Store(FsspecStore):
    shows_only_whole_files: ClassVar[bool] = True

    def list(self, folder: str, deep: bool) -> Listing:
        bucket, prefix = self._split(folder)
        request = {"Bucket": bucket, "Prefix": prefix and f"{prefix}/", **self._system.req_kw}
        request |= {} if deep else {"Delimiter": "/"}
        head = folder.removesuffix(prefix).rstrip("/") + "/"
        files: dict[str, Version] = {}
        folders = []
        while True:
            page = self._system.call_s3("list_objects_v2", **request)
            objects = (item for item in page.get("Contents", ()) if item["Key"][-1] != "/")
            files |= {head + item["Key"]: _version(item["Size"], item) for item in objects}
            folders += [head + item["Prefix"][:-1] for item in page.get("CommonPrefixes", ())]
            if not page.get("IsTruncated"):
                return files, folders
            request["ContinuationToken"] = page["NextContinuationToken"]

    def version(self, path: str) -> Version | None:
        bucket, key = self._split(path)
        request = {"Bucket": bucket, "Key": key, **self._system.req_kw}
        try:
            head = self._system.call_s3("head_object", **request) if key else {}
        except FileNotFoundError:
            return None
        # Some servers answer for a folder too.
        is_object = head.get("ETag") and "directory" not in head.get("ContentType", "")
        return _version(head["ContentLength"], head) if is_object else None

    def read(self, path: str, offset: int, size: int) -> bytes:
        try:
            return super().read(path, offset, size)
        except OSError as error:
            if "InvalidRange" in str(error.__cause__):  # it was replaced by a shorter one
                return b""
            raise

    def put(self, path: str, content: BinaryIO, draft: str) -> None:
        start = content.read(_PART_BYTES)
        if len(start) < _PART_BYTES:
            self._system.pipe_file(self._prefix + path, start)
            return
        # Otherwise, closing the file after an error would publish a part of it.
        file = self._system.open(self._prefix + path, "wb", _PART_BYTES, autocommit=False)
        try:
            for rest in (io.BytesIO(start), content):
                shutil.copyfileobj(rest, file, _PART_BYTES)
            file.close()
            file.commit()
        except Exception:
            file.discard()
            raise

    def remove(self, paths: Sequence[str]) -> None:
        for start in range(0, len(paths), _DELETES):
            keys = [{"Key": self._split(path)[1]} for path in paths[start : start + _DELETES]]
            reply = self._system.call_s3(
                "delete_objects",
                Bucket=self._split(paths[0])[0],
                Delete={"Objects": keys, "Quiet": True},
            )
            for error in reply.get("Errors", ()):
                instruction = Fatal if error["Code"] == "AccessDenied" else Retry
                raise instruction(f"{error['Key']} cannot be deleted: {error['Message']}")

    def check(self, path: str) -> None:
        bucket, key = self._split(path)
        request = {"Bucket": bucket, "Prefix": key and f"{key}/", **self._system.req_kw}
        try:
            self._system.call_s3("list_objects_v2", MaxKeys=1, **request)
        except FileNotFoundError:
            raise Fatal(f'the bucket "{bucket}" does not exist') from None
        except NoCredentialsError:
            raise Fatal('S3 needs credentials: give key and secret in "fsspec.options"') from None

    def _split(self, path: str) -> tuple[str, str]:
        bucket, _, key = (self._prefix + path).lstrip("/").partition("/")
        return bucket, key


def _version(size: int, item: dict[str, Any]) -> Version:
    """A listing can have a finer time than a single object's answer."""
    return size, int(item["LastModified"].timestamp()) * 10**9, item["ETag"].strip('"')


def connect(config: Location) -> Store:
    with refusing_options():
        system = S3FileSystem(**_from_hadoop(config) | config.options | UNCACHED)
        store = S3Store(system, config.address.authority)
        store.check(config.address.path)
    return store


def _from_hadoop(config: Location) -> dict[str, Any]:
    properties = _core_site(config) | config.hdfs
    options: dict[str, Any] = {S3_OPTIONS[k]: v for k, v in properties.items() if k in S3_OPTIONS}
    hide_secrets(options)
    if "://" not in options.get("endpoint_url", "://"):
        options["endpoint_url"] = f"https://{options['endpoint_url']}"
    if region := options.pop("region", None):
        options["client_kwargs"] = {"region_name": region}
    if options.pop("path_style", "").lower() == "true":
        options["config_kwargs"] = {"s3": {"addressing_style": "path"}}
    return options


def _core_site(config: Location) -> dict[str, str]:
    if not (folder := config.hadoop_conf_dir or os.environ.get("HADOOP_CONF_DIR")):
        return {}
    path = Path(folder, "core-site.xml")
    if not (config.hadoop_conf_dir or path.exists()):
        return {}
    try:
        entries = ElementTree.parse(path).iter("property")
    except (OSError, ElementTree.ParseError) as error:
        raise Fatal(f"{path} cannot be read: {error}") from None
    return {e.findtext("name", "").strip(): e.findtext("value", "").strip() for e in entries}
