"""The settings that name a Confluent schema registry."""

from pathlib import Path

from headrace.config.model import Config, Problems, setting
from headrace.secrets import Secret


class Registry(Config):
    url: str = setting("For avro: the schema registry.")
    username: str = setting("For the registry's basic login.", default="")
    password: Secret | None = setting("For the registry's basic login.", default=None)
    ca_file: Path | None = setting("The authorities to trust for the registry.", default=None)

    def check(self) -> Problems:
        if "@" in self.url or not self.url.startswith(("http://", "https://")):
            yield "url", 'must start with http:// or https://, and leave the login to "username"'
