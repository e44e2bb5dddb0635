"""The chain: features, emissions, crosstalk, Viterbi and a scorer, as one module."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from laughtorch import features as feature_links
from laughtorch import models as model_links
from laughtorch.errors import InputError
from laughtorch.evidence import Evidence
from laughtorch.feeding import (
    as_floats,
    checked_lengths,
    delivered,
    piece_size,
    pieces,
    within_memory,
)
from laughtorch.hmm.spans import Spans, runs, subdivide
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.io.model_file import read_model, write_model
from laughtorch.links import FrameLink, Link, describe, full_lengths, lengths_of, rebuild
from laughtorch.models.crosstalk import Crosstalk, FrameEnergy
from laughtorch.models.scorer import RatioScorer
from laughtorch.segments import Segments, by_channel
from laughtorch.timeline import (
    LAUGHTER,
    SAMPLE_RATE,
    SPEECH,
    Interval,
    Segment,
    to_frames,
    to_samples,
    to_seconds,
)

SLIVER = 0.1  # seconds; a doubt cuts no nearer than this to another cut

# Given (item, first sample, end sample) triples in order, yields the (samples,) audio of each.
Listen = Callable[[list[tuple[int, int, int]]], Iterable[np.ndarray]]


class Detector(Link):
    """Finds laughter in padded batches of 16 kHz channels.

    `features` and `emissions` turn samples into a log-likelihood for each state of `decoder`.
    A detector with only a `scorer` can score given segments but not find any.

    A faint laugh would vanish in the mean of a long segment of speech. So for each of `doubts`, in
    nats a frame, segments are also cut where laughter begins and ends given that much benefit.
    """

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
        super().__init__(
            features=features,
            emissions=emissions,
            decoder=decoder,
            scorer=scorer,
            crosstalk=crosstalk,
            doubts=doubts,
        )
        self.scorer, self.crosstalk, self.doubts = scorer, crosstalk, doubts
        self.can_detect = False
        if features is not None and emissions is not None and decoder is not None:
            self.can_detect = True
            self.features, self.emissions, self.decoder = features, emissions, decoder
            self.hop = features.stride * emissions.stride  # samples
            self.lookahead = features.lookahead + emissions.lookahead * features.stride  # samples
            self.energy = FrameEnergy(self.hop)

    @property
    def device(self) -> torch.device:
        return self.scorer.threshold.device

    @property
    def threshold(self) -> float:
        """The default probability from which a segment is laughter."""
        return float(self.scorer.threshold)

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(batch, samples) in ±1 to differentiable (batch, frames, states) log-likelihoods.

        Also returns the (batch,) lengths in frames.
        """
        self.require_emissions()
        lengths = lengths_of(waveforms, lengths)
        return self.emissions(*self.features(self._readable(waveforms), lengths))

    def require_emissions(self) -> None:
        if not self.can_detect:
            raise InputError("this model only scores given segments and cannot detect laughter")

    @torch.no_grad()
    def segment(
        self,
        waveforms: Tensor,
        lengths: Tensor | None = None,
        meeting: bool = False,
        threshold: float | None = None,
    ) -> list[Segments]:
        """Every decoded segment of each channel of a batch, which is as `observe` takes it.

        With `meeting`, the channels are one room's microphones and start at the same moment.
        """
        evidence = self.observe(waveforms, lengths, meeting)
        places, means = self._find(evidence)
        return self._judge(places, means, _listen_to(waveforms), len(waveforms), threshold)

    @torch.no_grad()
    def observe(
        self, waveforms: Tensor, lengths: Tensor | None = None, meeting: bool = False
    ) -> Evidence:
        """The evidence of a padded batch, (batch, samples), of floats in ±1 or int16.

        The batch may be of any size and on any device: it reaches the model in pieces that fit.
        From the host to a GPU, pinned int16 is the quickest.
        """
        self.require_emissions()
        sizes = checked_lengths(waveforms, lengths)
        samples = torch.tensor(sizes, dtype=torch.int64, device=self.device)

        def in_pieces(size: int) -> Evidence:
            groups, parts = pieces(waveforms, sizes, size), []
            every_block = (block for _, blocks in groups for block in blocks)
            with closing(delivered(every_block, self.device)) as arriving:
                for items, blocks in groups:
                    if len(blocks) > 1:
                        parts.append(self.observe_blocks(islice(arriving, len(blocks)), meeting))
                        continue
                    block, ends = next(arriving), samples[items]
                    energy = self.energy(as_floats(block), ends)[0][..., 0] if meeting else None
                    log_likelihood, frames = self(block, ends)
                    parts.append(Evidence(log_likelihood, frames, ends, energy))
            return Evidence.stacked(parts)

        return within_memory(in_pieces, piece_size(waveforms, self.device), SAMPLE_RATE)

    @torch.no_grad()
    def observe_blocks(self, blocks: Iterable[Tensor], meeting: bool = False) -> Evidence:
        """`observe` for audio too long to hold, as one or more (channels, samples) blocks."""
        self.require_emissions()
        emitted, energies, samples = [], [], 0
        feature_carry = emission_carry = energy_carry = None
        for block, last in _ended(blocks):
            block, samples = block.to(self.device), samples + block.shape[1]
            frames, feature_carry = self.features.step(self._readable(block), feature_carry, last)
            frames, emission_carry = self.emissions.step(frames, emission_carry, last)
            emitted.append(frames)
            if meeting:
                frames, energy_carry = self.energy.step(as_floats(block), energy_carry, last)
                energies.append(frames)
        if not samples:
            return self.observe(block, None, meeting)
        log_likelihood = _joined(emitted)
        lengths = full_lengths(log_likelihood)
        energy = _joined(energies)[..., 0] if meeting else None
        return Evidence(log_likelihood, lengths, torch.full_like(lengths, samples), energy)

    def attribute(self, evidence: Evidence) -> Tensor:
        """The (batch, frames, states) log-likelihoods, less any laughter that only leaked in."""
        if evidence.energy is None:
            return evidence.log_likelihood
        laughing = self.decoder.favoured
        return self.crosstalk(
            evidence.log_likelihood, evidence.energy, evidence.frames, laughing, self.hop
        )

    @torch.no_grad()
    def decode(
        self, evidence: Evidence, listen: Listen, threshold: float | None = None
    ) -> list[list[Segment]]:
        """Every decoded segment of each channel. Its score, not its state, makes it laughter."""
        return self.judge(*self._find(evidence), listen, len(evidence.frames), threshold)

    @torch.no_grad()
    def score(
        self, waveforms: Tensor, lengths: Tensor, given: Sequence[Sequence[Interval]]
    ) -> list[list[Segment]]:
        """Score given intervals of each (batch, samples) channel, as in discrimination."""
        evidence = self.observe(waveforms, lengths) if self.can_detect else None
        return self.score_evidence(evidence, _listen_to(waveforms), given)

    @torch.no_grad()
    def score_evidence(
        self, evidence: Evidence | None, listen: Listen, given: Sequence[Sequence[Interval]]
    ) -> list[list[Segment]]:
        """`score`, from evidence already gathered; a model that is only a scorer has none.

        Each interval is heard in its channel's context, and its ratio is of laughter to speech.
        """
        rows = [
            (item, to_samples(start), to_samples(end))
            for item, intervals in enumerate(given)
            for start, end in intervals
        ]
        places = torch.tensor(rows, dtype=torch.int64, device=self.device).reshape(-1, 3)
        means = None
        if evidence is not None:
            log_likelihood, frames = evidence.log_likelihood, evidence.frames
            edges = [to_frames(time, self.hop) for row in given for pair in row for time in pair]
            start, end = places.new_tensor(edges).reshape(-1, 2).T
            limit = frames[places[:, 0]]
            start = torch.minimum(start, limit - 1)
            spans = Spans(places[:, 0], start, end.clamp(start + 1, limit))
            means = spans.mean(self.decoder.class_log_likelihood(log_likelihood, frames))
            if SPEECH in self.decoder.classes:
                absent = [name not in (LAUGHTER, SPEECH) for name in self.decoder.classes]
                means[:, absent] = -torch.inf
        return self.judge(places, means, listen, len(given), None)

    def ratio(self, class_log_likelihood: Tensor) -> tuple[Tensor, Tensor]:
        """From (..., classes): laughter less the best other class, and that class's index."""
        laughter = self.decoder.classes.index(LAUGHTER)
        index = torch.tensor([laughter], device=class_log_likelihood.device)
        best, rival = class_log_likelihood.index_fill(-1, index, -torch.inf).max(dim=-1)
        return class_log_likelihood[..., laughter] - best, rival

    def judge(
        self,
        places: Tensor,
        means: Tensor | None,
        listen: Listen,
        channels: int,
        threshold: float | None,
    ) -> list[list[Segment]]:
        """Score and label segments, and sort them into their channels.

        `places` is (segments, 3): channel, first sample and end sample. `means` is each class's
        mean log-likelihood over them, (segments, classes).
        """
        return [list(found) for found in self._judge(places, means, listen, channels, threshold)]

    @torch.no_grad()
    def frame_probabilities(self, evidence: Evidence) -> Tensor:
        """(batch, frames) float64: the score that each frame would get as a segment."""
        by_class = self.decoder.class_log_likelihood(self.attribute(evidence), evidence.frames)
        return self.scorer.probability(self.ratio(by_class)[0])

    def save(self, path: str | Path) -> None:
        arrays = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        write_model(Path(path), "laughter", describe(self), arrays)

    @staticmethod
    def load(source: str | Path = "tcn", device: str | torch.device = "cpu") -> "Detector":
        """Open a model file, or a shipped model by name, ready for inference."""
        description, arrays = read_model(source, "laughter")
        for package in (feature_links, model_links):  # importing a link registers it
            for module in pkgutil.iter_modules(package.__path__):
                import_module(f"{package.__name__}.{module.name}")
        try:
            detector = rebuild(description)
            if not isinstance(detector, Detector):
                raise ValueError("it describes no detector")
            detector.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
        except (ValueError, TypeError, RuntimeError, LookupError, AttributeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{source}: the model cannot be rebuilt: {cause}") from error
        return detector.to(device).eval()

    def _readable(self, waveforms: Tensor) -> Tensor:
        return waveforms if self.features.reads_int16 else as_floats(waveforms)

    def _find(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """The decoded segments' `places` and `means`, as `judge` takes them."""
        attributed = self.attribute(evidence)

        def in_groups(size: int) -> tuple[Tensor, Tensor]:
            places, means = [], []
            for first in range(0, max(len(attributed), 1), size):
                items = slice(first, first + size)
                log_likelihood, frames = attributed[items], evidence.frames[items]
                spans = self._spans(log_likelihood, frames)
                means.append(spans.mean(self.decoder.class_log_likelihood(log_likelihood, frames)))
                ends = torch.minimum(spans.end * self.hop, evidence.samples[items][spans.item])
                places.append(torch.stack([spans.item + first, spans.start * self.hop, ends], 1))
            return torch.cat(places), torch.cat(means)

        return within_memory(in_groups, max(len(attributed), 1), 1)

    def _spans(self, log_likelihood: Tensor, frames: Tensor) -> Spans:
        parts = self.decoder.state_class[self.decoder(log_likelihood, frames)]
        for doubt in self.doubts:
            laughing = self.decoder.favoured[self.decoder(log_likelihood, frames, doubt)]
            parts = subdivide(parts, laughing, to_frames(SLIVER, self.hop))
        return runs(parts, frames)

    def _judge(
        self,
        places: Tensor,
        means: Tensor | None,
        listen: Listen,
        channels: int,
        threshold: float | None,
    ) -> list[Segments]:
        if means is None:
            names, ratio = [SPEECH], torch.zeros(len(places), device=self.device)
            rival = ratio.long()
        else:
            names, (ratio, rival) = self.decoder.classes, self.ratio(means)
        rows = places.cpu().numpy()
        durations = (places[:, 2] - places[:, 1]) * to_seconds(1)
        llr = self.scorer(
            ratio, durations, lambda chosen: listen(list(map(tuple, rows[list(chosen)].tolist())))
        )
        judged = torch.stack([self.scorer.probability(llr), llr.double(), rival.double()]).detach()
        score, value, other = judged.cpu().numpy()
        laughter = score >= (self.threshold if threshold is None else threshold)
        labels = np.array([*names, LAUGHTER], object)[np.where(laughter, -1, other.astype(int))]
        return by_channel(rows, labels, score, value, channels)


def _listen_to(waveforms: Tensor) -> Listen:
    return lambda places: (
        as_floats(waveforms[item, start:end]).cpu().numpy() for item, start, end in places
    )


def _ended(blocks: Iterable[Tensor]) -> Iterator[tuple[Tensor, bool]]:
    """Each block with whether it is the last, so that a short file goes through in one step."""
    remaining = iter(blocks)
    block = next(remaining)
    for following in remaining:
        yield block, False
        block = following
    yield block, True


def _joined(pieces: list[Tensor | None]) -> Tensor:
    return torch.cat([piece for piece in pieces if piece is not None], dim=1)
