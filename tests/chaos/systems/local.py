"""Local files and SQLite. The files are also the other end of every other campaign."""

from headrace import Operation, Record
from headrace.batch import Batch
from headrace.formats import opencdc
from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Origin, Target, change_of
from tests.support.host import destination, query, source


class FollowedFile(Origin):
    has_deletes = True

    def __init__(self, site):
        self._path = site.folder / "in.jsonl"
        self._path.touch()

    def connector(self):
        return source("file", path=self._path, format="opencdc")

    def put(self, changes):
        with self._path.open("ab") as file:
            file.write(as_lines(changes))


class Witness(Target):
    """A file that is not on the disk that fills up."""

    has_deletes = True

    def __init__(self, site, change_of):
        self._path, self._change_of = site.folder / "out.jsonl", change_of

    def connector(self):
        return destination("file", path=self._path)

    def changes(self):
        lines = self._path.read_bytes().split(b"\n")[:-1]
        return [self._change_of(opencdc.decode(line)) for line in lines]


class AppendedFile(Witness):
    def __init__(self, site):
        self._path, self._change_of = site.disk / "out.jsonl", change_of


class SqliteTable(Target):
    promise, has_deletes = Promise.LATEST_STATE, True

    def __init__(self, site):
        self._path = site.disk / "out.db"

    def connector(self):
        return destination("sqlite", path=self._path, table="t")

    def changes(self):
        return list(map(Change._make, query(self._path, "SELECT id, value FROM t")))


def as_lines(changes):
    return opencdc.encode_lines(Batch.of(list(map(_record, changes))))


def _record(change):
    operation = Operation.DELETE if change.value is None else Operation.CREATE
    after = None if change.value is None else change.row
    metadata = {"opencdc.collection": "t"}
    return Record(b"0", operation, metadata, key={"id": change.id}, after=after)


CAMPAIGNS = {"from-file": FollowedFile, "to-file": AppendedFile, "to-sqlite": SqliteTable}
