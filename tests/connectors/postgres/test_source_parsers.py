"""The parsers, against writers that follow PostgreSQL's documentation. No server is needed."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError
from headrace_postgres.connection import check_url
from headrace_postgres.source import pgoutput
from headrace_postgres.source.pgoutput import UNCHANGED
from headrace_postgres.source.snapshot import split_columns, unescape
from headrace_postgres.source.values import array_parser
from headrace_postgres.source.views import View

texts = st.text('Ntnu\\\t\n\r\b{}," é', max_size=6) | st.just("NULL") | st.just("x" * 300)


def tables_of(cells):
    return st.integers(1, 4).flatmap(
        lambda width: st.lists(st.tuples(*[cells] * width), min_size=1, max_size=4)
    )


def framed(message):
    return b"w" + bytes(24) + message


def spell_tuple(kind, row):
    def cell(value):
        if isinstance(value, str):
            return b"t" + len(value.encode()).to_bytes(4) + value.encode()
        return b"n" if value is None else b"u"

    return kind + len(row).to_bytes(2) + b"".join(map(cell, row))


@given(tables_of(texts | st.sampled_from([None, UNCHANGED])))
def test_tuples(rows):
    messages = [
        framed(b"U\0\0\0\1" + spell_tuple(b"O", row) + spell_tuple(b"N", row[::-1])) for row in rows
    ]
    old, new = pgoutput.tuples(messages, len(rows[0]), 2)
    assert list(zip(*map(pgoutput.texts, old), strict=True)) == rows
    assert new == old[::-1]


@given(st.lists(st.tuples(texts, st.integers(0, 2**32 - 1), st.booleans()), max_size=4))
def test_relations(columns):
    message = b"R\0\0\1\0public\0t\0d" + len(columns).to_bytes(2)
    for name, type_oid, flagged in columns:
        message += bytes([flagged]) + name.encode() + struct.pack(">xIi", type_oid, -1)
    assert pgoutput.relation(framed(message)) == (256, "d", columns)


@given(tables_of(st.none() | texts))
def test_copy_text(rows):
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\b": "\\b"})
    cells = [["\\N" if v is None else v.translate(escapes) for v in row] for row in rows]
    lines = [("\t".join(row) + "\n").encode() for row in cells]
    assert list(zip(*map(unescape, split_columns(lines, len(rows[0]))), strict=True)) == rows


@given(st.recursive(st.lists(st.none() | texts), st.lists, max_leaves=4))
def test_arrays(array):
    def spell(value):
        if isinstance(value, list):
            return "{" + ",".join(map(spell, value)) + "}"
        if value is None or (value.isalpha() and value != "NULL"):
            return value or "NULL"
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    assert array_parser(str, ",")(spell(array)) == array


def test_a_view_knows_its_transactions_when_their_ids_wrap_around():
    view = View(lsn=100, next_xid=2**32 + 5, running=[2**32 - 2])
    assert [view.shows(xid, 99) for xid in (2**32 - 3, 2**32 - 2, 4, 5)] == [
        True,
        False,
        True,
        False,
    ]
    assert not view.shows(4, 100)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hush@hush@localhost/db",
        "postgres://me:hush/hush@localhost/db",
        "postgres://me:hush%ff@localhost/db",
        "postgres://me:hush@local..host/db",
        "hush",
    ],
)
def test_a_bad_url_is_refused_before_an_error_can_quote_its_password(url):
    with pytest.raises(ConfigError) as raised:
        check_url(url)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["postgres://me:a%40b@one:1,[::1]/db", "host=/run/a@b..c,@abstract", "postgres:///db"]
)
def test_unusual_urls_pass(url):
    check_url(url)
