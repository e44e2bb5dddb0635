"""Starting a network from a trained one, whose topology may be another."""

from collections.abc import Mapping, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.formats.model_file import refusing
from laughtorch.links import FrameLink, full_lengths
from laughtorch.models.crosstalk import FrameEnergy
from laughtorch.models.network import Network
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, to_frames, to_samples
from laughtorch.training.context import Context
from laughtorch.training.cues import check_cues, first_guess
from laughtorch.training.frames import Example, audio_of
from laughtorch.training.network import network_of
from laughtorch.training.optimiser import minimise

SEGMENTS = 400  # of a class, from which its states are told apart
LONGEST: Seconds = 5.0  # of each
CONTEXT: Seconds = 2.0  # that the network hears on either side
# The regression sees only one class. With larger weights it would raise that class's score by
# several nats on all other sounds, and tell the states apart no better.
L2_STRENGTH = 0.1


def copy_network(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    model: str,
    cues: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """A stage: give the network the weights of `model`, and the scorer its calibration.

    States that are new take the output of their class, and are then set apart as `cues` describe
    them. A detector that came trained, from `model.init`, keeps its own weights.
    """
    if context.adapting:
        return
    source, (features, network) = Detector.load(model), network_of(detector)
    states = detector.decoder.states
    with refusing(f"{model}: does not fit the network of model.fit.{context.stage}"):
        weights, theirs = network_of(source)[1].state_dict(), source.decoder.states
        rows = [theirs.index(s if s in theirs else s.partition(".")[0]) for s in states]
        outputs = {key: value[rows] for key, value in weights.items() if key.startswith("classify")}
        network.load_state_dict(weights | outputs)
    detector.scorer.load_state_dict(source.scorer.state_dict(), strict=False)
    context.shared["copied"] = network  # tells `fit_network` that it came trained
    check_cues(cues or {}, states)
    for shared in (row for row in range(len(theirs)) if rows.count(row) > 1):
        own = [number for number, row in enumerate(rows) if row == shared]
        segments, energies = _hidden_frames(features, network.eval(), recordings, theirs[shared])
        if not segments:
            raise InputError(f"data: has no {theirs[shared]} to start its states from")
        # States that start alike would stay alike, so each learns where Baum-Welch would start it.
        names = [states[number] for number in own]
        guess = first_guess(segments, energies, recordings, names, cues or {}, detector.hop)
        fitted = _softmax_regression(torch.cat([s.features for s in segments]), torch.cat(guess))
        network.classify.weight.data[own] += fitted[:, :-1].to(context.device)
        network.classify.bias.data[own] += fitted[:, -1].to(context.device)


@torch.no_grad()
def _hidden_frames(
    features: FrameLink, network: Network, recordings: Sequence[Recording], label: str
) -> tuple[list[Example], list[Tensor]]:
    """Embed some segments of `label` by the `network`; return them and their frames' energies."""
    hop, device = features.stride * network.stride, network.classify.weight.device
    order = Random(0).sample(range(len(recordings)), len(recordings))
    found = [(n, s) for n in order for s in recordings[n].labels if s.label == label][:SEGMENTS]
    segments, energies, audios = [], [], audio_of(recordings, (index for index, _ in found))
    for (index, segment), audio in zip(found, audios, strict=True):
        start, frames = (to_frames(t, hop) for t in (segment.start, segment.duration))
        lead, end = min(start, to_frames(CONTEXT, hop)), segment.start + LONGEST + CONTEXT
        heard = torch.from_numpy(audio[(start - lead) * hop : to_samples(end)])[None].to(device)
        own = slice(lead, lead + min(frames, to_frames(LONGEST, hop)))
        hidden = network.embed(*features(heard, full_lengths(heard)))[0][0, own]
        if len(hidden):
            segments.append(Example(index, start, label, hidden.cpu()))
            energies.append(FrameEnergy(hop)(heard, full_lengths(heard))[0][0, own, 0].cpu())
    return segments, energies


def _softmax_regression(inputs: Tensor, shares: Tensor) -> Tensor:
    """Fit (states, size + 1) weights, bias last, from (frames, size) to (frames, states)."""
    design = functional.pad(inputs, (0, 1), value=1.0)

    def cost(weights: Tensor) -> Tensor:
        loss = functional.cross_entropy(design @ weights.T, shares)
        return loss + L2_STRENGTH * weights.square().sum()

    fitted = minimise(cost, design.new_zeros(shares.shape[1], design.shape[1]), 200)
    # The likeliest state then scores about what the whole class did.
    fitted[:, -1] -= (design @ fitted.T).amax(dim=1).mean()
    return fitted
