"""What the connector needs of a file system."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import BinaryIO, ClassVar, Protocol

type Version = tuple[int, int, int | str]
"""A file's size, its time of modification in nanoseconds, and whatever else shows a change."""

type Listing = tuple[dict[str, Version], list[str]]
"""Files and folders, by their whole paths."""

COPY_BYTES = 2**23
STAGING = ".headrace-staging"
"""The hidden folder in which a destination keeps its unfinished files."""


class Store(ABC):
    appends: ClassVar[bool] = False
    """Whether it is an AppendingStore."""
    shows_only_whole_files: ClassVar[bool] = False
    knows_every_writer: ClassVar[bool] = False
    """Whether a file that is not `still_open` is certain to be complete."""

    @abstractmethod
    def list(self, folder: str, deep: bool) -> Listing:
        """With `deep`, it may give the files of all levels in place of the folders."""

    @abstractmethod
    def version(self, path: str) -> Version | None:
        """None unless it is a file."""

    @abstractmethod
    def read(self, path: str, offset: int, size: int) -> bytes:
        """Returns fewer bytes only at the end."""

    @abstractmethod
    def put(self, path: str, content: BinaryIO, draft: str) -> None:
        """Makes a durable file appear whole. `draft` is a hidden path that it may use meanwhile."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Those that are missing are no error."""

    def still_open(self, paths: Collection[str]) -> Collection[str]:
        """Those that a writer is known to hold."""
        return ()

    def reclaim(self, path: str) -> bool:
        """Takes a file from its writer. Returns whether it can be read by now."""
        return True

    def close(self) -> None:  # noqa: B027
        """Ends the connection."""


class Output(Protocol):
    def write(self, data: bytes, /) -> object: ...
    def close(self) -> None: ...


class AppendingStore(Store):
    """One that can sync a file which is still open, and rename it."""

    appends: ClassVar[bool] = True

    def __init__(self) -> None:
        self._outputs: dict[str, Output] = {}

    @abstractmethod
    def _create(self, path: str) -> Output:
        """Opens a new file, and makes its folder if need be."""

    @abstractmethod
    def _sync(self, output: Output) -> None: ...

    @abstractmethod
    def rename(self, old: str, new: str) -> None:
        """Makes the folder if need be, and replaces what is there."""

    def append(self, path: str, pieces: Sequence[bytes]) -> None:
        """Durably. The first call creates the file."""
        if path not in self._outputs:
            self._outputs[path] = self._create(path)
        for piece in pieces:
            self._outputs[path].write(piece)
        self._sync(self._outputs[path])

    def seal(self, path: str) -> None:
        """Closes a file that was appended to."""
        self._outputs.pop(path).close()

    def put(self, path: str, content: BinaryIO, draft: str) -> None:
        output = self._outputs[draft] = self._create(draft)
        while piece := content.read(COPY_BYTES):
            output.write(piece)
        self._sync(output)
        self.seal(draft)
        self.rename(draft, path)

    def close(self) -> None:
        while self._outputs:
            self._outputs.popitem()[1].close()
