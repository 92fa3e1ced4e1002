"""Sends write commands, and sorts out what the server answers."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bson.errors import InvalidDocument
from bson.raw_bson import RawBSONDocument
from pymongo.errors import OperationFailure

from headrace import Retry
from headrace.changes import BadRecord
from headrace.record import Fields
from headrace_mongo.connection import Database, describe, is_outage
from headrace_mongo.values.raw import OPTIONS, sendable

DUPLICATE_KEY = 11000

_OPTIONS = {"ordered": False, "writeConcern": {"w": "majority", "j": True, "wtimeout": 30_000}}
# A message that the server has cut short can end inside a character.
_REPLIES = OPTIONS.with_options(unicode_decode_error_handler="replace")
_LISTS = {"insert": "documents", "update": "updates", "delete": "deletes"}
_MOST_STATEMENTS = 20_000
# The driver sends 16 KB more than 16 MB, of which the command itself needs a part.
_MOST_BYTES = 16 * 2**20 + 14 * 2**10
_VERSION_8 = 25
# A bad value, path, name or size; a changed `_id`; a validator; what an index cannot take.
_FAULTS = frozenset({2, 9, 14, 15, 22, 28, 40, 52, 53, 54, 55, 56, 57, 61, 66, 121, 171, 201})
# The codes from here on each belong to one check in the server, nearly always of the data.
_FIRST_CHECK = 10_000
_DATABASE_DIFFERS_IN_CASE = 13297
_BAD_COLLECTION = frozenset({72, 73, 166})
# One statement that is too deep, malformed or too large has the server refuse all.
_BAD_COMMAND = frozenset({15, 22, 10334})
_UNSENDABLE = InvalidDocument, ValueError, OverflowError
_FIELD_IN_DETAILS = re.compile(r"'(?:propertyName': |missingProperties': \[)('[^']*')")


class Failure(NamedTuple):
    code: int
    reason: str


class Outcome(NamedTuple):
    failures: dict[int, Failure]
    """By the index of their statements."""
    upserted: int


class Commands:
    def __init__(self, database: Database) -> None:
        self.database = database
        # An older server always turns Timestamp(0, 0) into the present time.
        self._keeps_empty_timestamps = database.command("hello")["maxWireVersion"] >= _VERSION_8

    def run(self, verb: str, collection: str, statements: list[Fields]) -> Outcome:
        """When it returns, the statements that have not failed are durable."""
        failures: dict[int, Failure] = {}
        upserted = 0
        for start in range(0, len(statements), _MOST_STATEMENTS):
            part = dict(enumerate(statements[start : start + _MOST_STATEMENTS], start))
            try:
                upserted += self._send(verb, collection, part, failures)
            except _UNSENDABLE:  # nothing has been sent
                for encoded in _encode_apart(part, failures):
                    upserted += self._send(verb, collection, encoded, failures)
        return Outcome(failures, upserted)

    def _send(
        self, verb: str, collection: str, statements: dict[int, Any], failures: dict[int, Failure]
    ) -> int:
        command = {verb: collection, _LISTS[verb]: list(statements.values()), **_OPTIONS}
        if self._keeps_empty_timestamps and verb != "delete":
            command["bypassEmptyTsReplacement"] = True
        try:
            reply = self.database.command(command, codec_options=_REPLIES)
        except OperationFailure as error:
            if error.code not in _BAD_COLLECTION and error.code not in _BAD_COMMAND:
                raise
            if error.code in _BAD_COMMAND and len(statements) > 1:
                alone = ({index: own} for index, own in statements.items())
                return sum(self._send(verb, collection, own, failures) for own in alone)
            failures |= dict.fromkeys(statements, Failure(error.code, describe(error)))
            return 0
        if unconfirmed := reply.get("writeConcernError"):
            raise Retry(f"MongoDB has not confirmed a write: {unconfirmed['errmsg']}")
        indexes = list(statements)
        failures |= {indexes[own["index"]]: _failure(own) for own in reply.get("writeErrors", ())}
        return len(reply.get("upserted", ()))


@contextlib.contextmanager
def blaming_records() -> Iterator[None]:
    """Raises BadRecord for a look-up that a record's names or values make impossible."""
    try:
        yield
    except InvalidDocument as error:
        raise BadRecord(str(error)) from None
    except OperationFailure as error:
        if error.code in _FAULTS or error.code in _BAD_COLLECTION or error.code in _BAD_COMMAND:
            raise BadRecord(describe(error)) from None
        raise


def _encode_apart(
    statements: dict[int, Fields], failures: dict[int, Failure]
) -> Iterator[dict[int, RawBSONDocument]]:
    """Those that can be sent, in parts that each fit a message."""
    part: dict[int, RawBSONDocument] = {}
    size = 0
    for index, statement in statements.items():
        try:
            encoded = sendable(statement)
            if len(encoded.raw) > _MOST_BYTES:
                raise InvalidDocument("the document is larger than 16 MB")
        except _UNSENDABLE as error:
            failures[index] = Failure(0, str(error))
            continue
        if size + len(encoded.raw) > _MOST_BYTES:
            yield part
            part, size = {}, 0
        part[index] = encoded
        size += len(encoded.raw)
    if part:
        yield part


def _failure(error: Fields) -> Failure:
    """Raises OperationFailure unless the statement is at fault."""
    code = error["code"]
    is_of_the_data = code >= _FIRST_CHECK and code != _DATABASE_DIFFERS_IN_CASE
    if is_outage(code) or not (is_of_the_data or code in _FAULTS or code in _BAD_COLLECTION):
        raise OperationFailure(error["errmsg"], code, error)
    # A validator's details name the fields, and also quote their values.
    names = dict.fromkeys(_FIELD_IN_DETAILS.findall(str(error.get("errInfo", ""))))
    where = f", at {', '.join(names)}" if names else ""
    return Failure(code, f"{error['errmsg'].partition(' dup key:')[0]:.300}{where}")
