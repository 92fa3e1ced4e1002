"""Any destination plugin as a sink for a user's own DataFrame or stream."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from headrace_host.api.streams import as_texts
from headrace_host.engine.crew import Crew
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines import ConnectorSpec, DeadLetterSpec, PipelineSpec
from headrace_host.pipelines.model import DEAD_LETTER_ID, ID, ID_RULE
from headrace_host.registry import Registry
from headrace_host.spark.crews import Crews
from headrace_host.spark.job import Counts, Job
from headrace_host.spark.rows import RowReader
from headrace_host.state import PipelineState

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession
    from pyspark.sql.types import DataType

type Settings = Mapping[str, object]

_ORIGIN = "Sink"


class Sink:
    """Writes each row as a record, at least once. Give it to `foreachBatch`, or call `write`.

    The rows of a `key` are written in the order of the columns `order_by`, or else in the
    frame's own. A row for which `delete_when` holds deletes its key. `dead_letters` is a plugin
    and its settings. Plugins stay open between writes, until `close`.
    """

    def __init__(
        self,
        plugin: str,
        settings: Settings,
        *,
        key: str | Sequence[str] = (),
        order_by: str | Sequence[str] = (),
        delete_when: Column | str | None = None,
        collection: str | None = None,
        dead_letters: tuple[str, Settings] | None = None,
        plugins: Path | str | None = None,
        state: Path | str = ".headrace",
        id: str = "spark",
    ) -> None:
        self._key, self._order_by = _names(key), _names(order_by)
        if self._order_by and not self._key:
            raise InvalidPipeline('"order_by" orders the rows of each key, so it needs a "key"')
        if not ID.fullmatch(id):
            raise InvalidPipeline(f'"id" {ID_RULE}')
        if plugins and not Path(plugins).is_dir():
            raise InvalidPipeline(f'"plugins": {plugins} is not a folder')
        self._delete_when, self._collection = delete_when, collection
        self._plugins = Path(plugins).absolute() if plugins else None
        self._state = Path(state).absolute()
        queue = dead_letters and DeadLetterSpec(_destination(DEAD_LETTER_ID, *dead_letters), None)
        frame = ConnectorSpec("frame", "source", "spark", {}, _ORIGIN, {})
        destinations = [_destination("sink", plugin, settings)]
        self._pipeline = PipelineSpec(id, False, [frame], destinations, queue, _ORIGIN)
        self._is_checked = False
        self._crews: dict[tuple[str, ...], tuple[Crews, SparkSession]] = {}
        """By the names of the columns."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __call__(self, frame: DataFrame, batch_id: int) -> None:
        self.write(frame)

    def write(self, frame: DataFrame) -> Counts:
        """Returns once every row is durable. Raises InvalidPipeline, PipelineError, or Spark's."""
        if problems := list(self._problems(frame)):
            raise InvalidPipeline(*problems)
        if not self._is_checked:
            self._try_destinations()
            self._is_checked = True
        if (names := tuple(frame.columns)) not in self._crews:
            reader = RowReader(names, self._key, self._collection)
            job = Job(self._pipeline, reader, self._plugins, self._state, retries_tasks=True)
            self._crews[names] = Crews(job), frame.sparkSession
        counts, error = self._crews[names][0].write(self._arranged(frame))
        if error:
            raise error
        return counts

    def close(self) -> None:
        """Tears the plugins down, so that they finish their files. Spark must be running."""
        while self._crews:
            _, (crews, session) = self._crews.popitem()
            crews.dismiss(session)

    def _problems(self, frame: DataFrame) -> Iterator[str]:
        if frame.isStreaming:
            yield "the frame is a stream; use writeStream.foreachBatch(sink)"
        if not frame.columns:
            yield "the frame has no columns"
        speculation = frame.sparkSession.sparkContext.getConf().get("spark.speculation") or ""
        if speculation.lower() == "true":
            yield "switch spark.speculation off: a second copy of a task writes old values last"
        for name in (*self._key, *self._order_by):
            if name not in frame.columns:
                yield f'the frame has no column "{name}"; it has {", ".join(frame.columns)}'
        yield from _type_problems("", frame.schema)

    def _try_destinations(self) -> None:
        """Shows a wrong setting or login at once, and announces the lifecycle in one place."""
        with (
            contextlib.closing(PipelineState(self._state, self._pipeline.id)) as state,
            contextlib.closing(Crew(replace(self._pipeline, sources=[]))) as crew,
        ):
            crew.start(Registry(self._plugins))
            crew.configure(state)
            crew.open(state)
            crew.teardown()

    def _arranged(self, frame: DataFrame) -> DataFrame:
        """With the columns that RowReader takes, and all rows of a key in one task, in order."""
        from pyspark.sql import functions

        when = self._delete_when
        condition = functions.expr(when) if isinstance(when, str) else when
        deletes = functions.lit(False) if condition is None else condition.cast("boolean")
        # Spark would take a dot in a name for a path, and ignore its case.
        plain = {name: f"c{index}" for index, name in enumerate(frame.columns)}
        wanted = [*plain.values(), "deletes"]
        rows = frame.select("*", deletes).toDF(*wanted)
        if not self._key:
            return rows
        count = frame.sparkSession.sparkContext.defaultParallelism
        return (
            rows.withColumn("place", functions.monotonically_increasing_id())
            .repartition(count, *(plain[name] for name in self._key))
            .sortWithinPartitions(*(plain[name] for name in self._order_by), "place")
            .select(*wanted)
        )


def _names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _destination(name: str, plugin: str, settings: Settings) -> ConnectorSpec:
    return ConnectorSpec(name, "destination", plugin, as_texts(settings, {}), _ORIGIN, {})


def _type_problems(path: str, kind: DataType) -> Iterator[str]:
    from pyspark.sql import types

    match kind:
        case types.StructType():
            start = f"{path}." if path else ""
            for name in (name for name, count in Counter(kind.names).items() if count > 1):
                yield f'the frame has "{start}{name}" twice; rename or drop one'
            for part in kind.fields:
                yield from _type_problems(start + part.name, part.dataType)
        case types.ArrayType():
            yield from _type_problems(path, kind.elementType)
        case types.MapType():
            yield from _type_problems(path, kind.keyType)
            yield from _type_problems(path, kind.valueType)
        case types.TimeType() if kind.precision <= 6:
            pass
        case _:
            exact = (
                types.NumericType | types.StringType | types.CharType | types.VarcharType,
                types.BinaryType | types.BooleanType | types.NullType | types.DateType,
                types.TimestampType | types.TimestampNTZType | types.DayTimeIntervalType,
            )
            if not isinstance(kind, exact):
                advice = "cast it, for instance to a string"
                yield f'a record cannot hold "{path}", which is {kind.simpleString()}; {advice}'
