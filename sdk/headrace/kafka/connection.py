"""The settings that say how to reach a cluster, and the client properties that they stand for."""

import re
from collections.abc import Mapping
from typing import Literal

from headrace import Problems, Secret, setting
from headrace.http import TokenConfig

SECRET_PROPERTIES = r"password|secret|key\.pem|jaas|oauthbearer\.config|private\.key"
EXTENSIONS = "sasl.oauthbearer.extensions"
_EXTENSION = r"[A-Za-z]+=[ -+\--~]*"

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]


class Connection(TokenConfig):
    servers: list[str] = setting("Brokers to contact first, each `host:port`.", default=[])
    client_id: str = setting("The name that brokers see.", name="clientID", default="headrace")
    tls: bool = setting("Whether to use TLS.", name="tls.enabled", default=False)
    ca_cert: str = setting(
        "The authorities to trust, as PEM text. By default, the system's.", default=""
    )
    client_cert: str = setting("A client certificate, as PEM text.", default="")
    client_key: Secret | None = setting("Its key, as PEM text.", default=None)
    insecure_skip_verify: bool = setting("Whether to trust any certificate.", default=False)
    sasl_mechanism: Mechanism | None = setting("How to log in.", default=None)
    sasl_username: str = setting("For PLAIN and SCRAM.", default="")
    sasl_password: Secret | None = setting("For PLAIN and SCRAM.", default=None)

    def client_properties(self) -> dict[str, str]:
        protocols = ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
        properties = {
            "bootstrap.servers": ",".join(self.servers),
            "client.id": self.client_id,
            "security.protocol": protocols[2 * bool(self.sasl_mechanism) + self.tls],
            "ssl.ca.pem": self.ca_cert,
            "ssl.certificate.pem": self.client_cert,
            "ssl.key.pem": self.client_key,
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.sasl_username,
            "sasl.password": self.sasl_password,
            "socket.keepalive.enable": "true",
            "reconnect.backoff.max.ms": "2000",
            "enable.metrics.push": "false",
        }
        if self.insecure_skip_verify:
            properties["enable.ssl.certificate.verification"] = "false"
            properties["ssl.endpoint.identification.algorithm"] = "none"
        return {name: str(value) for name, value in properties.items() if value}

    def check(self) -> Problems:
        """What Conduit would silently leave unused is refused."""
        yield from TokenConfig.check(self)
        if not self.tls and (self.ca_cert or self.client_cert or self.insecure_skip_verify):
            yield "tls.enabled", "must be true for the other TLS settings to apply"
        for name, text in (("caCert", self.ca_cert), ("clientCert", self.client_cert)):
            if text and "-----BEGIN" not in text:
                yield name, "must be PEM text, not the path of a file"
        if bool(self.client_cert) != bool(self.client_key):
            yield "clientKey", 'is needed with "clientCert", and only then'
        by_password = self.sasl_mechanism not in (None, "OAUTHBEARER")
        login = {"saslUsername": self.sasl_username, "saslPassword": self.sasl_password}
        for name, given in login.items():
            if bool(given) != by_password:
                yield name, 'is needed when "saslMechanism" is PLAIN or SCRAM, and only then'
        if bool(self.grant) != (self.sasl_mechanism == "OAUTHBEARER"):
            name = "keycloak.realm" if self.keycloak else "oauth.tokenUrl"
            yield name, 'is needed when "saslMechanism" is OAUTHBEARER, and only then'

    def check_token_properties(self, prefix: str, properties: Mapping[str, str]) -> Problems:
        """librdkafka gets its tokens from us, so its own ways to get them would have no effect."""
        for name, text in properties.items() if self.grant else ():
            if name == EXTENSIONS:
                if not re.fullmatch(rf"{_EXTENSION}(,{_EXTENSION})*", text):
                    yield f"{prefix}.{name}", "must be name=value pairs, with commas between"
            elif name.startswith(("sasl.oauthbearer.", "https.ca.")):
                yield f"{prefix}.{name}", 'has no effect; use the "oauth." or "keycloak." settings'
