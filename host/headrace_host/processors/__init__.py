"""Processors change, filter and reject records between a pipeline's sources and destinations."""

from headrace_host.processors.names import find
from headrace_host.processors.steps import Condition, Step

__all__ = ["Condition", "Step", "find"]
