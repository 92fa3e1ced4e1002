"""Rendering one record. The plainest use of each function is in the docs, which are tested too."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from headrace.record import Operation, Record
from headrace.template import Template, TemplateError


def render(text, value=None):
    """`$v` stands for a field that holds the value, and `$no` for one that is missing."""
    text = text.replace("$v", ".Key.v").replace("$no", ".Key.no")
    record = Record(b"p", Operation.DELETE, {"a": "b"}, {"v": value}, b"\xffraw")
    return Template(text).render(record)


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("a \n{{- 1 -}}\t b", "a1b"),
        ("a {{-1}} b", "a -1 b"),
        ("a\xa0{{- 1 }}", "a\xa01"),
        ("a {{/* }} */}} b", "a  b"),
        ('{{ "}}" }}', "}}"),
        ("{{ `a\\n\r\n` }}", "a\\n\n"),
        (r'{{ "\t\"\101\xc3\xa9\U0001F600" }}', '\t"Aé😀'),
        ("{{ print 010 0b11 0o7 -0xF 1_000 .5 }}", "8 3 7 -15 1000 0.5"),
        ("{{\nprint\n1\n}}", "1"),
        ("{{ if 1 }}{{ if 0 }}a{{ else }}b{{ end }}c{{ else }}d{{ end }}", "bc"),
        ("{{ if 0 }}a{{ else if 0 }}b{{ end }}", ""),
        ("{{ if 1 }}if{{ else }}else{{ end }}end", "ifend"),
        ("{{ .Operation.String }} {{ toJson .Operation }}", 'delete "delete"'),
        (
            "{{ eq .Operation 3 }} {{ eq `delete` .Operation }} {{ eq .Operation 1 }}",
            "true true false",
        ),
        ("{{ .Key.Bytes }}", '{"v":null}'),
        ("{{ .Payload }}", '{"before":"/3Jhdw==","after":null}'),
        (
            "{{ . }}",
            '{"position":"cA==","operation":"delete","metadata":{"a":"b"},"key":{"v":null},'
            '"payload":{"before":"/3Jhdw==","after":null}}',
        ),
        ('[{{ index .Metadata "no" }}{{ "no" | index .Metadata }}]', "[]"),
        ("{{ toJson .Payload.After }} {{ toJson $v }}", "null null"),
        ('{{ .Payload.After.a.b | default "d" }} {{ index $no 0 "a" | empty }}', "d true"),
        (
            '{{ eq $no "" }} {{ eq $no 0 }} {{ eq $no nil }} {{ eq .Key nil }}',
            "false false true false",
        ),
        ("{{ or 0 2 (len $no) }} {{ and 1 0 (len $no) }} {{ and 1 2 }}", "2 0 2"),
        ('{{ ternary "a" "b" $no }} {{ hasKey .Payload.After "a" }}', "b false"),
        ("{{ .Payload.Before | b64enc | b64dec | upper | b64enc }}", "/1JBVw=="),
        ("{{ quote .Payload.Before 1 }}", '"\\xffraw" "1"'),
        ('{{ upper "straße" }} {{ lower "İΑΣ" }}', "STRAßE iασ"),  # noqa: RUF001
        ('{{ trim "\\u00a0 a\\x1f\\n" }}', "a\x1f"),
        ('{{ int "-010.9" }} {{ int true }}', "-10 1"),
    ],
)
def test_output(text, output):
    assert render(text) == output


@pytest.mark.parametrize(
    ("text", "value", "output"),
    [
        ("{{ $v }}", 2**70, "1180591620717411303424"),
        ("{{ $v }}", Decimal("0.10"), "0.10"),
        ("{{ $v }}", datetime(2024, 1, 2, tzinfo=UTC), "2024-01-02T00:00:00Z"),
        ("{{ $v }}", float("nan"), "NaN"),
        ("{{ $v }}", "é".encode(), "é"),
        ("{{ $v.a.b }}", b' {"a": {"b": 1.50}}', "1.50"),
        ("{{ eq $v 9007199254740993 }}", 2**53, "false"),
        ("{{ eq $v 9007199254740993 }}", float(2**53), "false"),
        ("{{ gt $v 18446744073709551615 }}", 2**64, "true"),
        ("{{ eq $v 0.1 }}", Decimal("0.10"), "true"),
        ("{{ eq $v 0.10 }}", 0.1, "true"),
        ("{{ lt $v 0.10000000000000000000000000000000001 }}", Decimal("0.1"), "true"),
        ("{{ eq $v $v }}", Decimal("sNaN"), "false"),
        ('{{ eq $v "00000000-0000-0000-0000-000000000001" }}', UUID(int=1), "true"),
        ('{{ ge $v "b" }}', b"b", "true"),
        ("{{ le $v $v }}", datetime(2024, 1, 2), "true"),
        ("{{ index $v -1 | empty }}", [1], "true"),
        ("{{ empty $v }}", Decimal("0.0"), "true"),
    ],
)
def test_values(text, value, output):
    assert render(text, value) == output


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        ("a{{ $no }}", 0, "column 5: `.Key.no` is missing"),
        ("{{ print 1 $v }}", None, "`.Key.v` is null"),
        ("{{ $no | lower }}", 0, "`.Key.no` is missing"),
        ("{{ .Metadata.no }}", 0, "`.Metadata.no` is missing"),
        ("{{ .Payload.After.Bytes }}", 0, "`.Payload.After.Bytes` is null"),
        ("{{ coalesce $no $v }}", "", "`coalesce .Key.no .Key.v` is null"),
        ("{{ gt $no 1 }}", 0, "`.Key.no` is missing"),
        ("{{ $v.a }}", "secret", "`.Key.v.a` looks for a field in text"),
        ("{{ if $v.a }}{{ end }}", b"secret", "in raw data that is not a JSON object"),
        ("{{ index $v 0 }}", "secret", "cannot index text with a number"),
        ("{{ eq $v 1 }}", "secret", "`eq .Key.v 1` cannot compare text with a number"),
        ("{{ eq $v 1 }}", True, "cannot compare a boolean with a number"),
        ("{{ eq $v $v }}", ["secret"], "cannot compare a list with a list"),
        ("{{ lt $v true }}", False, "cannot order booleans"),
        ("{{ lt $v 1 }}", float("nan"), "cannot order NaN"),
        ('{{ lt $v "2025" }}', datetime(2024, 1, 2), "cannot compare a datetime with text"),
        ("{{ lt $v.a $v.b }}", {"a": datetime.min, "b": datetime.now(UTC)}, "cannot order a"),
        ("{{ len $v }}", 1, "`.Key.v` is a number, which has no length"),
        ("{{ ternary 1 2 $v }}", "secret", "`.Key.v` is text, not a boolean"),
        ("{{ int $v }}", "secret", "needs text that is a decimal number"),
        ("{{ int $v }}", [], "cannot make an integer of a list"),
        ("{{ int $v }}", float("inf"), "needs a finite number"),
        ("{{ int $v }}", Decimal("1e999999999"), "at most 4,000 digits"),
        ("{{ fromJson $v }}", "secret", "`.Key.v` is not valid JSON"),
        ("{{ $v }}", object(), "`.Key.v` has no JSON form"),
        ("{{ $v }}", "secret\ud800", "`.Key.v` is not valid Unicode"),
        ("{{ $v }}{{ .Payload.Before }}", "é", "`.Payload.Before` is not UTF-8"),
    ],
)
def test_errors_name_the_expression_and_not_the_value(text, value, message):
    with pytest.raises(TemplateError) as caught:
        render(text, value)
    assert message in str(caught.value)
    assert "secret" not in str(caught.value)
