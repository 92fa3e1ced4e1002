"""Captures the changes of etcd's keys, and keeps keys in step with records."""

from headrace import Connector, Lazy
from headrace_etcd.config import EtcdDestinationConfig, EtcdSourceConfig

connector = Connector(
    name="etcd",
    summary="Reads a snapshot and the changes of a key prefix; puts and deletes keys.",
    source=Lazy("headrace_etcd.source.source:EtcdSource", EtcdSourceConfig, "headrace"),
    destination=Lazy(
        "headrace_etcd.destination.destination:EtcdDestination", EtcdDestinationConfig, "headrace"
    ),
)
