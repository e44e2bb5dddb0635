"""A network's loss on a batch of scenes."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchaudio.functional import mask_along_axis_iid

from laughtorch.detector import Detector
from laughtorch.hmm.mmi import UNLABELLED, UNMODELLED, mmi_loss
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import FrameLink, valid
from laughtorch.models.network import Network
from laughtorch.timeline import LAUGHTER
from laughtorch.training.distillation import Distillation, Targets
from laughtorch.training.optimiser import half_precision
from laughtorch.training.scenes.bank import CLASSES, HOP
from laughtorch.training.scenes.mixer import Mixer
from laughtorch.training.scenes.plan import ScenePlan


class SceneBatch(NamedTuple):
    """Rendered scenes, as far as no trained weight has touched them."""

    features: Tensor  # (scenes, steps, size)
    steps: Tensor  # (scenes,)
    classes: Tensor  # (scenes, the network's frames): the decoder's, UNMODELLED or UNLABELLED
    taught: Targets | None


@dataclass(frozen=True)
class SceneLoss:
    """Cross-entropy by frame for one `network` of a `detector`, which hears these `features`."""

    detector: Detector
    features: FrameLink
    network: Network
    distil: Distillation | None  # like `masking`, it is left out in validation
    masking: float  # the share of bands hidden at most
    half: bool  # features are kept as float16, to fit more in a cache

    @property
    def has_subunits(self) -> bool:
        return len(self.detector.decoder.states) > len(self.detector.decoder.classes)

    @property
    def trained(self) -> nn.Module:
        """The modules whose weights the loss depends on."""
        arcs = self.detector.decoder if self.has_subunits else None
        return nn.ModuleList([self.network, *filter(None, [self.distil, arcs])])

    @torch.no_grad()
    def prepare(self, mixer: Mixer, seed: int, plan: ScenePlan) -> SceneBatch:
        """Render a `plan`, and compute its features, frame classes and any teacher's targets."""
        waveforms, lengths, targets = mixer.render(seed, plan)
        with half_precision(waveforms.device):
            inputs, steps = self.features(waveforms, lengths)
        distil = self.distil if self.network.training else None
        taught = distil.targets(waveforms, lengths) if distil else None
        classes = _frame_classes(targets, self.detector.decoder, self.detector.hop)
        return SceneBatch(inputs.half() if self.half else inputs, steps, classes, taught)

    def __call__(self, batch: SceneBatch) -> Tensor:
        network, decoder, inputs = self.network, self.detector.decoder, batch.features.float()
        if self.masking and network.training:
            inputs = _hide_bands(inputs, network.planes, self.masking)
        with half_precision(inputs.device):
            hidden, frames = network.embed(inputs, batch.steps)
            states = network.log_posteriors(hidden)
        logits = torch.stack([part.logsumexp(dim=2) for part in states.split(decoder.sizes, 2)], 2)
        loss = _frame_loss(logits, batch.classes, decoder.classes.index(LAUGHTER))
        if self.has_subunits:  # labels name a class, so the forward algorithm sums over its states
            loss = loss + mmi_loss(decoder, states, batch.classes, frames).sum() / frames.sum()
        if self.distil and batch.taught:
            loss = loss + self.distil(batch.taught, hidden, logits, valid(frames, logits.shape[1]))
        return loss


def _frame_classes(targets: Tensor, decoder: Viterbi, hop: int) -> Tensor:
    """Convert a plan's (scenes, frames) `targets` to the decoder's classes, `hop` apart."""
    centres = torch.arange(0, targets.shape[1] * HOP, hop, device=targets.device) + hop // 2
    targets = targets[:, (centres // HOP).clamp(max=targets.shape[1] - 1)]
    known = [decoder.classes.index(c) if c in decoder.classes else UNMODELLED for c in CLASSES]
    return torch.where(targets < 0, targets, targets.new_tensor(known)[targets.clamp(min=0)])


def _frame_loss(logits: Tensor, classes: Tensor, laughter: int) -> Tensor:
    """Cross-entropy in which the choice among the other classes counts a third as much."""
    labelled, known = classes != UNLABELLED, classes.masked_fill(classes < 0, UNLABELLED)
    among_all = functional.cross_entropy(logits.mT, known, reduction="none")
    others = logits.index_fill(2, classes.new_full((1,), laughter), -torch.inf).logsumexp(dim=2)
    laughing = functional.binary_cross_entropy_with_logits(
        logits[..., laughter] - others, (classes == laughter).float(), reduction="none"
    )
    return ((among_all + 2 * laughing) * labelled).sum() / (3 * labelled.sum().clamp(min=1))


def _hide_bands(features: Tensor, planes: int, share: float) -> Tensor:
    """Zero one range of bands in half of the (frames, planes × bands) items, as in SpecAugment."""
    bands = features.unflatten(2, (planes, -1))
    ones = bands.new_ones(len(bands), 1, 1, bands.shape[3])  # every plane loses the same bands
    kept = mask_along_axis_iid(ones, round(share * bands.shape[3]), 0.0, axis=3)
    return (bands * torch.where(torch.rand_like(ones[..., :1]) < 0.5, kept, 1.0)).flatten(2)
