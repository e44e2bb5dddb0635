"""A second opinion on the likely laughs, from Whisper's decoder.

Whisper learnt from subtitles, which mark real laughs as `[laughter]`. So it is played a candidate,
given an opening bracket, and asked for the next word, as Ma et al. 2023 classify sounds.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from laughtorch.errors import InputError
from laughtorch.models.scorer import RatioScorer, segment_audio
from laughtorch.models.whisper_hub import OFFLINE, offline_or, open_whisper
from laughtorch.models.whisper_passes import HOP, Whisper
from laughtorch.recording import Recording
from laughtorch.timeline import frame_count, to_samples

PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|> ["
LAUGH = re.compile(r"Ġ?((?i:laugh|gigg|chuck|audience|crowd)|LAU$)")  # tokens; Ġ is a space
FAINTEST, SURE = 0.03, 0.98  # Whisper is asked only about scores between these
# Nor is it asked about anything longer than this. Such laughter is mostly an audience's, which it
# judges no better than the network, and a long stretch with a low score is talk.
LONGEST, BURST_GAP = to_samples(3.0), to_samples(1.0)
TYPICAL = -1.0  # the answer that is presumed for a sure or long laugh
SHOULDER = 1 / 3  # of a candidate's gain, for the fainter segments on either side of it
MARGIN = to_samples(0.6)  # heard on either side
PADDED = 500  # frames; in a window of 10 s, fewer coughs and sobs pass for laughs than in 30 s
# Whisper takes a cough without its onset for a laugh, so it may only speak against a sound that is
# cut off: one at the start of a recording whose first samples have this share of its amplitude.
AT_THE_START, OPENING, CUT_OFF = to_samples(0.2), to_samples(0.03), 0.15
STEP = 20  # frames: windows are padded to a multiple, and those of one length are heard together
SORTED_AT_ONCE, ASKED_AT_ONCE = 512, {"cpu": 16, "cuda": 128}  # windows

Bounds = tuple[int, int, int]  # channel, first sample and end sample


class Candidate(NamedTuple):
    """A peak of the scores. `peak` and `hill` are slices of the segments."""

    peak: slice  # touching segments that are all laughter, or one that outscores its neighbours
    hill: slice  # those with their shoulders: the touching segments while their scores fall
    bounds: Bounds  # of the peak
    sure: bool = False  # it is laughter whatever Whisper would say

    @property
    def asked(self) -> bool:
        return not self.sure and self.bounds[2] - self.bounds[1] <= LONGEST


class Cascade(RatioScorer):
    """A scorer that adds Whisper's evidence to the log-odds of each candidate for a laugh.

        answer    = log P(the word after "[" is laugh, giggle, chuckle, audience or crowd)
        log-odds += weight × answer + shift

    `whisper` is a model hub id, at `revision`, or a folder. The variable LAUGHTORCH_WHISPER, naming
    a folder with the same model, overrides it; `width` is that model's, to tell it from others.
    """

    live = False
    weight: Tensor
    shift: Tensor
    _loaded: Whisper | None = None  # no module, so it is neither saved nor trained

    def __init__(self, whisper: str, width: int, revision: str = "main") -> None:
        super().__init__(whisper=whisper, width=width, revision=revision)
        self.register_buffer("weight", torch.tensor(0.0))
        self.register_buffer("shift", torch.tensor(0.0))

    def prepare(self) -> Whisper:
        """Load Whisper onto this scorer's device, unless it is there."""
        if self._loaded is None or self._loaded.device != self.weight.device:
            wanted, revision = self.settings["whisper"], self.settings["revision"]
            source = offline_or(wanted)
            whisper = open_whisper(source, revision, self.weight.device, "whisper", OFFLINE)
            if whisper.output.in_features != self.settings["width"]:
                raise InputError(f"{source}: is not {wanted}, which this model needs")
            self._loaded = whisper
        return self._loaded

    def forward(self, ratio: Tensor, bounds: np.ndarray, recordings: Sequence[Recording]) -> Tensor:
        if not self.weight:
            return ratio
        candidates = self.candidates(self.probability(ratio).numpy(force=True), bounds)
        weight, shift = self.weight.item(), self.shift.item()
        gains = [(weight * TYPICAL + shift, c) for c in candidates if c.sure]
        asked = [c for c in candidates if c.asked]
        for candidate, (answer, whole) in zip(asked, self.answers(asked, recordings), strict=True):
            gains.append((min(weight * answer + shift, math.inf if whole else 0), candidate))
        added = np.zeros(len(ratio))
        # A shoulder that two candidates share goes with the likelier, so that one comes last.
        for gain, candidate in sorted(gains, key=itemgetter(0)):
            added[candidate.hill] = min(gain, SHOULDER * gain)
            added[candidate.peak] = gain
        return ratio.double() + torch.from_numpy(added).to(ratio.device) / self.slope

    def candidates(self, scores: np.ndarray, bounds: np.ndarray) -> list[Candidate]:
        """Find the peaks that reach `FAINTEST` among the (segments,) `scores` of `bounds`."""
        threshold, found = self.threshold.item(), []
        touches = (bounds[1:, :2] == bounds[:-1, ::2]).all(axis=1)
        touches &= np.minimum(scores[1:], scores[:-1]) >= FAINTEST
        # How the score changes on the way into each segment, or NaN after a gap. All laughter is
        # level, so that touching segments of it are one peak.
        rise = np.where(touches, np.diff(scores.clip(max=threshold)), np.nan)
        rise = np.concatenate([[np.nan], rise, [np.nan]])
        for first in np.flatnonzero((scores >= FAINTEST) & ~(rise[: len(scores)] <= 0)).tolist():
            start, end = first, first + 1
            while rise[end] == 0:
                end += 1
            if rise[end] > 0:
                continue
            peak = slice(first, end)
            own = bounds.item(first, 0), bounds.item(first, 1), bounds.item(end - 1, 2)
            while rise[start] > 0:
                start -= 1
            while rise[end] < 0:
                end += 1
            found.append(Candidate(peak, slice(start, end), own, scores[peak].max() >= SURE))
        long = set(_long_laughs([c.bounds for c in found if scores[c.peak.start] >= threshold]))
        return [c._replace(sure=True) if c.bounds in long else c for c in found]

    def answers(
        self, candidates: Sequence[Candidate], recordings: Sequence[Recording]
    ) -> Iterator[tuple[float, bool]]:
        """Yield the answer in nats for each of `candidates`, and whether its onset was heard."""
        heard = np.array([c.bounds for c in candidates], int).reshape(-1, 3) + [0, -MARGIN, MARGIN]
        windows = zip(candidates, segment_audio(heard.clip(0), recordings), strict=True)
        while pool := list(islice(windows, SORTED_AT_ONCE)):
            answers = ask(self.prepare(), [window for _, window in pool])
            for answer, (candidate, window) in zip(answers, pool, strict=True):
                loud = window[:OPENING].std() > CUT_OFF * window.std()
                yield answer, not (loud and candidate.bounds[1] <= AT_THE_START)


