"""The decoder: a hidden Markov model whose states are grouped into classes."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from laughtorch.hmm.forward import Expectations, expectations, log_evidence, predictions
from laughtorch.hmm.paths import best_path
from laughtorch.hmm.scan import advance, best, finite, scan
from laughtorch.hmm.topology import lay_out
from laughtorch.links import Link, full_lengths, lengths_of
from laughtorch.timeline import LAUGHTER, SILENCE, SPEECH, Segment, to_samples

UNTRAINED_FRAMES = 100.0  # a class's mean duration before `fit_transitions`
UNTRAINED_REPEAT = 0.75  # the self-loop probability of a state in a class of several
RESTART = 1e-3  # in `class_log_likelihood`, the probability of a jump to any state of the class


class DecoderState(NamedTuple):
    """The streaming state of fixed-lag Viterbi decoding."""

    entering: Tensor  # (batch, states): the best paths' scores going into the next frame
    expected: Tensor  # (batch, states): log p(next state | frames so far, its class)
    pointers: Tensor  # (batch, undecided frames, states): backpointers
    leaders: Tensor  # (batch, undecided frames): the state of highest Viterbi score in each
    by_class: Tensor  # (batch, undecided frames, classes)

    def best_path(self) -> Tensor:
        """(batch, undecided frames) int64: the backtrace from the latest frame."""
        path = [self.leaders[:, -1:]]
        for pointers in reversed(self.pointers.unbind(dim=1)[:-1]):
            path.append(pointers.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)

    def after(self, frames: int) -> "DecoderState":
        """Return this state without its first `frames` undecided frames."""
        return DecoderState(*self[:2], *(part[:, frames:] for part in self[2:]))


class Viterbi(Link):
    """Decodes (batch, frames, states) log-likelihoods, in nats, into the most likely states.

    `topologies` gives some of the `classes` several states, as `hmm.topology` describes. For
    decoding only, and in no score, laughter gets a `bonus` in nats a frame and each change of class
    costs a `penalty` in nats. A channel may begin and end in any state. `logits`, (from, to), are
    the trainable transitions.
    """

    state_class: Tensor
    within: Tensor
    between: Tensor
    entries: Tensor
    log_initial: Tensor
    laughter_states: Tensor

    def __init__(
        self,
        classes: Sequence[str] = (LAUGHTER, SPEECH, SILENCE),
        topologies: Mapping[str, Mapping[str, Any]] | None = None,
        bonus: float = 0.0,
        penalty: float = 0.0,
    ) -> None:
        super().__init__(classes=list(classes), topologies=topologies, bonus=bonus, penalty=penalty)
        self.classes, self.bonus, self.penalty = list(classes), bonus, penalty
        topology = lay_out(self.classes, topologies or {})
        self.states = topology.names
        self.sizes: list[int] = topology.state_class.bincount().tolist()
        share = 1 / torch.tensor(self.sizes)[topology.state_class] / len(self.classes)
        laughing = torch.tensor([name == LAUGHTER for name in self.classes])[topology.state_class]
        for name in ("state_class", "within", "between", "entries"):
            self.register_buffer(name, getattr(topology, name), persistent=False)
        self.register_buffer("log_initial", share.log(), persistent=False)
        self.register_buffer("laughter_states", laughing, persistent=False)
        moves = (topology.within.sum(dim=1, keepdim=True) - 1).clamp(min=1)
        start = ((1 - UNTRAINED_REPEAT) / moves).repeat(1, len(self.states))
        self.logits = nn.Parameter(start.fill_diagonal_(UNTRAINED_REPEAT).log())
        self.fit_transitions([], hop=1)

    @property
    def log_transitions(self) -> Tensor:
        """(from, to) log-probabilities, and -inf where the topology has no arc."""
        return self.logits.masked_fill(~(self.within | self.between), -torch.inf).log_softmax(1)

    @torch.no_grad()
    def forward(self, log_likelihood: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Return the best path's (batch, frames) int64 states, which are 0 in padding."""
        lengths = lengths_of(log_likelihood, lengths)
        return best_path(*self._biased_scores(), log_likelihood, lengths)

    def log_evidence(self, log_likelihood: Tensor, lengths: Tensor) -> Tensor:
        """(batch,) float64: log p(frames) over all paths. Arguments are as in `hmm.forward`."""
        return log_evidence(self.log_initial, self.log_transitions, log_likelihood, lengths)

    def expectations(self, log_likelihood: Tensor, lengths: Tensor) -> Expectations:
        """State posteriors and expected transition counts. Arguments are as in `hmm.forward`."""
        return expectations(self.log_initial, self.log_transitions, log_likelihood, lengths)

    def class_log_likelihood(self, log_likelihood: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, classes): log p(frame | the frames before, no change of class).

        A class of several states is scored by the forward algorithm over its own states. For a
        class of one state this is its column of `log_likelihood`, and only that passes gradients.
        """
        return self._by_class(log_likelihood, lengths, self._uniform_in_class(lengths.shape[0]))[0]

    @torch.no_grad()
    def step(
        self, log_likelihood: Tensor | None, carry: DecoderState | None, last: bool, lag: int
    ) -> tuple[tuple[Tensor, Tensor] | None, DecoderState | None]:
        """Decode a stream: each frame gets its state on the best path `lag` frames later.

        Feed (batch, frames, states) `log_likelihood` blocks of any size, starting with
        `carry=None`, passing back what is returned, and setting `last` at the end. Gives the frames
        now decided, if any: their (batch, frames) states and their `class_log_likelihood`.
        """
        if log_likelihood is not None and log_likelihood.shape[1]:
            carry = self.extend(log_likelihood, carry)
        held = carry.leaders.shape[1] if carry else 0
        ready = held if last else held - lag
        if carry is None or ready <= 0:
            return None, carry
        decided = max(held - lag, 0)
        states = carry.leaders[:, lag:, None]
        for ahead in reversed(range(lag if decided else 0)):
            states = carry.pointers[:, ahead : ahead + decided].gather(2, states)
        path = torch.cat([states[..., 0], carry.after(decided).best_path()], dim=1)
        return (path[:, :ready], carry.by_class[:, :ready]), carry.after(ready)

    @torch.no_grad()
    def extend(self, log_likelihood: Tensor, carry: DecoderState | None) -> DecoderState:
        """Advance `carry` by (batch, frames ≥ 1, states) `log_likelihood`, deciding no frame."""
        initial, arcs = map(finite, self._biased_scores())
        lengths = full_lengths(log_likelihood)
        scores = scan(carry.entering if carry else initial, arcs, log_likelihood, lengths, best)
        entering = advance(scores[:, -1], arcs, best)
        expected = carry.expected if carry else self._uniform_in_class(len(lengths))
        by_class, expected = self._by_class(log_likelihood, lengths, expected)
        held = [(scores[:, :, None] + arcs.T).argmax(dim=3), scores.argmax(dim=2), by_class]
        if carry:
            held = [torch.cat(pair, dim=1) for pair in zip(carry[2:], held, strict=True)]
        return DecoderState(entering - entering.amax(dim=1, keepdim=True), expected, *held)

    @torch.no_grad()
    def fit_transitions(self, labels: Sequence[Sequence[Segment]], hop: int) -> None:
        """Set the arcs between classes from each channel's sorted `labels`; `hop` is in samples.

        As in §3.1.2 of the paper, a class is left once in its mean duration, for each other class
        in proportion to how often that follows it (plus one). Other labels and unlabelled time are
        cut out, and neighbours of one class are then one visit to it.
        """
        index = {name: number for number, name in enumerate(self.classes)}
        frames, visits = [0.0] * len(index), [0] * len(index)
        follows = [[1.0] * len(index) for _ in index]
        for channel in labels:
            known = [segment for segment in channel if segment.label in index]
            for segment in known:
                frames[index[segment.label]] += to_samples(segment.duration) / hop
            visited = [number for number, _ in groupby(index[segment.label] for segment in known)]
            for number in visited:
                visits[number] += 1
            for earlier, later in pairwise(visited):
                follows[earlier][later] += 1
        means = [f / n if n else UNTRAINED_FRAMES for f, n in zip(frames, visits, strict=True)]
        owner, stay = self.state_class, self._normalised(self.logits.exp(), self.within)
        same = (owner[:, None] == owner).to(stay.dtype)
        entry = self.entries / (same @ self.entries.to(stay.dtype))
        onward = self._normalised(stay.new_tensor(follows)[owner][:, owner] * entry, self.between)
        # Only exits can be left, so they are left more often by the share of time spent in them.
        exits, duration = self.between.any(dim=1), stay.new_tensor(means)[owner].clamp(min=2)
        again = 1 / duration[:, None]
        looped = (1 - again) * stay + again * same * entry
        occupancy = entry @ torch.matrix_power(looped, 1024)
        leave = (1 / (duration * (same @ (occupancy * exits)))).clamp(max=0.5) * exits
        self._set((1 - leave[:, None]) * stay + leave[:, None] * onward)

    @torch.no_grad()
    def fit_counts(self, counts: Tensor) -> None:
        """Run Baum-Welch's M-step on the arcs inside classes, from (from, to) expected `counts`.

        The present probabilities count as one observation, so an arc never taken stays possible.
        """
        present = self.log_transitions.exp()
        seen = counts.to(present) + present
        staying = (present * self.within).sum(dim=1, keepdim=True)
        self._set(staying * self._normalised(seen, self.within) + present * self.between)

    @staticmethod
    def _normalised(weights: Tensor, arcs: Tensor) -> Tensor:
        return nn.functional.normalize(weights * arcs, p=1, dim=1)

    def _set(self, probabilities: Tensor) -> None:
        self.logits.copy_(probabilities.clamp(min=1e-12).log())

    def _biased_scores(self) -> tuple[Tensor, Tensor]:
        """Return the initial and transition scores, with `bonus` and `penalty` applied."""
        bonus = self.laughter_states.double() * self.bonus
        return self.log_initial + bonus, self.log_transitions + bonus - self.between * self.penalty

    def _uniform_in_class(self, batch: int) -> Tensor:
        """(batch, states): log-probabilities that are uniform within each class."""
        shares = self.log_initial.double() + math.log(len(self.classes))
        return shares.expand(batch, -1)

    def _by_class(
        self, log_likelihood: Tensor, lengths: Tensor, expected: Tensor
    ) -> tuple[Tensor, Tensor]:
        if len(self.states) == len(self.classes):
            return log_likelihood, expected
        # Each class is scored as an HMM of its own, whose exits loop back to its entries.
        probabilities = self.log_transitions.detach().double().exp()
        leave = (probabilities * self.between).sum(dim=1, keepdim=True)
        columns, beliefs = [], []
        for first, end in pairwise(accumulate(self.sizes, initial=0)):
            own, size = slice(first, end), end - first
            column, belief = log_likelihood[..., first], expected[:, own]
            if size > 1:
                entries = self.entries[own]
                looped = probabilities[own, own] + leave[own] * entries / entries.sum()
                arcs = ((1 - RESTART) * looped + RESTART / size).log()
                column, belief = predictions(belief, arcs, log_likelihood[..., own], lengths)
            columns.append(column)
            beliefs.append(belief)
        return torch.stack(columns, dim=2), torch.cat(beliefs, dim=1)
