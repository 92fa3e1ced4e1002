"""Captures the changes of MongoDB collections, and keeps collections in step with records."""

from headrace import Connector, Lazy
from headrace_mongo.config import MongoDestinationConfig, MongoSourceConfig

_EXTRA = "headrace[mongo]"

connector = Connector(
    name="mongo",
    summary="Reads a snapshot and the changes of collections; upserts and deletes documents.",
    source=Lazy("headrace_mongo.source.source:MongoSource", MongoSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_mongo.destination.destination:MongoDestination", MongoDestinationConfig, _EXTRA
    ),
)
