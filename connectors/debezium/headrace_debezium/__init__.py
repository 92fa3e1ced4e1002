"""Captures the changes of any database that Debezium has a connector for."""

from headrace import Connector, Lazy
from headrace_debezium.config import DebeziumConfig

connector = Connector(
    name="debezium",
    summary="Runs a Debezium connector: a snapshot, then the changes, with typed values.",
    source=Lazy("headrace_debezium.source:DebeziumSource", DebeziumConfig, "headrace[debezium]"),
)
