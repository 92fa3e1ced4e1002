import gzip
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from headrace import Fatal, Retry
from headrace.http import HttpConfig
from headrace.http.tokens import logged_in
from tests.services.base import Certificates
from tests.support.http import Raw, Reply, Server, in_turn
from tests.support.plugins import as_text

LOGIN = {"headers.X-Key": "header-secret", "params.api_key": "query-secret", "bearerToken": "t0ken"}


def client(server, settings=()):
    return logged_in(server.url, HttpConfig.parse(as_text(dict(settings))))


def get(server, settings=()):
    with client(server, settings) as opened:
        return opened.request("GET", f"{server.url}/hidden-path")


def test_passing_failures_are_repeated_and_then_an_outage(server):
    server.answer = in_turn(Reply(503), Raw([]), {"ok": 1})
    assert get(server).json() == {"ok": 1}
    server.answer = in_turn(Reply(502, b"away"))
    with pytest.raises(Retry, match="status 502: away"):
        get(server, {"requestRetries": 1})
    assert len(server.requests) == 5


def test_a_closed_port_is_an_outage():
    with Server() as server:
        pass
    with pytest.raises(Retry, match="cannot reach"):
        get(server, {"requestRetries": 0})


def test_a_refusal_is_returned_and_shown_without_secrets(server):
    server.answer = lambda r: Reply(403, [r.headers["Authorization"], r.headers["X-Key"], r.query])
    with pytest.raises(Fatal, match=r"403.*check the login") as caught:
        get(server, LOGIN).require_ok()
    assert not any(secret in str(caught.value) for secret in (*LOGIN.values(), "hidden-path"))
    assert len(server.requests) == 1


def test_a_short_retry_after_is_waited_for(server):
    server.answer = in_turn(Reply(429, b"", {"Retry-After": "0.3"}), {})
    started = time.monotonic()
    assert get(server).ok
    assert time.monotonic() - started >= 0.3


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "9" * 400}, 3600),
        ({"Retry-After": formatdate(1090, usegmt=True), "Date": formatdate(1000, usegmt=True)}, 90),
    ],
)
def test_a_long_retry_after_is_left_to_the_sdk_and_holds_for_other_requests(
    server, headers, seconds
):
    server.answer = in_turn(Reply(429, b"", headers))
    with client(server) as opened:
        for _ in range(2):
            with pytest.raises(Retry) as caught:
                opened.request("GET", server.url)
            assert caught.value.after == pytest.approx(seconds, abs=20)
    assert len(server.requests) == 1


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_trickle_ends_at_the_deadline(server, start):
    def trickle():
        yield start
        for _ in range(1500):
            time.sleep(0.02)
            yield b"x"

    server.answer = lambda request: Raw(trickle())
    with pytest.raises(Retry, match="requestTimeout"):
        get(server, {"requestTimeout": "150ms"})


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 9\r\n\r\n[1]", b"Transfer-Encoding: chunked\r\n\r\n3\r\n[1]\r\n"]
)
def test_an_answer_that_is_cut_short_is_an_outage(server, rest):
    server.answer = in_turn(Raw([b"HTTP/1.1 200 OK\r\n" + rest]))
    with pytest.raises(Retry):
        get(server, {"requestRetries": 0})


def test_the_size_limit_counts_unpacked_bytes(server):
    def packed(size):
        return Reply(200, gzip.compress(bytes(size)), {"Content-Encoding": "gzip"})

    server.answer = in_turn(packed(2048), packed(2049), Reply(200, bytes(2049)), {})
    with client(server, {"maxResponseBytes": 2048}) as opened:
        assert opened.request("GET", server.url).body == bytes(2048)
        for _ in range(2):
            with pytest.raises(Fatal, match="maxResponseBytes"):
                opened.request("GET", server.url)
        assert opened.request("GET", server.url).json() == {}


def test_credentials_stay_with_their_origin(server, other):
    copied = f"{other.url}/?api_key=query-secret"
    server.answer = in_turn(
        Reply(302, b"", {"Location": "/moved"}), Reply(307, b"", {"Location": copied})
    )
    with client(server, LOGIN) as opened:
        assert opened.request("GET", server.url).ok
        assert opened.request("GET", f"{other.url}/link").ok
    for request in server.requests:
        assert request.query == {"api_key": "query-secret"}
        assert request.headers["Authorization"] == "Bearer t0ken"
    assert [request.target for request in other.requests] == ["/", "/link"]
    assert not any({"authorization", "x-key"} & set(request.headers) for request in other.requests)


