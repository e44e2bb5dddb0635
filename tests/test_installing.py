"""What the package says of its version, and what works without its optional packages."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from laughtorch.cli import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_the_changelog_begins_with_the_packages_version():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.search(r"(?m)^## (.*)", changelog)[1] == PROJECT["version"]


@pytest.mark.parametrize("extra", sorted(set(PROJECT["optional-dependencies"]) - {"test", "lint"}))
def test_the_readme_installs_each_extras_packages_by_name(extra):
    names = (re.match(r"[\w-]+", needed)[0] for needed in PROJECT["optional-dependencies"][extra])
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert f"| `{extra}` | `pip install {' '.join(names)}` |" in readme


def test_without_praat_only_what_needs_it_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    detect, grid = ["detect", str(ROOT / "examples/meeting/ann.opus")], str(tmp_path / "a.TextGrid")
    assert main([*detect, "-o", grid]) == 0
    for options in (["--labels", grid], ["--describe"]):
        capsys.readouterr()
        assert main([*detect, *options]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "`pip install praat-parselmouth`" in line
