"""Marks in the oplog as tokens, which compare as bytes in the order of their changes.

The server's resume token is hex: a tag, a time, and what identifies the change. Ours is those
bytes. One that ends after the time means "everything up to that time".
"""

import base64
from collections.abc import Mapping
from typing import Any

import bson
from bson import Timestamp
from bson.errors import BSONError

from headrace.record import Fields
from headrace.values import as_fields

_TAG, _TIME_END = b"\x82", 9
# The server's tokens end in 4.
_HAS_TYPE_BITS = b"\xff"


def of_resume_token(resume_token: Mapping[str, Any]) -> bytes:
    data = bytes.fromhex(resume_token["_data"])
    if bits := resume_token.get("_typeBits"):
        return b"%b%b%b%b" % (data, bits, len(bits).to_bytes(4), _HAS_TYPE_BITS)
    return data


def up_to(time: Timestamp) -> bytes:
    return _at(time, 0)


def before(time: Timestamp) -> bytes:
    return _at(time, -1)


def time_of(token: bytes) -> Timestamp:
    return Timestamp(*divmod(int.from_bytes(token[1:_TIME_END]), 2**32))


def stream_options(token: bytes) -> Fields:
    """What has a change stream begin after the token."""
    if len(token) == _TIME_END:
        return {"startAtOperationTime": time_of(_at(time_of(token), 1))}
    if not token.endswith(_HAS_TYPE_BITS):
        return {"startAfter": {"_data": token.hex().upper()}}
    end = -5 - int.from_bytes(token[-5:-1])
    return {"startAfter": {"_data": token[:end].hex().upper(), "_typeBits": token[end:-5]}}


def of_conduit(position: bytes) -> tuple[bytes, bool] | None:
    """The token in a position of Conduit's connector, and whether its snapshot was complete."""
    match as_fields(position):
        case {"mode": "snapshot" | "cdc" as mode, "resumeToken": str(text)}:
            try:
                return of_resume_token(bson.decode(base64.b64decode(text))), mode == "cdc"
            except BSONError, KeyError, TypeError, ValueError:
                pass
    return None


def _at(time: Timestamp, ticks_later: int) -> bytes:
    return _TAG + ((time.time << 32 | time.inc) + ticks_later).to_bytes(8)
