"""Keycloak as the token server of other connectors."""

import base64
import json
import re
import time

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from headrace import Record
from headrace.testing import RunningDestination, RunningSource, eventually
from headrace.values import as_fields
from tests.services.kafka import Kafka
from tests.services.keycloak import CLIENT, HTTP
from tests.support.http import serving
from tests.support.kafka import QUICK_SESSION
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("keycloak")]

LIFETIME = 4


@pytest.fixture(scope="module")
def realm(new_realm):
    return new_realm(accessTokenLifespan=LIFETIME)


@pytest.fixture
def source(stack, tmp_path):
    def start(name, settings):
        running = RunningSource(builtin(name), as_text(settings | {"stateDir": tmp_path}))
        return stack.enter_context(running).start()

    return start


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


def claims_of(token):
    return json.loads(unpadded(token.split(".")[1]))


def test_the_http_source_reads_keycloak_past_the_end_of_a_token(keycloak, realm, tap, source):
    tokens = []
    tap.on_request = lambda data: tokens.extend(re.findall(r"Bearer (\S+)", data.decode()))
    settings = keycloak.login(realm.name, "keycloak.") | {
        "keycloak.authServerUrl": tap.address,
        "url": f"{tap.address}/admin/realms/{realm.name}/users",
        "records.path": "$",
        "pollingPeriod": "200ms",
    }
    realm.admin("POST", "/users", {"username": "early"})
    running = source("http", settings)
    assert as_fields(running.read(1)[0].after)["username"] == "early"

    eventually(lambda: time.time() > claims_of(tokens[0])["exp"] + 1)
    expired = {"Authorization": f"Bearer {tokens[0]}"}
    assert HTTP.request("GET", settings["url"], headers=expired).status == 401
    realm.admin("POST", "/users", {"username": "late"})
    eventually(lambda: as_fields(running.read(1)[0].after)["username"] == "late")
    assert 1 < len(set(tokens)) < len(tokens)


@pytest.mark.parametrize(("id_token", "kind"), [(True, "ID"), (False, "Bearer")])
def test_id_token(keycloak, realm, source, id_token, kind):
    def check(method, path, headers, body):
        signed, _, signature = headers["Authorization"].removeprefix("Bearer ").rpartition(".")
        key.verify(unpadded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        return 200, [claims_of(signed)]

    published = HTTP.request("GET", f"{keycloak.address}/realms/{realm.name}").json()
    key = serialization.load_der_public_key(base64.b64decode(published["public_key"]))
    login = keycloak.login(realm.name, "keycloak.") | {"keycloak.idToken": id_token}
    with serving(check) as url:
        settings = login | {"url": url, "records.path": "$", "validateConnection": False}
        claims = as_fields(source("http", settings).read(1)[0].after)
    assert (claims["typ"], claims["azp"]) == (kind, CLIENT)


class TrustingKafka(Kafka):
    """It takes a realm's signed tokens and no others, and ends a session with its token."""

    def __init__(self, issuer):
        super().__init__()
        self._issuer = issuer

    def prepare(self, folder):
        java, *arguments = super().prepare(folder)
        keys = f"{self._issuer}/protocol/openid-connect/certs"
        package = "org.apache.kafka.common.security.oauthbearer"
        properties = {
            "sasl.jaas.config": f"{package}.OAuthBearerLoginModule required;",
            "sasl.server.callback.handler.class": f"{package}.OAuthBearerValidatorCallbackHandler",
            "connections.max.reauth.ms": 3_600_000,
        }
        checks = {"jwks.endpoint.url": keys, "expected.issuer": self._issuer}
        checks |= {"expected.audience": "account,realm-management", "clock.skew.seconds": 2}
        with arguments[-1].open("a") as file:
            for name, value in properties.items():
                print(f"listener.name.sasl_ssl.oauthbearer.{name}={value}", file=file)
            for name, value in checks.items():
                print(f"sasl.oauthbearer.{name}={value}", file=file)
        return [java, f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}", *arguments]


def test_kafka_outlasts_a_token_and_an_outage_of_keycloak(keycloak, realm, tap, stack, source):
    def passes(text):
        assert writer.answers(1) == [""]
        while (record := reader.read(1)[0]).after != text:
            reader.ack_through(record.position)
        reader.ack_through(record.position)

    kafka = stack.enter_context(TrustingKafka(f"{tap.address}/realms/{realm.name}"))
    topic = kafka.new_topic()
    settings = keycloak.login(realm.name, "keycloak.") | {
        "keycloak.authServerUrl": tap.address,
        "servers": kafka.sasl_address,
        "tls.enabled": "true",
        "caCert": kafka.certificates.ca,
        "saslMechanism": "OAUTHBEARER",
    }
    writing = settings | {"topic": topic, "sdk.record.format": "payload"}
    writer = stack.enter_context(RunningDestination(builtin("kafka"), writing, patience=90)).start()
    reading = {"topics": topic, "readFromBeginning": True, **QUICK_SESSION}
    reader = source("kafka", settings | reading)
    reader.patience = 90
    for text, pause in ((b"early", 0), (b"with the next token", LIFETIME)):
        reader.read_for(pause)
        writer.send([Record(b"", after=text)])
        passes(text)

    tap.on_request = lambda data: "cut"
    reader.read_for(LIFETIME + 3)
    writer.send([Record(b"", after=b"in the outage")])
    assert not reader.read_for(1)
    tap.on_request = lambda data: None
    passes(b"in the outage")
