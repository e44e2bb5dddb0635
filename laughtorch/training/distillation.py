"""A slower model teaching a network."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.models.network import Network
from laughtorch.models.whisper import FrozenWhisper
from laughtorch.training.optimiser import half_precision

ENCODER = "openai/whisper-base", (2, 3, 4, 5, 6), "e37978b90ca9030d5170a5c07aadb050351a65bb"


class Targets(NamedTuple):
    """What the teacher makes of the first scenes of a batch, at the student's frames."""

    posteriors: Tensor  # (scenes, frames, classes)
    encoded: Tensor | None  # (scenes, frames, size): standardised frames of Whisper's encoder


class Distillation(nn.Module):
    """The loss of a `student`'s `network` against the model in the file `model`.

        loss = share × cross-entropy with the teacher's posteriors
               + feature_matching × squared error in predicting the frames of Whisper's encoder

    The teacher is the slower one, so it sees only a `share` of each batch. Feature matching passes
    on what Whisper knows of voices beyond our few classes.
    """

    def __init__(
        self, student: Detector, network: Network, model: str, share: float, feature_matching: float
    ) -> None:
        super().__init__()
        teacher = Detector.load(model, student.device)
        if not teacher.can_detect or teacher.decoder.classes != student.decoder.classes:
            classes = ", ".join(student.decoder.classes)
            raise InputError(f"{model}: a teacher must have the classes {classes}")
        self.teacher, self.encoder = [teacher], []  # out of the module tree: not saved
        self.share, self.feature_matching, self.hop = share, feature_matching, student.hop
        if feature_matching:
            self.encoder.append(encoder := FrozenWhisper(*ENCODER).to(student.device))
            width, size = network.classify.in_features, encoder.width
            self.predict = nn.Sequential(nn.Linear(width, size), nn.GELU(), nn.Linear(size, size))

    @torch.no_grad()
    def targets(self, waveforms: Tensor, lengths: Tensor) -> Targets:
        """Ask the teacher about (scenes, samples) `waveforms` of `lengths`."""
        (teacher,), chosen = self.teacher, slice(math.ceil(self.share * len(waveforms)))
        with half_precision(waveforms.device):
            scores, frames = teacher(waveforms[chosen], lengths[chosen])
        centres = torch.arange(0, waveforms.shape[1], self.hop) + self.hop // 2
        nearest = (centres // teacher.hop).clamp(max=scores.shape[1] - 1)
        posteriors = teacher.decoder.class_log_likelihood(scores.float(), frames).softmax(dim=2)
        if not self.feature_matching:
            return Targets(posteriors[:, nearest], None)
        (encoder,) = self.encoder
        with half_precision(waveforms.device):
            layers, _ = encoder(waveforms[chosen], lengths[chosen])
        own = (centres // encoder.stride).clamp(max=layers.shape[1] - 1)
        encoded = layers[:, own].unflatten(2, (-1, encoder.width)).mean(dim=2)
        # Standardised, or a few large and constant dimensions would be all there is to learn.
        deviation, mean = torch.std_mean(encoded, dim=(0, 1))
        return Targets(posteriors[:, nearest], (encoded - mean) / (deviation + 1e-3))

    def forward(self, targets: Targets, hidden: Tensor, logits: Tensor, inside: Tensor) -> Tensor:
        """Return the loss of a student's `hidden` layer and `logits`, at the frames `inside`."""
        chosen = slice(len(targets.posteriors))
        loss = -self.share * (targets.posteriors * logits[chosen].log_softmax(dim=2)).sum(dim=2)
        if targets.encoded is not None:
            with half_precision(hidden.device):
                error = self.predict(hidden[chosen]) - targets.encoded
            loss = loss + self.feature_matching * error.square().mean(dim=2)
        return (loss * inside[chosen]).sum() / inside[chosen].sum()
