"""When each of a meeting's recordings began, from the sounds that its microphones share.

A sound that leaks between microphones makes their levels rise and fall together, so these changes,
the *onsets*, are cross-correlated. Recordings that match form a group, and the next is compared
with the group's sum, in which a faint leak stands out better. That is done piece by piece, since
recorders' clocks drift too far apart for one lag to fit an hour. Where a lag stops fitting, as
after a pause or a cut, the rest of the piece is matched again. A group's clock has room for all
that any of its recordings holds, so each one only ever skips forward on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from laughtorch.blocks import in_blocks, with_last
from laughtorch.models.crosstalk import JITTER, SILENT_DB, FrameEnergy, onsets
from laughtorch.models.crosstalk import ONSET_HOP as HOP
from laughtorch.placement import Placement
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, clock, to_frames, to_samples, to_seconds

MAX_OFFSET: Seconds = 600.0
MAX_DRIFT = 300e-6  # of one clock against another
PIECE: Seconds = 300.0  # in which clocks drift by about a frame at most
SHORT: Seconds = 60.0  # in less time, even a meeting's microphones may show no match
JINGLE: Seconds = 40.0  # strangers may share this much, as episodes share their opening music
SCRAP: Seconds = 3.0  # less than this is not matched on its own
USUAL_CUT: Seconds = 30.0
# In standard deviations of chance, of which fewer lags hold less: a match at any lag, one within a
# usual cut of the lag beside it, and one at the single likely lag of 0.
MATCH, MATCH_NEARBY, MATCH_AT_ZERO = 6.5, 5.0, 3.5


def meeting_offsets(recordings: Sequence[Recording]) -> list[Seconds]:
    """Find when each of one meeting's `recordings` began, by the first one's clock.

    One that shares no sound with the first goes by the earliest listed that it does share sound
    with, or else has 0. An unreadable recording raises `InputError`.
    """
    return [placement.offset for placement in align_recordings(recordings)]


def align_recordings(recordings: Sequence[Recording]) -> list[Placement]:
    """Read the energies of one meeting's `recordings`, and `align` them."""
    return align([r.name for r in recordings], [_energy(r) for r in recordings], HOP)


def align(names: Sequence[str], energies: Sequence[np.ndarray], hop: int) -> list[Placement]:
    """Place the recordings of one meeting, given each one's (channels, frames) energies in dB.

    `names` are for the notes, and `hop` is in samples. A silent recording is a group of its own.
    """
    placements = {number: Placement(number) for number in range(len(names))}
    audible = [number for number, energy in enumerate(energies) if (energy > SILENT_DB).any()]
    if len(audible) < 2:
        return list(placements.values())
    pooled, groups = max(round(HOP / hop), 1), list[_Cluster]()
    for number in audible:
        changes = onsets(torch.from_numpy(energies[number]), pooled).sum(dim=0).float().numpy()
        _admit(_Cluster({number: placements[number]}, changes, pooled * hop), groups)
    main = max(groups, key=lambda group: (len(group.members), -group.first))
    lengths = sorted(to_seconds(hop * energies[number].shape[1]) for number in audible)
    for group in groups:
        for number, placement in group.members.items():
            if lengths[-2] < SHORT:
                assumed = group.first != audible[0]
                placement = replace(placement, group=audible[0], assumed=assumed)
            elif group is not main or len(main.members) == 1:
                placement = replace(placement, stranger=True)
            note = _note(placement, names[placement.group], len(group.members))
            placements[number] = replace(placement, note=note and f"{names[number]}: {note}")
    return list(placements.values())


@dataclass(frozen=True)
class _Cluster:
    """Recordings that share sound, by their indices, and the sum of their onsets."""

    members: dict[int, Placement]
    onsets: np.ndarray  # (frames,)
    hop: int
    start: int = 0  # the frame at which `onsets` begin, by the first member's clock

    @property
    def first(self) -> int:
        return min(self.members)

    def joined(self, other: "_Cluster", matches: Sequence["_Match"]) -> "_Cluster":
        """Merge this group with an `other`, whose onsets lie as `matches` say."""
        members, frames, step = {}, [], to_seconds(self.hop)
        for group, knots in zip((self, other), _common_clock(self, other, matches), strict=True):
            times, lags = np.transpose(knots) * step
            moved = Placement(self.first, times.tolist(), lags.tolist())
            for number, own in group.members.items():
                placed = own.then(moved)
                still = np.rint(np.abs(placed.lags).max() / step) <= JITTER
                members[number] = Placement(self.first) if still else placed
            from_start = replace(moved, times=(times - group.start * step).tolist())
            frames.append(group.start + from_start.positions(len(group.onsets), self.hop))
        first, both = min(int(own[0]) for own in frames), np.concatenate(frames)
        summed = np.bincount(both - first, np.concatenate([self.onsets, other.onsets]))
        return _Cluster(members, summed.astype(np.float32), self.hop, first)

    def part(self, start: int, end: int) -> np.ndarray:
        """Return the onsets from frame `start` to `end`, with zeros where there are none."""
        frames = np.arange(start, end) - self.start
        return self.onsets.take(frames, mode="clip") * (frames >= 0) * (frames < len(self.onsets))


