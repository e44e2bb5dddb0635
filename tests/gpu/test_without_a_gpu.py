"""What can be checked of the GPU code on any machine. Each check needs a process of its own."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

from tests.warm import python

ROOT = Path(__file__).parents[2]
H100_SHARED_BYTES = 227 << 10  # the most that one block may use


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.chdir(ROOT)
    for name in [name for name in os.environ if name.startswith(("PYTEST_", "TRITON_"))]:
        monkeypatch.delenv(name)


def test_the_cuda_tests_pass_on_the_pretend_device(tmp_path):
    if torch.cuda.is_available():
        pytest.skip("they run on the real GPU")
    report = tmp_path / "report.xml"
    options = [f"--junitxml={report}", f"--basetemp={tmp_path / 'runs'}", "-pno:cacheprovider"]
    assert python("-m", "pytest", "--pretend-cuda", "-q", *options).wait(600) == 0
    cases = ElementTree.parse(report).iter("testcase")
    passed = [case.get("classname") for case in cases if case.find("skipped") is None]
    assert len(passed) > 170 and "tests.gpu.test_on_cuda" in passed


def kernels_in_source():
    """Name each `triton.jit` function, apart from those that another one calls."""
    functions, called = {}, set()
    for path in (ROOT / "laughtorch/kernels").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if any("jit" in ast.unparse(line) for line in getattr(node, "decorator_list", ())):
                functions[f"{module}.{node.name}"] = node.name
                called |= {ast.unparse(n.func) for n in ast.walk(node) if isinstance(n, ast.Call)}
    return {full for full, name in functions.items() if name not in called}


def test_every_kernel_compiles_for_an_h100(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    printed = subprocess.check_output([sys.executable, "-m", "tests.gpu.compile_kernels"])
    launches = [json.loads(line) for line in printed.splitlines()]
    assert {launch["kernel"] for launch in launches} == kernels_in_source() != set()
    for launch in launches:
        assert launch["cubin"] and launch["shared"] <= H100_SHARED_BYTES, launch
        assert launch["fp_fusion"] is True, launch
