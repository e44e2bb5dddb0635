"""When the kernels run in place of the torch modules. Importing this does not import Triton."""

from functools import cache

import torch
from torch import Tensor

# For every launch. Triton fuses multiplies with adds by default only before 3.10.
LAUNCH = {"enable_fp_fusion": True}


def fused(*tensors: Tensor) -> bool:
    """Return whether a kernel can take `tensors`: not empty, on a supported GPU, no gradient.

    `torch.compile` and `torch.export` always get the torch modules.
    """
    if torch.compiler.is_compiling():
        return False
    needs_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    return not needs_gradient and tensors[0].numel() > 0 and _runs_on(tensors[0].device)


@cache
def _runs_on(device: torch.device) -> bool:
    if (
        device.type != "cuda"
        or torch.version.hip
        or torch.cuda.get_device_capability(device) < (8,)
    ):
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher, which needs a C compiler
    except Exception:  # whatever keeps Triton from starting, the modules still run
        return False
    return True
