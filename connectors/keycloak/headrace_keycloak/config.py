"""The settings of the Keycloak destination."""

from typing import ClassVar

from headrace import DestinationConfig, Problems, setting
from headrace.http import Realm, TransportConfig


class KeycloakConfig(Realm, TransportConfig, DestinationConfig):
    aliases: ClassVar = {"parameter.": ""}

    batch_size: int = setting(
        "The most records to write between acks.", name="sdk.batch.size", default=250, minimum=0
    )
    target_realm: str = setting(
        "The realm of the users, if the login is to another, such as `master`.", default=""
    )
    roles: list[str] = setting("The realm roles that each new user gets.", default=[])
    username_field: str = setting(
        "The field of the key or the payload that has the username.", default="username"
    )
    raw_key_is_username: bool = setting(
        "Whether a key that is plain text is the username.", default=False
    )
    concurrency: int = setting(
        "How many users are written at once.", default=8, minimum=1, maximum=64
    )

    def check(self) -> Problems:
        yield from super().check()
        if self.id_token:
            advice = 'it is for other connectors, as "keycloak.idToken"'
            yield "idToken", f"cannot be true, since the admin API takes no ID token; {advice}"
