"""HTTP and OAuth 2 for connectors.

This module has the settings, and needs no driver. `headrace.http.client` sends requests and
`headrace.http.tokens` gets tokens; they need urllib3.
"""

from headrace.http.config import HttpConfig, Tls, TransportConfig
from headrace.http.grants import Grant, Keycloak, OAuth, Realm, TokenConfig
from headrace.http.urls import url_problems

__all__ = [
    "Grant",
    "HttpConfig",
    "Keycloak",
    "OAuth",
    "Realm",
    "Tls",
    "TokenConfig",
    "TransportConfig",
    "url_problems",
]
