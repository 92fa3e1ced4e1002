import email.policy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Record, Reject
from headrace_mail.config import MailDestinationConfig
from headrace_mail.destination.letters import Composer
from headrace_mail.source.parsing import parse

USUAL = {"mail.host": "127.0.0.1", "from": "shop@example.test", "to": "ann@example.test"}
FROM_THE_RECORD = {
    "to": "{{ .Payload.After.name }} <{{ .Payload.After.address }}>",
    "subject": "{{ .Payload.After.subject }}",
    "headers.X-Order": "{{ .Payload.After.order }}",
    "text": "{{ .Payload.After.text }}",
    "attachmentsField": "files",
}
FIELDS = {"name": "Ann", "address": "ann@example.test", "subject": "Hi", "order": 1}
FIELDS |= {"text": "Hello", "files": None}
PIECES = ["=?utf-8?q?a=0D=0ABcc:?=", '"', "\\", ",", "<x@y>", " ", "\t", "\u2028", "x" * 500, "é"]
ONE_LINE = (
    st.lists(
        st.sampled_from(PIECES) | st.text(st.characters(exclude_categories=["Cc", "Cs"])),
        min_size=1,
    )
    .map("".join)
    .filter(len)
)


def compose(settings, after, position=b"1"):
    composer = Composer(MailDestinationConfig.parse(USUAL | settings), "out")
    return composer.compose(Batch.of([Record(position, after=after)]))[0]


def message_of(letter):
    return email.message_from_bytes(letter.data, policy=email.policy.default)


def test_a_whole_message():
    settings = {
        "from": '"Shop, Inc." <shop@example.test>',
        "to": 'ann@example.test, {{ .Payload.After.name }} <{{ printf "%s@%s" "bob" "b.test" }}>',
        "toField": "more",
        "cc": '{{ .Payload.After.boss | default "" }}',
        "replyTo": "help@example.test",
        "subject": "Für {{ .Payload.After.name }}",
        "text": "Hi {{ .Payload.After.name }}",
        "html": "<b>{{ .Payload.After.name }}</b>",
        "attachmentsField": "files",
    }
    files = [
        {"filename": "ü.csv", "contentType": "text/csv", "content": b"1\n"},
        {"content": "AP8="},
    ]
    more = ["ann@example.test", {"name": "Cy", "address": "cy@c.test"}]
    letter = compose(settings, {"name": "<Bob>, Zoë", "more": more, "files": files})
    assert letter.recipients == ["ann@example.test", "bob@b.test", "cy@c.test"]
    message = message_of(letter)
    assert message["From"].addresses[0].display_name == "Shop, Inc."
    assert [a.display_name for a in message["To"].addresses] == ["", "<Bob>, Zoë", "", "Cy"]
    assert (message["Cc"], message["Reply-To"]) == (None, "help@example.test")
    assert message["Subject"] == "Für <Bob>, Zoë"
    assert message["Date"].datetime
    assert message.get_body(["plain"]).get_content() == "Hi <Bob>, Zoë"
    assert message.get_body(["html"]).get_content() == "<b>&lt;Bob&gt;, Zoë</b>"
    found = [(a.get_filename(), a.get_payload(decode=True)) for a in message.iter_attachments()]
    assert found == [("ü.csv", b"1\n"), (None, b"\0\xff")]
    assert not [defect for part in message.walk() for defect in part.defects]


@given(ONE_LINE, st.text(), st.binary())
def test_data_comes_back_as_data(line, text, content):
    files = [{"filename": line[:200], "content": content}]
    fields = {"name": line, "subject": line, "order": line, "text": text, "files": files}
    letter = compose(FROM_THE_RECORD, FIELDS | fields)
    assert letter.data.isascii()
    assert all(
        len(row) < 999 and not re.search(b"[\r\n]", row) for row in letter.data.split(b"\r\n")
    )
    found = parse(letter.data)
    names = ["From", "To", "Subject", "X-Order", "Date", "Message-ID", "MIME-Version"]
    assert [header["name"] for header in found["headers"]] == [*names, "Content-Type"]
    assert (found["subject"], found["headers"][3]["value"]) == (line, line)
    assert [to["address"] for to in found["to"]] == letter.recipients == ["ann@example.test"]
    assert found["text"] == re.sub(r"\r\n?|\n", "\r\n", text)
    assert [file["content"] for file in found["attachments"]] == [content]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"subject": "Hi\r\nBcc: eve@example.test"}, '"subject": holds a line break'),
        ({"order": "1\nBcc: eve@example.test"}, '"headers.X-Order": holds a line break'),
        ({"name": "Ann\rBcc: eve@example.test"}, '"to": holds a line break'),
        ({"address": "ann@example.test, eve@example.test"}, '"to": is not one address'),
        ({"address": "ann@example.test>\r\nRCPT TO:<eve@example.test"}, "is not one address"),
        ({"address": "ann@example.test\n"}, "is not one address"),
        ({"address": "änn@example.test"}, "in ASCII"),
        ({"address": "eve%elsewhere.test@example.test"}, "is not one address"),
        ({"address": ""}, '"to" gives no address'),
        ({"text": b"\xff"}, '"text":'),
        ({"files": [{"filename": "a\r\nX: y", "content": b""}]}, 'field "files" holds a line'),
        ({"files": [{"contentType": "a/b\r\nX: y", "content": b""}]}, "contentType"),
        ({"files": ["a.csv"]}, 'with "content"'),
    ],
)
def test_what_would_become_syntax_is_rejected(fields, words):
    with pytest.raises(Reject, match=words):
        compose(FROM_THE_RECORD, FIELDS | fields)


def test_a_replay_has_the_same_id_and_no_other_record_has():
    cases = [(b"1", b"a"), (b"1", b"a"), (b"2", b"a"), (b"1", b"b")]
    ids = [message_of(compose({}, after, position))["Message-ID"] for position, after in cases]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_a_payload_that_is_not_text_is_attached():
    message = message_of(compose({"sdk.record.format": "payload"}, b"\xff\n"))
    assert (message.is_attachment(), message.get_content()) == (True, b"\xff\n")
