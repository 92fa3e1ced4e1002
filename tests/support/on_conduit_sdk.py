"""Plugins written with Conduit's Python SDK, which serves one side at a time: argv names it."""

import json
import sys
from pathlib import Path

from conduit import (
    BackoffRetry,
    BaseConfig,
    Change,
    Destination,
    Operation,
    Record,
    Source,
    Specification,
    serve,
)


class CountConfig(BaseConfig):
    last: int


class Count(Source[CountConfig]):
    async def open(self, position):
        self.number = int(position or 0)

    async def read(self):
        if self.number == self.config.last:
            raise BackoffRetry
        self.number += 1
        row = {"id": self.number, "name": f"né {self.number}"}
        position = b"%d" % self.number
        return Record(
            position, Operation.CREATE, key={"id": self.number}, payload=Change(after=row)
        )


class AppendConfig(BaseConfig):
    path: str


class Append(Destination[AppendConfig]):
    async def write(self, records):
        with Path(self.config.path).open("ab") as file:
            for after in (record.payload.after for record in records):
                file.write(
                    (after if isinstance(after, bytes) else json.dumps(after).encode()) + b"\n"
                )


side = sys.argv[1]
specification = Specification(name=f"their-{side}", version="v0.1.0", author="Headrace")
serve(specification, **{side: Count if side == "source" else Append})
