"""EM over all ranks: plain for a class of one state, Baum-Welch for a class of several."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from laughtorch.detector import Detector
from laughtorch.detector.batching import batched
from laughtorch.errors import InputError
from laughtorch.features.plp import log_energy
from laughtorch.hmm.forward import expectations
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import valid
from laughtorch.models.em import Statistics, gather, gather_posteriors, maximise, schedule
from laughtorch.models.gmm import DiagonalGMM
from laughtorch.recording import Recording
from laughtorch.training.checkpoints import AtomicCheckpoints
from laughtorch.training.context import Context
from laughtorch.training.cues import check_cues, first_guess
from laughtorch.training.frames import Example, examples

BATCH_FRAMES = 1 << 16  # padded, in one pass of forward-backward
ON_DEVICE = 0.25  # the share of a GPU's free memory that frames may take; more are streamed


@dataclass(frozen=True)
class ClassSegments:
    """Segments of one class, end to end."""

    states: slice  # the class's
    frames: Tensor  # (frames, dims)
    lengths: list[int]
    guess: Tensor | None = None  # (frames, the class's states): where several states start


def fit_em(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    per_size: int = 2,
    final: int = 8,
    variance_floor: float = 0.01,
    min_frames: float = 10.0,
    relevance: float = 16.0,
    cues: Mapping[str, Sequence[str]] | None = None,
    refit: int = 4,
) -> None:
    """A stage: grow and fit each state's mixture, and the arcs within each class.

    Mixtures double every `per_size` iterations and get `final` more at full size; `variance_floor`
    and `min_frames` are those of `maximise`, and `cues` say where each state starts. A detector
    that came trained gets MAP adaptation, each Gaussian counting as `relevance` frames on average.
    Refitting carries on for `refit` iterations from where this stage ended the first time.
    """
    gmm, decoder = detector.emissions, detector.decoder
    if not isinstance(gmm, DiagonalGMM) or gmm.states != len(decoder.states):
        raise InputError(f"model: EM needs a DiagonalGMM of {len(decoder.states)} states")
    cues = {} if context.adapting else cues or {}
    check_cues(cues, decoder.states)
    # Later stages may train the features too, so refitting has to take those back as well.
    chain = nn.ModuleList([detector.features, gmm, decoder])
    if context.refitting:
        weights, prior = context.shared["em"]
        chain.load_state_dict(weights)
        sizes = [0 if prior else gmm.components] * refit
    else:
        prior = _as_statistics(gmm, relevance) if context.adapting else None
        sizes = [0] * final if prior else schedule(gmm.components, per_size, final)
    found = examples(detector, recordings, context)
    batches = list(_class_batches(detector, recordings, found, cues, context))

    min_frames = 0.0 if prior else min_frames
    trained = nn.ModuleList([gmm, decoder])
    path, saved = context.checkpoint(trained, len(sizes), (example.features for example in found))
    trained.load_state_dict(saved.get("state_dict", trained.state_dict()))
    curve = context.curves[context.stage]  # a frame's mean log-likelihood before each iteration
    with context.progress(context.stage, len(sizes), len(curve)) as advance:
        for iteration in range(len(curve), len(sizes)):
            statistics, arcs = _expect(gmm, decoder, batches, iteration == 0, context)
            curve.append(float(statistics.log_likelihood.sum() / statistics.frames.sum()))
            statistics = statistics + prior if prior else statistics
            seed = context.seed * len(sizes) + iteration
            maximise(gmm, statistics, sizes[iteration], seed, variance_floor, min_frames)
            decoder.fit_counts(arcs)
            context.log({f"{context.stage}/log_likelihood": curve[-1]}, iteration)
            if context.rank == 0:
                saved = {"state_dict": trained.state_dict(), "curve": curve}
                AtomicCheckpoints().save_checkpoint(saved, path)
            advance(note=f"{curve[-1]:.4f}")
    context.shared["em"] = copy.deepcopy(chain.state_dict()), prior


def fit_transitions(detector: Detector, recordings: Sequence[Recording], context: Context) -> None:
    """A stage: the arcs between classes, from whole channels' durations and follow counts."""
    if not context.adapting:
        channels = [recording.all_labels or recording.labels for recording in recordings]
        detector.decoder.fit_transitions(channels, detector.hop)


