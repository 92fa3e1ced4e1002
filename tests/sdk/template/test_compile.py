"""What is refused before any record arrives."""

import pickle

import pytest

from headrace.record import Record
from headrace.template import Template, TemplateError
from headrace.template.parser import MAX_DEPTH, MAX_LENGTH

REFUSED = {
    "a {{ .Key": "column 3: `{{` has no matching `}}`",
    "a\n b {{ nope }}": "line 2, column 7: `nope` is not a supported function: use one of and,",
    "{{ }}": "column 4: `}}` is where a value should be",
    "{{ .Key | }}": "column 11: `}}` is where a value should be",
    "{{/* a }}": "column 1: `{{` starts a comment that does not end",
    "{{/* a */ .Key }}": "column 1: `{{` starts a comment that does not end",
    '{{ "a }}': 'column 4: `"` starts a string that does not end',
    '{{ "\\q" }}': 'column 4: `"\\q"` has a backslash',
    '{{ "\\ud800" }}': 'column 4: `"\\ud800"` has a backslash',
    "{{ 'a' }}": "column 4: `'` is not supported: write strings in double quotes",
    "{{ 1x }}": "column 4: `1x` is not a valid number",
    "{{ 09 }}": "column 4: `09` is not a valid number",
    "{{ (.Key }}": "column 4: `(` has no matching `)`",
    "{{ .Key) }}": "column 8: `)` is where `}}` should be",
    "{{ (.Key). }}": "column 10: `.` needs a field name",
    '{{ lower"A" }}': 'column 9: `"` needs a space before it',
    "{{ .Key == 1 }}": "column 9: `=` is not an operator",
    '{{ .Metadata["a"] }}': "column 13: `[` is not expected here: for a key or a list item, use",
    "{{ .Key.my-id }}": "column 11: `-` is not expected here: for a name that contains it, use",
    "{{ .Key 1 }}": "column 4: `.Key` is not a function",
    "{{ 1 | .Key }}": "column 8: `.Key` is not a function",
    "{{ (print) 1 }}": "column 5: `print` is not a function",
    "\udcff": "character 1 is not valid Unicode",
    # Control structures
    "{{ $x := 1 }}": "column 4: `$` starts a variable",
    "{{ range $x := .Key }}{{ end }}": "column 4: `range` is not supported",
    "{{ with .Key }}{{ end }}": "column 4: `with` is not supported",
    "{{ if 1 }}{{ else with 1 }}{{ end }}": "column 19: `with` is not supported",
    '{{ define "a" }}{{ end }}': "column 4: `define` is not supported",
    '{{ template "a" }}': "column 4: `template` is not supported",
    "{{ if .Key }}a": "column 4: `if` has no matching `{{ end }}`",
    "{{ if 1 }}{{ else }}{{ else }}{{ end }}": "column 24: `else` comes after the final `else`",
    "{{ end }}": "column 4: `end` has no matching `if`",
    # Names
    "{{ .Key | tojson }}": "column 11: `tojson` is not a supported function: did you mean `toJson`",
    "{{ if false }}{{ lowr 1 }}{{ end }}": "column 18: `lowr` is not a supported function",
    "{{ .Payload.after.id }}": (
        "column 4: `.Payload.after.id` is not a field of a record: did you mean `.Payload.After`?"
    ),
    "{{ (.Payload).after }}": "column 4: `(.Payload).after` is not a field of a record",
    "{{ .id }}": "column 4: `.id` is not a field of a record: use one of .Key, .Metadata,",
    "{{ .Key.Bytes.a }}": "column 4: `.Key.Bytes.a` is not a field of a record",
    "{{ .Metadata.a.b }}": (
        "column 4: `.Metadata.a.b` looks for a field in text: for a key with dots, "
        'use `index .Metadata "a.b"`'
    ),
    '{{ ne "Create" .Operation }}': 'column 7: `"Create"` is not an operation: did you mean',
    # Arguments
    "{{ lower }}": "column 4: `lower` takes 1 argument, and is given 0",
    "{{ .Key | trimPrefix 1 2 }}": "column 11: `trimPrefix` takes 2 arguments, and is given 3",
    "{{ eq .Key }}": "column 4: `eq` takes at least 2 arguments, and is given 1",
    "{{ or }}": "column 4: `or` takes at least 1 argument, and is given 0",
    "{{ contains nil .Key }}": "column 13: `nil` is null",
    '{{ lt 1 "a" }}': 'column 4: `lt 1 "a"` cannot compare a number with text',
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=ascii)
def test_refused(text, message):
    with pytest.raises(TemplateError) as caught:
        Template(text)
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    "nest",
    [
        lambda depth: "{{" + "(" * depth + ".Key" + ")" * depth + "}}",
        lambda depth: "{{" + "(or " * depth + ".Key" + ")" * depth + "}}",
        lambda depth: "{{ .Key" + "|lower" * depth + "}}",
        lambda depth: "{{if 1}}" * depth + "k" + "{{end}}" * depth,
    ],
)
def test_nesting_limit(nest):
    assert Template(nest(MAX_DEPTH)).render(Record(b"1", key=b"k")) == "k"
    for depth in (MAX_DEPTH + 1, 4_000):
        with pytest.raises(TemplateError, match="nested too deeply") as caught:
            Template(nest(depth))
        assert len(str(caught.value)) < 200


def test_else_if_does_not_nest():
    branches = "".join(f"{{{{ else if eq .Key.id {n} }}}}{n}" for n in range(200))
    template = Template("{{ if false }}" + branches + "{{ end }}")
    assert template.render(Record(b"1", key={"id": 199})) == "199"


def test_length_limit():
    assert Template("a" * MAX_LENGTH).constant == "a" * MAX_LENGTH
    with pytest.raises(TemplateError, match="the limit is 65,536"):
        Template("a" * (MAX_LENGTH + 1))


@pytest.mark.parametrize(
    ("text", "constant"),
    [
        ("", ""),
        ("users }}", "users }}"),
        ('{{ if true }}{{ upper "a" }}{{ end }}', "A"),
        ("{{ .Operation }}", None),
        ("{{ if .Metadata.a }}b{{ end }}", None),
        ("{{ . }}", None),
        ('{{ "\\xff" }}', None),
    ],
)
def test_constant(text, constant):
    assert Template(text).constant == constant


def test_a_template_is_a_value():
    template = Template("{{ .Key }}")
    assert str(template) == template.text == "{{ .Key }}"
    assert len({template, Template("{{ .Key }}"), Template("{{.Key}}")}) == 2
    assert template != "{{ .Key }}"
    assert pickle.loads(pickle.dumps(template)).render(Record(b"1", key=b"k")) == "k"
