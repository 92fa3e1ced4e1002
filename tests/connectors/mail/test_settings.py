import pytest

from headrace import ConfigError
from headrace_mail.config import MailDestinationConfig, MailSourceConfig
from tests.support.docs import blocks

SOURCE = {"mail.host": "127.0.0.1", "mail.user": "ann", "mail.password": "hunter2"}
DESTINATION = {"mail.host": "127.0.0.1", "mail.from": "a@example.test", "to": "b@example.test"}
OAUTH = {"mail.rierino.tokenUrl": "http://127.0.0.1/token", "mail.rierino.clientId": "app"}


@pytest.mark.parametrize(
    ("settings", "port", "begins_with_tls"),
    [
        ({}, 143, False),
        ({"mail.store.protocol": "imaps"}, 993, True),
        ({"mail.imaps.timeout": "5000"}, 993, True),
        ({"parameter.mail.imap.ssl.enable": "true"}, 993, True),
        ({"mail.imap.port": "993"}, 993, True),
        ({"mail.imap.port": "993", "mail.imap.ssl.enable": "false"}, 993, False),
    ],
)
def test_port_and_tls(settings, port, begins_with_tls):
    config = MailSourceConfig.parse(SOURCE | settings)
    assert (config.port, config.begins_with_tls) == (port, begins_with_tls)


@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ({"mail.host": ""}, "mail.imap.host", "is required"),
        ({"mail.host": "127.0.0.1:143"}, "mail.imap.host", "without a port"),
        ({"mail.password": ""}, "mail.imap.password", '"oauth."'),
        ({"mail.user": "ann\r\nx"}, "mail.imap.user", "line break"),
        (OAUTH, "mail.imap.password", "second way"),
        ({"mail.store.protocol": "pop3"}, "mail.store.protocol", "imap, imaps"),
        ({"mail.imap.auth.mechanisms": "NTLM"}, "mail.imap.auth.mechanisms", "XOAUTH2"),
        ({"mail.imap.sasl.enable": "true"}, "mail.imap.sasl.enable", "auth.mechanisms"),
        ({"mail.imap.socketFactory.class": "x"}, "mail.imap.socketFactory.class", "ssl.enable"),
        ({"mail.imap.peek": "false"}, "mail.imap.peek", "onAck"),
        ({"mail.imap.ssl.protocols": "TLSv1"}, "mail.imap.ssl.protocols", "TLSv1.2"),
        ({"mail.imap.compress.enable": "true"}, "mail.imap.compress.enable", "leave it out"),
        ({"mail.smtp.host": "x"}, "mail.smtp.host", "destination"),
        ({"onAck": "move"}, "moveTo", "is needed"),
        ({"onAck": "move", "moveTo": "inbox"}, "moveTo", "come again"),
    ],
)
def test_the_source_refuses(settings, name, words):
    with pytest.raises(ConfigError) as caught:
        MailSourceConfig.parse(SOURCE | settings)
    assert words in caught.value.problems[name]


@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ({"to": ""}, "to", "is required"),
        ({"to": "ann"}, "to", "not an address"),
        ({"cc": "{{ .Nope }}"}, "cc", "template"),
        ({"mail.from": "a@example.test, b@example.test"}, "from", "one address"),
        ({"headers.Bcc": "x"}, "headers.Bcc", "setting of its own"),
        ({"headers.A b": "x"}, "headers.A b", "not the name"),
        ({"mail.smtp.auth": "true"}, "mail.smtp.user", "is needed"),
        ({"text": "x", "sdk.record.format": "payload"}, "sdk.record.format", "no effect"),
    ],
)
def test_the_destination_refuses(settings, name, words):
    with pytest.raises(ConfigError) as caught:
        MailDestinationConfig.parse(DESTINATION | settings)
    assert words in caught.value.problems[name]


def test_the_example_of_the_readme_is_valid(workspace):
    (example,) = blocks("connectors/mail/README.md", "yaml")
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")
