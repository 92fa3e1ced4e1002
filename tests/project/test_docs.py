"""The examples in the docs run, and their links lead somewhere."""

import dbm.dumb
import os
import re
import sys
from pathlib import Path

import pytest

import headrace
from tests.support.docs import blocks
from tests.support.host import query

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("connectors/*/README.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]


def run_example(workspace, page, *options, **popen):
    (workspace.folder / "pipeline.yml").write_text(blocks(page, "yaml")[0])
    return workspace.run(*options, **popen)


def test_the_readme_pipeline(workspace):
    (workspace.folder / "orders.csv").write_text("id,total\n1,9.90\n")
    run_example(workspace, "README.md")
    assert query(workspace.folder / "shop.db", "SELECT * FROM orders") == [("1", "9.90")]


def test_the_pipeline_with_dead_letters(workspace):
    (workspace.folder / "events.jsonl").write_text('{"a":1}\nbroken\n')
    assert "1 written, 1 rejected" in run_example(
        workspace, "docs/pipelines.md", "--until-idle=0.5"
    )


def test_the_pipeline_with_processors(workspace):
    (workspace.folder / "orders.py").write_text(blocks("docs/processors.md", "python")[0])
    order = '{"status":"%s","price":1.10,"quantity":%d,"card":"x"}\n'
    orders = [("new", 1), ("paid", 0), ("paid", 3)]
    (workspace.folder / "orders.jsonl").write_text("".join(order % values for values in orders))
    assert "1 written, 0 rejected, 2 filtered" in run_example(workspace, "docs/processors.md")
    paid = (workspace.folder / "paid.jsonl").read_text()
    assert paid == '{"status":"paid","price":1.10,"quantity":3,"total":3.30}\n'


def test_the_generator_pipeline(workspace):
    assert run_example(workspace, "connectors/generator/README.md").count("record=") == 20


@pytest.mark.parametrize(
    "name",
    [
        "camel",
        "cassandra",
        "debezium",
        "http",
        "kafka",
        "mongo",
        "odata",
        "postgres",
        "redis",
        "rocketmq",
    ],
)
def test_the_pipelines_that_need_a_server_are_valid(workspace, name):
    examples = blocks(f"connectors/{name}/README.md", "yaml")
    assert examples
    (workspace.folder / "pipeline.yml").write_text("---\n".join(examples))
    workspace.run(command="validate")


def test_the_file_pipeline_is_valid(workspace):
    (example,) = blocks("connectors/file/README.md", "yaml")
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")


def test_the_example_connector(workspace):
    page = "docs/writing-a-connector.md"
    script = workspace.folder / "plugins/demo"
    script.parent.mkdir()
    script.write_text(blocks(page, "python")[0])
    script.chmod(0o755)
    run_example(workspace, page, env={**os.environ, "PATH": str(Path(sys.executable).parent)})
    with dbm.dumb.open(workspace.folder / "squares") as db:
        assert b'{"square":144}' in db[b"12"]
    assert len(script.read_text().splitlines()) <= 40


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text)
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
        ]


def test_everything_public_is_documented():
    text = (ROOT / "docs/sdk.md").read_text()
    assert [name for name in headrace.__all__ if name not in text] == []
