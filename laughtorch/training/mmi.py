"""Maximum mutual information: training emissions, transitions and features by `mmi_loss`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import LinearLR

from laughtorch.detector import Detector
from laughtorch.detector.batching import prefetch_audio
from laughtorch.errors import InputError
from laughtorch.hmm.mmi import UNMODELLED, mmi_loss
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, SILENCE
from laughtorch.training.context import Context
from laughtorch.training.frames import Example, examples, extract_examples, sample
from laughtorch.training.gradient import GradientStage

QUIET_ODDS = 0.1  # of drawing a piece of silence alone, against one with speech or other sounds
VALIDATION = 1800.0  # seconds of the set-aside recordings, from which one batch is drawn


@dataclass(frozen=True)
class Piece:
    """A few seconds of one recording's labelled time."""

    inputs: Tensor  # (frames, dims) features, or (samples,) if the features are being trained
    classes: Tensor  # (frames,) int64


def fit_mmi(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    steps: int = 80,
    pieces: int = 48,
    frames: int = 256,
    learning_rate: float = 0.005,
    scale: float = 0.1,
    margin: float = 0.3,
    laughter_odds: float = 8.0,
) -> None:
    """A stage: `steps` steps of Adam, each on `pieces` pieces of `frames` frames over all ranks.

    A piece with laughter is drawn `laughter_odds` times as often as one with other sounds. If the
    features have parameters they are trained too, and each piece is analysed without its past.
    `scale` and `margin` are those of `mmi_loss`, and the `learning_rate` falls to zero.
    """
    if not (pieces and frames):
        raise InputError(f"model.fit.{context.stage}: pieces and frames must be at least 1")
    from_audio = any(weight.requires_grad for weight in detector.features.parameters())
    model = detector if from_audio else detector.emissions

    def loss(batch: list[Piece]) -> Tensor:
        # DDP needs every rank to have a gradient for every weight, even if it drew no piece.
        nothing = torch.stack([0 * w.sum() for w in detector.parameters() if w.requires_grad]).sum()
        if not batch:
            return nothing.double()
        inputs = pad_sequence([piece.inputs for piece in batch], True).to(context.device)
        classes = pad_sequence([piece.classes for piece in batch], True).to(context.device)
        lengths = torch.tensor([len(piece.inputs) for piece in batch], device=context.device)
        log_likelihood, lengths = model(inputs, lengths)
        classes = classes[:, :: detector.emissions.stride]
        losses = mmi_loss(detector.decoder, log_likelihood, classes, lengths, scale, margin)
        return nothing + context.world_size / (pieces * frames) * losses.sum()  # DDP averages ranks

    def schedule(weights: Iterator[nn.Parameter]) -> LinearLR:
        return LinearLR(torch.optim.Adam(weights, learning_rate), 1.0, 0.0, steps)

    def batches(mine: dict[tuple[int, int], Piece], first_step: int) -> Iterator[list[Piece]]:
        """Draw the same pieces on every rank, and yield those that are this rank's."""
        odds = [(key, _odds(piece, detector.decoder, laughter_odds)) for key, piece in mine.items()]
        listed = sorted(context.gather(odds))
        chances = np.array([weight for _, weight in listed])
        draws = (np.random.default_rng([context.seed, step]) for step in count(first_step))
        drawn = (draw.choice(len(listed), pieces, p=chances / chances.sum()) for draw in draws)
        return ([mine[key] for n in row if (key := listed[n][0]) in mine] for row in drawn)

    mine = dict(
        _pieces(detector, recordings, examples(detector, recordings, context), frames, from_audio)
    )
    validation = []
    if labelled := [recording for recording in context.set_aside if recording.labels]:
        drawn = sample([recording.duration for recording in labelled], VALIDATION, context.seed)
        aside = [labelled[index] for index in drawn]
        found = extract_examples(detector, aside, context, [])
        validation = [next(batches(dict(_pieces(detector, aside, found, frames, from_audio)), 0))]
    stage = GradientStage(context.stage, detector, loss, schedule)
    data = (piece.inputs for piece in mine.values())
    context.fit(stage, steps, data, partial(batches, mine), validation=validation)


def _odds(piece: Piece, decoder: Viterbi, laughter_odds: float) -> float:
    present = {[*decoder.classes, ""][index] for index in piece.classes.unique().tolist()}
    return laughter_odds if LAUGHTER in present else QUIET_ODDS if present == {SILENCE} else 1.0


def _pieces(
    detector: Detector,
    recordings: Sequence[Recording],
    found: list[Example],
    frames: int,
    from_audio: bool,
) -> Iterator[tuple[tuple[int, int], Piece]]:
    """Yield this rank's pieces, each under its recording's index and its own number there."""
    numbers = {name: number for number, name in enumerate(detector.decoder.classes)}
    groups = {index: list(group) for index, group in groupby(found, key=lambda e: e.recording)}
    audio, hop = prefetch_audio(recordings[index] for index in groups), detector.features.stride
    for index, group in groups.items():
        labels = [torch.full((len(e.features),), numbers.get(e.label, UNMODELLED)) for e in group]
        parts = [example.features for example in group]
        if from_audio:
            samples = functional.pad(torch.from_numpy(next(audio)), (0, hop))
            parts = [samples[e.start * hop : (e.start + len(e.features)) * hop] for e in group]
        inputs = torch.cat(parts).split(frames * hop if from_audio else frames)
        for number, pair in enumerate(zip(inputs, torch.cat(labels).split(frames), strict=True)):
            yield (index, number), Piece(*pair)
