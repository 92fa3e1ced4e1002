"""Typed settings. One declaration gives parsing, checks, the specification and secret masking."""

from headrace.config.common import DestinationConfig, SourceConfig
from headrace.config.model import Config, Problems, setting
from headrace.secrets import Secret

__all__ = [
    "Config",
    "DestinationConfig",
    "Problems",
    "Secret",
    "SourceConfig",
    "setting",
]
