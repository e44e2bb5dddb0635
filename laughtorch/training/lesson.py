"""A Whisper model teaching a smaller network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.models.whisper import WhisperEmissions
from laughtorch.training.descent import half_precision


class Lesson(nn.Module):
    """The posteriors of `model` as soft targets, and its encoder's frames as a second task.

    The teacher is the slower network, so it hears only a `share` of each batch. `imitation` weighs
    the second task, which passes on what Whisper knows of voices beyond our few classes.
    """

    def __init__(
        self, student: Detector, device: torch.device, model: str, share: float, imitation: float
    ) -> None:
        super().__init__()
        teacher = Detector.load(model, device)
        if not isinstance(getattr(teacher, "emissions", None), WhisperEmissions):
            raise InputError(f"{model}: only a whisper model can teach")
        self.teacher = (teacher,)  # out of the module tree: not trained, saved or synchronised
        self.share, self.imitation = share, imitation
        width, size = student.emissions.width, teacher.emissions.encoder.config.d_model
        self.predict = nn.Sequential(nn.Linear(width, size), nn.GELU(), nn.Linear(size, size))

    def forward(
        self, waveforms: Tensor, lengths: Tensor, hidden: Tensor, logits: Tensor, inside: Tensor
    ) -> Tensor:
        """The loss of a student's (scenes, frames, ...) last layer and logits where `inside`."""
        (teacher,), heard = self.teacher, slice(math.ceil(self.share * len(waveforms)))
        with torch.no_grad():
            features = teacher.features(waveforms[heard], lengths[heard])
            with half_precision(waveforms.device):
                taught = teacher.emissions.teach(*features)
            said, encoded = (
                functional.interpolate(part.float().mT, hidden.shape[1], mode="linear")
                for part in taught
            )
            # Standardised, or a few large and constant dimensions would be all there is to learn.
            deviation, mean = torch.std_mean(encoded, dim=(0, 2), keepdim=True)
            encoded = (encoded - mean) / (deviation + 1e-3)
        with half_precision(waveforms.device):
            predicted = self.predict(hidden[heard]).mT
        soft = functional.cross_entropy(logits[heard].mT, said.softmax(dim=1), reduction="none")
        loss = self.share * soft + self.imitation * (predicted - encoded).square().mean(dim=1)
        return (loss * inside[heard]).sum() / inside[heard].sum()
