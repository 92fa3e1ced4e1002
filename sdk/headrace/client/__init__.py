"""The host's end of the protocol: start a plugin and talk to it."""

from headrace.client.errors import PluginError
from headrace.client.plugin import Plugin, Role, RunStream

__all__ = ["Plugin", "PluginError", "Role", "RunStream"]
