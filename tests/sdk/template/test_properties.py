from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from uuid import UUID

from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.batch import Batch
from headrace.errors import Reject
from headrace.record import Operation, Record
from headrace.template import Template, TemplateError
from headrace.template.functions import FUNCTIONS
from headrace.template.literals import quote

quick = settings(derandomize=True, deadline=None, max_examples=60)

AWKWARD = [
    *(None, True, 0, -1, 10**5000, 1.5, float("nan"), Decimal("sNaN"), Decimal("1e999999999")),
    *("", "%d", "é\ud800", b"\xff", b'{"a":1}', b"[" * 5000, [], [None], {"a": {}}),
    *(UUID(int=1), datetime(2024, 1, 2), object()),
]
FRAGMENTS = [
    *("{{", "}}", "{{- ", " -}}", "/*", "*/", "(", ")", "|", " ", "\n", '"', "`", "\\", ".", "-"),
    *("if ", "else", "{{end}}", "printf ", "eq ", "or ", "nil", ".Key", '"%s"', "1", "e", "_", "x"),
]
WHOLE_PARTS = [
    *("", "é\n", "{{ 1 }}", "{{ . }}", "{{ toJson . }}", "{{ .Key }}", "{{ .Key.Bytes }}"),
    *('{{ printf "%s" .Payload.After }}', "{{ toJson .Payload.After }}", "{{ .Key.a }}"),
    *("{{ toString .Payload.Before }}", "{{ .Metadata.a }}", "{{ .Operation }}"),
]

# `st.text` would spend seconds building its Unicode tables on a fresh checkout.
characters = (st.integers(0, 0xFF) | st.integers(0, 0x10FFFF)).map(chr)
data = st.sampled_from([None, b"", b"a\n", b"\xff", b'{"a":1}', {}, {"a": "\n"}, {"a": None}])
records = st.builds(
    Record,
    st.just(b"p"),
    st.sampled_from(Operation),
    st.sampled_from([{}, {"a": "b"}]),
    *[data] * 3,
)


@settings(quick, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | characters, max_size=8).map("".join))
def test_any_text_compiles_or_raises_template_error(text):
    for candidate in (text, "{{" + text + "}}"):
        with suppress(TemplateError):
            Template(candidate)


def test_functions_raise_only_template_error_whatever_the_values():
    calls = [f"printf `%{verb}` .Key.a" for verb in "vsqtdxfe"]
    for name, function in FUNCTIONS.items():
        count = len(function.parameters) + (function.rest is not None)
        calls.append(" ".join([name, *[".Key.a", ".Key.b", ".Key.b"][:count]]))
    for call in calls:
        template = Template("{{" + call + "}}")
        for a in AWKWARD:
            for b in AWKWARD if ".Key.b" in call else [None]:
                with suppress(TemplateError):
                    template.render(Record(b"p", key={"a": a, "b": b})).encode()


@quick
@given(st.binary())
def test_raw_data_comes_out_byte_for_byte(raw):
    template = Template('<{{ .Key }}{{ printf "%s%v" .Key .Key.Bytes }}{{ b64enc .Key | b64dec }}>')
    assert template.render_bytes(Record(b"p", key=raw)) == b"<" + raw * 4 + b">"


@quick
@given(
    st.binary() | st.lists(characters).map("".join).map(lambda text: text.encode(errors="ignore"))
)
def test_quoted_text_reads_back_as_a_literal(raw):
    literal = quote(raw.decode(errors="surrogateescape"))
    assert Template("{{" + literal + "}}").render_bytes(Record(b"p")) == raw


@quick
@given(st.integers(), st.integers(-1, 1), st.sampled_from([int, Decimal]))
def test_integers_compare_exactly(number, step, kind):
    number += 2**64
    template = Template(f"{{{{ print (lt .Key.n {number}) (eq .Key.n {number}) }}}}")
    output = template.render(Record(b"p", key={"n": kind(number + step)}))
    assert output == f"{step < 0} {step == 0}".lower()


@settings(quick, max_examples=250)
@given(st.lists(st.sampled_from(WHOLE_PARTS), max_size=3), st.lists(records, max_size=3))
def test_a_batch_renders_as_its_records_do(parts, records):
    template = Template("".join(parts))
    for render, render_each in [
        (template.render, template.render_each),
        (template.render_bytes, template.render_each_bytes),
    ]:
        outputs, reasons = [], {}
        for index, record in enumerate(records):
            try:
                outputs.append(render(record))
            except TemplateError as error:
                reasons[index] = f"template: {error}"
        try:
            result = render_each(Batch.of(records))
        except Reject as rejection:
            result = rejection.reasons
        assert result == (reasons or outputs)
