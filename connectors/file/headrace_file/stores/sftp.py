"""SFTP, to hosts whose keys are known."""

import contextlib
import logging
import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem
from paramiko.sftp import CMD_CLOSE, CMD_EXTENDED, CMD_OPENDIR, CMD_READDIR

from headrace import Fatal
from headrace_file.errors import refusing_options
from headrace_file.location import Location
from headrace_file.stores.base import AppendingStore, Listing, Output, Store, Version

log = logging.getLogger(__name__)
for _library in ("paramiko", "fsspec.sftp"):  # they log what they raise
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class _Connection(SFTPFileSystem):  # type: ignore[misc]
    def _connect(self) -> None:
        try:
            super()._connect()
        except BaseException:
            self.client.close()  # or each attempt would leave a thread behind
            raise


class _Upload:
    def __init__(self, file: Any) -> None:
        self.file = file

    def write(self, data: bytes) -> None:
        """Pieces go without waiting for replies. The last byte waits for all, and checks them."""
        for is_pipelined, part in ((True, data[:-1]), (False, data[-1:])):
            self.file.set_pipelined(is_pipelined)
            self.file.write(part)

    def close(self) -> None:
        self.file.close()


class SftpStore(AppendingStore):
    def __init__(self, connection: _Connection) -> None:
        super().__init__()
        self._connection, self._sftp = connection, connection.ftp
        self._syncs = True

    def list(self, folder: str, deep: bool) -> Listing:
        files, folders = {}, []
        for name, entry in [*self._entries(folder)]:
            path = posixpath.join(folder, name)
            if stat.S_ISDIR(entry.st_mode):
                folders.append(path)
            elif version := self.version(path) if stat.S_ISLNK(entry.st_mode) else _version(entry):
                files[path] = version
        return files, folders

    def version(self, path: str) -> Version | None:
        try:
            return _version(self._sftp.stat(os.fsencode(path)))
        except FileNotFoundError:
            return None

    def read(self, path: str, offset: int, size: int) -> bytes:
        with self._sftp.open(os.fsencode(path), "rb") as file:
            size = min(size, file.stat().st_size - offset)
            return b"".join(file.readv([(offset, size)])) if size > 0 else b""

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                self._sftp.remove(path)

    def rename(self, old: str, new: str) -> None:
        self._make_folder(posixpath.dirname(new))
        try:
            self._sftp.posix_rename(old, new)
        except OSError as error:
            if not _is_unsupported(error):
                raise
            self._sftp.rename(old, new)

    def close(self) -> None:
        self._connection.client.close()

    def _entries(self, folder: str) -> Iterator[tuple[str, Any]]:
        """Paramiko's own listing fails as a whole if one name is not UTF-8."""
        request = self._sftp._request
        handle = request(CMD_OPENDIR, os.fsencode(folder))[1].get_binary()
        with contextlib.suppress(EOFError):
            while True:
                _, reply = request(CMD_READDIR, handle)
                for _ in range(reply.get_int()):
                    name, _ = os.fsdecode(reply.get_binary()), reply.get_binary()
                    entry = paramiko.SFTPAttributes._from_msg(reply)
                    if name not in (".", ".."):
                        yield name, entry
        request(CMD_CLOSE, handle)  # fails if it was the connection that ended

    def _create(self, path: str) -> Output:
        self._make_folder(posixpath.dirname(path))
        return _Upload(self._sftp.open(path, "wxb", bufsize=0))

    def _sync(self, output: Any) -> None:
        try:
            if self._syncs:
                self._sftp._request(CMD_EXTENDED, "fsync@openssh.com", output.file.handle)
        except OSError as error:
            if not _is_unsupported(error):
                raise
            self._syncs = False
            log.warning("the SFTP server cannot sync, so a write counts once it has confirmed it")

    def _make_folder(self, folder: str) -> None:
        try:
            self._sftp.stat(folder or ".")
        except FileNotFoundError:
            self._make_folder(posixpath.dirname(folder))
            self._sftp.mkdir(folder)


def _version(entry: Any) -> Version | None:
    return (entry.st_size, entry.st_mtime * 10**9, "") if stat.S_ISREG(entry.st_mode) else None


def _is_unsupported(error: OSError) -> bool:
    return "unsupported" in str(error).lower() or "not supported" in str(error).lower()


def connect(config: Location) -> Store:
    known_hosts = config.known_hosts or Path("~/.ssh/known_hosts").expanduser()
    advice = f"check the host's key, and put it in {known_hosts}"
    if not known_hosts.is_file():
        raise Fatal(f'no host is known: {advice}, or set "knownHosts"')
    options = config.address.login() | config.options
    # With a credential of its own, it has no business with the user's others.
    searches = not (options.get("password") or options.get("key_filename"))
    usual = {"allow_agent": searches, "look_for_keys": searches}
    usual |= {"timeout": config.timeout.total_seconds()}  # type: ignore[dict-item]
    try:
        with refusing_options():
            fixed = {"known_hosts": str(known_hosts), "host_key_policy": "reject"}
            return SftpStore(_Connection(**usual | options | fixed, skip_instance_cache=True))
    except paramiko.BadHostKeyException:
        raise Fatal(f"{options['host']} has another key than the known one; {advice}") from None
    except paramiko.hostkeys.InvalidHostKey:
        raise Fatal(f'{known_hosts} has a line that is no plain key; see "knownHosts"') from None
    except FileNotFoundError as error:
        raise Fatal(f'{error.filename}, of "fsspec.options", does not exist') from None
    except paramiko.SSHException as error:
        if "known_hosts" in str(error):
            raise Fatal(f"{options['host']} is not a known host; {advice}") from None
        if _is_refusal(error):
            raise Fatal(f"{options['host']} refuses the login: {error}") from None
        raise


def _is_refusal(error: paramiko.SSHException) -> bool:
    """A key is tried as each type in turn, and only the last complaint is kept."""
    if isinstance(error, paramiko.AuthenticationException):
        return "timeout" not in str(error) and "transport" not in str(error)
    return any(words in str(error) for words in ("key file", "expected", "No authentication"))