def _long_laughs(bursts: Sequence[Bounds]) -> Iterator[Bounds]:
    """Yield those of the sorted `bursts` that, with their neighbours, last over `LONGEST`."""
    laughs: list[list[Bounds]] = []
    for last, burst in pairwise([(-1, 0, 0), *bursts]):
        if burst[0] != last[0] or burst[1] - last[2] > BURST_GAP:
            laughs.append([])
        laughs[-1].append(burst)
    for laugh in laughs:
        if sum(end - start for _, start, end in laugh) > LONGEST:
            yield from laugh


def ask(whisper: Whisper, windows: Sequence[np.ndarray]) -> list[float]:
    """Return `whisper`'s answer for each of the (samples,) `windows`."""
    (prompt, laughs), answers = _tokens(whisper.tokenizer), torch.zeros(len(windows))
    sizes = [STEP * frame_count(len(window), STEP * HOP) for window in windows]
    for frames, alike in groupby(np.argsort(sizes).tolist(), sizes.__getitem__):
        while rows := list(islice(alike, ASKED_AT_ONCE.get(whisper.device.type, 1))):
            cache = whisper.hear([windows[row] for row in rows], frames, len(prompt), PADDED)
            states, _ = whisper.step(prompt.repeat(len(rows), 1).to(whisper.device), 0, cache)
            likely = whisper.logits(states).log_softmax(dim=1)
            answers[rows] = likely[:, laughs].logsumexp(dim=1).cpu()
    return answers.tolist()


@lru_cache(maxsize=2)
def _tokens(tokenizer: Any) -> tuple[Tensor, list[int]]:
    """Return the tokens of `PROMPT`, and those that match `LAUGH`."""
    laughs = sorted(token for text, token in tokenizer.get_vocab().items() if LAUGH.match(text))
    return torch.tensor(tokenizer.encode(PROMPT, add_special_tokens=False).ids), laughs
