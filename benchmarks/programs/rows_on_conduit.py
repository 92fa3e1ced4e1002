"""The same source on Conduit's Python SDK. It is async, which spares that SDK a thread."""

from conduit import (
    BackoffRetry,
    BaseConfig,
    Change,
    Operation,
    Record,
    Source,
    Specification,
    serve,
)


class RowsConfig(BaseConfig):
    count: int


class Rows(Source[RowsConfig]):
    async def open(self, position: bytes | None) -> None:
        self.number = int(position or 0)

    async def read(self) -> Record:
        if self.number == self.config.count:
            raise BackoffRetry
        n = self.number = self.number + 1
        after = {"id": f"{n:09}", "name": "Ada", "paid": True}
        return Record(b"%d" % n, Operation.CREATE, key=b"%d" % n, payload=Change(after=after))


serve(Specification(name="rows", version="v0.1.0", author="Headrace"), source=Rows)
