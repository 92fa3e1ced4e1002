import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_host.pipelines import Window, load
from headrace_host.pipelines.variables import expand

LISTED = """\
pipelines:
  - id: one
    connectors:
      - id: in
        type: source
        plugin: builtin:file
        settings:
          path: a.csv
      - id: out
        type: destination
        plugin: log
"""
KEYED = """\
pipelines:
  one:
    connectors:
      in:
        type: source
        plugin: builtin:file
        settings:
          path: a.csv
      out:
        type: destination
        plugin: log
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        path = (tmp_path / "p.yml").relative_to(tmp_path)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return read


def outline(loaded):
    assert not loaded.problems
    return [
        (p.id, [(c.id, c.role, c.plugin, c.settings) for c in p.connectors])
        for p in loaded.pipelines
    ]


@pytest.mark.parametrize(
    "content",
    [
        LISTED,
        KEYED,
        f"version: 2.2\n{LISTED}",
        f"version: '2'\n{LISTED}",
        f"version: 2.9\n{LISTED}",
        f"version: 1.1\n{KEYED}",
        f"---\n# A title\n\n{LISTED}\n---\n",
        codecs.BOM_UTF8 + LISTED.replace("\n", "\r\n").encode(),
        LISTED.encode("utf-16"),
        LISTED.replace("type: source", "type: Source"),
        "x-base: &base {path: a.csv}\n" + LISTED.replace("path: a.csv", "<<: [*base, *base]"),
    ],
)
def test_every_spelling_gives_the_same_pipeline(read, content):
    connectors = [
        ("in", "source", "builtin:file", {"path": "a.csv"}),
        ("out", "destination", "log", {}),
    ]
    assert outline(read(content)) == [("one", connectors)]


@pytest.mark.parametrize("text", ["no", "010", "1.10", "1e3", "0x1F", "2027-01-02", "1:30", "True"])
def test_settings_keep_the_text_that_was_typed(read, text):
    assert read(LISTED.replace("a.csv", text)).pipelines[0].sources[0].settings == {"path": text}


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("pipelines:", "version: 3\npipelines:", 'p.yml:1: version "3" is not known'),
        ("pipelines:", "version: 1.1\npipelines:", "p.yml:2: in version 1.1, pipelines are keyed"),
        ("pipelines:", "My pipeline\npipelines:", "p.yml:2: not valid YAML"),
        ("settings:", "setings:", 'p.yml:7: "setings" is not a field of a connector; did you mean'),
        (
            "          path",
            "        path",
            'p.yml:8: "path" is not a field of a connector; is its indent',
        ),
        ("          path", "\tpath", "p.yml:8: not valid YAML: a tab"),
        ("a.csv", "[a, b]", 'p.yml:8: "path" must be text'),
        ("a.csv", "{{ .Key }}", 'p.yml:8: "path" must be text'),
        ("a.csv", "!secret", 'p.yml:8: "path" starts with !'),
        (
            "a.csv",
            "${NOT_SET_ANYWHERE}",
            'p.yml:8: "path": the environment variable NOT_SET_ANYWHERE',
        ),
        ("a.csv", "a\n          path: b", 'p.yml:9: "path" is already given at p.yml:8'),
        ("a.csv", "[" * 5000, "p.yml: the YAML is nested too deeply"),
        ("a.csv", "x" * 2**20, "p.yml: a pipeline file may have at most 1 MiB"),
        ("id: out", "id: in", 'p.yml:9: the connector id "in" is taken'),
        ("id: one", "id: a/b", 'p.yml:2: the id "a/b" must be'),
        ("type: source", "type: sauce", 'p.yml:5: "type" must be source or destination'),
        ("type: source", "type: destination", 'p.yml:2: pipeline "one" needs a source'),
        ("        plugin: log\n", "", 'p.yml:9: a connector has no "plugin"'),
        ("  - id: one", "    id: one", "p.yml:1: start a pipeline with a dash"),
        ("    connectors:", "    processors: [{id: p}]\n    connectors:", "p.yml:3: processor "),
    ],
    ids=lambda value: value[:20],
)
def test_problems_name_the_file_and_line(read, old, new, problem):
    loaded = read(LISTED.replace(old, new))
    assert not loaded.pipelines
    assert loaded.problems[0].startswith(problem)


def test_a_bad_document_costs_only_its_own_pipelines(read):
    loaded = read(f"{LISTED}---\nversion: 9\n{LISTED}---\n{KEYED.replace('one', 'two')}")
    assert [pipeline.id for pipeline in loaded.pipelines] == ["one", "two"]
    assert len(loaded.problems) == 1


def test_pipelines_that_share_an_id_are_both_refused(tmp_path):
    for name, content in {
        "a.yml": LISTED,
        "b.YAML": KEYED,
        "c.yml": LISTED.replace("one", "two"),
    }.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "notes.txt").write_text("not a pipeline")
    loaded = load(tmp_path)
    assert [pipeline.id for pipeline in loaded.pipelines] == ["two"]
    assert loaded.problems == [
        f'{tmp_path}/b.YAML:2: the pipeline id "one" is also used at {tmp_path}/a.yml:2'
    ]


@pytest.mark.parametrize(
    ("block", "window"),
    [
        ("", None),
        ("{window-size: 0}", Window(0, 0)),
        ("{window-size: 5, window-nack-threshold: 2}", Window(5, 2)),
    ],
)
def test_dead_letter_queue(read, block, window):
    queue = read(f"{LISTED}    dead-letter-queue: {block}\n").pipelines[0].dead_letters
    assert (queue.connector.plugin, queue.connector.settings["level"]) == ("builtin:log", "warn")
    assert queue.window == window


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("${A}/$A", "$B/$B"),
        ("${EMPTY}", ""),
        ("${EMPTY:-x} ${UNSET:-} ${A:-x}", "x  $B"),
        ("$$A $${A} 5$ $1", "$A ${A} 5$ $1"),
    ],
)
def test_variables(text, expanded):
    assert expand(text, {"A": "$B", "EMPTY": ""}) == expanded


def test_an_unescaped_dollar_does_not_give_a_password_away():
    with pytest.raises(ValueError, match=r"write \$\$") as raised:
        expand("pa$sword", {})
    assert "sword" not in str(raised.value)


@given(st.text("$A{}:- "))
def test_doubling_dollars_protects_any_text(text):
    assert expand(text.replace("$", "$$"), {}) == text


@given(
    st.integers(0, len(LISTED)), st.integers(0, 8), st.text(" \n\t:-{}[]&*!|>'\"#$?<a", max_size=6)
)
def test_any_edit_gives_pipelines_or_a_problem(read, at, cut, insert):
    loaded = read(LISTED[:at] + insert + LISTED[at + cut :])
    assert loaded.pipelines or all(problem.startswith("p.yml") for problem in loaded.problems)
