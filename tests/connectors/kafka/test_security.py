import base64
import json
import time

import pytest

from headrace import Record
from headrace.client import PluginError
from tests.services.kafka import PASSWORD, USER
from tests.support.http import serving

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


@pytest.fixture
def kafka(own_kafka):
    return own_kafka


@pytest.fixture
def round_trip(kafka, source, destination):
    def check(settings):
        topic = kafka.new_topic()
        assert destination(topic, settings).write([Record(b"", after=b"hello")]) == [""]
        assert source(topic, settings).read(1)[0].after == b"hello"

    return check


def secured(kafka, mechanism, **more):
    tls = {"servers": kafka.sasl_address, "tls.enabled": True, "caCert": kafka.certificates.ca}
    login = {} if mechanism == "OAUTHBEARER" else {"saslUsername": USER, "saslPassword": PASSWORD}
    return {**tls, "saslMechanism": mechanism, **login, **more}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_password_login(kafka, round_trip, mechanism):
    round_trip(secured(kafka, mechanism))


def test_client_certificate(kafka, round_trip):
    ours = kafka.certificates
    identity = {"clientCert": ours.client_cert, "clientKey": ours.client_key}
    round_trip(
        {"servers": kafka.mutual_tls_address, "tls.enabled": True, "caCert": ours.ca, **identity}
    )


def issue_token(method, path, headers, body):
    if headers["Authorization"] != "Basic " + base64.b64encode(b"app:hunter2").decode():
        return 401, {"error": "invalid_client"}
    claims = {"sub": USER, "iat": int(time.time()) - 1, "exp": int(time.time()) + 600}
    parts = (
        base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=")
        for p in ({"alg": "none"}, claims)
    )
    return 200, {"access_token": b".".join([*parts, b""]).decode()}


def test_oauth(kafka, round_trip):
    with serving(issue_token) as url:
        oauth = {"oauth.tokenUrl": url, "oauth.clientId": "app", "oauth.clientSecret": "hunter2"}
        round_trip(secured(kafka, "OAUTHBEARER", **oauth))
        with pytest.raises(PluginError, match="invalid_client") as raised:
            round_trip(secured(kafka, "OAUTHBEARER", **oauth | {"oauth.clientSecret": "wrong"}))
    assert raised.value.fatal


@pytest.mark.parametrize(
    ("mechanism", "fault", "message"),
    [
        ("PLAIN", {"saslPassword": "not-the-one"}, "Authentication failed"),
        ("SCRAM-SHA-512", {"saslPassword": "not-the-one"}, "Authentication failed"),
        ("PLAIN", {"caCert": ""}, "certificate verify failed"),
    ],
)
def test_a_refusal_is_fatal_and_clear(
    kafka, source, destination, caplog, mechanism, fault, message
):
    for start in (source, destination):
        with pytest.raises(PluginError, match=message) as raised:
            start("any", secured(kafka, mechanism, **fault))
        assert raised.value.fatal
        assert "not-the-one" not in str(raised.value) + caplog.text


def test_verification_can_be_switched_off(kafka, round_trip):
    round_trip(secured(kafka, "PLAIN", caCert="", insecureSkipVerify=True))
