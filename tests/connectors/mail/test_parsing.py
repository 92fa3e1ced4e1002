from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.values import to_json
from headrace_mail.source.parsing import parse

NESTED = b"""From: =?utf-8?q?Doe=2C_Jo?= <jo@example.test>
To: a@example.test, "B, b" <b@example.test>
To: Team: c@example.test;
Date: Mon, 4 Jan 2027 10:00:00 +0530
Message-ID: <1@example.test>
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=inner

--inner
Content-Type: text/plain; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

caf=E9
--inner
Content-Type: text/html; charset=utf-8

<p>caf\xc3\xa9</p>
--inner--
--outer
Content-Type: image/png
Content-Disposition: inline; filename*=utf-8''%C3%BC.png
Content-ID: <logo>
Content-Transfer-Encoding: base64

AP8=
--outer
Content-Type: text/csv; name="=?utf-8?b?w6QuY3N2?="

1,\xff
--outer
Content-Type: message/rfc822

Subject: inner

Not the outer text
--outer--
""".replace(b"\n", b"\r\n")


def test_a_nested_message():
    fields = parse(NESTED)
    assert fields["from"] == [{"name": "Doe, Jo", "address": "jo@example.test"}]
    assert [(to["name"], to["address"][0]) for to in fields["to"]] == [
        ("", "a"),
        ("B, b", "b"),
        ("", "c"),
    ]
    assert fields["date"] == datetime(2027, 1, 4, 4, 30, tzinfo=UTC)
    assert (fields["messageId"], fields["subject"]) == ("<1@example.test>", None)
    assert (fields["text"], fields["html"], fields["defects"]) == ("café", "<p>café</p>", [])
    assert [tuple(file.values()) for file in fields["attachments"]] == [
        ("ü.png", "image/png", "<logo>", True, b"\0\xff"),
        ("ä.csv", "text/csv", None, False, b"1,\xff"),
        (None, "message/rfc822", None, False, b"Subject: inner\r\n\r\nNot the outer text"),
    ]


@pytest.mark.parametrize(
    ("header", "text"),
    [
        (b"=?utf-8?b?ww==?=\r\n =?UTF-8?b?qQ?= and =?iso-8859-1?q?=E9?=", "é and é"),
        (b"two\r\n\tlines", "two\tlines"),
        (b"caf\xc3\xa9", "café"),
        (b"caf\xe9", "café"),
        (b"=?no-such?q?caf=C3=A9?=", "café"),
        (b"=?utf-8?b?A?= =?", "=?utf-8?b?A?= =?"),
    ],
)
def test_headers(header, text):
    assert parse(b"Subject: " + header + b"\r\n\r\n")["subject"] == text


@pytest.mark.parametrize(
    ("raw", "text", "defect"),
    [
        (b"Content-Type: text/plain; charset=utf-8\r\n\r\na\xff", "a\ufffd", "CharsetError"),
        (b"Content-Type: multipart/mixed\r\n\r\nhi", "hi", "NoBoundaryInMultipartDefect"),
        (b"Content-Transfer-Encoding: base64\r\n\r\naGk", "hi", "InvalidBase64PaddingDefect"),
        (b"Content-Type: message/rfc822\r\n\r\n" * 2000, None, "RecursionError"),
    ],
    ids=["charset", "boundary", "base64", "depth"],
)
def test_defects_are_named(raw, text, defect):
    fields = parse(raw := b"Subject: kept\r\n" + raw)
    assert (fields["subject"], fields["text"], fields["raw"]) == ("kept", text, raw)
    assert defect in fields["defects"]


SPLICES = [
    b"(" * 2000,
    b"=?utf-7?q?+2AA-?=",
    b"; charset=utf-7",
    b"\r\nDate: 1 Jan 99999 0:0",
    b"*=''",
]


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(NESTED)), st.integers(0, 9), st.binary() | st.sampled_from(SPLICES)
        )
    )
)
def test_any_damage_gives_the_same_fields_and_keeps_the_bytes(edits):
    raw = NESTED
    for start, length, insert in edits:
        raw = raw[:start] + insert + raw[start + length :]
    fields = parse(raw)
    assert (list(fields), fields["raw"]) == (list(parse(b"")), raw)
    assert to_json(fields)
