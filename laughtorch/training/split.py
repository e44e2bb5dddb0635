"""Setting training data aside for calibration."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from laughtorch.corpora.assembly import durations_of, hold_out, teams
from laughtorch.corpora.combined import by_corpus
from laughtorch.errors import InputError
from laughtorch.recording import Recording, classes_of
from laughtorch.timeline import LAUGHTER, Seconds, Segment, crop

FEWEST_SPEAKERS = 5
FEWEST_LAUGHS = 5  # on each side

Split = tuple[list[Recording], list[Recording]]


def set_aside(recordings: Sequence[Recording], share: float, seed: int) -> Split:
    """Split `recordings` into those to train on and about `share` to calibrate on.

    Whole speakers go aside; with only a few, the end of each recording does. If either side would
    be short of laughs, or training would lose a class, nothing is set aside. Combined corpora are
    split one by one, so that the one with the most speakers does not crowd out the others.
    """
    if not (isinstance(share, int | float) and 0 <= share < 1):
        raise InputError(f"model.set_aside: must be at least 0 and below 1, not {share}")
    splits = [_split(part, share, seed) for part in by_corpus(recordings).values()]
    if aside := [recording for _, part in splits for recording in part]:
        return [recording for part, _ in splits for recording in part], aside
    return _split(recordings, share, seed)  # together they may have laughs enough


def _split(recordings: Sequence[Recording], share: float, seed: int) -> Split:
    if share:
        for kept, aside in (_by_speaker(recordings, share, seed), _by_time(recordings, share)):
            laughs = min(len(durations_of(side, LAUGHTER)) for side in (kept, aside))
            if laughs >= FEWEST_LAUGHS and classes_of(kept) == classes_of(recordings):
                return kept, aside
    return list(recordings), []


def _by_speaker(recordings: Sequence[Recording], share: float, seed: int) -> Split:
    if len({r.speaker for r in recordings}) < FEWEST_SPEAKERS:
        return list(recordings), []
    # Crosstalk needs all of a meeting's microphones, so meetings stay whole where speakers allow.
    team = teams((r.speaker, r.meeting) for r in recordings if r.meeting is not None)
    if all(r.meeting in team for r in recordings) and len(set(team.values())) >= FEWEST_SPEAKERS:
        return hold_out(recordings, lambda r: team[str(r.meeting)], share, seed)
    return hold_out(recordings, lambda r: r.speaker, share, seed)


def _by_time(recordings: Sequence[Recording], share: float) -> Split:
    # One meeting's microphones are all cut at the same moment.
    longest: dict[str, Seconds] = defaultdict(float)
    for r in recordings:
        longest[r.meeting or r.name] = max(longest[r.meeting or r.name], r.duration)
    cuts = [(r, (1 - share) * longest[r.meeting or r.name]) for r in recordings]
    kept = [_cropped(r, 0.0, min(cut, r.duration)) for r, cut in cuts]
    return kept, [_cropped(r, cut, r.duration) for r, cut in cuts if cut < r.duration]


def _cropped(recording: Recording, start: Seconds, end: Seconds) -> Recording:
    unscored = crop((Segment(*interval, "") for interval in recording.unscored), start, end)
    return replace(
        recording,
        blocks=lambda: [recording.read(0, start, end)[None]],
        duration=end - start,
        labels=crop(recording.labels, start, end),
        all_labels=crop(recording.all_labels, start, end),
        unscored=[segment.interval for segment in unscored],
    )
