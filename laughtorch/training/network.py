"""Training a network's emissions by gradient, on scenes mixed afresh each step."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, tee
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchaudio.functional import mask_along_axis_iid

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.hmm.mmi import UNLABELLED, UNMODELLED, mmi_loss
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import Chain, FrameLink, valid
from laughtorch.models.ensemble import EmissionEnsemble
from laughtorch.models.network import Network
from laughtorch.recording import Recording, by_meeting, classes_of
from laughtorch.timeline import LAUGHTER, Seconds, to_seconds
from laughtorch.training.calibration import calibrate
from laughtorch.training.context import Context
from laughtorch.training.distillation import Distillation, Targets
from laughtorch.training.frames import sample
from laughtorch.training.gradient import GradientStage
from laughtorch.training.optimiser import half_precision, network_schedule
from laughtorch.training.scenes.bank import CLASSES, HOP, has_passages
from laughtorch.training.scenes.mixer import Mixer
from laughtorch.training.scenes.plan import Plan

CALIBRATION_SCENES = 6  # in a batch
CALIBRATION: Seconds = 4 * 3600.0  # of whole recordings; more would drown out the scenes
VALIDATION_BATCHES = 2


class SceneBatch(NamedTuple):
    """Rendered scenes, as far as no trained weight has touched them."""

    features: Tensor  # (scenes, steps, size)
    steps: Tensor  # (scenes,)
    classes: Tensor  # (scenes, the network's frames): the decoder's, UNMODELLED or UNLABELLED
    taught: Targets | None


def network_of(detector: Detector, member: int = 0) -> tuple[FrameLink, Network]:
    """The features and the network of `detector`, or of that `member` of its `EmissionEnsemble`."""
    features, network = detector.features, detector.emissions
    if isinstance(network, EmissionEnsemble):
        if member >= len(network.members):
            raise InputError(f"member: the ensemble has none numbered {member}")
        *links, network = network.members[member].links
        features = Chain([features, *links])
    if not isinstance(network, Network):
        name = type(network).__name__
        raise InputError(f"model: {name} is not a Network, and needs its own stage")
    return features, network


def fit_network(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    steps: int,
    scenes: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    muon: bool = False,
    batches: int = 1,
    epochs: int = 1,
    cache: int = 200,
    member: int = 0,
    adapting: float = 0.1,
    relevance: float = 40.0,
    masking: float = 0.0,
    teacher: Mapping[str, Any] | None = None,
    mixer: Mapping[str, Any] | None = None,
) -> None:
    """A stage: `steps` steps of `batches` batches of `scenes` scenes, shared among the ranks.

    `learning_rate`, `weight_decay` and `muon` set the optimiser. `masking` is the share of bands
    hidden at most. `teacher` and `mixer` hold the settings of `Distillation` and `Mixer`. In an
    `EmissionEnsemble`, one `member` is trained, on its own output.

    Mixing and features can cost more than the network does. With `epochs`, the features of `cache`
    steps stay in memory, and are gone through that many times before new scenes are mixed.

    A few laughs, learnt by heart, would undo weights that came trained. So with n laughs, such a
    network keeps only n / (n + `relevance`) of its change. If it came from `model.init`, `adapting`
    also scales the learning rate.
    """
    (features, network), decoder = network_of(detector, member), detector.decoder
    if foreign := set(decoder.classes) - set(CLASSES):
        raise InputError(f"model: scenes have no {min(foreign)}, only {', '.join(CLASSES)}")
    if teacher and set(teacher) != {"model", "share", "feature_matching"}:
        raise InputError(f"model.fit.{context.stage}.teacher: needs model, share, feature_matching")
    if not (epochs and cache):
        raise InputError(f"model.fit.{context.stage}: epochs and cache must be at least 1")
    settings = {"rooms": context.rooms, "device": context.device, **(mixer or {})}
    training = Mixer(recordings, context.seed, **settings)
    aside = Mixer(context.set_aside, context.seed, **settings) if context.set_aside else None
    before = [weight.detach().clone() for weight in network.parameters()]
    torch.manual_seed(context.seed)
    distil = Distillation(detector, network, **teacher) if teacher else None
    features.eval()
    ranks, per_rank = context.world_size, math.ceil(batches / context.world_size)
    has_subunits, window = len(decoder.states) > len(decoder.classes), cache * per_rank * ranks
    cached: dict[int, SceneBatch] = {}

    @torch.no_grad()
    def prepared(source: Mixer, seed: int, plan: Plan) -> SceneBatch:
        waveforms, lengths, targets = source.render(seed, plan)
        with half_precision(waveforms.device):
            inputs, sizes = features(waveforms, lengths)
        taught = distil.targets(waveforms, lengths) if distil and network.training else None
        classes = _frame_classes(targets, decoder, detector.hop)
        return SceneBatch(inputs.half() if epochs > 1 else inputs, sizes, classes, taught)

    def loss(item: tuple[int, tuple[int, Plan]]) -> Tensor:
        """Cross-entropy by frame. Masking and the teacher are for training alone."""
        position, (seed, plan) = item
        if not network.training:
            batch = prepared(aside or training, seed, plan)
        else:
            batch = cached.get(seed) or prepared(training, seed, plan)
            cached[seed] = batch
            if position // window % epochs == epochs - 1:
                del cached[seed]
        torch.manual_seed(seed + position)  # whether or not the batch was in the cache
        inputs = batch.features.float()
        if masking and network.training:
            inputs = _hide_bands(inputs, network.planes, masking)
        with half_precision(inputs.device):
            hidden, frames = network.embed(inputs, batch.steps)
            states = network.log_posteriors(hidden)
        logits = torch.stack([part.logsumexp(dim=2) for part in states.split(decoder.sizes, 2)], 2)
        total = _frame_loss(logits, batch.classes, decoder.classes.index(LAUGHTER))
        if has_subunits:  # labels name only a class, so the forward algorithm sums over its states
            total = total + mmi_loss(decoder, states, batch.classes, frames).sum() / frames.sum()
        if distil and batch.taught:
            total = total + distil(batch.taught, hidden, logits, valid(frames, logits.shape[1]))
        return total

    def items(first_step: int) -> Iterator[tuple[int, tuple[int, Plan]]]:
        positions, again = tee(count(first_step * per_rank * ranks + context.rank, ranks))
        numbers = (at // (window * epochs) * window + at % window for at in again)
        return zip(positions, training.plans(numbers, scenes), strict=False)

    rate = learning_rate * (adapting if context.adapting else 1)
    schedule = partial(network_schedule, steps=steps, rate=rate, decay=weight_decay, muon=muon)
    model = nn.ModuleList([network, *filter(None, [distil, decoder if has_subunits else None])])
    context.fit(
        GradientStage(context.stage, model, loss, schedule),
        steps,
        [training.bank.samples],
        items,
        validation=list(enumerate(aside.plans(range(VALIDATION_BATCHES), scenes) if aside else [])),
        accumulate_grad_batches=per_rank,
        gradient_clip_val=1.0,
    )
    if context.adapting or context.shared.get("copied") is network:
        laughs = len(training.bank.sounds[LAUGHTER])
        for weight, start in zip(network.parameters(), before, strict=True):
            weight.data.lerp_(start, relevance / (laughs + relevance))


def calibrate_on_scenes(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    minutes: float,
    mixer: Mapping[str, Any] | None = None,
) -> None:
    """A stage: fit the scorer to whole recordings, and to `minutes` of scenes mixed from any clips.

    Clean clips would set a threshold that only clean recordings reach. `mixer` sets the `Mixer`.
    """
    clips = [recording for recording in recordings if not has_passages(recording)]
    if not context.rank and LAUGHTER in classes_of(clips):
        source = Mixer(clips, context.seed + 1, context.rooms, context.device, **(mixer or {}))
        scenes = math.ceil(minutes * 60 / to_seconds(source.frames * HOP))
        plans = source.plans(range(math.ceil(scenes / CALIBRATION_SCENES)), CALIBRATION_SCENES)
        recordings = _some_meetings(list(filter(has_passages, recordings)), context.seed)
        recordings += [scene for plan in plans for scene in source.recordings(*plan)]
    calibrate(detector, recordings, context)


def _some_meetings(recordings: Sequence[Recording], seed: int) -> list[Recording]:
    """A draw of about `CALIBRATION` seconds of `recordings`, in which meetings stay whole."""
    meetings = by_meeting(recordings)
    durations = [sum(r.duration for r in meeting) for meeting in meetings]
    return [r for index in sample(durations, CALIBRATION, seed) for r in meetings[index]]


def _frame_classes(targets: Tensor, decoder: Viterbi, hop: int) -> Tensor:
    """A plan's (scenes, frames) `targets` as the `decoder`'s classes, every `hop` samples."""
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
