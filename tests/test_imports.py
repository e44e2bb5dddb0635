"""Imports point one way, from the commands down to the time line."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import laughtorch

PACKAGE = Path(laughtorch.__file__).parent
# A part may import from the layers after its own, and from the parts after it in its own.
LAYERS = [
    ["__init__", "__main__", "cli"],
    ["stories", "tasks"],
    ["training", "review", "report", "evaluation"],
    ["inference", "analysis", "corpora", "detector"],
    ["models", "features", "metrics", "hmm", "transcripts", "formats", "editing", "io", "kernels"],
    ["links", "recording", "placement", "blocks", "timeline", "progress", "errors"],
]
ORDER = [part for layer in LAYERS for part in layer]
NUMERIC = {"models", "features", "metrics", "hmm", "kernels"}
FILES = {"transcripts", "formats", "editing", "io"}


@cache
def nodes_of(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def imports():
    """(file, its part of the package, a module that it imports), at any depth of the file."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in nodes_of(path):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, part, (prefix + a.name).split(".")) for a in node.names)


def test_no_part_imports_one_above_it():
    ours = [
        (f, part, name[1]) for f, part, name in imports() if name[0] == "laughtorch" and name[1:]
    ]
    ours.remove(("recording.py", "recording", "io"))  # only to annotate a recording's `Media`
    assert len(ours) > 100
    assert [row for row in ours if ORDER.index(row[2]) < ORDER.index(row[1])] == []
    assert [row for row in ours if row[1] in NUMERIC and row[2] in FILES] == []


def test_only_training_imports_lightning_hydra_or_torchaudio():
    heavy = {"pytorch_lightning", "lightning_fabric", "hydra", "omegaconf", "torchaudio"}
    assert {part for _, part, name in imports() if name[0] in heavy} == {"training"}


def test_no_two_classes_share_a_name():
    nodes = (node for path in PACKAGE.rglob("*.py") for node in nodes_of(path))
    classes = (node for node in nodes if isinstance(node, ast.ClassDef))
    uses = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in uses.items() if count > 1] == []


def test_only_io_imports_av_and_only_cli_argparse():
    assert {part for _, part, name in imports() if name[0] == "av"} == {"io"}
    parsers = {(part, file) for file, part, name in imports() if name[0] == "argparse"}
    assert {row for row in parsers if row[0] != "cli"} <= {("training", "entry.py")}  # Hydra's


def test_only_tasks_consult_the_record_of_outputs():
    assert {part for _, part, name in imports() if "ledger" in name} == {"tasks"}


def test_only_cli_names_a_flag():
    def flags(path):
        nodes = nodes_of(path)
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str)
        return any(re.search(r"(?<![\w-])--[a-z]", text) for text in texts)

    named = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py") if flags(path)}
    assert {name for name in named if not name.startswith("cli/")} == {"training/entry.py"}
