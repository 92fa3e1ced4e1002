"""Captures the changes of an OData 4 entity set."""

from headrace import Connector, Lazy
from headrace_odata.config import ODataConfig

connector = Connector(
    name="odata",
    summary="Loads the entities of an OData 4 service, and follows its delta links.",
    source=Lazy("headrace_odata.source:ODataSource", ODataConfig, "headrace[odata]"),
)