class _Match(NamedTuple):
    """A stretch of one group's onsets that another has too, in frames."""

    start: int  # by the group's own clock
    end: int
    lag: int  # how far ahead the other's clock is there
    score: float

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2

    def agrees(self, other: "_Match") -> bool:
        """Whether no more than drift lies between the two."""
        return abs(self.lag - other.lag) <= JITTER + MAX_DRIFT * abs(self.middle - other.middle)

    def keeps_order(self, other: "_Match") -> bool:
        """Whether the two come in the same order by both clocks."""
        apart = self.middle - other.middle
        return apart * (apart + self.lag - other.lag) > 0


def _admit(new: _Cluster, groups: list[_Cluster]) -> None:
    """Add `new` to `groups`, joined with any that it matches."""
    for index, group in enumerate(groups):
        earlier, later = sorted([group, new], key=lambda group: group.first)
        if matches := _match(earlier, later):
            del groups[index]
            _admit(earlier.joined(later, matches), groups)
            return
    groups.append(new)


def _match(reference: _Cluster, other: _Cluster) -> list[_Match]:
    """List in order where `other` lies on the clock of `reference`, if they share any sound."""
    found, at_zero = list[_Match](), []
    count = int(len(other.onsets) * to_seconds(other.hop) // PIECE) + 1
    edges = np.linspace(0, len(other.onsets), count + 1, dtype=int) + other.start
    for start, end in pairwise(edges.tolist()):
        lags, scores = _search(reference, other, start, end)
        close = np.abs(lags) <= 1
        zero, best = np.where(close, scores, -np.inf).argmax(), scores.argmax()
        # A sound that repeats matches at several lags, of which 0 is the likeliest.
        if scores[zero] > 0.8 * scores[best] or scores[best] < MATCH:
            best = zero
        whole = _Match(start, end, int(lags[best]), scores[best])
        matches = _stretches(reference, other, whole) if whole.score >= MATCH_AT_ZERO else [whole]
        if (whole.score >= MATCH or matches[1:]) and _lasts(reference, other, matches):
            found += matches
        if len(near := scores[close]) == 3 and (
            near.max() < MATCH_AT_ZERO
            or _lasts(reference, other, [whole._replace(lag=int(lags[zero]))])
        ):
            at_zero.append(near)
    if not found:
        together = at_zero and np.sum(at_zero, 0).max() >= MATCH_AT_ZERO * len(at_zero) ** 0.5
        return [_Match(0, 0, 0, MATCH_AT_ZERO)] if together else []
    kept = list[_Match]()
    for match in sorted(found, key=lambda own: -sum(m.score for m in found if m.agrees(own))):
        if all(map(match.keeps_order, kept)):
            kept.append(match)
    return sorted(kept, key=lambda match: match.middle)


def _search(
    reference: _Cluster, other: _Cluster, start: int, end: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lags that frames `start` to `end` of `other` can have, and the score of each."""
    reach, at = to_frames(MAX_OFFSET, other.hop) + JITTER, start - reference.start
    first, piece = max(at - reach, 0), other.part(start, end)
    scores = _correlate(reference.onsets[first : max(at + len(piece) + reach, 0)], piece)
    lags = np.arange(len(scores)) + first - at - len(piece) + 1
    return lags, scores * (np.abs(lags) <= reach)


def _products(reference: _Cluster, other: _Cluster, start: int, end: int, lag: int) -> np.ndarray:
    return other.part(start, end) * reference.part(start + lag, end + lag)


def _stretches(reference: _Cluster, other: _Cluster, match: _Match) -> list[_Match]:
    """Narrow a `match` to where it holds, if what lies before or after matches at other lags."""
    products = _products(reference, other, match.start, match.end, match.lag)
    gains = np.append(0, np.cumsum(products - products.mean() / 2))
    last = int((gains - np.minimum.accumulate(gains)).argmax())
    held = match._replace(
        start=match.start + int(gains[: last + 1].argmin()), end=match.start + last
    )
    others = list[_Match]()
    for start, end in (match.start, held.start), (held.end, match.end):
        if not to_frames(SCRAP, other.hop) <= end - start < len(products):
            continue
        lags, scores = _search(reference, other, start, end)
        needed = np.full(len(lags), MATCH)
        # Only at a recording's ends, or an hour would give chance too many tries.
        if start == other.start or end == other.start + len(other.onsets):
            needed[np.abs(lags - match.lag) <= to_frames(USUAL_CUT, other.hop)] = MATCH_NEARBY
        if start == other.start:
            needed[np.abs(lags) <= 1] = MATCH_AT_ZERO
        best = (scores - needed).argmax()
        if scores[best] >= needed[best]:
            rest = _Match(start, end, int(lags[best]), scores[best])
            others += [m for m in _stretches(reference, other, rest) if not m.agrees(match)]
    return [held, *others] if others else [match]


def _common_clock(
    reference: _Cluster, other: _Cluster, matches: Sequence[_Match]
) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """Place both groups on a clock that has room for all: (frame, lag) points, for each.

    Between two `matches` that disagree, one group skips what only the other has. It does so where
    the most sound is shared, by the first lag before and the second after.
    """
    ours, theirs = [(0.0, 0.0)], [(float(matches[0].middle), float(matches[0].lag))]
    added = 0  # frames that the reference has skipped so far
    for before, after in pairwise(matches):
        if not before.agrees(after):
            extra = max(before.lag - after.lag, 0)
            early = _products(reference, other, before.middle, after.middle - extra, before.lag)
            late = _products(reference, other, before.middle + extra, after.middle, after.lag)
            at = before.middle + int(np.cumsum(early - late).argmax())
            theirs += [(at + 0.25, before.lag + added), (at + 0.75, after.lag + added + extra)]
            if extra:
                ours += [(at + before.lag + 0.25, added), (at + before.lag + 0.75, added + extra)]
            added += extra
        theirs.append((after.middle, after.lag + added))
    return ours[1:] or ours, theirs


def _lasts(reference: _Cluster, other: _Cluster, matches: Sequence[_Match]) -> bool:
    """Whether the `matches` of `other` together outlast a `JINGLE`."""
    products = np.concatenate([_products(reference, other, *match[:3]) for match in matches])
    products, width = products[products != 0], to_frames(JINGLE, reference.hop)
    if len(products) < 3 * width:
        return True  # too little would be left to tell
    sums = np.cumsum(products)
    best = (sums[width:] - sums[:-width]).argmax()
    rest = np.delete(products, slice(best + 1, best + 1 + width))
    return bool(rest.sum() > 2 * np.linalg.norm(rest))


def _correlate(reference: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """Score `piece` as it ends at each frame of `reference`, and on past the reference's end.

    The score is Σ r p / √(Σ r² p²), over its own spread across lags. So it has a standard deviation
    of 1 by chance, whatever the overlap, and also where both have a steady beat such as hum gives.
    """
    count = len(reference) + len(piece)
    size = min(odd << (count // odd).bit_length() for odd in (1, 3, 5))  # a quick size for the FFT
    first, second = (np.fft.rfft([x, x * x], size) for x in (reference, piece[::-1]))
    products, variance = np.fft.irfft(first * second, size)[:, :count]
    scores = products / np.sqrt(variance.clip(0) + variance.max() / 100 + 1)
    chance = (variance > variance.max() / 10) & (np.abs(np.arange(count) - scores.argmax()) > 10)
    return scores / np.sqrt(max(np.square(scores[chance]).sum() / max(chance.sum(), 1), 1))


def _energy(recording: Recording) -> np.ndarray:
    """Read a recording, and return its (channels, frames) energies in dB."""
    meter, state, steps = FrameEnergy(HOP), None, []
    for block, last in with_last(in_blocks(recording.blocks(), lambda n: to_samples(60))):
        energy, state = meter.step(torch.from_numpy(block), state, last)
        steps.append(np.zeros((len(block), 0)) if energy is None else energy[..., 0].numpy())
    return np.concatenate(steps, axis=1)


def _note(placement: Placement, first: str, members: int) -> str:
    """Word the note on a placement in a group of so many `members`, led by the name `first`."""
    offset, parts = placement.offset, []
    if placement.stranger and members == 1:
        return (
            "does not seem to be of this meeting, so no crosstalk is suppressed in it: it shares "
            f"no sound with the others within {MAX_OFFSET / 60:.0f} minutes"
        )
    if placement.stranger:
        parts.append(f"seems to be of another meeting, that of {first} and {members - 1} more")
    if offset:
        parts.append(f"began {abs(offset):.2f} s {'after' if offset > 0 else 'before'} {first}")
    if placement.assumed:
        parts.append(f"is too short to align, so is taken to keep the time of {first}")
    if skips := placement.skips:
        gaps = ", ".join(f"{seconds:.1f} s at {clock(at)}" for at, seconds in skips)
        parts.append(f"falls out of step, as if paused or edited: it lacks {gaps}")
    return "; ".join(parts)
