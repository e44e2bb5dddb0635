"""The manual's examples run, page by page, and print what the manual shows.

Blocks of `sh`, `console` and `python` are run. Those that need more than the repository, or take
long, are marked `bash` or `py`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from laughtorch.cli import main
from tests.warm import python

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
# By test_modules_page.py and cli/test_export_onnx.py.
RUN_ELSEWHERE = ("docs/modules.md", "docs/export.md")
# The commands that need a process of their own, as arguments of `python`.
FORKED = {
    "laughtorch train ": "-m laughtorch train ",
    "python train.py ": "train.py ",
    "torchrun ": "-m torch.distributed.run ",
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"-?\d+\.\d+")


def commands(kind, block):
    """Each command of a block, with the output that the page shows for it."""
    block = block.replace("\\\n", "")
    if kind == "sh":
        return [(line, "") for line in re.findall(r"(?ms)^for .*?^done$|^[^\n]+", block)]
    return [part.partition("\n")[::2] for part in re.split(r"(?m)^\$ ", block)[1:]]


def output_of(line, capfd):
    """Run a command. Only one that needs a shell waits for the imports of torch and Lightning."""
    line = re.sub(r" +# .*", "", line)
    if "model=tcn" in line.split():
        line += " model.fit.network.steps=2"
    plain = not set("|<>*$&;") & set(line)
    if plain and (start := next(filter(line.startswith, FORKED), None)):
        status = python(*shlex.split(line.replace(start, FORKED[start], 1))).wait()
    elif plain and line.startswith("laughtorch "):
        status = main(shlex.split(line)[1:])
    else:
        status = subprocess.run(["bash", "-eo", "pipefail", "-c", line]).returncode
    out, err = capfd.readouterr()
    assert status == 0, f"{line}\n{err}"
    return err + out


def assert_shown(shown, printed):
    """Each shown line was printed, up to any `...`. Decimals vary a little between processors."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for wanted in (" ".join(line.partition("...")[0].split()) for line in shown.splitlines()):
        text, numbers = NUMBER.sub("#", wanted), list(map(float, NUMBER.findall(wanted)))
        alike = (line for line in lines if NUMBER.sub("#", line).startswith(text))
        found = [list(map(float, NUMBER.findall(line)))[: len(numbers)] for line in alike]
        assert not wanted or pytest.approx(numbers, abs=0.04, rel=0.01) in found, (wanted, printed)


def run_page(page, tmp_path, monkeypatch, capfd):
    """Run the examples of a `page` in `tmp_path`, and return the variables that they leave."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(ROOT / "train.py", ".")
    given, names = sorted(Path("examples").rglob("*")), {"__name__": "example"}
    for kind, block in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if kind == "python":
            exec(block, names)
        elif kind in ("sh", "console"):
            for line, shown in commands(kind, block):
                if not line.startswith(("pip ", "#")):
                    assert_shown(shown, output_of(line, capfd))
    assert sorted(Path("examples").rglob("*")) == given
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if page not in RUN_ELSEWHERE])
def test_a_pages_examples_run(page, tmp_path, monkeypatch, capfd):
    run_page(page, tmp_path, monkeypatch, capfd)


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md", "examples/README.md"])
def test_links_lead_somewhere(page):
    def prose(path):
        return BLOCK.sub("", path.read_text(encoding="utf-8"))

    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(ROOT / page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], name