def test_a_write_follows_only_redirects_that_keep_its_method_and_origin(server, other):
    with client(server) as opened:
        for status, location, ends in [(307, "/b", 200), (302, "/b", 302), (308, other.url, 308)]:
            server.answer = in_turn(Reply(status, b"", {"Location": location}), {})
            assert opened.request("POST", server.url, json=[1]).status == ends
    assert [(r.path, r.body) for r in server.requests[:2]] == [("/", b"[1]"), ("/b", b"[1]")]
    assert not other.requests


@pytest.mark.parametrize(("location", "why"), [("/", "redirects more"), ("mailto:a", "no HTTP")])
def test_bad_redirects(server, location, why):
    server.answer = in_turn(Reply(302, b"", {"Location": location}))
    with pytest.raises(Fatal, match=why):
        get(server)


def test_the_link_header(server):
    links = '</a,b>; title="x, rel=next"; rel=prev, <more?p=2>; REL="last next"'
    server.answer = in_turn(Reply(200, b"", {"Link": links}))
    response = get(server)
    assert (response.link("next"), response.link("first")) == (f"{server.url}/more?p=2", None)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_tls(tmp_path, other):
    certificates = Certificates(tmp_path)
    (tmp_path / "me.pem").write_text(certificates.client_cert + certificates.client_key)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca_file)
    context.load_cert_chain(certificates.server_file)
    trust = {"tls.caFile": certificates.ca_file, "requestRetries": 0}
    identity = trust | {"tls.certFile": tmp_path / "me.pem"}
    with Server(tls=context) as server, Server(tls=context) as stranger:
        with pytest.raises(Fatal, match="not trusted"):
            get(server)
        with pytest.raises(Fatal, match="cannot use the authorities"):
            get(server, {"tls.caFile": tmp_path / "absent"})
        assert get(server, trust).ok
        assert get(server, {"tls.insecureSkipVerify": True}).ok
        context.verify_mode = ssl.CERT_REQUIRED
        with client(server, identity) as opened:
            assert opened.request("GET", server.url).ok
            with pytest.raises((Fatal, Retry)):  # a reset can overtake the server's alert
                opened.request("GET", stranger.url)
            with pytest.raises(Fatal, match="not encrypted"):
                opened.request("GET", other.url)
    assert not stranger.requests + other.requests


def test_lasting_tls_faults_are_no_outage():
    def answer_with(reply):
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
            url = f"https://127.0.0.1:{listener.getsockname()[1]}"
            asking = threads.submit(get, SimpleNamespace(url=url), {"requestRetries": 0})
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(reply)
                return asking.exception()

    alert = b"\x15\x03\x03\x00\x02\x02"
    replies = b"HTTP/1.1 400 Bad Request\r\n\r\n", alert + b"\x30", alert + b"\x50"
    plain, unknown_authority, internal_error = map(answer_with, replies)
    assert (type(plain), type(unknown_authority), type(internal_error)) == (Fatal, Fatal, Retry)
    assert "does not speak TLS" in str(plain)
    assert "certFile" in str(unknown_authority)


def test_a_rate_limit_may_answer_403(server):
    server.answer = in_turn(Reply(403, b"", {"Retry-After": "60"}))
    with pytest.raises(Retry, match="403"):
        get(server)


def test_a_proxy_that_refuses_its_login_is_no_outage(server, other, monkeypatch):
    monkeypatch.setenv("https_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    other.answer = in_turn(Reply(407))
    with client(server) as opened, pytest.raises(Fatal, match="HTTPS_PROXY"):
        opened.request("GET", "https://api.test/")


def test_a_proxy_serves_all_but_this_machine(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url.replace("//", "//ann:p%40ss@"))
    monkeypatch.setenv("no_proxy", "")
    with client(server) as opened:
        assert opened.request("GET", server.url).ok
        assert opened.request("GET", "http://api.test/a?b=1").ok
    (request,) = other.requests
    assert (request.target, request.headers["Host"]) == ("http://api.test/a?b=1", "api.test")
    assert request.headers["Proxy-Authorization"] == "Basic YW5uOnBAc3M="
