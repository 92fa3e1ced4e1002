from decimal import Decimal

import pytest

from headrace.record import Operation, Record
from headrace.template import Template, TemplateError


def printf(layout, value):
    return Template(f"{{{{ printf `{layout}` .Key.v }}}}").render(Record(b"1", key={"v": value}))


@pytest.mark.parametrize(
    ("layout", "value", "output"),
    [
        # As in Go
        ("%d%%", 5, "5%"),
        ("%+05d", 42, "+0042"),
        ("%-05d|", -42, "-42  |"),
        ("% d", 42, " 42"),
        ("%06.3d", 42, "   042"),
        ("%.0d", 0, ""),
        ("%#06x", 255, "0x0000ff"),
        ("%#o", 8, "010"),
        ("%b", -5, "-101"),
        ("%X", "hi\n", "68690A"),
        ("%# x", b"hi", "0x68 0x69"),
        ("%5.2s", "héllo", "   hé"),
        ("%05s", "a", "0000a"),
        ("%q", 'é"\n\x00\u200b', r'"é\"\n\x00\u200b"'),
        ("%+q", "é😀", r'"\u00e9\U0001f600"'),
        ("%6t", True, "  true"),
        ("%+v", 1, "1"),
        ("%06v", -1.5, "-001.5"),
        ("%v", False, "false"),
        ("%f", 1.5, "1.500000"),
        ("%08.2f", -2.675, "-0002.67"),
        ("%.1e", 1250.5, "1.3e+03"),
        ("%E", 0.0, "0.000000E+00"),
        ("%s", Operation.UPDATE, "update"),
        ("%v", Operation.UPDATE, "update"),
        ("%d", Operation.UPDATE, "2"),
        # Beyond Go
        ("%d", 7.0, "7"),
        ("%d", 2**70, "1180591620717411303424"),
        ("%.1f", 2**53 + 1, "9007199254740993.0"),
        ("%.1f", Decimal("1" * 40), "1" * 40 + ".0"),
        ("%s", {"a": [1]}, '{"a":[1]}'),
    ],
)
def test_output(layout, value, output):
    assert printf(layout, value) == output


@pytest.mark.parametrize(
    ("layout", "value", "message"),
    [
        ("%s", 1, "cannot format a number with %s"),
        ("%q", True, "cannot format a boolean with %q"),
        ("%d", "1", "cannot format text with %d"),
        ("%d", True, "cannot format a boolean with %d"),
        ("%d", 1.5, "cannot format a fraction with %d"),
        ("%t", 1, "cannot format a number with %t"),
        ("%f", b"1", "cannot format raw data with %f"),
        ("%.2v", 1.5, "use %f"),
        ("%f", Decimal("1e999999999"), "at most 4,000 digits"),
        ("%v", None, "`.Key.v` is null"),
    ],
)
def test_a_verb_must_fit_its_value(layout, value, message):
    with pytest.raises(TemplateError, match=message):
        printf(layout, value)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("%z", "unsupported verb `%z`"),
        ("%s%", "unsupported verb `%`"),
        ("%*d", r"unsupported verb `%\*`"),
        ("%[1]d", r"unsupported verb `%\[`"),
        ("%#v", "the flag # works only with"),
        ("%s %s", "has 2 verbs, and is given 1 value"),
        ("none", "has 0 verbs, and is given 1 value"),
        ("%1001d", "over the limit of 1,000"),
        pytest.param(f"%.{'9' * 5000}f", "over the limit of 1,000", id="huge"),
    ],
)
def test_a_literal_format_is_checked_when_compiling(layout, message):
    with pytest.raises(TemplateError, match=f"column 4: .*{message}"):
        Template(f"{{{{ printf `{layout}` .Key }}}}")


def test_a_format_from_the_record_is_checked_without_being_quoted():
    template = Template("{{ printf .Key 7 }}")
    assert template.render(Record(b"1", key=b"%03d")) == "007"
    with pytest.raises(TemplateError, match="has a format that is invalid") as caught:
        template.render(Record(b"1", key=b"%123z"))
    assert "123" not in str(caught.value)
