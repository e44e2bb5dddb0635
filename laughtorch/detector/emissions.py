"""The frame scores that a detector keeps of audio, and decodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Emissions:
    """All that decoding needs of a padded batch of channels: a few numbers a frame.

    A channel with samples and no frames is digital silence, or too short to analyse.
    """

    log_likelihood: Tensor  # (batch, frames, states), nats
    frames: Tensor  # (batch,) int64
    samples: Tensor  # (batch,) int64
    energy: Tensor | None = None  # (batch, frames), dB; only for a meeting's microphones
    leak: Tensor | None = None  # (batch, frames), nats that laughter has lost to crosstalk

    @staticmethod
    def stack(batches: Sequence["Emissions"]) -> "Emissions":
        """Join several batches into one, padded to the longest."""
        if len(batches) == 1:
            return batches[0]
        energies = [batch.energy for batch in batches if batch.energy is not None]
        return Emissions(
            _padded([batch.log_likelihood for batch in batches]),
            torch.cat([batch.frames for batch in batches]),
            torch.cat([batch.samples for batch in batches]),
            _padded(energies) if energies else None,
        )

    @staticmethod
    def concatenate(steps: Sequence["Emissions"]) -> "Emissions":
        """Join in time the `steps` that `Detector.step` gave for the same channels."""
        if len(steps) == 1:
            return steps[0]
        energies = [step.energy for step in steps if step.energy is not None]
        return Emissions(
            torch.cat([step.log_likelihood for step in steps], dim=1),
            torch.stack([step.frames for step in steps]).sum(dim=0),
            torch.stack([step.samples for step in steps]).sum(dim=0),
            torch.cat(energies, dim=1) if energies else None,
        )


def _padded(batches: list[Tensor]) -> Tensor:
    frames = max(batch.shape[1] for batch in batches)
    if all(batch.shape[1] == frames for batch in batches):
        return torch.cat(batches)
    sizes = [len(batch) for batch in batches]
    joined = batches[0].new_zeros(sum(sizes), frames, *batches[0].shape[2:])
    for rows, batch in zip(joined.split(sizes), batches, strict=True):
        rows[:, : batch.shape[1]] = batch
    return joined
