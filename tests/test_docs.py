"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import spherelearn as sl
from spherelearn.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def examples(page):
    """Python blocks and command lines, in order."""
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            yield language, block
        else:
            lines = block.replace("\\\n", "").splitlines()
            yield from ((language, line) for line in lines if line.startswith("spherelearn "))


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    import matplotlib

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    sl.load_cities().to_csv("cities.csv", index=False)
    sl.load_mcmurdo().to_csv("mcmurdo.csv", index=False)
    namespace = {}
    for language, example in examples(page):
        if language == "python":
            exec(compile(example, page.name, "exec"), namespace)
        else:
            result = CliRunner().invoke(app, shlex.split(example, comments=True)[1:])
            assert result.exit_code == 0, f"{example}\n{result.output}"


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed
