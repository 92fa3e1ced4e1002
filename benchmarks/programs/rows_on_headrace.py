"""A source of numbered rows on our SDK, written the plain way: a Record for each."""

from headrace import Connector, Record, Source, SourceConfig, setting


class RowsConfig(SourceConfig):
    count: int = setting("How many rows.")


class Rows(Source[RowsConfig]):
    def open(self, position: bytes | None) -> None:
        self.number = int(position or 0)

    def read(self, limit: int, timeout: float) -> list[Record]:
        numbers = range(self.number + 1, self.config.count + 1)[:limit]
        self.number += len(numbers)
        return [
            Record(b"%d" % n, key=b"%d" % n, after={"id": f"{n:09}", "name": "Ada", "paid": True})
            for n in numbers
        ]


Connector(name="rows", summary="Numbered rows.", source=Rows).serve()
