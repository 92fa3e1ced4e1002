import base64

import pytest

from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import from_json, to_json
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mail")]


class Source(SourceDriver):
    """A row is the text of a message."""

    command = builtin("mail")
    replay = Replay.SEEKS
    values = samples.JSON_VALUES

    def __init__(self, mailbox):
        self.client, self.settings = mailbox.client, mailbox.settings()

    def put(self, rows):
        head = b"Content-Transfer-Encoding: base64\r\n\r\n"
        messages = [head + base64.encodebytes(to_json(row)) for row in rows]
        self.client.multiappend("INBOX", messages)
        return rows

    def row_of(self, record):
        return from_json(record.after["text"])


class Destination(DestinationDriver):
    command = builtin("mail")
    upserts = False
    has_bad_input = True
    bulk = 600

    def __init__(self, smtp):
        self.smtp = smtp
        server = {"host": "127.0.0.1", "port": smtp.port, "starttls.enable": False}
        self.settings = as_text({f"mail.smtp.{name}": value for name, value in server.items()}) | {
            "from": "shop@example.test",
            "to": "{{ .Key.id }}@example.test",
            "sdk.record.format": "payload",
        }

    def rows(self):
        return [from_json(delivery.text) for delivery in self.smtp.deliveries]

    def spoil(self, record):
        record.key = {"id": "ann@example.test, bob"}
        return '"to"'


@pytest.mark.parametrize("check", checks_for(Source), ids=str)
def test_source(check, mailbox):
    check.run(Source(mailbox))


@pytest.mark.parametrize("check", checks_for(Destination), ids=str)
def test_destination(check, smtp):
    check.run(Destination(smtp))
