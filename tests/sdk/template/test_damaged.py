"""Templates from the whole grammar, sound or spoiled, fail only with their own errors."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given

from headrace import Batch, Operation, Record, Reject
from headrace.template import Template, TemplateError
from headrace.template.functions import FUNCTIONS
from tests.support.damage import briefly, chances, cuts, mutations, within_bounds

OPERANDS = [
    *(".", ".Key", ".Key.a", ".Position", ".Operation", ".Metadata", ".Metadata.a", ".Key.Bytes"),
    *(".Payload", ".Payload.After", ".Payload.After.a", ".Payload.After.b", ".Payload.Before"),
    *("0", "-1", "0x1f", "1.5", "1e400", "1e-400", "true", "nil", '""', '"a"', '"\\xff"', "`é`"),
    *('"%v"', '"%+08.3f"', '"%#x"', '"%q"', '"%e"', '"%5d"', '"{}"'),
]
PIECES = [*'(){}|"`\\.-%$ \n\0é', "{{", "}}", "{{ end }}", "{{ else }}", "9" * 30, "e", "/*"]
VALUES = [None, -1, 2**70, Decimal("1.10"), float("inf"), b"\xff", datetime(2024, 1, 2), [{}]]
RECORDS = [
    Record(b"\xff", Operation.DELETE, {"a": "b"}, b'{"a":"%d"}', b"\xff"),
    *(Record(b"p", key={"a": value}, after={"a": "é", "b": value}) for value in VALUES),
]


def expression(chance, depth):
    if not depth or chance.random() < 0.3:
        return chance.choice(OPERANDS)
    name, function = chance.choice(list(FUNCTIONS.items()))
    name = chance.choice([name] * 8 + ["printf", "and", "or"])
    count = len(function.parameters) + chance.randint(0, 2) * bool(function.rest)
    arguments = [expression(chance, depth - 1) for _ in range(count)]
    if arguments and chance.random() < 0.3:
        return f"({arguments.pop()} | {name} {' '.join(arguments)})"
    return f"({name} {' '.join(arguments)}){chance.choice(['', '', '', '.a'])}"


def source(chance):
    first, second = (expression(chance, 2) for _ in range(2))
    layouts = ["{{ %s }}{{/* %s */}}", "a {{- %s -}} b{{%s}}", "{{if %s}}{{%s}}{{else}}b{{end}}"]
    return chance.choice(layouts) % (first, second)


def renders_or_explains(text, records):
    try:
        template = Template(text)
    except TemplateError:
        return
    outputs = {}
    for index, record in enumerate(records):
        with suppress(TemplateError):
            outputs[index] = template.render(record)
    try:
        assert template.render_each(Batch.of(records)) == list(outputs.values())
    except Reject as rejection:
        assert set(rejection.reasons) == set(range(len(records))) - set(outputs)


@briefly
@given(chances)
def test_damaged_templates(chance):
    with within_bounds():
        for text in (source(chance) for _ in range(6)):
            for other in [text, *cuts(text, chance, 1), *mutations(text, chance, 3, PIECES)]:
                renders_or_explains(other, chance.sample(RECORDS, 3))


@pytest.mark.parametrize(
    ("start", "piece", "end"),
    [
        ("", "{{ if 1 }}", ""),
        ("{{ ", "(", " }}"),
        ("{{ .Key", "|not", " }}"),
        ("{{ .Key", ".a", " }}"),
        ("{{ ", "9", " }}"),
        ("{{ 0x", "f", " }}"),
        ("{{ 1e", "9", " }}"),
        ('{{ "', '\\"', " }}"),
        ('{{ printf "%', "9", 'd" 1 }}'),
        ('{{ printf "%.', "0", 'f" 1 }}'),
        ("{{ ", "x", " }}"),
    ],
)
def test_long_repetitions(start, piece, end):
    with within_bounds():
        renders_or_explains(start + piece * 5000 + end, RECORDS[:2])


def test_a_constant_that_is_not_text_rejects_each_record_once():
    with pytest.raises(Reject) as rejection:
        Template('{{ "\\xff" }}').render_each(Batch.of(RECORDS[:2]))
    assert list(rejection.value.reasons) == [0, 1]
