"""The examples of docs/modules.md run, one after another, in a process of their own."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "modules.md"
BEFORE = """
import sys, numpy, laughtorch
laughtorch.detect(numpy.ones(16000, "float32"), 16000)
laughtorch.TimeWeightedDET, laughtorch.mmi_loss
assert not {"torchmetrics", "onnx", "onnxscript"} & set(sys.modules)
"""
AFTER = """
assert "pytorch_lightning" not in sys.modules
assert losses[-1] < 0.7 * losses[0], losses
assert metric.compute()["eer"] < 0.1
"""


def test_detection_needs_no_torchmetrics_and_the_loop_learns_without_lightning():
    page = PAGE.read_text(encoding="utf-8").partition("## Compiling")[0]  # test_tracing has that
    examples = re.findall(r"```python\n(.*?)```", page, re.S)
    subprocess.run([sys.executable, "-c", "\n".join([BEFORE, *examples, AFTER])], check=True)
