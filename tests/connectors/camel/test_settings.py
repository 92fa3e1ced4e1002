import subprocess
import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, ConfigError, Record, Reject
from headrace.secrets import mask
from headrace_camel.config import CamelDestinationConfig, CamelSourceConfig
from headrace_camel.failures import is_outage
from headrace_camel.headers import Headers
from headrace_camel.uri import Uri, passwords_in


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"camelRoute": "no scheme"}, "is not an endpoint URI"),
        ({"camelRoute": "seda:buffer"}, "only in memory"),
        ({"camelRoute": "stub:jms:queue:a"}, "only in memory"),
        ({"camelRoute": "http://127.0.0.1/?throwExceptionOnFailure=false"}, "would be acked"),
        ({"camelRoute": "jms:a?delivery-persistent=RAW(FALSE)"}, "deliveryPersistent=false"),
        (
            {"camelRoute": "activemq6:a", "component.brokerURL": "tcp://b?jms.useAsyncSend=true"},
            'component.brokerURL": has useAsyncSend',
        ),
        ({"camelRoute": "file:out?fileName=all.json"}, "fileExist=Append"),
        ({"camelRoute": "file:out", "header.CamelFileName": "{{ .Key }}"}, "fileExist=Append"),
        ({"camelRoute": "file:out?fileName=a&fileExist=Ignore"}, "has fileExist=Ignore"),
        ({"camelRoute": "mock:out", "rejectStatuses": "200"}, "from 300 to 599"),
        ({"camelRoute": "mock:out", "timeout": "0s"}, "more than 0"),
    ],
)
def test_a_destination_that_could_lose_records_is_refused(settings, words):
    with pytest.raises(ConfigError, match=words):
        CamelDestinationConfig.parse(settings)


@pytest.mark.parametrize("route", ["sjms:queue:a?asyncConsumer=true", "file:in?preMove=busy"])
def test_a_source_that_completes_early_is_refused(route):
    with pytest.raises(ConfigError, match=r"ack; leave that out"):
        CamelSourceConfig.parse({"camelRoute": route})


@pytest.mark.parametrize(
    ("route", "password"),
    [
        ("ftp://me:first-0ne@127.0.0.1/in", "first-0ne"),
        ("ftp:me:second@0ne@127.0.0.1/in", "second@0ne"),
        ("ftp://127.0.0.1/in?password=RAW(th&ird+0ne)&binary=true", "th&ird+0ne"),
        ("aws2-sqs:q?secretKey=four%2Fth0ne", "four/th0ne"),
        ("jms:a?connectionFactory.brokerURL=tcp://b%3Fjms.password%3Dfifth0ne", "fifth0ne"),
    ],
)
def test_passwords_in_the_route_are_masked(route, password):
    CamelSourceConfig.parse({"camelRoute": route})
    assert mask(f"login with {password} failed") == "login with *** failed"


@given(st.text(min_size=1))
def test_any_password_is_found_and_leaves_other_options_alone(password):
    text = f"ftp://host/in?password={quote(password, safe='')}&binary=true"
    assert password in set(passwords_in(text))
    assert Uri.parse(text).options == {"password": password, "binary": "true"}


def test_defaults_give_way_to_the_route():
    defaults = {"sortBy": "a", "delay": "1"}
    assert Uri.parse("file:in").with_defaults(defaults) == "file:in?sortBy=a&delay=1"
    assert Uri.parse("file:in?sort-by=b").with_defaults(defaults) == "file:in?sort-by=b&delay=1"


def headers_of(metadata, **settings):
    config = CamelDestinationConfig.parse({"camelRoute": "mock:out", **settings})
    records = Batch.of([Record(b"1", metadata=metadata), Record(b"2")])
    columns = Headers(config, {"headers": {"operationName": {}}}).of(records)
    return {name: values[0] for name, values in columns}


def test_headers_that_steer_are_not_copied():
    steering = (
        "CamelFileName cAMELHttpUri JMSExpiration Host Bcc kafka.OVERRIDE_TOPIC operationName"
    )
    metadata = {f"camel.header.{name}": "x" for name in [*steering.split(), "JMSType", "own"]}
    assert headers_of(metadata | {"other": "y"}) == {"JMSType": "x", "own": "x"}
    assert headers_of(metadata, copyHeaders="false") == {}


def test_a_name_that_would_be_syntax_is_rejected_alone():
    with pytest.raises(Reject) as raised:
        headers_of({"camel.header.a\r\nHost": "x"})
    assert list(raised.value.reasons) == [0]


@pytest.mark.parametrize(
    ("name", "base", "expected"),
    [
        ("DataAccessResourceFailureException", "NonTransientDataAccessException", True),
        ("ShutdownSignalException", "RuntimeException", True),
        ("MongoSocketReadException", "MongoException", True),
        ("DuplicateKeyException", "NonTransientDataAccessException", False),
        ("SSLPeerUnverifiedException", "IOException", False),
    ],
)
def test_outages_are_told_by_their_class_names(name, base, expected):
    kind = type(name, (type(base, (), {"getCause": lambda self: None}),), {})
    assert is_outage(kind()) == expected


def test_settings_are_checked_without_java():
    script = (
        "import sys, headrace_camel as c;"
        "c.CamelSourceConfig.parse({'camelRoute': 'file:in'}); sys.exit('jpype' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
