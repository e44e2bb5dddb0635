"""`torch.compile` and `torch.export` give what eager mode gives, at lengths they never saw."""

from pathlib import Path

import pytest
import torch
from torch._functorch import config

from laughtorch import PLP, Detector
from tests.signals import babble, noise, random_gmm

STORED = Path(__file__).with_name("stored")
MODULES = {
    "plp": lambda: PLP(order=3, window=401, hop=160),  # each order takes time to trace
    "gmm": lambda: random_gmm(3, 4, 5),
    "tcn": lambda: Detector.load(STORED / "tcn.safetensors").requires_grad_(False),
}


def inputs(name, batch, length):
    lengths = torch.tensor([length, 1, length // 2, 0][:batch])
    if name == "gmm":
        return noise(batch, length, 5), lengths
    waveforms = torch.stack([babble(length, seed) for seed in range(batch)])
    waveforms[0, 1000:2500] = 0
    return waveforms, lengths


@pytest.mark.parametrize("name", MODULES)
def test_one_compiled_and_one_exported_graph_serve_every_size(name):
    module, free = MODULES[name](), torch.export.Dim.DYNAMIC
    shapes = ({0: free, 1: free}, {0: free})
    exported = torch.export.export(module, inputs(name, 2, 9000), dynamic_shapes=shapes).module()
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.compiler.reset()
    compiled(*inputs(name, 2, 9000))
    with torch.compiler.set_stance("fail_on_recompile"):
        for given in (inputs(name, 2, 3001), inputs(name, 4, 40000)):
            for traced in (compiled, exported):
                torch.testing.assert_close(traced(*given), module(*given), atol=2e-4, rtol=1e-5)


def test_compiled_gradients_are_the_same_under_autocast():
    gmm, frames = random_gmm(2, 3, 5), noise(2, 9, 5)
    expected = torch.autograd.grad(gmm(frames)[0].sum(), list(gmm.parameters()))
    with torch.autocast("cpu"), config.patch(backward_pass_autocast="off"):
        scores, _ = torch.compile(gmm, fullgraph=True, backend="aot_eager")(frames)
    torch.testing.assert_close(torch.autograd.grad(scores.sum(), list(gmm.parameters())), expected)
