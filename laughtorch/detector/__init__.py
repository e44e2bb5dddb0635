"""The chain: features, emissions, crosstalk, Viterbi and a scorer, as one module.

samples ─ step ─► Emissions ─ decode ─► Segmentation ─ score ─► Segments
"""

import copy
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from laughtorch.detector import batching, segmentation
from laughtorch.detector.batching import as_floats
from laughtorch.detector.checks import check_chain, check_scoring
from laughtorch.detector.emissions import Emissions
from laughtorch.detector.segmentation import Segmentation
from laughtorch.detector.segments import Segments, by_channel
from laughtorch.detector.serialization import from_config, register_links, to_config
from laughtorch.errors import InputError
from laughtorch.formats.model_file import read_model, refusing, write_model
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import Chain, FrameLink, Link, full_lengths, lengths_of
from laughtorch.models.crosstalk import Crosstalk, FrameEnergy, on_one_clock
from laughtorch.models.scorer import RatioScorer
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, SAMPLE_RATE, SILENCE, SPEECH, Interval, to_samples

SHORTEST = to_samples(0.1)  # a channel shorter than one syllable of a laugh counts as silence
LEAKED = 0.5  # nats a frame: a segment that lost more to crosstalk may be a neighbour's
SILENT_LLR = -100.0  # of digital silence, whatever the model makes of it


class DetectorState(NamedTuple):
    """What each link remembers between the blocks of `Detector.step`."""

    features: Any = None
    emissions: Any = None
    energy: Any = None


