import itertools
import ssl

import pytest

from headrace import Record
from headrace.client import PluginError
from tests.services.smtp import Smtp
from tests.support.http import Server, serving
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mail")]

HELLO = [Record(b"", after=b"hello")]


def token_server(on_issue):
    """Its tokens claim to last an hour, so only a refusal tells that one has ended."""
    numbers = itertools.count(1)

    def issue(*request):
        on_issue(token := f"token-{next(numbers)}")
        return 200, {"access_token": token, "expires_in": 3600}

    return serving(issue)


def oauth(url):
    fields = {"tokenUrl": url, "clientId": "app", "clientSecret": "hunter2"}
    return {f"mail.rierino.{name}": text for name, text in fields.items()}


@pytest.mark.parametrize(
    "settings",
    [
        {"mail.store.protocol": "imaps", "mail.imap.auth.mechanisms": "LOGIN"},
        {"mail.imap.ssl.enable": True, "mail.imap.ssl.trust": "127.0.0.1", "tls.caFile": ""},
    ],
)
def test_imap_with_tls_from_the_start(mailbox, dovecot, settings):
    mailbox.add("a")
    assert mailbox.source({"mail.imap.port": dovecot.tls_port, **settings}).read(1)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"mail.imap.password": "not-the-one"}, "refuses the login.*AUTHENTICATIONFAILED"),
        ({"tls.caFile": ""}, "is not trusted.*tls.caFile"),
        ({"mail.imap.ssl.enable": True}, "does not speak TLS"),
    ],
)
def test_imap_refusals(mailbox, caplog, fault, words):
    with pytest.raises(PluginError, match=words) as raised:
        mailbox.source(fault)
    assert raised.value.fatal
    assert "not-the-one" not in str(raised.value) + caplog.text


def test_an_alert_in_the_handshake_is_no_outage(mailbox, dovecot):
    """Dovecot hangs up without one."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(dovecot.certificates.server_file)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with Server(tls=context) as server, pytest.raises(PluginError, match="not agree on TLS"):
        mailbox.source(
            {"mail.imap.port": server.server_port, "mail.imaps.ssl.protocols": "TLSv1.2"}
        )


def test_a_silent_connection_is_replaced_with_a_fresh_token(mailbox, dovecot, caplog):
    def admit(token):
        dovecot.tokens[token] = mailbox.user

    with token_server(admit) as url, Wiretap(dovecot.port) as tap:
        login = {"mail.imap.password": "", "mail.imap.auth.mechanisms": "XOAUTH2", **oauth(url)}
        source = mailbox.source(login | {"mail.imap.port": tap.port, "mail.imap.timeout": 1000})
        mailbox.add("before")
        source.ack_through(source.read(1)[0].position)
        tap.go_silent()
        dovecot.tokens.clear()
        mailbox.add("waiting")
        assert source.read(1)[0].after["subject"] == "waiting"
    assert list(dovecot.tokens) == ["token-2"]
    assert "timed out" in caplog.text
    assert "token-" not in caplog.text


@pytest.mark.parametrize(
    ("tls", "settings", "mechanism"),
    [
        ("starttls", {"mail.smtp.starttls.enable": ""}, "PLAIN"),
        ("implicit", {"mail.smtps.auth.mechanisms": "LOGIN"}, "LOGIN"),
    ],
)
def test_smtp_with_tls_and_a_password(dovecot, destination, tls, settings, mechanism):
    settings = settings | {"mail.user": "ann", "mail.password": "pässword"}
    trusting = settings | {"tls.caFile": dovecot.certificates.ca_file}
    with Smtp(tls, dovecot.certificates, {"ann": "pässword"}) as smtp:
        with pytest.raises(PluginError, match="is not trusted"):
            destination(smtp, settings)
        assert destination(smtp, trusting).write(HELLO) == [""]
    assert (len(smtp.deliveries), smtp.mechanisms) == (1, [mechanism])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mail.user": "ann", "mail.password": "not-the-one"}, "refuses the login of ann: 535"),
        ({}, "wants a login"),
        ({"mail.smtp.starttls.enable": ""}, "does not offer STARTTLS"),
    ],
)
def test_smtp_refusals(destination, settings, words):
    with Smtp(secrets={}) as smtp, pytest.raises(PluginError, match=words) as raised:
        destination(smtp, settings).write(HELLO)
    assert raised.value.fatal


def test_smtp_replaces_a_token_that_has_ended(destination):
    secrets = {}
    with (
        token_server(lambda token: secrets.update(ann=token)) as url,
        Smtp(secrets=secrets) as smtp,
    ):
        running = destination(smtp, {"mail.user": "ann", **oauth(url)})
        assert running.write(HELLO) == [""]
        secrets.clear()
        smtp.replies["shop@example.test"] = ["530 5.7.0 Session expired"]
        assert running.write(HELLO) == [""]
    assert (len(smtp.deliveries), smtp.mechanisms) == (2, ["XOAUTH2"] * 3)
    assert secrets == {"ann": "token-2"}
