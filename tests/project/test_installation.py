"""The ways to get Headrace, each used from outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from headrace.testing import RunningSource
from tests.support.host import query

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_headrace_runs_a_pipeline(tmp_path, origin):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        run(*pip, "install", *tmp_path.glob("*.whl"))
    else:
        run(*pip, "install", f"git+{ROOT.as_uri()}")
    demo = shutil.copytree(ROOT / "examples/demo", tmp_path / "demo")
    run(tmp_path / "venv/bin/headrace", "run", "pipeline.yml", cwd=demo)
    assert query(demo / "demo.db", "SELECT count(*) FROM planets") == [(5,)]
    with RunningSource([str(tmp_path / "venv/bin/headrace-generator")], {"ms": "1"}) as source:
        assert source.start().read(1)[0].after == {"id": 1}


def test_built_plugins_run_from_another_folder_with_no_virtual_environment(workspace):
    run("make", "--silent", "build", cwd=ROOT)
    shutil.copytree(ROOT / "dist/plugins", workspace.folder / "plugins")
    shutil.copytree(ROOT / "examples/demo", workspace.folder, dirs_exist_ok=True)
    pipelines = workspace.folder / "pipeline.yml"
    pipelines.write_text(pipelines.read_text().replace("builtin:", "standalone:"))
    workspace.run(env={"PATH": "/usr/bin:/bin", "HOME": str(workspace.folder)})
    assert query(workspace.folder / "demo.db", "SELECT count(*) FROM planets") == [(5,)]
    cache = workspace.folder / ".cache/headrace/plugins"
    assert len(list(cache.glob("headrace-*"))) == len(list((ROOT / "connectors").iterdir()))
    assert cache.stat().st_mode & 0o077 == 0
