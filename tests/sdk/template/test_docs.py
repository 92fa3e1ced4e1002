"""Runs the examples in docs/templates.md."""

import re
from pathlib import Path

import pytest

from headrace.record import Operation, Record
from headrace.template import Template, TemplateError
from headrace.template.functions import FUNCTIONS
from headrace.template.parser import MAX_DEPTH, MAX_LENGTH
from headrace.template.printf import MAX_WIDTH
from headrace.template.values import MAX_DIGITS
from headrace.values import from_json

PAGE = (Path(__file__).parents[3] / "docs" / "templates.md").read_text(encoding="utf-8")


def code_block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def examples(heading):
    """The first two cells of every row in the tables whose second column has this heading."""
    tables = re.findall(rf"^\| Template \| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    assert tables
    rows = [re.match(r"\| `(.*?)` \| `(.*?)` \|", row) for row in "".join(tables).splitlines()]
    return [(row[1].replace("\\|", "|"), row[2]) for row in rows]


@pytest.fixture
def record():
    shown = from_json(code_block("json"))
    return Record(
        shown["position"].encode(),
        Operation[shown["operation"].upper()],
        shown["metadata"],
        shown["key"].encode(),
        shown["before"],
        shown["after"],
    )


@pytest.mark.parametrize(("text", "output"), examples("Output"))
def test_output(record, text, output):
    assert Template(text).render(record) == output


@pytest.mark.parametrize(("text", "message"), examples("Error"))
def test_error(record, text, message):
    with pytest.raises(TemplateError, match=re.escape(message)):
        Template(text).render(record)


def test_python_example():
    exec(code_block("python"), {})


def test_every_function_is_shown():
    section = PAGE.partition("## Functions")[2].partition("### printf")[0]
    assert set(FUNCTIONS) <= set(re.findall(r"\w+", " ".join(re.findall("`.*?`", section))))


def test_limits_are_current():
    stated = re.findall(r"\| ([\d,]+)", PAGE.partition("## Limits")[2])
    assert stated == [f"{limit:,}" for limit in (MAX_LENGTH, MAX_DEPTH, MAX_WIDTH, MAX_DIGITS)]
