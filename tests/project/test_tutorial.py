"""Follows the tutorial as a new user would: from a wheel, in an empty folder, as it is printed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import ROOT, blocks

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

PAGE = "docs/writing-a-connector.md"


def test_the_tutorial(tmp_path):
    wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT]
    subprocess.run(wheel, check=True)
    home = tmp_path / "a new folder"
    home.mkdir()
    environment = os.environ | {
        "HEADRACE": str(*tmp_path.glob("*.whl")),
        "PATH": f"{Path(sys.base_prefix, 'bin')}:{os.defpath}",
        "PYTEST_ADDOPTS": "-k 'not plain'",  # one wire form is enough here
        "SHIV_ROOT": str(tmp_path / "cache"),
    }

    def enter(commands, folder=home, status=0):
        script = f"[ ! -d .venv ] || . .venv/bin/activate\ncd '{folder}'\n{commands}"
        result = subprocess.run(
            ["sh", "-ec", script], cwd=home, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    install, run, test, new, build = blocks(PAGE, "sh")
    (script,), (pipeline,), (failure,) = (blocks(PAGE, kind) for kind in ("python", "yaml", "text"))

    enter(install)
    (home / "plugins/demo").write_text(script)
    (home / "pipeline.yml").write_text(pipeline)
    assert "squares: finished, 12 written" in enter(run)
    (home / "pipeline.yml").write_text(pipeline.replace("upTo: 12", "upTo: 15"))
    assert "squares: finished, 3 written" in enter(run)
    assert " 0 failed" in enter(test)
    skipping = script.replace("int(position or 0)", "int(position) + 1 if position else 0")
    (home / "plugins/demo").write_text(skipping)
    assert failure in enter(f"{test.strip()} --only resumes", status=1)

    assert " passed, " in enter(new)
    project = home / "notes"
    assert " 0 failed" in enter(build, project)

    # The project's own example, first on the installed package and then on the executable alone.
    (home / "in.jsonl").write_text('{"total":1.10}\n')
    (home / "copy.yml").write_text(blocks(project / "README.md", "yaml")[0])
    enter("headrace run copy.yml --until-idle 0.5")
    shutil.copy(project / "dist/plugins/headrace-notes", home / "plugins")
    shutil.rmtree(project)
    enter("headrace run copy.yml --until-idle 0.5 --plugins plugins --state other")
    assert (home / "out.jsonl").read_text() == '{"total":1.10}\n' * 2
