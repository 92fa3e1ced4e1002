"""Routes records to their tables, gives each its write time, and has them sent."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from headrace import Batch, Destination, Fatal, Reject, Retry
from headrace.changes import BadRecord, group_by_shape, with_fields
from headrace.columns import group_indexes, is_uniform, select
from headrace.record import READ_AT
from headrace_cassandra.config import CassandraConfig
from headrace_cassandra.connection import connect, new_cluster, translating_errors
from headrace_cassandra.mutations import Group
from headrace_cassandra.schema import Schema
from headrace_cassandra.sender import Sender
from headrace_cassandra.times import TieBreaker, parse_write_time, write_times

TABLE = "cassandra.table"

# The server works on one part of a batch while the next is encoded.
_PART = 500
# After a pause a table may have been made again, and would take one type's bytes for another's.
_PAUSE_SECONDS = 0.25


class CassandraDestination(Destination[CassandraConfig]):
    _cluster: Any = None

    def configure(self, config: CassandraConfig) -> None:
        self._last_time = 0
        self._ties = TieBreaker()

    def open(self) -> None:
        config = self.config
        with translating_errors():
            self._cluster = new_cluster(config)
            session = connect(self._cluster, config.local_dc)
            self._schema = Schema(session, config)
            self._sender = Sender(session, self._schema.keyspace, config.max_in_flight)
        self._check_named_tables()
        self._idle_since = time.monotonic()

    def write(self, records: Batch) -> None:
        """A retry brings the same batch. It gets the same times, unless that would double lists."""
        times = write_times(records.metadata_values(READ_AT), self._last_time)
        try:
            with translating_errors():
                if time.monotonic() - self._idle_since > _PAUSE_SECONDS:
                    self._refresh_schema()
                reasons = self._send(records, times, range(len(records)))
                # A table, a column or a field of a user type may have come or gone meanwhile.
                if reasons and self._refresh_schema():
                    self._last_time = times[-1]
                    reasons = self._send(records, times, sorted(reasons))
        except Retry:
            if self._schema.has_lists_in_use:
                self._last_time = times[-1]
            raise
        self._last_time, self._idle_since = times[-1], time.monotonic()
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        if self._cluster:
            self._cluster.shutdown()

    def _refresh_schema(self) -> bool:
        if changed := self._schema.refresh():
            self._check_named_tables()
        return changed

    def _check_named_tables(self) -> None:
        """A fault in a table that the settings name is not the fault of any record."""
        for name in filter(None, (self.config.table.constant, *self.config.tables)):
            try:
                self._schema.table(name)
            except BadRecord as error:
                raise Fatal(str(error)) from None

    def _send(self, records: Batch, times: list[int], indexes: Sequence[int]) -> dict[int, str]:
        reasons: dict[int, str] = {}
        for start in range(0, len(indexes), _PART):
            part = indexes[start : start + _PART]
            for name, own in self._by_table(records.select(part), part, reasons):
                parsed = with_fields(records.select(own))
                self._send_to(name, parsed, own, select(times, own), reasons)
        return reasons | self._sender.finish()

    def _by_table(
        self, records: Batch, indexes: Sequence[int], reasons: dict[int, str]
    ) -> Iterator[tuple[str, Sequence[int]]]:
        names = list(records.metadata_values(TABLE))
        unnamed: Sequence[int] = range(len(names))
        if any(names):
            unnamed = [index for index, name in enumerate(names) if not name]
        while unnamed:
            try:
                rendered = self.config.table.render_each(records.select(unnamed))
            except Reject as reject:
                reasons |= {indexes[unnamed[i]]: reason for i, reason in reject.reasons.items()}
                unnamed = [index for i, index in enumerate(unnamed) if i not in reject.reasons]
                continue
            if len(rendered) == len(names) and is_uniform(rendered):
                yield rendered[0], indexes
                return
            for index, name in zip(unnamed, rendered, strict=True):
                names[index] = name
            break
        for table, own in group_indexes(names).items():
            if own := [indexes[i] for i in own if indexes[i] not in reasons]:
                yield table or "", own

    def _send_to(
        self,
        name: str,
        records: Batch,
        indexes: Sequence[int],
        times: Sequence[int],
        reasons: dict[int, str],
    ) -> None:
        groups = []
        for shape in group_by_shape(records):
            try:
                groups.append((Group(self._schema.table(name), records.select(shape)), shape))
            except BadRecord as error:
                reasons |= dict.fromkeys(select(indexes, shape), str(error))
        if groups and groups[0][0].table.options.write_time:
            times = self._given_times(groups, list(times))
        for group, shape in groups:
            own = select(indexes, shape)
            self._sender.send(group.mutations(own, select(times, shape)))
            reasons |= {own[index]: problem for index, problem in group.problems.items()}

    def _given_times(
        self, groups: list[tuple[Group, Sequence[int]]], times: list[int]
    ) -> list[int]:
        """The times that `writeTime` gives. A delete that gives none keeps the usual one."""
        rows = {}
        for group, shape in groups:
            options = group.table.options
            assert options.write_time
            texts = group.render(options.write_time)
            for index, (text, keys) in enumerate(zip(texts, group.keys(), strict=True)):
                try:
                    if text and index not in group.problems:
                        times[shape[index]] = parse_write_time(text, options.write_time_unit)
                        rows[shape[index]] = [(group.table.name, key) for key in keys]
                    elif not group.deletes:
                        raise ValueError("is empty")
                except ValueError as error:
                    group.problems.setdefault(index, f'"writeTime" {error}')
        for index in sorted(rows):
            times[index] = self._ties.nudge(rows[index], times[index])
        return times