@torch.no_grad()
def _expect(
    gmm: DiagonalGMM, decoder: Viterbi, batches: list[ClassSegments], first: bool, context: Context
) -> tuple[Statistics, Tensor]:
    """Run the E-step over all ranks; return mixture statistics and (from, to) expected arcs."""
    statistics = Statistics.zeros(gmm)
    arcs = torch.zeros_like(decoder.logits, dtype=torch.float64)
    for batch in batches:
        if batch.states.stop - batch.states.start == 1:
            statistics += gather(gmm, batch.frames, batch.states.start)
            continue
        own, frames = batch.states, batch.frames.to(context.device)
        posteriors = frames.new_zeros(len(frames), gmm.states)
        if first and batch.guess is not None:
            posteriors[:, own] = batch.guess.to(posteriors)
            statistics += gather_posteriors(gmm, frames, posteriors)
            continue
        lengths = torch.tensor(batch.lengths, device=context.device)
        scores = _mixtures(gmm, own)(frames[None])[0][0]
        scores = pad_sequence(list(scores.split(batch.lengths)), batch_first=True)
        # A labelled segment is one whole visit to its class: it starts at an entry and ends at an
        # exit. The penalty is finite, since it may be too short to get from one to the other.
        exits, entries = decoder.between[own].any(dim=1), decoder.entries[own]
        scores[torch.arange(len(lengths), device=context.device), lengths - 1] -= 20.0 * ~exits
        within = decoder.log_transitions[own, own].log_softmax(dim=1)
        found = expectations((entries / entries.sum()).log(), within, scores, lengths)
        posteriors[:, own] = found.posteriors[valid(lengths, scores.shape[1])].to(posteriors)
        arcs[own, own] += found.transitions.sum(dim=0)
        part = gather_posteriors(gmm, frames, posteriors)
        part.log_likelihood.zero_()[own.start] = found.log_evidence.sum()
        statistics += part
    sums = map(context.total, (statistics.moments, statistics.log_likelihood))
    return Statistics(*sums), context.total(arcs)


def _mixtures(gmm: DiagonalGMM, states: slice) -> DiagonalGMM:
    """Make a view of some states' mixtures, to save scoring the others."""
    part = DiagonalGMM(states.stop - states.start, gmm.components, gmm.dims)
    part.load_state_dict(
        {key: value[states] for key, value in gmm.state_dict().items()}, assign=True
    )
    return part


def _class_batches(
    detector: Detector,
    recordings: Sequence[Recording],
    found: Sequence[Example],
    cues: Mapping[str, Sequence[str]],
    context: Context,
) -> Iterator[ClassSegments]:
    """Yield each class's segments: as one batch or, for forward-backward, by similar lengths."""
    size = sum(example.features.nbytes for example in found)
    fits = context.device.type == "cuda" and size < ON_DEVICE * torch.cuda.mem_get_info()[0]
    decoder, first = detector.decoder, 0
    for name, count in zip(decoder.classes, decoder.sizes, strict=True):
        states, first = slice(first, first + count), first + count
        own = [example for example in found if example.label == name]
        guesses = None
        if count > 1 and not (context.adapting or context.refitting):
            energies, names = [log_energy(e.features) for e in own], decoder.states[states]
            guesses = first_guess(own, energies, recordings, names, cues, detector.hop)
        lengths = [len(example.features) for example in own]
        order = sorted(range(len(own)), key=lengths.__getitem__, reverse=True)
        for group in batched(order, lengths.__getitem__, BATCH_FRAMES if count > 1 else math.inf):
            yield ClassSegments(
                states,
                torch.cat([own[n].features for n in group]).to(context.device if fits else "cpu"),
                [lengths[n] for n in group],
                torch.cat([guesses[n] for n in group]) if guesses else None,
            )


@torch.no_grad()
def _as_statistics(gmm: DiagonalGMM, relevance: float) -> Statistics:
    """Return statistics from which the M-step would give `gmm` back, as the prior for MAP."""
    counts = gmm.logits.double().softmax(dim=1) * relevance * gmm.used.sum(dim=1, keepdim=True)
    means, variances = gmm.means.double(), gmm.log_variances.double().exp()
    terms = torch.cat([means, means.square() + variances, torch.ones_like(means[..., :1])], dim=2)
    return Statistics(terms * counts[..., None], counts.new_zeros(gmm.states))
