"""The maximum mutual information (MMI) loss, which trains any emissions through the decoder.

    loss = log p(frames) - log p(frames, a path that agrees with the labels)

Both terms come from the forward algorithm.
"""

import torch
from torch import Tensor

from laughtorch.errors import InputError
from laughtorch.hmm.forward import log_evidence
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import lengths_of, valid
from laughtorch.timeline import LAUGHTER

UNMODELLED = -1  # the class of a label that the decoder lacks: any state but laughter's will do
UNLABELLED = -100  # any state will do; torch's losses ignore this class too


def mmi_loss(
    decoder: Viterbi,
    log_likelihood: Tensor,
    classes: Tensor,
    lengths: Tensor,
    scale: float = 1.0,
    margin: float = 0.0,
) -> Tensor:
    """(batch,) float64 nats: minus the log-probability of the (batch, frames) `classes`.

    `classes` index `decoder.classes`, or are `UNMODELLED` or `UNLABELLED`. `log_likelihood` is
    (batch, frames, states), and `lengths` is (batch,) frames. Whole paths' scores are multiplied by
    `scale`, which offsets the false certainty of overlapping frames. Paths get `margin` nats for
    each frame of laughter that they miss (boosted MMI), since so rare a class is cheap to ignore.
    """
    if classes.shape != log_likelihood.shape[:2]:
        wanted = tuple(log_likelihood.shape[:2])
        raise InputError(f"classes: of shape {tuple(classes.shape)}, but the frames are {wanted}")
    lengths, classes = lengths_of(log_likelihood, lengths), classes.to(log_likelihood.device)
    unknown = (classes < UNMODELLED) & (classes != UNLABELLED) | (classes >= len(decoder.classes))
    if (unknown & valid(lengths, classes.shape[1])).any():
        raise InputError(f"classes: must be from {UNMODELLED} to {len(decoder.classes) - 1}")
    laughter = decoder.classes.index(LAUGHTER)
    truth = classes[..., None]
    non_laughter_states = decoder.state_class != laughter
    agrees = torch.where(truth == UNMODELLED, non_laughter_states, decoder.state_class == truth)
    agrees |= truth == UNLABELLED
    arcs = scale * (decoder.log_transitions - decoder.penalty * decoder.between)
    scores = scale * log_likelihood + margin * (non_laughter_states & (truth == laughter))
    both = torch.cat([scores, scores.masked_fill(~agrees, -torch.inf)])
    every, agreeing = log_evidence(
        scale * decoder.log_initial, arcs, both, lengths.repeat(2)
    ).chunk(2)
    return every - agreeing
