"""A pretend CUDA device, for a machine without a GPU: `pytest --pretend-cuda` installs it.

Tensors stay in host memory, and the storage of one "on cuda" carries a mark. Marked tensors answer
`cuda:0`, so every `is_cuda` branch runs, and torch raises where CUDA would: for mixed devices,
`.numpy()`, a generator of the other device, and products of integers.
"""

import contextlib
import threading
from unittest.mock import MagicMock

import torch
from torch import Generator, Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
ATTRIBUTES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
PACKING = {"_pack_padded_sequence", "_pad_packed_sequence"}  # their lengths stay on the host
LIKE_FIRST = {"copy_", "expand_as", "view_as", "reshape_as", "tensor_split", "__deepcopy__"}
MAY_MIX = {"_has_compatible_shallow_copy_type", "is_set_to", "grad", "lstm", "gru"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
JOINING = {"cat", "concat", "stack"}  # unlike arithmetic, these refuse a scalar from the host
FLOATS_ONLY = {"matmul", "__matmul__", "mm", "bmm", "mv", "dot", "addmm", "conv1d", "einsum"}
# The storages on the device, by address. A weak reference frees the data and keeps the address from
# being reused. An attribute on the storage would not do, since torch 2.9 sometimes drops those.
MARKED = {}


class PretendDevice(TorchFunctionMode):
    """Runs every torch function on the host, and tracks where CUDA would have put its result."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            name = getattr(func.__self__, "__name__", "")
            if name in ATTRIBUTES and marked(args[0]):
                return ATTRIBUTES[name]
        if name in ("_parse_to", "__set__", "backward"):
            return func(*args, **kwargs)
        if name in ("pin_memory", "record_stream"):
            return args[0]
        if name == "is_pinned":
            return False
        if name in ("cpu", "cuda"):
            return placed(args[0], args[:1], name == "cuda")
        if name in ("to", "type_as"):
            return moved(*args, **kwargs)
        if name in ("numpy", "__array__") and marked(args[0]):
            if not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy (pretend)")
            return func(args[0].clone(), **kwargs)
        return computed(func, name, args, kwargs)


def computed(func, name, args, kwargs):
    """Call `func` on the host, raise where CUDA would, and mark the results that it would hold."""
    given, device = tensors([*args, *kwargs.values()]), kwargs.get("device")
    kwargs.pop("pin_memory", None)
    if device is not None:
        cuda = is_cuda(device)
        kwargs["device"] = "cpu" if cuda else device
    elif name in INDEXING:
        check_indexing(*args)
        cuda = marked(given[0])
    elif name.startswith("new_") or name in LIKE_FIRST | PACKING:
        cuda = marked(given[0])
    elif (cuda := any(map(marked, given))) and name not in MAY_MIX:
        check_operands(name, given)
    generator = kwargs.get("generator")
    if generator is not None and isinstance(generator, CudaGenerator) != cuda:
        raise RuntimeError(f"Expected a generator of the tensor's device (pretend): {name}")
    result = func(*args, **kwargs)
    if isinstance(result, Tensor) and (device is not None or name.startswith("new_")):
        return result if result.is_meta else placed(result, given, cuda)
    if cuda:
        mark(result[0] if name in PACKING else result)
    return result


def check_indexing(target, index, value=None, *_):
    """Raise unless `index`, and the `value` to put there, can be used with `target`."""
    indices = [tensor for tensor in tensors(index) if tensor.dim()]
    if not marked(target) and any(map(marked, indices)):
        raise RuntimeError("indices should be on cpu or on the tensor's device (pretend)")
    if indices and any(t.dim() and marked(t) != marked(target) for t in tensors(value)):
        raise RuntimeError("Expected all tensors on the same device (pretend): index_put")


def check_operands(name, given):
    """Raise unless CUDA's function `name` takes the tensors `given`, of which some are marked."""
    in_place = name.endswith("_") and not name.startswith("_")
    in_place |= name in ("__iadd__", "__isub__", "__imul__", "__itruediv__", "__ior__", "__iand__")
    on_host = [t for t in given if not marked(t) and (t.dim() or name in JOINING)]
    if on_host or (in_place and not marked(given[0])):
        raise RuntimeError(f"Expected all tensors on the same device (pretend): {name}")
    if name in FLOATS_ONLY and not (given[0].is_floating_point() or given[0].is_complex()):
        raise RuntimeError(f"{name} is not implemented for {given[0].dtype} on CUDA (pretend)")


def moved(tensor, *args, copy=False, **kwargs):
    """Do what `Tensor.to` does."""
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    if others := tensors(args):
        cuda = marked(others[0])
    elif str(device) == "meta":
        return tensor.to(*args, **kwargs)
    else:
        cuda = marked(tensor) if device is None else is_cuda(device)
    layout = layout or torch.preserve_format
    return placed(tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout), [tensor], cuda)


def placed(result, sources, cuda):
    """Put `result` on a device, copying it if it shares the memory of `sources` or of an array."""
    storage = result.untyped_storage()
    shared = not storage.resizable() or any(storage is t.untyped_storage() for t in sources)
    if shared and marked(result) != cuda:
        result = result.clone()
    if cuda:
        mark(result)
    return result


def marked(tensor):
    return tensor.untyped_storage()._cdata in MARKED


def mark(value):
    for tensor in tensors(value):
        storage = tensor.untyped_storage()
        if storage._cdata not in MARKED:
            MARKED[storage._cdata] = StorageWeakRef(storage)


def tensors(value):
    """List the tensors in `value`, at any depth of tuples and lists."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors(item)]
    return []


def is_cuda(device):
    return isinstance(device, int) or str(device).startswith("cuda")


class CudaGenerator(Generator):
    device = CUDA


class GeneratorType(type(Generator)):
    def __instancecheck__(cls, value):
        return isinstance(value, Generator)


class AnyGenerator(Generator, metaclass=GeneratorType):
    def __new__(cls, device="cpu"):
        return CudaGenerator() if is_cuda(device) else Generator()


class Stream(MagicMock):
    def __init__(self, *args, **kwargs):
        super().__init__()


def install():
    """Give this process, and every thread that it starts, the pretend device for good."""
    import pytorch_lightning  # noqa: F401 (both probe CUDA as they load)
    import torch._dynamo

    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (7, 5),  # too old for the Triton kernels
        "get_device_name": "pretend",
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (8 << 30, 8 << 30),
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        "get_rng_state_all": [],
        "current_stream": Stream(),
        "default_stream": Stream(),
        "stream": contextlib.nullcontext(),
    }
    ignored = "_lazy_init set_device synchronize empty_cache set_rng_state set_rng_state_all"
    for name, answer in (answers | dict.fromkeys(ignored.split())).items():
        setattr(torch.cuda, name, lambda *args, answer=answer, **kwargs: answer)
    torch.cuda.Stream, torch.Generator = Stream, AnyGenerator
    torch.accelerator.is_available = lambda: False
    Tensor.record_stream = lambda self, stream: None
    autocast, run = torch.autocast.__init__, threading.Thread._bootstrap_inner

    def autocast_on_cpu(self, device_type, *args, **kwargs):
        autocast(self, "cpu", *args, **kwargs)

    def run_pretending(thread):  # a mode holds for one thread only
        with PretendDevice():
            run(thread)

    torch.autocast.__init__, threading.Thread._bootstrap_inner = autocast_on_cpu, run_pretending
    PretendDevice().__enter__()
