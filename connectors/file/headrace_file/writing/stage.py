"""A file on its way: durable and hidden while it grows, and then whole under its own name.

In the staging folder, the stage `<due>-<writer>-<random>` has these files:

    .plan            where the file goes, and whether it is merged. Without it, the rest is litter.
    .open            there while its writer may add to it
    .data, .ends     where appending works: the chunks, and where each ends, written after its sync
    .00000001 ...    elsewhere: one chunk each
"""

import contextlib
import io
import posixpath
import re
import secrets
import struct
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from headrace import Fatal, Retry
from headrace.values import from_json, to_json
from headrace_file.stores import Store
from headrace_file.stores.base import COPY_BYTES, STAGING, AppendingStore
from headrace_file.writing import formats
from headrace_file.writing.dates import checked_folder

_VERSION = 1
_END = struct.Struct(">Q")
_RECLAIM_SECONDS = 60
# A writer rolls a file when it is due. So long after that, it is taken to be gone.
_ABANDONED_SECONDS = 600


class Plan(NamedTuple):
    path: str
    """Below the root."""
    is_merged: bool
    codec: str | None


class Staging:
    """The stages under one root."""

    def __init__(self, store: Store, root: str, writer: str, scratch: Path) -> None:
        self.store, self.root, self.writer, self._scratch = store, root, writer, scratch
        self.folder = posixpath.join(root, STAGING)

    def spool(self) -> BinaryIO:
        return tempfile.TemporaryFile(dir=self._scratch)

    def put(self, stem: str, path: str, content: BinaryIO) -> None:
        self.store.put(path, content, f"{stem}.draft-{secrets.token_hex(4)}")

    def publish(self, stem: str, plan: Plan, spool: BinaryIO, ends: list[int]) -> None:
        def chunk(start: int, end: int) -> bytes:
            spool.seek(start)
            return spool.read(end - start)

        with self.spool() if plan.is_merged else contextlib.nullcontext(spool) as content:
            if plan.is_merged:
                spans = list(pairwise([0, *ends]))
                formats.merge(chunk(*spans[-1]), (chunk(*s) for s in spans), plan.codec, content)
            content.seek(0)
            self.put(stem, posixpath.join(self.root, plan.path), content)

    def clear(self, stem: str, paths: list[str]) -> None:
        """The plan goes first, so that no one publishes what is left of the rest."""
        self.store.remove([f"{stem}.plan"])
        self.store.remove([path for path in paths if path != f"{stem}.plan"])

    def recover(self, own: bool) -> None:
        """Finishes the stages that their writers have left, and with `own`, this writer's."""
        for stem in sorted(self._stages(), key=lambda stem: stem.rpartition("-")[2]):
            due, writer, _ = posixpath.basename(stem).split("-")
            if own if writer == self.writer else time.time() > int(due) + _ABANDONED_SECONDS:
                self._finish(stem)

    def _stages(self) -> dict[str, dict[str, int]]:
        """The size of each file, by stage."""
        stages: dict[str, dict[str, int]] = defaultdict(dict)
        with contextlib.suppress(FileNotFoundError):
            for path, version in self.store.list(self.folder, False)[0].items():
                stem = path.rpartition(".")[0]
                if re.fullmatch(r"\d+-\w+-\w+", posixpath.basename(stem)):
                    stages[stem][path] = version[0]
        return stages

    def _finish(self, stem: str) -> None:
        """Safe even if the writer is alive, or another does the same."""
        store = self.store
        store.remove([f"{stem}.open"])  # from here on, its writer acks nothing more
        for path in self._stages()[stem]:
            if path.endswith((".data", ".ends")):
                self._reclaim(path)
        sizes = self._stages()[stem]
        plan = self._plan(f"{stem}.plan")
        if plan and not store.version(posixpath.join(self.root, plan.path)):
            with self.spool() as spool:
                if ends := self._fetch(stem, sizes, spool):
                    self.publish(stem, plan, spool, ends)
        self.clear(stem, list(sizes))

    def _reclaim(self, path: str) -> None:
        deadline = time.monotonic() + _RECLAIM_SECONDS
        while not self.store.reclaim(path):
            if time.monotonic() > deadline:
                raise Retry(f"{path} is still held by the writer that left it")
            time.sleep(0.5)

    def _plan(self, path: str) -> Plan | None:
        if not (version := self.store.version(path)):
            return None
        with contextlib.suppress(ValueError):
            match from_json(self.store.read(path, 0, version[0])):
                case {"version": 1, "path": str(own), "merged": bool(merged), "codec": codec}:
                    folder, name = map(checked_folder, posixpath.split(own))
                    return Plan(posixpath.join(folder, name), merged, codec)
        raise Fatal(f"{path} is damaged, or was written by a newer version of the file destination")

    def _fetch(self, stem: str, sizes: dict[str, int], spool: BinaryIO) -> list[int]:
        """Copies the whole chunks. Returns where each ends."""
        ends = []
        if f"{stem}.ends" in sizes and f"{stem}.data" in sizes:
            index = b"".join(self._pieces(f"{stem}.ends", sizes[f"{stem}.ends"]))
            whole = index[: len(index) - len(index) % _END.size]
            # After a power cut, the last entry can be zeros.
            ends = [end for (end,) in _END.iter_unpack(whole) if end]
            spool.writelines(self._pieces(f"{stem}.data", max(ends, default=0)))
        for path in sorted(path for path in sizes if path.rpartition(".")[2].isdigit()):
            spool.writelines(self._pieces(path, sizes[path]))
            ends.append(spool.tell())
        return ends

    def _pieces(self, path: str, size: int) -> Iterator[bytes]:
        for offset in range(0, size, COPY_BYTES):
            wanted = min(COPY_BYTES, size - offset)
            if len(piece := self.store.read(path, offset, wanted)) < wanted:
                raise Retry(f"{path} has fewer bytes than were synced")
            yield piece


