"""Training the network scorer of `model=story`."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.corpora.renderings import VERSIONS, as_recognised, excerpt
from laughtorch.stories.features.context import context_features, unfolded_pauses, voice_features
from laughtorch.stories.features.cues import Cues, Vocabulary
from laughtorch.stories.features.windows import window_sum
from laughtorch.stories.network import THINNING, NetworkScorer, StoryEnsemble
from laughtorch.training.context import Context
from laughtorch.training.gradient import GradientStage

MINOR_WEIGHT = 0.3  # the target at the start of a subtopic
# Label smoothing: annotators disagree by a word or two on where a story starts.
SPREAD = np.array([0.2, 0.3, 0.5, 1, 0.5, 0.3, 0.2]) / 3
WITHOUT_CUES, WITHOUT_VOICE = 0.2, 0.3  # feature dropout, for other languages and no audio
EXCERPTS, EXCERPT_WORDS = 3, (40, 1500)  # for each programme, to cover short transcripts
ENOUGH_CASES = 50_000  # with fewer words than this, none is subsampled


def fit_network(
    programmes: Sequence[Programme],
    context: Context,
    hidden: int,
    members: int,
    steps: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
    noise: float,
) -> NetworkScorer:
    """Train a `StoryEnsemble` of `members` with `hidden` units on `programmes` and renderings.

    AdamW takes `steps` steps of `batch_size` cases a member, with `weight_decay` and a one-cycle
    schedule that peaks at `learning_rate`. `noise` is the standard deviation of Gaussian noise on
    the standardised features.
    """
    cues, held_out = _count_cues(programmes)
    rng = np.random.default_rng(context.seed)
    min_chance = ENOUGH_CASES / sum(len(VERSIONS) * len(p.words) for p in programmes)
    parts = [
        _cases(version, unseen, min_chance, rng)
        for programme, unseen in held_out
        for version in _versions(programme, rng)
    ]
    features, targets, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    torch.manual_seed(context.seed)
    ensemble = StoryEnsemble(features.shape[1], hidden, members)
    ensemble.standardise_like(torch.from_numpy(features))
    running = weights.cumsum()

    def batches(first_step: int) -> Iterator[list[Tensor]]:
        for step in count(first_step):
            draws = np.random.default_rng([context.seed, context.rank, step])
            rows = np.searchsorted(running, draws.random((members, batch_size)) * running[-1])
            yield [torch.from_numpy(part[rows]).to(context.device) for part in (features, targets)]

    def loss(batch: list[Tensor]) -> Tensor:
        # With so few boundaries, input noise is the main guard against overfitting.
        odds = ensemble(batch[0], noise * torch.randn_like(batch[0][:1]))
        return nn.functional.binary_cross_entropy_with_logits(odds, batch[1])

    def schedule(parameters: Iterator[nn.Parameter]) -> OneCycleLR:
        adam = torch.optim.AdamW(parameters, learning_rate, weight_decay=weight_decay)
        return OneCycleLR(adam, learning_rate, steps)

    stage = GradientStage(context.stage, ensemble, loss, schedule)
    context.fit(stage, steps, [features, targets], batches, checkpoint_every=max(1, steps // 4))
    return NetworkScorer(cues, ensemble.cpu(), any(p.voice is not None for p in programmes))


def _targets(programme: Programme) -> np.ndarray:
    targets = programme.is_final.astype(float)
    targets[programme.minor_boundaries - 1] = MINOR_WEIGHT
    return targets


def _count_cues(programmes: Sequence[Programme]) -> tuple[Cues, Iterator[tuple[Programme, Cues]]]:
    """Return cues from all programmes, and each programme with the other groups' cues alone.

    Cues counted on a programme itself would leak its labels into its features.
    """
    recognised = [as_recognised(programme) for programme in programmes]
    vocabulary = Vocabulary.fit(recognised)

    def counts(group: str | None) -> Any:
        chosen = (p for p in recognised if group in (None, p.group))
        return sum(vocabulary.count(p.words, _targets(p)) for p in chosen)

    def held_out() -> Iterator[tuple[Programme, Cues]]:
        for group in dict.fromkeys(programme.group for programme in programmes):
            unseen = Cues.from_counts(vocabulary, total - counts(group))
            yield from ((p, unseen) for p in programmes if p.group == group)

    total = counts(None)
    return Cues.from_counts(vocabulary, total), held_out()


def _versions(programme: Programme, rng: np.random.Generator) -> Iterator[Programme]:
    whole = [render(programme) for render in VERSIONS.values()]
    yield from whole
    for _ in range(EXCERPTS):
        source = whole[rng.integers(len(whole))]
        size = int(np.exp(rng.uniform(*np.log(EXCERPT_WORDS))))
        # Real transcripts begin where a story does.
        first = rng.choice([0, *source.boundaries])
        yield excerpt(source, first, first + size)


def _cases(
    programme: Programme, cues: Cues, min_chance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample words, most near boundaries and pauses; return features, targets and weights."""
    words = programme.words
    targets = np.convolve(_targets(programme), SPREAD)[len(SPREAD) // 2 :][: len(words)].clip(max=1)
    hard = (window_sum(targets, (-10, 9)) > 1e-6) | (unfolded_pauses(words) > 0.8)
    chance = np.where(targets > 0, 1, np.where(hard, 0.25, 0.03)).clip(min=min(min_chance, 1))
    kept = rng.random(len(words)) < chance
    voice, cue_scores = voice_features(words, programme.voice)[kept], cues(words)[kept]
    voice[rng.random(len(voice)) < WITHOUT_VOICE] = np.nan
    cue_scores[rng.random(len(cue_scores)) < WITHOUT_CUES] = np.nan
    weights = targets[kept] + (1 - targets[kept]) / chance[kept] / THINNING
    features = np.concatenate([context_features(words)[kept], voice, cue_scores], axis=1)
    return features, (targets[kept] / weights).astype(np.float32), weights
