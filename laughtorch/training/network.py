"""Training a network's emissions by gradient, on scenes mixed afresh each step."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, tee
from typing import Any

import torch
from torch import Tensor

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.links import FrameLink
from laughtorch.models.network import Network
from laughtorch.recording import Recording, by_meeting, classes_of
from laughtorch.timeline import LAUGHTER, Seconds, to_seconds
from laughtorch.training.calibration import calibrate
from laughtorch.training.context import Context
from laughtorch.training.distillation import Distillation
from laughtorch.training.frames import sample
from laughtorch.training.gradient import GradientStage
from laughtorch.training.optimiser import network_schedule
from laughtorch.training.scene_loss import SceneBatch, SceneLoss
from laughtorch.training.scenes.bank import CLASSES, HOP, has_passages
from laughtorch.training.scenes.mixer import Mixer
from laughtorch.training.scenes.plan import ScenePlan

CALIBRATION_SCENES = 6  # in a batch
CALIBRATION: Seconds = 4 * 3600.0  # of whole recordings; more would drown out the scenes
VALIDATION_BATCHES = 2


def network_of(detector: Detector) -> tuple[FrameLink, Network]:
    """Return the features and network of `detector`, or raise if it has no network."""
    features, network = detector.features, detector.emissions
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
    adapting: float = 0.1,
    relevance: float = 40.0,
    masking: float = 0.0,
    teacher: Mapping[str, Any] | None = None,
    mixer: Mapping[str, Any] | None = None,
) -> None:
    """A stage: `steps` steps of `batches` batches of `scenes` scenes, shared among the ranks.

    `learning_rate`, `weight_decay` and `muon` set the optimiser. `masking` is the share of bands
    hidden at most. `teacher` and `mixer` hold the settings of `Distillation` and `Mixer`.

    Mixing and features can cost more than the network does. With `epochs`, the features of `cache`
    steps stay in memory, and are gone through that many times before new scenes are mixed.

    A few laughs, learnt by heart, would undo weights that came trained. So with n laughs, such a
    network keeps only n / (n + `relevance`) of its change. If it came from `model.init`, `adapting`
    also scales the learning rate.
    """
    features, network = network_of(detector)
    if foreign := set(detector.decoder.classes) - set(CLASSES):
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
    scene_loss = SceneLoss(detector, features, network, distil, masking, half=epochs > 1)
    ranks, per_rank = context.world_size, math.ceil(batches / context.world_size)
    window, cached = cache * per_rank * ranks, dict[int, SceneBatch]()

    def loss(item: tuple[int, tuple[int, ScenePlan]]) -> Tensor:
        position, (seed, plan) = item
        if not network.training:
            batch = scene_loss.prepare(aside or training, seed, plan)
        else:
            batch = cached[seed] = cached.get(seed) or scene_loss.prepare(training, seed, plan)
            if position // window % epochs == epochs - 1:  # no later epoch needs it
                del cached[seed]
        torch.manual_seed(seed + position)  # whether or not the batch was in the cache
        return scene_loss(batch)

    def items(first_step: int) -> Iterator[tuple[int, tuple[int, ScenePlan]]]:
        positions, again = tee(count(first_step * per_rank * ranks + context.rank, ranks))
        numbers = (at // (window * epochs) * window + at % window for at in again)
        return zip(positions, training.plans(numbers, scenes), strict=False)

    rate = learning_rate * (adapting if context.adapting else 1)
    schedule = partial(network_schedule, steps=steps, rate=rate, decay=weight_decay, muon=muon)
    context.fit(
        GradientStage(context.stage, scene_loss.trained, loss, schedule),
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
    if not context.rank:
        calibrate(detector, with_scenes(recordings, context, minutes, mixer), context)


def with_scenes(
    recordings: Sequence[Recording],
    context: Context,
    minutes: float,
    mixer: Mapping[str, Any] | None,
) -> Sequence[Recording]:
    """Replace the clips among `recordings` by `minutes` of scenes, if some of them are laughs."""
    clips = [recording for recording in recordings if not has_passages(recording)]
    if LAUGHTER not in classes_of(clips):
        return recordings
    source = Mixer(clips, context.seed + 1, context.rooms, context.device, **(mixer or {}))
    scenes = math.ceil(minutes * 60 / to_seconds(source.frames * HOP))
    plans = source.plans(range(math.ceil(scenes / CALIBRATION_SCENES)), CALIBRATION_SCENES)
    whole = _some_meetings(list(filter(has_passages, recordings)), context.seed)
    return whole + [scene for plan in plans for scene in source.recordings(*plan)]


def _some_meetings(recordings: Sequence[Recording], seed: int) -> list[Recording]:
    """Draw about `CALIBRATION` seconds of `recordings`, keeping meetings whole."""
    meetings = by_meeting(recordings)
    durations = [sum(r.duration for r in meeting) for meeting in meetings]
    return [r for index in sample(durations, CALIBRATION, seed) for r in meetings[index]]
