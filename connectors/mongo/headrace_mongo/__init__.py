"""Captures the changes of MongoDB collections, and keeps collections in step with records."""

from headrace import Connector

connector = Connector(name="mongo", summary="Reads and writes MongoDB collections.")