class Stage:
    """After an error it is of no more use: `Staging.recover` finishes it."""

    def __init__(self, staging: Staging, plan: Plan, seconds: float, buffer_bytes: int) -> None:
        self._staging, self._store, self._plan = staging, staging.store, plan
        self._buffer_bytes = buffer_bytes
        name = f"{int(time.time() + seconds)}-{staging.writer}-{time.time_ns():x}"
        self._stem = posixpath.join(staging.folder, name)
        self._ends: list[int] = []
        self._paths = [f"{self._stem}.open"]
        described = {
            "version": _VERSION,
            "path": plan.path,
            "merged": plan.is_merged,
            "codec": plan.codec,
        }
        # In this order, whoever sees a stage can close it for good.
        self._put("open", b"")
        self._put("plan", to_json(described))
        # A local copy spares the roll a download.
        self._spool = staging.spool() if plan.is_merged or not self._store.appends else None

    @property
    def size(self) -> int:
        return self._ends[-1] if self._ends else 0

    def add(self, chunk: bytes) -> None:
        """On return it is durable, and certain to be published."""
        self._ends.append(self.size + len(chunk))
        if self._store.appends:
            store, step = cast(AppendingStore, self._store), self._buffer_bytes or len(chunk)
            pieces = [chunk[start : start + step] for start in range(0, len(chunk), step)]
            store.append(f"{self._stem}.data", pieces)
            store.append(f"{self._stem}.ends", [_END.pack(self.size)])
        else:
            self._paths.append(self._put(f"{len(self._ends):08}", chunk))
        if not self._store.version(f"{self._stem}.open"):
            raise Retry(f"{self._plan.path} was finished or removed by someone else")
        if self._spool:
            self._spool.write(chunk)

    def roll(self) -> None:
        store = cast(AppendingStore, self._store)
        if store.appends:
            for path in (f"{self._stem}.data", f"{self._stem}.ends"):
                store.seal(path)
                self._paths.append(path)
        if self._spool:
            with self._spool:
                self._staging.publish(self._stem, self._plan, self._spool, self._ends)
        else:
            store.rename(f"{self._stem}.data", posixpath.join(self._staging.root, self._plan.path))
        self._staging.clear(self._stem, self._paths)

    def abandon(self) -> None:
        if self._spool:
            with contextlib.suppress(OSError):
                self._spool.close()

    def _put(self, suffix: str, content: bytes) -> str:
        self._staging.put(self._stem, path := f"{self._stem}.{suffix}", io.BytesIO(content))
        return path
