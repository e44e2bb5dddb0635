"""Crosstalk suppression: among a meeting's microphones, a laugh goes to the one who laughed."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.links import FrameLink, Link, valid
from laughtorch.placement import SLIP
from laughtorch.timeline import frame_count, to_frames

SILENT_DB = -150.0
ACTIVE_DB = 6.0  # this far over its noise floor, a microphone is active
MAX_RATIO = 5.0  # nats a frame; log-likelihood ratios are clipped here before channels are compared
FLOOR_QUANTILE, LOUD_QUANTILE, COUPLING_QUANTILE = 0.1, 0.85, 0.15
MAX_ONSET_DB = 3.0  # so that a faint leak counts as much as the wearer's own voice
ONSET_HOP = 512  # samples; finer frames are pooled to about this
JITTER = to_frames(SLIP, ONSET_HOP)  # frames of that size
# Onsets are shared from this many standard deviations of chance, or from this correlation.
BEYOND_CHANCE, ALIKE = 4.0, 0.5


class FrameEnergy(FrameLink):
    """(batch, samples) to (batch, frames, 1): the variance of each `hop`, in dB of full scale."""

    def __init__(self, hop: int) -> None:
        super().__init__(hop=hop)
        self.stride = hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        samples = waveforms.shape[1]
        padded = functional.pad(waveforms * valid(lengths, samples), (0, -samples % self.stride))
        power = padded.unflatten(1, (-1, self.stride)).var(dim=2, keepdim=True)
        return (10 * power.log10()).clamp(min=SILENT_DB), frame_count(lengths, self.stride)


class Crosstalk(Link):
    """Lowers the laughter states of a channel wherever leakage explains its level.

    With L[i] the level of microphone i in dB, less its noise and averaged over `smoothing` seconds,
    laughter's log-likelihood on i loses, in nats:

        leakage[i] = max over active j of (L[j] + coupling[j, i])
        penalty[i] = steepness × max(leakage[i] + margin - L[i], 0)
        loss[i]    = penalty[i] + min(max over j of ratio[j] - ratio[i], caution)

    coupling[j, i] is L[i] - L[j] while j alone is loud. It is measured from the meeting itself, so
    gains and seating do not matter. Two people who laugh at once both clear the `margin`.

    ratio is laughter's log-likelihood ratio less the penalty, from 0 to 5. Its term is for a
    neighbour's laugh under the wearer's own speech, which clears the margin but sounds less like
    laughter than at its source.

    j ranges only over the microphones that share sound with i, so a call's ends are left alone.
    """

    def __init__(
        self,
        margin: float = 9.0,
        steepness: float = 2.0,
        smoothing: float = 0.7,
        caution: float = 2.0,
    ) -> None:
        super().__init__(margin=margin, steepness=steepness, smoothing=smoothing, caution=caution)
        self.margin, self.steepness = margin, steepness
        self.smoothing, self.caution = smoothing, caution

    def forward(
        self, log_likelihood: Tensor, energy: Tensor, lengths: Tensor, laughing: Tensor, hop: int
    ) -> Tensor:
        """Lower laughter in (channels, frames, states) `log_likelihood`, in nats.

        `energy` is (channels, frames) in dB, `lengths` (channels,) in frames, `laughing` a
        (states,) mask of the laughter states, and `hop` in samples.
        """
        if len(energy) < 2 or energy.shape[1] == 0:
            return log_likelihood
        reach = to_frames(self.smoothing / 2, hop)
        energy = torch.where(valid(lengths, energy.shape[1]), energy, SILENT_DB)
        audible = energy > SILENT_DB
        power = functional.avg_pool1d(10 ** (energy / 10), 2 * reach + 1, 1, reach)
        floor = _quantile(energy, audible, FLOOR_QUANTILE).nan_to_num(SILENT_DB)
        noise = 10 ** (floor[:, None] / 10)
        level = 10 * torch.maximum(power - noise, noise / 2).log10()
        coupling = _coupling(level[:, :: reach + 1], audible[:, :: reach + 1], floor, self.margin)
        apart = ~_share_sound(onsets(energy, max(round(ONSET_HOP / hop), 1)))
        coupling = coupling.masked_fill(apart, -torch.inf)
        leakage = torch.full_like(level, -torch.inf)
        for source, gains in enumerate(coupling):
            inactive = level[source] < floor[source] + ACTIVE_DB
            active = level[source].masked_fill(inactive, -torch.inf)
            leakage = torch.maximum(leakage, active + gains[:, None])
        penalty = self.steepness * (leakage + self.margin - level).relu()
        ratio = log_likelihood[..., laughing].amax(2) - log_likelihood[..., ~laughing].amax(2)
        own = ((ratio - penalty) * audible).clamp(0, MAX_RATIO)
        own = functional.avg_pool1d(own, 2 * reach + 1, 1, reach)
        surest = torch.stack([own[~others].amax(dim=0) for others in apart])
        deficit = (surest - own).clamp(max=self.caution)
        return log_likelihood - (penalty + deficit)[..., None] * laughing


def on_one_clock(
    log_likelihood: Tensor, energy: Tensor, positions: Mapping[int, np.ndarray]
) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
    """Move the channels in `positions` to a common clock, as `Crosstalk`'s first three inputs.

    A channel is silent until it begins, and where it skips. Also returns their positions in it.
    """
    start = min(int(own[0]) for own in positions.values())
    moved = [torch.from_numpy(own - start).to(energy.device) for own in positions.values()]
    lengths = torch.stack([own[-1] + 1 for own in moved])
    clock = torch.arange(int(lengths.max()), device=energy.device)
    frames = torch.stack([torch.searchsorted(own, clock, right=True) - 1 for own in moved])
    at = frames.new_tensor(list(positions))[:, None], frames
    behind = clock - torch.stack([own[row] for own, row in zip(moved, frames, strict=True)])
    absent = (frames < 0) | (behind > 1)  # drift skips single frames
    return log_likelihood[at], energy[at].masked_fill(absent, SILENT_DB), lengths, moved


def onsets(energy: Tensor, pooled: int) -> Tensor:
    """Return the change over two frames in (channels, frames) `energy`, once `pooled`, in dB.

    A sound that leaks between microphones makes these changes agree.
    """
    power = functional.pad(10 ** (energy / 10), (0, -energy.shape[1] % pooled))
    level = 10 * power.unflatten(1, (-1, pooled)).mean(dim=2).log10()
    heard = torch.minimum(level[:, 2:], level[:, :-2]) > SILENT_DB + 1
    change = (level[:, 2:] - level[:, :-2]).clamp(-MAX_ONSET_DB, MAX_ONSET_DB) * heard
    change -= change.sum(dim=1, keepdim=True) / heard.sum(dim=1, keepdim=True).clamp(min=1)
    return functional.pad(change * heard, (2, 0))


def _share_sound(changes: Tensor) -> Tensor:
    """Tell for each pair of channels whether their (channels, frames) onsets agree."""
    norms = changes.norm(dim=1)
    shared = torch.eye(len(changes), dtype=torch.bool, device=changes.device)
    for lag in range(JITTER + 1):
        moved = changes.roll(lag, 1)
        chance = (changes.square() @ moved.square().T).sqrt()
        # A clip has too few onsets to beat chance by much, however well they agree.
        enough = torch.minimum(BEYOND_CHANCE * chance, ALIKE * norms * norms[:, None])
        shared |= changes @ moved.T > enough
    return shared | shared.T


def _quantile(values: Tensor, counted: Tensor, share: float) -> Tensor:
    """Return the (channels,) `share` quantile of each row's `counted` values; NaN if none are."""
    rows = torch.where(counted, values, torch.nan)
    return torch.stack([row.nanquantile(share) for row in rows])


