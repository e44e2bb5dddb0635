"""When each of a meeting's recordings began, from the sounds that its microphones share.

A sound that leaks between microphones makes their levels rise and fall together, so these changes,
the *onsets*, are cross-correlated. Recordings that match form a group, and the next is compared
with the group's sum, in which a faint leak stands out better. That is done piece by piece, since
recorders' clocks drift too far apart for one lag to fit an hour.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from laughtorch.blocks import in_blocks, with_last
from laughtorch.models.crosstalk import SILENT_DB, FrameEnergy
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, to_frames, to_samples, to_seconds

MAX_OFFSET: Seconds = 600.0
MAX_DRIFT = 300e-6  # of one clock against another
PIECE: Seconds = 300.0  # in which clocks drift by about a frame at most
SHORT: Seconds = 60.0  # in less time, even a meeting's microphones may show no match
JINGLE: Seconds = 40.0  # strangers may share this much, as episodes share their opening music
HOP = 512  # samples; finer frames are pooled to about this
JITTER = 2  # frames: echoes and rounding move a lag this far
MAX_ONSET_DB = 3.0  # so that a faint leak counts as much as the wearer's own voice
# In standard deviations of chance: a match at any lag, and one at the single likely lag of 0.
MATCH, MATCH_AT_ZERO = 6.5, 3.5


@dataclass(frozen=True)
class Placement:
    """Where a recording lies among those that it shares sound with, its group."""

    group: int  # the index of the group's first recording, whose clock the group keeps
    times: Sequence[Seconds] = (0.0,)  # by its own clock,
    lags: Sequence[Seconds] = (0.0,)  # and how far ahead the group's clock is at each
    unsteady: bool = False  # part of it matches at quite another lag
    assumed: bool = False  # it matched nothing, but was too short to
    stranger: bool = False  # its group is not the meeting
    note: str = ""  # a line for the user, unless it simply began with the first

    @property
    def offset(self) -> Seconds:
        return round(float(self.lags[0]), 3)

    def positions(self, frames: int, hop: int) -> np.ndarray:
        """Map its `frames` of `hop` samples to the group's frames, as (frames,) int64."""
        own, step = np.arange(frames), to_seconds(hop)
        return own + np.rint(np.interp(own * step, self.times, self.lags) / step).astype(np.int64)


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
        onsets = _onsets(energies[number], pooled)
        _admit(_Cluster({number: placements[number]}, onsets, pooled * hop), groups)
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

    def joined(self, other: "_Cluster", match: Placement) -> "_Cluster":
        """Merge this group with an `other`, whose onsets lie at `match`."""
        members, start = dict(self.members), to_seconds(other.start * self.hop)
        for number, own in other.members.items():
            times = np.union1d(own.times, np.add(match.times, start - own.offset))
            lags = np.interp(times, own.times, own.lags)
            lags += np.interp(times + lags - start, match.times, match.lags)
            if np.rint(np.abs(lags).max() / to_seconds(self.hop)) <= JITTER:
                lags *= 0
            unsteady = own.unsteady or (match.unsteady and number == other.first)
            members[number] = Placement(self.first, times.tolist(), (lags + 0).tolist(), unsteady)
        positions = other.start + match.positions(len(other.onsets), self.hop)
        first = min(self.start, int(positions[0]))
        frames = np.concatenate([self.start + np.arange(len(self.onsets)), positions]) - first
        onsets = np.bincount(frames, np.concatenate([self.onsets, other.onsets]))
        return _Cluster(members, onsets.astype(np.float32), self.hop, first)


def _admit(new: _Cluster, groups: list[_Cluster]) -> None:
    """Add `new` to `groups`, joined with any that it matches."""
    for index, group in enumerate(groups):
        earlier, later = sorted([group, new], key=lambda group: group.first)
        if match := _match(earlier, later):
            del groups[index]
            _admit(earlier.joined(later, match), groups)
            return
    groups.append(new)


def _match(reference: _Cluster, other: _Cluster) -> Placement | None:
    """Place `other` on the clock of `reference`, or return None if they share no sound.

    The placement's times count from the start of the other's onsets.
    """
    reach, step = to_frames(MAX_OFFSET, other.hop) + JITTER, to_seconds(other.hop)
    peaks, at_zero, start = [], [], 0
    for piece in np.array_split(other.onsets, int(len(other.onsets) * step // PIECE) + 1):
        at = other.start + start - reference.start  # where a lag of 0 puts it in the reference
        first = max(at - reach, 0)
        scores = _correlate(reference.onsets[first : max(at + len(piece) + reach, 0)], piece)
        lags = np.arange(len(scores)) + first - at - len(piece) + 1
        scores[np.abs(lags) > reach] = 0
        close = np.abs(lags) <= 1
        zero = np.where(close, scores, -np.inf).argmax()
        middle, start = start + len(piece) / 2, start + len(piece)
        # A sound that repeats matches at several lags, of which 0 is the likeliest.
        best = zero if scores[zero] > 0.8 * scores.max() else scores.argmax()
        if scores[best] >= MATCH and _lasts(reference, piece, at + lags[best]):
            peaks.append((middle, lags[best], scores[best]))
        if len(near := scores[close]) == 3 and (
            near.max() < MATCH_AT_ZERO or _lasts(reference, piece, at + lags[zero])
        ):
            at_zero.append(near)
    if not peaks:
        together = at_zero and np.sum(at_zero, 0).max() >= MATCH_AT_ZERO * len(at_zero) ** 0.5
        return Placement(reference.first) if together else None
    times, lags, scores = np.transpose(peaks)
    agree = np.abs(lags - lags[:, None]) <= JITTER + MAX_DRIFT * np.abs(times - times[:, None])
    kept = agree[(agree @ scores).argmax()]
    return Placement(reference.first, times[kept] * step, lags[kept] * step, not kept.all())


def _lasts(reference: _Cluster, piece: np.ndarray, at: int) -> bool:
    """Whether a match of `piece` from frame `at` of the reference's onsets outlasts a `JINGLE`."""
    shared = reference.onsets[max(at, 0) : max(at + len(piece), 0)]
    products = shared * piece[max(-at, 0) :][: len(shared)]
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


def _onsets(energy: np.ndarray, pooled: int) -> np.ndarray:
    """Return the (frames,) change over two frames in (channels, frames) `energy`, `pooled`."""
    starts = np.arange(0, energy.shape[1], pooled)
    level = 10 * np.log10(np.add.reduceat(10 ** (energy / 10), starts, axis=1) / pooled)
    heard = np.minimum(level[:, 2:], level[:, :-2]) > SILENT_DB + 1
    change = (level[:, 2:] - level[:, :-2]).clip(-MAX_ONSET_DB, MAX_ONSET_DB)
    change -= change[heard].sum() / max(heard.sum(), 1)
    return np.pad((change * heard).sum(axis=0), (2, 0)).astype(np.float32)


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
    if placement.unsteady:
        parts.append(
            "falls out of step, as if it or another were paused or edited, "
            "so crosstalk is misjudged in part of it"
        )
    return "; ".join(parts)
