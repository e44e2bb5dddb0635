"""Fitting the LDA of a scorer to the Praat features of the training segments."""

from collections.abc import Sequence

import torch

from laughtorch.corpora.corpus import Recording
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.models.lda import PraatLDA, prosody_of
from laughtorch.timeline import LAUGHTER, to_samples
from laughtorch.training.context import Context
from laughtorch.training.frames import shard
from laughtorch.training.hearing import trials
from laughtorch.training.loading import decoded


def fit_lda(detector: Detector, recordings: Sequence[Recording], context: Context) -> None:
    """A stage: laughter against speech. An LDA that came trained is left as it is."""
    if not isinstance(detector.scorer, PraatLDA):
        raise InputError("model: fit_lda needs a PraatLDA scorer")
    if context.adapting:
        return
    mine = [index for index in shard(recordings, context) if trials(recordings[index])]
    measured = []
    with context.progress(context.stage, len(mine)) as advance:
        for index, audio in zip(mine, decoded(recordings[index] for index in mine), strict=True):
            given = trials(recordings[index])
            features = prosody_of(audio[to_samples(s.start) : to_samples(s.end)] for s in given)
            measured.append((index, features, [s.label == LAUGHTER for s in given]))
            advance()
    measured = sorted(context.gather(measured), key=lambda row: row[0])
    laughing = torch.tensor([truth for _, _, truths in measured for truth in truths])
    detector.scorer.lda.fit(torch.cat([features for _, features, _ in measured]), laughing)
