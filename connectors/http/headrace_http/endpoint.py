"""What the source and the destination have in common."""

from headrace import setting
from headrace.http import HttpConfig


class EndpointConfig(HttpConfig):
    validate_connection: bool = setting(
        "Whether to try the server and the login with a HEAD request at the start.", default=True
    )
