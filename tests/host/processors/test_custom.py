import textwrap

import pytest

from headrace import Batch, Rows
from headrace.record import SCHEMA_KEYS
from headrace_host.errors import PipelineError
from tests.support.processors import FILTERED, fates, record, step


def numbered(*numbers):
    return [record({"n": number}, b"%d" % number) for number in numbers]


@pytest.fixture
def custom(tmp_path):
    def make(body, **settings):
        source = f"from headrace import *\ndef f(it, **args):\n{textwrap.indent(body, '    ')}"
        (tmp_path / "mine.py").write_text(source)
        return step("custom.python", function=f"{tmp_path}/mine.py:f", **settings)

    return make


def test_a_record_is_changed_filtered_or_rejected(custom):
    body = "it.after['n'] = int(args['top']) // it.after['n']\nreturn it.after['n'] != 6 and it"
    assert fates(custom(body, **{"args.top": 6}), numbered(0, 1, 2)) == [
        "ZeroDivisionError: division by zero (mine.py:3)",
        FILTERED,
        record({"n": 3}, b"2"),
    ]


def test_a_batch_that_fails_is_narrowed_down_to_the_records_at_fault(custom):
    body = (
        "if b'5' in it.positions: raise Reject({it.positions.index(b'5'): 'five'})\n"
        "return [r for r in it if 6 // r.after['n'] != 3]"
    )
    one, zero, two, five, three = fates(custom(body, batch=True), numbered(1, 0, 2, 5, 3))
    assert ([one, three], two, five) == (numbered(1, 3), FILTERED, "five")
    assert zero.startswith("ZeroDivisionError")


def test_a_function_cannot_pass_raw_data_off_as_avro(custom):
    copying = custom("it.metadata |= it.after\nreturn it")
    headers = {"mine": "kept", **dict.fromkeys(SCHEMA_KEYS, "1")}
    (result,) = fates(copying, [record(headers)])
    assert result.metadata["mine"] == "kept" and SCHEMA_KEYS.isdisjoint(result.metadata)


@pytest.mark.parametrize("by_column", [False, True])
def test_the_function_gets_a_copy(custom, by_column):
    batch = Batch.of([record({"n": {"deep": [1]}})])
    batch.afters = Rows.of(batch.afters) if by_column else batch.afters
    changing = custom("it.after['n']['deep'].append(2)\nreturn it")
    assert fates(changing, batch)[0].after == {"n": {"deep": [1, 2]}}
    assert batch[0].after == {"n": {"deep": [1]}}


@pytest.mark.parametrize(
    ("body", "batch", "problem", "fatal"),
    [
        ("pass", False, "returned NoneType", True),
        ("pass", True, "must return a Batch", True),
        ("return Record(b'other')", False, "changed a record's position", True),
        ("return list(it)[::-1]", True, "reordered", True),
        ("it.keys.pop()\nreturn it", True, "unequal lengths", True),
        ("it.operation = 9\nreturn it", False, "not an Operation", True),
        ("raise Reject({9: 'no'})", True, "not in its batch", True),
        ("raise SystemExit", False, "SystemExit", True),
        ("raise Fatal('never')", True, "never", True),
        ("raise Retry('later')", False, "later", False),
        ("raise ConnectionError('down')", True, "ConnectionError: down", False),
    ],
)
def test_what_is_no_fault_of_a_record_rejects_none(custom, body, batch, problem, fatal):
    with pytest.raises(PipelineError, match=f'processor "p": .*{problem}') as raised:
        fates(custom(body, batch=batch), numbered(1, 2))
    assert raised.value.fatal is fatal