def _coupling(level: Tensor, audible: Tensor, floor: Tensor, margin: float) -> Tensor:
    """(source, receiver), dB: a receiver's level minus a source's, while only that is active.

    Any other sound raises the difference, so a low quantile estimates it.
    """
    loud = torch.maximum(_quantile(level, audible, LOUD_QUANTILE), floor + ACTIVE_DB)
    rows = [
        _quantile(level - own, audible & (own >= least), COUPLING_QUANTILE)
        for own, least in zip(level, loud, strict=True)
    ]
    coupling = torch.stack(rows).nan_to_num(-torch.inf)
    # Microphones that pick up only one person, or everyone equally, would suppress each other.
    # A person's own keeps the laugh; failing that the one with the best SNR, or the loudest.
    distance = -(coupling + coupling.T)
    strength = 10 * (10 ** (level / 10)).mean(dim=1).log10()
    priority = 10 * _detour(distance, margin) + strength - floor + strength / 4
    mutual = distance < 2 * margin
    return coupling.masked_fill(mutual & (priority >= priority[:, None]), -torch.inf)


def _detour(distance: Tensor, margin: float) -> Tensor:
    """Measure how far each channel is from lying between two others: (channels,) dB, to `margin`.

    `distance` is (channels, channels): the dB that sound loses from one to another and back. From
    one person's microphone to another's, it is far longer by way of a third person's. It is no
    longer by way of a mix or a room's microphone, which hears both.
    """
    others = ~torch.eye(len(distance), dtype=torch.bool, device=distance.device)
    counted = (distance > margin) & distance.isfinite() & others[:, :, None] & others[:, None]
    detours = distance[:, :, None] + distance[:, None] - distance  # (by way of, from, to)
    return torch.where(counted, detours, margin).amin(dim=(1, 2)).clamp(max=margin)
