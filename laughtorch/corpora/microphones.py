"""From the transcribed microphones of a meeting corpus to labelled recordings."""

import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from laughtorch.corpora.assembly import channel_of
from laughtorch.formats.labels.classes import disjoint
from laughtorch.recording import Recording
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    SILENCE,
    SPEECH,
    Interval,
    Seconds,
    Segment,
    crop,
    difference,
    union,
)

URL = "https://groups.inf.ed.ac.uk/ami"  # serves both AMI and ICSI
LAUGHING = re.compile("laugh|giggl|chuckl", re.IGNORECASE)
SILENCE_LENGTH: Seconds = 2.0  # about that of a laugh
SILENCE_MARGIN: Seconds = 0.25  # transcribed times are not exact


@dataclass
class Microphone:
    """One channel of a meeting, and what its wearer is transcribed as doing."""

    meeting: str
    channel: str
    speaker: str
    duration: Seconds
    audio: Path = Path()
    laughs: list[Interval] = field(default_factory=list)  # nothing but a laugh
    words: list[Interval] = field(default_factory=list)  # nothing but words
    speaking: list[Interval] = field(default_factory=list)  # words, and no mention of laughter
    laughing: list[Interval] = field(default_factory=list)  # laughs, and where one may be
    sounds: list[Interval] = field(default_factory=list)  # nothing but a cough, a sigh or the like
    transcribed: list[Interval] = field(default_factory=list)


def as_recordings(
    microphones: list[Microphone], min_duration: Seconds, meetings: bool, seed: int
) -> list[Recording]:
    """Turn the `microphones` of one side of a split into recordings, by `choose_labels`.

    With `meetings` they are grouped by meeting.
    """
    paired = zip(microphones, choose_labels(microphones, min_duration, seed), strict=True)
    return [_recording(microphone, labels, meetings) for microphone, labels in paired]


def lasts(span: Interval, seconds: Seconds) -> bool:
    """Whether `span` has some length, and at least `seconds`."""
    # Whole milliseconds: in floats, some laughs of exactly the minimum fall short of it.
    return round(span[1] * 1000) - round(span[0] * 1000) >= max(round(seconds * 1000), 1)


def choose_labels(
    microphones: list[Microphone], min_duration: Seconds, seed: int
) -> list[list[Segment]]:
    """Label each microphone's pure laughs and sounds of `min_duration`, speech and silence.

    Speech and silence are each sampled, from `seed`, to last about as long in total as the laughs.
    """

    def usable(spans: list[Interval], microphone: Microphone) -> list[Interval]:
        return [s for s in spans if s[1] <= microphone.duration and lasts(s, min_duration)]

    chosen = [[Segment(*span, LAUGHTER) for span in usable(m.laughs, m)] for m in microphones]
    budget = sum(segment.duration for labels in chosen for segment in labels)
    for microphone, labels in zip(microphones, chosen, strict=True):
        labels += [Segment(*span, OTHER) for span in usable(microphone.sounds, microphone)]
    candidates = {SPEECH: lambda m: usable(m.words, m), SILENCE: _quiet}
    for label, find in candidates.items():
        pool = [(index, span) for index, m in enumerate(microphones) for span in find(m)]
        random.Random(seed).shuffle(pool)
        left = budget
        for index, (start, end) in pool:
            if left <= 0:
                break
            laughing = microphones[index].laughing
            if not any(first < end and start < last for first, last in laughing):
                chosen[index].append(Segment(start, end, label))
                left -= end - start
    return [disjoint(labels) for labels in chosen]


def whole_channel(microphone: Microphone) -> list[Segment]:
    """Return the timeline of all a `microphone`'s pure laughs, sounds, speech and silence.

    Laughter mixed with anything else, and whatever else is transcribed, are gaps in it.
    """
    classes = {
        LAUGHTER: union(microphone.laughs),
        SPEECH: difference(microphone.speaking, microphone.laughing + microphone.sounds),
        OTHER: microphone.sounds,
        SILENCE: difference([(0.0, microphone.duration)], microphone.transcribed),
    }
    segments = [Segment(*span, label) for label, spans in classes.items() for span in spans]
    return crop(sorted(segments, key=lambda s: s.start), 0.0, microphone.duration)


def _quiet(microphone: Microphone) -> list[Interval]:
    busy = [(a - SILENCE_MARGIN, b + SILENCE_MARGIN) for a, b in microphone.transcribed]
    return [
        (start + n * SILENCE_LENGTH, start + (n + 1) * SILENCE_LENGTH)
        for start, end in difference([(0.0, microphone.duration)], busy)
        for n in range(int((end - start) / SILENCE_LENGTH))
    ]


def _recording(microphone: Microphone, labels: list[Segment], meetings: bool) -> Recording:
    duration = microphone.duration
    elsewhere = [s.interval for s in labels] + [(duration, float("inf"))]
    return Recording(
        name=f"{microphone.meeting}/{microphone.channel}",
        blocks=channel_of(microphone.audio, duration, opening=True),
        duration=duration,
        labels=labels,
        all_labels=whole_channel(microphone),
        speaker=microphone.speaker,
        meeting=microphone.meeting if meetings else None,
        unscored=difference(microphone.laughing, elsewhere),
    )
