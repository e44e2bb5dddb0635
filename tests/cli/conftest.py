import csv
import io
from dataclasses import dataclass
from pathlib import Path

import pytest

from laughtorch.cli import main
from laughtorch.tasks.ledger import LEDGER
from tests.toy import toy_detector


def tree(folder="."):
    """The files below `folder`, less the records of what was written."""
    files = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != LEDGER)
    return sorted(p.relative_to(folder).as_posix() for p in files)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.safetensors"
    toy_detector().save(path)
    return path


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def detect(command, toy_model):
    return lambda *words: command("detect", "--model", toy_model, *words)
