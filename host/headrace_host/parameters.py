"""What a plugin's specification says about a setting."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from headrace.client import Role
from headrace.wire.pb.config.v1.parameter_pb2 import Parameter
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification

type Parameters = Mapping[str, Parameter]


def of(specification: Specification, role: Role) -> Parameters:
    return specification.source_params if role == "source" else specification.destination_params


def matching(parameters: Parameters, setting: str) -> list[Parameter]:
    return [one for name, one in parameters.items() if fnmatchcase(setting.strip(), name)]


def is_public(specification: Specification, role: Role, setting: str) -> bool:
    """A foreign plugin does not mark its secrets, so none of its settings count as public."""
    found = matching(of(specification, role), setting)
    return bool(specification.extensions and found) and not any(one.secret for one in found)


def may_be_shown(specification: Specification, role: Role, setting: str) -> bool:
    """More may be shown to the user than may be stored: whatever the plugin's log would show."""
    found = matching(of(specification, role), setting)
    if not found and role == "source":  # which a plugin that passes settings on need not list
        return setting in (specification.source_streams.name, *specification.source_streams.oldest)
    is_harmless = all(
        one.secret_names and not re.search(one.secret_names, setting) for one in found
    )
    return is_public(specification, role, setting) or bool(found and is_harmless)
