"""The request of `validateConnection`."""

from headrace import Fatal
from headrace.http.client import Client


def probe(client: Client, url: str) -> None:
    """Many endpoints know no HEAD, so only a refused login counts against them."""
    if (response := client.request("HEAD", url)).status in (401, 403):
        advice = 'check the login; if only HEAD is forbidden, switch off "validateConnection"'
        raise Fatal(f"{response}; {advice}")
