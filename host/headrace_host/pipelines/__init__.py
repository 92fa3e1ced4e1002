"""Pipeline files, in Conduit's format."""

from headrace_host.pipelines.files import Loaded, load
from headrace_host.pipelines.model import ConnectorSpec, DeadLetterSpec, PipelineSpec, Window

__all__ = ["ConnectorSpec", "DeadLetterSpec", "Loaded", "PipelineSpec", "Window", "load"]
