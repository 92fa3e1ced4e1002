"""The SDK exports only what the docs show."""

import re
from importlib import import_module
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("package", ["cdc", "config", "jvm", "template", "testing", "values"])
def test_every_export_is_documented(package):
    words = {word for page in DOCS.glob("*.md") for word in re.findall(r"\w+", page.read_text())}
    assert set(import_module(f"headrace.{package}").__all__) - words == set()
