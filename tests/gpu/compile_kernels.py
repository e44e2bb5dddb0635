"""Compile the Triton kernels for an H100, as the modules launch them. No GPU is used.

Prints one line of JSON for each launch. Triton's interpreter must be off.
"""

import json

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from laughtorch.features.normalise import Normalise
from laughtorch.features.plp import PLP
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.kernels import choice
from laughtorch.models import em
from laughtorch.models.gmm import DiagonalGMM

launch = JITFunction.run


class H100Driver:
    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)


def compile_only(function, *args, grid, warmup, **options):
    kernel = launch(function, *args, grid=grid, warmup=True, **options)
    facts = {
        "kernel": f"{function.fn.__module__}.{function.fn.__name__}",
        "cubin": len(kernel.asm["cubin"]),
        "shared": kernel.metadata.shared,
        "fp_fusion": options.get("enable_fp_fusion"),
    }
    print(json.dumps(facts))
    for argument in args:  # outputs are never written, and what they hold may be used as an index
        if isinstance(argument, torch.Tensor) and argument.dtype == torch.uint8:
            argument.zero_()


@torch.no_grad()
def launch_all():
    """Run each module that has a kernel, at the sizes of `gmm_plp`."""
    frames, lengths = PLP()(torch.zeros(2, 16_000, dtype=torch.int16))
    Normalise()(frames, lengths)
    gmm, decoder, scores = DiagonalGMM(), Viterbi(), torch.zeros(2, 63, 3)
    gmm(frames)
    em.gather(gmm, frames[0], 0)
    em.gather(gmm, frames[0], 0, weights=torch.ones(63))
    decoder(scores, lengths)
    decoder.log_evidence(scores, lengths)


if __name__ == "__main__":
    driver.set_active(H100Driver())
    JITFunction.run, choice._runs_on = compile_only, lambda device: True
    launch_all()