class Detector(Link):
    """Finds laughter in padded batches of 16 kHz channels.

    `features` and `emissions` turn samples into a log-likelihood for each state of `decoder`.
    `crosstalk` revises those of a meeting's microphones, and `scorer` scores segments. A detector
    with only a `scorer` can score given segments but not find any.

    A faint laugh would vanish in the mean of a long segment of speech. So the decoder runs again
    with each of `doubts`, in nats a frame, added to laughter's log-likelihood, and segments are
    split at those paths' boundaries too.
    """

    features: FrameLink
    emissions: FrameLink
    decoder: Viterbi

    def __init__(
        self,
        features: FrameLink | None = None,
        emissions: FrameLink | None = None,
        decoder: Viterbi | None = None,
        scorer: RatioScorer | None = None,
        crosstalk: Crosstalk | None = None,
        doubts: Sequence[float] = (),
    ) -> None:
        scorer, crosstalk = scorer or RatioScorer(), crosstalk or Crosstalk()
        chain = {"features": features, "emissions": emissions, "decoder": decoder}
        super().__init__(**chain, scorer=scorer, crosstalk=crosstalk, doubts=doubts)
        self.scorer, self.crosstalk, self.doubts = scorer, crosstalk, doubts
        for name, link in chain.items():
            setattr(self, name, link)

    @property
    def can_detect(self) -> bool:
        return None not in (self.features, self.emissions, self.decoder)

    @property
    def hop(self) -> int:
        """Samples to a frame."""
        return self.features.stride * self.emissions.stride

    @property
    def lookahead(self) -> int:
        """How many samples past its end a frame depends on."""
        return Chain([self.features, self.emissions]).lookahead

    @property
    def device(self) -> torch.device:
        return self.scorer.threshold.device

    @property
    def threshold(self) -> float:
        """The default probability from which a segment is laughter."""
        return float(self.scorer.threshold)

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Turn (batch, samples) into differentiable (batch, frames, states) log-likelihoods.

        Samples are in ±1, and `lengths` is (batch,). Also returns the (batch,) lengths in frames.
        """
        self.require_emissions()
        lengths = lengths_of(waveforms, lengths)
        return self.emissions(*self.features(self._readable(waveforms), lengths))

    @torch.no_grad()
    def segment(
        self,
        waveforms: Tensor,
        lengths: Tensor | None = None,
        meeting: bool = False,
        threshold: float | None = None,
        reference: Sequence[Sequence[Interval]] | None = None,
    ) -> list[Segments]:
        """Find and score the segments of each channel: `observe`, `decode` and `score` in one call.

        `waveforms`, `lengths` and `meeting` are as for the first, `reference` as for the second,
        and `threshold` as for the third.
        """
        emissions = None
        if self.can_detect or reference is None:
            emissions = self.observe(waveforms, lengths, meeting)

        def audio(item: int) -> list[np.ndarray]:
            return [as_floats(waveforms[item, None]).numpy(force=True)]

        recordings = [Recording("", partial(audio, item)) for item in range(len(waveforms))]
        return self.score(self.decode(emissions, reference), recordings, threshold)

    @torch.no_grad()
    def observe(
        self, waveforms: Tensor, lengths: Tensor | None = None, meeting: bool = False
    ) -> Emissions:
        """Compute the emissions of whole channels: (batch, samples) of floats in ±1 or int16.

        The batch may be of any size and on any device: it goes through `step` in micro-batches that
        fit. From the host to a GPU, pinned int16 is the quickest. `lengths` is (batch,) samples.
        With `meeting`, the channels are one room's microphones and start at the same moment.
        """
        self.require_emissions()
        detector, sizes = self.for_inference(), batching.checked_lengths(waveforms, lengths)
        samples = torch.tensor(sizes, dtype=torch.int64, device=self.device)
        audible = samples.new_tensor(_audible(waveforms, sizes))

        def in_micro_batches(size: int) -> Emissions:
            plan = list(batching.micro_batches(waveforms, sizes, size))
            batches, steps, state = [], [], None
            with closing(batching.on_device((block for block, *_ in plan), self.device)) as blocks:
                for block, (_, items, last) in zip(blocks, plan, strict=True):
                    whole = samples[items] if last and state is None else None
                    emissions, state = detector.step(block, state, last, whole, meeting)
                    steps.append(emissions)
                    if last:
                        batches.append(Emissions.concatenate(steps))
                        steps, state = [], None
            return Emissions.stack(batches) if batches else self.silence(sizes)

        size = batching.micro_batch_size(waveforms, self.device)
        emissions = batching.within_memory(in_micro_batches, size, SAMPLE_RATE)
        return replace(emissions, frames=emissions.frames * audible)

    @torch.no_grad()
    def step(
        self,
        block: Tensor,
        state: DetectorState | None = None,
        last: bool = False,
        lengths: Tensor | None = None,
        meeting: bool = False,
    ) -> tuple[Emissions, DetectorState]:
        """Take the next (batch, samples) `block`, and give the emissions that are now final.

        Start without a `state`, pass back the one returned, and say which block is the `last`.
        However the audio is cut, the steps `Emissions.concatenate` to the same. A block that holds
        whole channels may be padded, and have (batch,) `lengths`. A `meeting` needs energies too.
        """
        block, state = block.to(self.device), state or DetectorState()
        meter = FrameEnergy(self.hop) if meeting else None
        if lengths is not None:
            energy = meter(as_floats(block), lengths)[0][..., 0] if meter else None
            scores, frames = self(block, lengths)
            return Emissions(scores, frames, lengths, energy), state
        features, feature_state = self.features.step(self._readable(block), state.features, last)
        scores, emission_state = self.emissions.step(features, state.emissions, last)
        if scores is None:
            scores = self.decoder.logits.new_zeros(len(block), 0, len(self.decoder.states))
        energy = energy_state = None
        if meter:
            energy, energy_state = meter.step(as_floats(block), state.energy, last)
            energy = scores[:, :0, 0] if energy is None else energy[..., 0]
        emissions = Emissions(scores, full_lengths(scores), full_lengths(block), energy)
        return emissions, DetectorState(feature_state, emission_state, energy_state)

    def silence(self, samples: Sequence[int], meeting: bool = False) -> Emissions:
        """Return the emissions of channels of digital silence, whose lengths are `samples`."""
        scores = self.decoder.logits.new_zeros(len(samples), 0, len(self.decoder.states))
        frames = full_lengths(scores)
        energy = scores[..., 0] if meeting else None
        return Emissions(scores, frames, frames.new_tensor(samples), energy)

    @torch.no_grad()
    def decode(
        self, emissions: Emissions | None, reference: Sequence[Sequence[Interval]] | None = None
    ) -> Segmentation:
        """Find the segments on the best path through `emissions`, once crosstalk is removed.

        With `reference` they are each channel's given intervals instead, as in discrimination, and
        a detector that is only a scorer needs no emissions.
        """
        if reference is None and emissions is not None:
            emissions = self.suppress_crosstalk(emissions)
            return segmentation.decoded_segments(self.decoder, emissions, self.hop, self.doubts)
        bounds = segmentation.reference_bounds(reference or [], self.device)
        if emissions is None:
            return Segmentation(bounds)
        return segmentation.reference_segments(self.decoder, emissions, self.hop, bounds)

    @torch.no_grad()
    def score(
        self, found: Segmentation, recordings: Sequence[Recording], threshold: float | None = None
    ) -> list[Segments]:
        """Score the segments `found`, and sort them into channels, each one of `recordings`.

        A segment is laughter if its score reaches `threshold`, whichever state it was decoded as,
        and otherwise of its likeliest other class.
        """
        bounds = found.bounds.cpu().numpy()
        names, ratio = [SPEECH], torch.zeros(len(bounds), device=self.device)
        rival = ratio.long()
        if found.means is not None:
            names, (ratio, rival) = self.decoder.classes, self.ratio(found.means)
        silent = torch.zeros_like(rival, dtype=torch.bool) if found.silent is None else found.silent
        llr = self.scorer(ratio.masked_fill(silent, SILENT_LLR), bounds, recordings).double()
        if found.leak is not None and not self.scorer.live:
            # A second opinion hears a neighbour's laugh as a laugh, so there it may only lower.
            llr = torch.where(found.leak > LEAKED, llr.minimum(ratio), llr)
        columns = torch.stack([self.scorer.probability(llr), llr, rival.double(), silent.double()])
        score, value, other, mute = columns.cpu().numpy()
        laughter = score >= (self.threshold if threshold is None else threshold)
        labels = np.array([*names, LAUGHTER], object)[np.where(laughter, -1, other.astype(int))]
        labels[mute > 0], score[mute > 0], value[mute > 0] = SILENCE, 0.0, SILENT_LLR
        return by_channel(bounds, labels, score, value, len(recordings))

    def ratio(self, class_log_likelihood: Tensor) -> tuple[Tensor, Tensor]:
        """Return llr = laughter - best other class, from (..., classes); and that class's index."""
        laughter = self.decoder.classes.index(LAUGHTER)
        index = torch.tensor([laughter], device=class_log_likelihood.device)
        best, rival = class_log_likelihood.index_fill(-1, index, -torch.inf).max(dim=-1)
        return class_log_likelihood[..., laughter] - best, rival

    def suppress_crosstalk(
        self, emissions: Emissions, groups: Sequence[Mapping[int, np.ndarray]] | None = None
    ) -> Emissions:
        """Lower the laughter that leaked between a meeting's microphones; leave other emissions.

        Channels that did not start together need `groups`. Each maps the channels that hear each
        other to their (frames,) int64 positions on a common clock, which never decrease.
        """
        if emissions.energy is None:
            return emissions
        scores, energy = emissions.log_likelihood, emissions.energy
        settings = self.decoder.laughter_states, self.hop
        if groups is None:
            revised = self.crosstalk(scores, energy, emissions.frames, *settings)
        else:
            revised = scores.clone()
            for group in groups:
                *aligned, positions = on_one_clock(scores, energy, group)
                lowered = self.crosstalk(*aligned, *settings)
                for row, own, at in zip(group, lowered, positions, strict=True):
                    revised[row, : len(at)] = own[at]
        leak = (scores - revised).amax(dim=2)
        return replace(emissions, log_likelihood=revised, energy=None, leak=leak)

    @torch.no_grad()
    def frame_probabilities(self, emissions: Emissions) -> Tensor:
        """Return the (batch, frames) float64 score that each frame would get alone."""
        log_likelihood = self.suppress_crosstalk(emissions).log_likelihood
        by_class = self.decoder.class_log_likelihood(log_likelihood, emissions.frames)
        return self.scorer.probability(self.ratio(by_class)[0])

    @torch.no_grad()
    def states(self, emissions: Emissions) -> list[Segments]:
        """Decode each channel's best path, as one unscored segment for each run of a state.

        A label is one of `decoder.states`, such as `laughter.voiced`, or silence if it is digital.
        """
        emissions = self.suppress_crosstalk(emissions)
        found = segmentation.decoded_states(self.decoder, emissions, self.hop)
        bounds, states = (part.cpu().numpy() for part in found)
        labels = np.array([*self.decoder.states, SILENCE], object)[states]
        unscored = np.full(len(bounds), np.nan)
        return by_channel(bounds, labels, unscored, unscored, len(emissions.frames))

    def require_emissions(self) -> None:
        """Raise `InputError` if this detector is only a scorer."""
        if not self.can_detect:
            raise InputError("this model only scores given segments and cannot detect laughter")

    def for_inference(self, device: torch.device | None = None) -> "Detector":
        """Return this detector in eval mode, on `device` if one is given.

        If that takes a change, it is made to a copy, which shares any weights that need not move.
        """
        parts: list[nn.Module] = [self]
        for part in parts:  # `modules()` would also name each one, at several times the cost
            parts += [child for child in part._modules.values() if child is not None]
        if device in (None, self.device) and not any(part.training for part in parts):
            return self
        shared: dict[int, Any] = {id(buffer): buffer for buffer in self.buffers()}
        shared |= {id(weight): nn.Parameter(weight.detach()) for weight in self.parameters()}
        return copy.deepcopy(self, shared).to(device or self.device).eval()

    def save(self, path: str | Path) -> None:
        """Write a model file at `path`, of the weights and settings as they are now."""
        arrays = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        write_model(Path(path), "laughter", to_config(self), arrays)

    @staticmethod
    def load(source: str | Path = "tcn", device: str | torch.device = "cpu") -> "Detector":
        """Open the model file or shipped model `source`, on `device` and in eval mode."""
        description, arrays = read_model(source, "laughter")
        register_links()
        with refusing(f"{source}: not a usable laughter model"):
            weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
            detector = Detector.restore(description, weights)
        return detector.to(device)

    @staticmethod
    def restore(description: Any, weights: Mapping[str, Tensor]) -> "Detector":
        """Build a detector from `description` and `weights`; raise if its links do not fit."""
        detector = from_config(description, weights).eval()
        if not isinstance(detector, Detector):
            raise ValueError("it describes no detector")
        check_scoring(detector.scorer, detector.crosstalk, detector.doubts)
        if detector.can_detect:
            check_chain(detector.features, detector.emissions, detector.decoder)
        return detector

    def _readable(self, waveforms: Tensor) -> Tensor:
        return waveforms if self.features.reads_int16 else as_floats(waveforms)


def _audible(waveforms: Tensor, lengths: list[int]) -> list[bool]:
    """Return whether each item is long enough to analyse, and not digital silence."""
    shortest = min((length for length in lengths if length >= SHORTEST), default=0)
    glance = waveforms[:, : shortest : shortest // 64 + 1].any(dim=1).tolist()  # settles nearly all
    return [
        length >= SHORTEST and (seen or bool(waveforms[item, :length].any()))
        for item, (length, seen) in enumerate(zip(lengths, glance, strict=True))
    ]
