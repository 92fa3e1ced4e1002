"""`headrace new` and `headrace build`. The tutorial's test runs what they make."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from headrace_host import authoring

ENTRY = '[project.entry-points."headrace.connectors"]\n'


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, *arguments, status=0):
        result = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def test_a_new_project_has_current_tables_and_notices_stale_ones(invoke, tmp_path):
    invoke(authoring.new, "my-store")
    project = tmp_path / "my-store"
    assert "| `follow` | bool | `true` |" in (project / "README.md").read_text()
    config = project / "headrace_my_store/config.py"
    config.write_text(config.read_text().replace("The file to read.", "Another text."))
    check = [sys.executable, "-m", "headrace_host.tables", "--check", "README.md"]
    assert b"out of date" in subprocess.run(check, cwd=project, capture_output=True).stderr
    assert "my-store is there already" in invoke(authoring.new, "my-store", status=2)
    assert "Another text." in config.read_text()


@pytest.mark.parametrize("name", ["", "../up", "Caps", "a b", "a\n", "1st", "$(x)", "a" * 41])
def test_an_odd_name_is_refused(invoke, tmp_path, name):
    assert "lower-case letters" in invoke(authoring.new, name, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["file", "host"])
def test_a_name_that_would_hide_an_installed_package_is_refused(invoke, name):
    assert "the name is taken" in invoke(authoring.new, name, status=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "pyproject.toml is missing"),
        ("[project", "pyproject.toml: Expected"),
        ("[project]\ndependencies = 1", "Expected `array`"),
        ("[project]", "names no connector"),
        (ENTRY + '"../x" = "mine:connector"', 'write the entry "../x"'),
        (ENTRY + 'x = "other:connector"', "the package other is missing"),
        ('[project]\ndependencies = ["not-here"]\n{}', 'pip install "not-here"'),
        ('[project]\ndependencies = ["click<1"]\n{}', "needs click<1, and 8."),
    ],
)
def test_a_project_that_cannot_be_built_is_explained(invoke, tmp_path, text, message):
    (tmp_path / "mine").mkdir()
    if text:
        (tmp_path / "pyproject.toml").write_text(text.format(ENTRY + 'x = "mine:connector"'))
    assert message in invoke(authoring.build, status=2)


@pytest.mark.integration
def test_a_build_holds_what_is_declared_and_fails_without_it(invoke, tmp_path):
    invoke(authoring.new, "store")
    source, project = tmp_path / "store/headrace_store/source.py", tmp_path / "store/pyproject.toml"
    source.write_text(source.read_text() + "import yaml\n")
    assert "'yaml'\") before it was ready; list" in invoke(authoring.build, "store", status=1)
    assert not (tmp_path / "store/dist").exists()
    project.write_text(
        project.read_text().replace("dependencies = []", 'dependencies = ["PyYAML"]')
    )
    assert invoke(authoring.build, "store", "--output=it's here") == "it's here/headrace-store\n"
