"""Makes up records, for trying pipelines out."""

from headrace import Connector
from headrace_generator.source import GeneratorSource

connector = Connector(
    name="generator", summary="Makes up repeatable test records.", source=GeneratorSource
)
