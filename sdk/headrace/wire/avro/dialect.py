"""Where the schemas of Go's connectors mean something other than Avro's specification says."""

import json
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from fastavro.read import LOGICAL_READERS

from headrace.formats.avro import AvroSchema

# Conduit's PostgreSQL source gives a numeric column that has no scale one of 65,531.
_NO_SCALE = 65_531
_USUAL_SCALES = (40, 16_383)  # the second is PostgreSQL's limit
_INFERRED = "record"
_AMPLE_PRECISION = 1_000_000


def decoder_for(text: bytes) -> Callable[[bytes], Any]:
    """Raises ValueError."""
    try:
        top = json.loads(text)
    except ValueError:
        raise ValueError("not JSON") from None
    is_inferred = isinstance(top, dict) and top.get("name") == _INFERRED

    def translate(schema: dict[str, Any]) -> dict[str, Any]:
        logical = schema.get("logicalType")
        if logical == "decimal" and schema.get("scale") == _NO_SCALE:
            return schema | {"logicalType": "go-numeric"}
        if logical == "decimal" and schema.get("type") == "bytes":
            # Go infers 31 digits whatever the value has, and fastavro would round to them.
            return schema | {"precision": _AMPLE_PRECISION}
        if logical == "time-micros" and is_inferred:
            return schema | {"logicalType": "go-duration"}
        return schema

    return AvroSchema(json.dumps(json.loads(text, object_hook=translate))).decode


def _numeric(data: bytes, *_: object) -> Decimal:
    """Without the zeros that pad it. Making a decimal of them all would take far too long."""
    for scale in (*_USUAL_SCALES, _NO_SCALE):
        number, rest = divmod(int.from_bytes(data, signed=True), _power(_NO_SCALE - scale))
        if not rest:
            break
    while scale and number % 10 == 0:
        number, scale = number // 10, scale - 1
    sign, digits, _exponent = Decimal(number).as_tuple()
    return Decimal((sign, digits, -scale))


@cache
def _power(exponent: int) -> int:
    return int(10**exponent)


LOGICAL_READERS["bytes-go-numeric"] = _numeric
LOGICAL_READERS["long-go-duration"] = lambda count, *_: timedelta(microseconds=count)
