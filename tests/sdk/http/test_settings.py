import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3.util import parse_url

from headrace import ConfigError, Secret
from headrace.http import HttpConfig
from headrace.http.urls import below, split, with_query, without_query

REALM = {"keycloak.authServerUrl": "https://id.test", "keycloak.realm": "r"}
REALM |= {"keycloak.resource": "c", "keycloak.credential.secret": "s"}
OAUTH = {"oauth.tokenUrl": "https://id.test", "oauth.clientId": "c"}


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"headers": "Accept:a,b"}, "headers"),
        ({"headers.X-A": "one\r\nX-B: two"}, "headers.X-A"),
        ({"headers.Content-Length": "1"}, "headers.Content-Length"),
        ({"headers": "Authorization:x", "username": "ann"}, "username"),
        ({"password": "p"}, "username"),
        ({"requestTimeout": "0s"}, "requestTimeout"),
        ({"tls.keyFile": "k"}, "tls.certFile"),
        (OAUTH | {"bearerToken": "t"}, "oauth.tokenUrl"),
        (OAUTH | {"oauth.tokenUrl": "https://ann:pw@id.test"}, "oauth.tokenUrl"),
        (OAUTH | {"oauth.username": "ann"}, "oauth.password"),
        (OAUTH | REALM, "keycloak.realm"),
        (REALM | {"keycloak.resource": ""}, "keycloak.resource"),
        (REALM | {"keycloak.config": "[1]"}, "keycloak.config"),
        (REALM | {"keycloak.config": '{"realm": "other"}'}, "keycloak.realm"),
        (REALM | {"keycloak.config": '{"truststore": "a.jks"}'}, "keycloak.config"),
        (REALM | {"keycloak.credential.provider": "jwt"}, "keycloak.credential.provider"),
        (REALM | {"keycloak.credential.pin": "1"}, "keycloak.credential.pin"),
    ],
)
def test_wrong_settings_are_named(settings, name):
    with pytest.raises(ConfigError) as caught:
        HttpConfig.parse(settings)
    assert list(caught.value.problems) == [name]


def test_headers_and_params():
    config = HttpConfig.parse(
        {"headers": "X-A:1, X-A: 2:3", "headers.Accept": "a/b, c/d", "username": "ann"}
        | {"password": "pw", "params.apiKey": "k", "params.limit": "5", "params.$deltatoken": "t"}
    )
    assert config.headers == {
        "x-a": "1, 2:3",
        "accept": "a/b, c/d",
        "authorization": "Basic YW5uOnB3",
    }
    assert config.secret_params == {"apiKey": "k"}
    assert not isinstance(config.named_headers["Accept"], Secret)


def test_settings_need_no_driver():
    code = "import sys, headrace_http, headrace_odata; sys.exit('urllib3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(st.text(":/@\\#?[]. ab1", max_size=12))
def test_the_origin_checked_is_the_origin_that_the_driver_reads(rest):
    try:
        origin, _ = split(f"http://a{rest}")
    except ValueError:
        return
    read = parse_url(f"http://a{rest}")
    assert (origin.host, origin.port) == (read.host, read.port or 80)


@given(st.dictionaries(st.text(min_size=1).filter("x".__ne__), st.text(), min_size=1, max_size=3))
def test_parameters_are_data(parameters):
    url = with_query("http://a.test/p?x=%7e", parameters)
    assert dict(parse_qsl(urlsplit(url).query, True)) == {"x": "~", **parameters}
    assert without_query(url, parameters) == "http://a.test/p?x=%7e"


def test_joining():
    assert with_query("http://a.test?p=1&q=2", {"p": "3"}) == "http://a.test?q=2&p=3"
    assert with_query("http://a.test?p=1", {"p": "3"}, replace=False) == "http://a.test?p=1"
    assert below("http://a.test/v1/?x=1", "/Rows?$top=2") == "http://a.test/v1/Rows?x=1&$top=2"
