"""Training a network's emissions by gradient, on scenes mixed afresh each step."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.corpora.corpus import Recording
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.links import valid
from laughtorch.timeline import LAUGHTER
from laughtorch.training.context import Context
from laughtorch.training.scenes.bank import CLASSES, HOP, UNLABELLED
from laughtorch.training.scenes.mixer import Mixer
from laughtorch.training.scenes.plan import Plan

WARM_UP = 0.05  # of the steps


def fit_network(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    steps: int,
    scenes: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    batches: int = 1,
    masking: float = 0.0,
    teacher: str | None = None,
    imitation: float = 0.0,
    mixer: Mapping[str, Any] | None = None,
) -> None:
    """A stage: `steps` steps of `batches` batches of `scenes` scenes, shared among the ranks.

    `masking` is the share of the features' bands hidden at most. `teacher` is a Whisper model's
    file or name; `imitation` weighs how closely its encoder's frames are to be predicted.
    """
    if tuple(detector.decoder.classes) != CLASSES or len(detector.decoder.state_class) != 4:
        raise InputError(f"model: a network needs one state for each of {', '.join(CLASSES)}")
    scene_mixer = Mixer(recordings, context.rooms, context.seed, **(mixer or {}))
    scene_mixer.to(context.device)
    torch.manual_seed(context.seed)
    lesson = (
        Lesson(Detector.load(teacher, context.device), detector, imitation) if teacher else None
    )
    module = NetworkTraining(
        detector, scene_mixer, lesson, steps, learning_rate, weight_decay, masking
    )
    per_rank = math.ceil(batches / context.world_size)

    def plans(first_step: int) -> Iterable[tuple[int, Plan]]:
        per_step = per_rank * context.world_size
        numbers = range(first_step * per_step + context.rank, steps * per_step, context.world_size)
        return scene_mixer.plans(numbers, scenes)

    context.fit(
        module,
        steps,
        [scene_mixer.bank.samples],
        plans,
        checkpoint_every=max(steps // 20, 1),
        accumulate_grad_batches=per_rank,
        gradient_clip_val=1.0,
    )


class Lesson(nn.Module):
    """A teacher's posteriors as soft targets, and its encoder's frames as a second task."""

    def __init__(self, teacher: Detector, student: Detector, imitation: float) -> None:
        super().__init__()
        if not hasattr(teacher.emissions, "teach"):
            raise InputError("teacher: must be a whisper model")
        self.teacher = (teacher,)  # out of the module tree: not trained, saved or synchronised
        self.imitation = imitation
        width, size = student.emissions.width, teacher.emissions.encoder.config.d_model
        self.predict = nn.Sequential(nn.Linear(width, size), nn.GELU(), nn.Linear(size, size))

    def forward(
        self, waveforms: Tensor, lengths: Tensor, hidden: Tensor, logits: Tensor, inside: Tensor
    ) -> Tensor:
        """The loss of a student's (scenes, frames, ...) last layer and logits where `inside`."""
        (teacher,) = self.teacher
        with torch.no_grad():
            features = teacher.features(waveforms, lengths)
            with _half_precision(waveforms.device):
                taught = teacher.emissions.teach(*features)
            frames = hidden.shape[1]
            said, encoded = (
                functional.adaptive_avg_pool1d(part.float().mT, frames).mT for part in taught
            )
            # Standardised, or a few large and constant dimensions would be all there is to learn.
            encoded = (encoded - encoded.mean((0, 1))) / (encoded.std((0, 1)) + 1e-3)
        with _half_precision(waveforms.device):
            predicted = self.predict(hidden)
        loss = functional.cross_entropy(logits.mT, said.softmax(dim=2).mT, reduction="none")
        loss = loss + self.imitation * (predicted - encoded).square().mean(dim=2)
        return (loss * inside).sum() / inside.sum()


class NetworkTraining(LightningModule):
    """Cross-entropy by frame. The emissions need `embed`, `classify` and `width`."""

    def __init__(
        self,
        detector: Detector,
        mixer: Mixer,
        lesson: Lesson | None,
        steps: int,
        learning_rate: float,
        weight_decay: float,
        masking: float,
    ) -> None:
        super().__init__()
        self.features, self.emissions, self.hop = (
            detector.features,
            detector.emissions,
            detector.hop,
        )
        self.mixer, self.lesson, self.masking = mixer, lesson, masking
        self.steps, self.learning_rate, self.weight_decay = steps, learning_rate, weight_decay

    def transfer_batch_to_device(self, batch: Any, *_: Any, **__: Any) -> Any:
        return batch

    def training_step(self, batch: tuple[int, Plan]) -> Tensor:
        with torch.no_grad():
            waveforms, lengths, targets = self.mixer.render(*batch)
            features, frames = self.features(waveforms, lengths)
            if self.masking:
                features = _hide_bands(features, self.emissions.planes, self.masking)
        with _half_precision(waveforms.device):
            hidden, frames = self.emissions.embed(features, frames)
            logits = self.emissions.classify(hidden).float()
        centres = torch.arange(logits.shape[1], device=logits.device) * self.hop + self.hop // 2
        targets = targets[:, (centres // HOP).clamp(max=targets.shape[1] - 1)]
        loss = _frame_loss(logits, targets)
        if self.lesson:
            inside = valid(frames, logits.shape[1])
            loss = (loss + self.lesson(waveforms, lengths, hidden, logits, inside)) / 2
        return loss

    def configure_optimizers(self) -> Any:
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        groups = [
            {"params": [w for w in trained if w.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [w for w in trained if w.ndim <= 1], "weight_decay": 0.0},
        ]
        optimiser = torch.optim.AdamW(groups, self.learning_rate, betas=(0.9, 0.98))
        warm = max(WARM_UP * self.steps, 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warm, (self.steps - step) / self.steps)
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]


def _half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def _frame_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy in which the choice among the other classes counts a third as much."""
    labelled, laughter = targets != UNLABELLED, CLASSES.index(LAUGHTER)
    among_all = functional.cross_entropy(logits.mT, targets, reduction="none")
    others = logits.index_fill(2, targets.new_full((1,), laughter), -torch.inf).logsumexp(dim=2)
    laughing = functional.binary_cross_entropy_with_logits(
        logits[..., laughter] - others, (targets == laughter).float(), reduction="none"
    )
    return ((among_all + 2 * laughing) * labelled).sum() / (3 * labelled.sum().clamp(min=1))


def _hide_bands(features: Tensor, planes: int, share: float) -> Tensor:
    """Zero one range of bands in each (frames, planes × bands) item, as in SpecAugment."""
    place = torch.linspace(0, 1, features.shape[2] // planes, device=features.device).repeat(planes)
    centre, width = torch.rand(2, len(features), 1, 1, device=features.device)
    return features * ((place - centre).abs() > (2 * width - 1) * share / 2)
