"""Several emission models as one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from laughtorch.errors import InputError
from laughtorch.links import Chain, FrameLink


class EmissionEnsemble(FrameLink):
    """(batch, samples) to (batch, frames, states): Σ weight × a member's log-likelihoods.

    Each of `members` is a `Chain` from samples to the same states at the same hop, and has one of
    `weights`. The detector's own features are then an empty `Chain`.
    """

    def __init__(self, members: Sequence[Chain], weights: Sequence[float]) -> None:
        super().__init__(weights=weights)
        if len(weights) != len(members) or len({member.stride for member in members}) != 1:
            raise InputError("EmissionEnsemble: needs members of one hop, and a weight for each")
        self.members: Any = nn.ModuleList(members)
        self.weights, self.stride = weights, members[0].stride
        self.lookback = max(member.lookback for member in members)
        self.lookahead = max(member.lookahead for member in members)

    @property
    def settings(self) -> dict[str, Any]:
        return {"members": list(self.members)} | super().settings

    @property
    def period(self) -> int:
        return math.lcm(*(member.period for member in self.members))

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        scores, frames = zip(*(member(waveforms, lengths) for member in self.members), strict=True)
        return self._combined(scores), frames[0]

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        """As `FrameLink.step`. A member's frames wait until all the others have them too."""
        carries, waiting = [], []
        for number, member in enumerate(self.members):
            own, held = carry[number] if carry else (None, None)
            scores, own = member.step(block, own, last)
            parts = [part for part in (held, scores) if part is not None]
            carries.append(own)
            waiting.append(torch.cat(parts, dim=1) if parts else None)
        known = [scores for scores in waiting if scores is not None]
        if len(known) < len(waiting) or not (ready := min(scores.shape[1] for scores in known)):
            return None, list(zip(carries, waiting, strict=True))
        rest = (scores[:, ready:] for scores in known)
        return self._combined([s[:, :ready] for s in known]), list(zip(carries, rest, strict=True))

    def _combined(self, scores: Sequence[Tensor]) -> Tensor:
        return torch.stack([w * s for w, s in zip(self.weights, scores, strict=True)]).sum(dim=0)
