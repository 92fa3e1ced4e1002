import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from headrace import Fatal, Retry
from headrace.http import HttpConfig, tokens
from headrace.secrets import mask
from tests.support.http import Reply, in_turn


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def issuing(server, refresh=False, **more):
    def answer(request):
        number = len(server.requests)
        following = {"refresh_token": f"refresh-{number}."} if refresh else {}
        return {"access_token": f"access-{number}.", "expires_in": 100, **following, **more}

    server.answer = answer


def oauth(server, **settings):
    given = {"tokenUrl": server.url, "clientId": "my app", "clientSecret": "s3:cret", **settings}
    return HttpConfig.parse({f"oauth.{name}": value for name, value in given.items()})


def test_a_token_is_shared_and_renewed_before_it_expires(server, clock):
    issuing(server)
    source = tokens.TokenSource(oauth(server, scope="a b").grant)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: source.token(), range(8))) == {"access-1."}
    clock.now += 74
    assert source.token() == "access-1."
    clock.now += 2
    assert source.token() == "access-2."
    assert server.requests[0].form == {"grant_type": "client_credentials", "scope": "a b"}
    assert server.requests[0].headers["Authorization"] == "Basic bXklMjBhcHA6czMlM0FjcmV0"


def test_a_user_is_refreshed_and_logs_in_again_when_that_fails(server, clock):
    issuing(server, refresh=True)
    config = oauth(server, username="ann", password="ann-pass", clientAuth="form")
    source = tokens.TokenSource(config.grant)
    source.discard(source.token())
    source.discard(source.token())
    server.answer = in_turn(Reply(400, {"error": "invalid_grant"}), {"access_token": "anew"})
    assert source.token() == "anew"
    asked = [r.form.get("refresh_token") or r.form["password"] for r in server.requests]
    assert asked == ["ann-pass", "refresh-1.", "refresh-2.", "ann-pass"]
    assert server.requests[0].form["client_secret"] == "s3:cret"


def test_a_rotated_refresh_token_outlasts_a_reconnect(server):
    issuing(server, refresh=True)
    config = oauth(server, refreshToken="first")
    for _ in range(2):
        tokens.TokenSource(config.grant).token()
    assert [request.form["refresh_token"] for request in server.requests] == ["first", "refresh-1."]


def test_a_revoked_token_is_replaced_once(server, other):
    issuing(server)
    other.answer = in_turn(Reply(401), {}, Reply(401))
    with tokens.logged_in(other.url, oauth(server)) as client:
        assert client.request("GET", other.url).ok
        assert client.request("GET", other.url).status == 401
    used = [request.headers["Authorization"] for request in other.requests]
    assert used == [f"Bearer access-{number}." for number in (1, 2, 2, 3)]


@pytest.mark.parametrize(
    ("reply", "error", "why"),
    [
        (
            Reply(401, {"error": "invalid_client"}),
            Fatal,
            "refused the client my app.*invalid_client",
        ),
        (Reply(200, b"access_token=unmasked"), Fatal, "has no access_token$"),
        ({"access_token": "two\r\nlines"}, Fatal, "has no access_token$"),
        (Reply(503), Retry, "503"),
    ],
)
def test_failures(server, reply, error, why):
    server.answer = in_turn(reply)
    with pytest.raises(error, match=why):
        tokens.TokenSource(oauth(server).grant).token()


def test_only_the_latest_tokens_stay_masked(server):
    server.answer = lambda request: {"access_token": f"passing-{len(server.requests)}."}
    source = tokens.TokenSource(oauth(server).grant)
    for _ in range(17):
        source.discard(source.token())
    assert mask("passing-1. passing-2. passing-17.") == "passing-1. *** ***"


def test_keycloak_by_its_adapter_configuration(server):
    issuing(server, id_token="identity")
    adapter = {"auth-server-url": f"{server.url}/auth/", "realm": "my realm", "resource": "app"}
    adapter |= {"credentials": {"secret": "adapted"}, "ssl-required": "external"}
    config = HttpConfig.parse({"keycloak.config": json.dumps(adapter), "keycloak.idToken": "true"})
    assert tokens.TokenSource(config.grant).token() == "identity"
    (request,) = server.requests
    assert request.path == "/auth/realms/my%20realm/protocol/openid-connect/token"
    assert request.form == {"grant_type": "client_credentials", "scope": "openid"}
    assert mask("adapted") == "***"


def test_keycloak_takes_a_lone_secret_for_the_users_password(server):
    issuing(server)
    given = {"authServerUrl": server.url, "realm": "r", "resource": "cli"}
    given |= {"credential.provider": "secret", "credential.username": "admin"}
    given |= {"credential.secret": "ann-pass"}
    tokens.TokenSource(
        HttpConfig.parse({f"keycloak.{n}": v for n, v in given.items()}).grant
    ).token()
    login = {"username": "admin", "password": "ann-pass", "client_id": "cli"}
    assert server.requests[0].form == {"grant_type": "password", **login}


def test_a_reconnect_needs_no_new_token(server, other):
    issuing(server)
    config = oauth(server)
    for _ in range(2):
        with tokens.logged_in(other.url, config) as client:
            client.request("GET", other.url)
    assert (len(server.requests), len(other.requests)) == (1, 2)
