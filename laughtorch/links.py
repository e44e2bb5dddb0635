"""What every link of a detector shares: a name and settings, and block-wise running."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.timeline import frame_count

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

UNBOUNDED = 2**62  # the reach of a link that needs the whole channel

REGISTRY: dict[str, type["Link"]] = {}


class Link(nn.Module):
    """A module that a model file can name. Subclassing joins the registry under the class's name.

    A subclass hands its constructor's arguments on as keywords. They are JSON values or links.
    One that it also keeps as an attribute of the same name may be changed later, and is saved as it
    is then.
    """

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self._arguments, self._attributes = arguments, set[str]()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Identity tells `self.margin = margin` from `self.blocks = make_layers(blocks)`.
        if name in (arguments := vars(self).get("_arguments", ())) and value is arguments[name]:
            self._attributes.add(name)

    @property
    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments that would build this link as it is now."""
        return self._arguments | {name: getattr(self, name) for name in self._attributes}

    def __init_subclass__(cls) -> None:
        known = REGISTRY.get(cls.__name__, cls)
        ours = [link.__module__.startswith("laughtorch.") for link in (known, cls)]
        if ours[0] != ours[1]:  # or a model file would open as the other class
            raise InputError(f"{cls.__name__}: laughtorch has a link of this name; rename yours")
        REGISTRY[cls.__name__] = cls


def valid(lengths: Tensor, steps: int) -> Tensor:
    """Return (batch, `steps`) bool, true inside each item of a batch of (batch,) `lengths`."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def full_lengths(batch: Tensor) -> Tensor:
    """Return the (batch,) int64 lengths of a (batch, steps, ...) tensor that has no padding."""
    return torch.full(batch.shape[:1], batch.shape[1], device=batch.device)


def lengths_of(batch: Tensor, lengths: Tensor | None) -> Tensor:
    """Return `lengths` as int64 on the batch's device. None means that no item is padded."""
    return full_lengths(batch) if lengths is None else lengths.to(batch.device, torch.int64)


def in_pieces(rows: Tensor, size: int) -> Sequence[Tensor]:
    """Split `rows` into pieces of `size`, except when tracing: the graph would fit one length."""
    return [rows] if is_compiling() else rows.split(size)


def full_precision(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep a function out of autocast: its matrix products are useless in 16 bits."""

    @wraps(function)
    def unchanged(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                with torch.autocast(device, enabled=False):
                    return unchanged(*arguments, **options)
        return function(*arguments, **options)

    return unchanged


@dataclass(frozen=True)
class StreamingState:
    """The input that a link still needs, (batch, steps, ...); its first `done` steps are output."""

    buffer: Tensor
    done: int


class FrameLink(Link):
    """Maps a padded batch of sequences to another, with one output for every `stride` inputs.

    `forward(inputs, lengths)` takes (batch, steps, ...) and (batch,) int64 on the same device, and
    returns (batch, ceil(steps / stride), size) with the new lengths. Padding may hold anything
    finite, going in and coming out.

    Output `t` depends only on inputs [t stride - lookback, (t + 1) stride + lookahead), and is
    unchanged when a multiple of `period` inputs is cut from before that range. `step` relies on it.
    """

    stride: int = 1
    lookback: int = 0
    lookahead: int = 0
    reads_int16: bool = False  # takes 16-bit samples as they are, which saves a float copy

    @property
    def period(self) -> int:
        return self.stride

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        """Feed the next block, (batch, steps, ...); get the outputs now final, if there are any.

        Start with `carry=None` and pass back what is returned. Joined, the outputs equal `forward`
        on the whole.
        """
        pieces = [piece for piece in (carry and carry.buffer, block) if piece is not None]
        if not pieces:
            return None, None
        buffer = torch.cat(pieces, dim=1) if len(pieces) > 1 else pieces[0]
        done, steps = carry.done if carry else 0, buffer.shape[1]
        ready = steps if last else (steps - self.lookahead) // self.period * self.period
        if ready <= done:
            return None, StreamingState(buffer, done)
        outputs, _ = self(buffer, full_lengths(buffer))
        dropped = max(ready - self.lookback, 0) // self.period * self.period
        final = outputs[:, done // self.stride : frame_count(ready, self.stride)]
        return final, StreamingState(buffer[:, dropped:], ready - dropped)


class LayerCache:
    """The frames that each layer of a link still needs from the block before.

    It serves one pass through the layers: `held` is the `kept` of the pass before, and `last` says
    that the channels end with this block. By default they are whole.
    """

    def __init__(self, held: Sequence[Tensor] = (), last: bool = True) -> None:
        self.held, self.last = held, last
        self.kept: list[Tensor] = []

    def pad(self, frames: Tensor, before: int, after: int, stride: int = 1) -> tuple[Tensor, int]:
        """Add a layer's context to (batch, frames, ...); also return how many outputs are final.

        The layer looks `before` and `after` each frame. Beyond a channel's ends it sees zeros.
        """
        if is_compiling() and self.last and not self.held:  # the same, with no test of the length
            count = (frames.shape[1] + stride - 1) // stride
            return functional.pad(frames, (0, 0) * (frames.dim() - 2) + (before, after)), count
        if self.held:
            frames = torch.cat([self.held[len(self.kept)], frames], dim=1)
        zeros, span = (0 if self.held else before, after if self.last else 0), before + 1 + after
        length = frames.shape[1] + sum(zeros)
        count = max((length - span) // stride + 1, 0)
        # A convolution refuses less input than its span, even where no output is wanted.
        if any(zeros := (zeros[0], zeros[1] + max(span - length, 0))):
            frames = functional.pad(frames, (0, 0) * (frames.dim() - 2) + zeros)
        kept = frames[:, count * stride : length]
        self.kept.append(kept if self.last or count < 64 else kept.clone())  # or it pins the block
        return frames, count


class Chain(FrameLink):
    """Frame `links` run one after another."""

    def __init__(self, links: Sequence[FrameLink]) -> None:
        super().__init__()
        self.links: Any = nn.ModuleList(links)

    @property
    def settings(self) -> dict[str, Any]:
        return {"links": list(self.links)}

    stride: Any = property(lambda self: math.prod(link.stride for link in self.links))
    lookback: Any = property(lambda self: self._reach("lookback"))
    lookahead: Any = property(lambda self: self._reach("lookahead"))
    reads_int16: Any = property(lambda self: len(self.links) > 0 and self.links[0].reads_int16)

    @property
    def period(self) -> int:
        period = 1
        for link in reversed(self.links):
            period = math.lcm(period * link.stride, link.period)
        return period

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        for link in self.links:
            inputs, lengths = link(inputs, lengths)
        return inputs, lengths

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        carries = list(carry or [None] * len(self.links))
        for index, link in enumerate(self.links):
            block, carries[index] = link.step(block, carries[index], last)
        return block, carries

    def _reach(self, side: str) -> int:
        reach = 0
        for link in reversed(self.links):
            reach = reach * link.stride + getattr(link, side)
        return reach
