"""Keeps the users of a Keycloak realm in step with records."""

from headrace import Connector, Lazy
from headrace_keycloak.config import KeycloakConfig

connector = Connector(
    name="keycloak",
    summary="Creates, updates and deletes the users of a Keycloak realm.",
    destination=Lazy(
        "headrace_keycloak.destination:KeycloakDestination", KeycloakConfig, "headrace[keycloak]"
    ),
)
