"""A meeting's microphones as one show, on one clock."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from laughtorch.analysis.highlights import Show
from laughtorch.analysis.level import HOP
from laughtorch.analysis.reactions import BURST_GAP, Reaction
from laughtorch.io.media import Media
from laughtorch.io.mixing import Mixdown
from laughtorch.progress import count_of
from laughtorch.recording import Detection
from laughtorch.timeline import LAUGHTER, UNSURE, crop, join, overlaps, overlay, to_frames, union


def together(
    heard: Sequence[tuple[Detection, np.ndarray]], source: Media, note: Callable[[str], object]
) -> Show:
    """Make one show of a meeting's detections, each with its `frame_powers`.

    It is cut from `source`, one of them or the `Mixdown` of all, and keeps that clock. Each
    laugh is measured against the speech on its own microphone, and those of several people add up.
    """
    lead = next(found for found, _ in heard if found.file == source.name)
    offsets, duration = [found.offset - lead.offset for found, _ in heard], lead.duration
    if isinstance(source, Mixdown):
        source = Mixdown(
            [(media, at) for (media, _), at in zip(source.parts, offsets, strict=True)]
        )
        duration = max(at + found.duration for (found, _), at in zip(heard, offsets, strict=True))
    segments, laughs, power = [], list[Reaction](), np.zeros(to_frames(duration, HOP))
    for (found, powers), at in zip(heard, offsets, strict=True):
        if found.note:
            note(found.note + "; it is taken to have begun with the first" * found.stranger)
        for number, own in enumerate(np.split(powers, found.channels)):
            timeline = [replace(s, channel=0) for s in found.segments if s.channel == number]
            show = Show.of(replace(found, segments=timeline, channels=1), own)
            segments += crop(show.detection.segments, -at, duration - at)
            laughs += [Reaction(start + at, end + at, size) for start, end, size in show.reactions]
            # Whatever its gain, each microphone has a say in where the pauses are.
            frames, level = np.arange(len(power)) - to_frames(at, HOP), show.power.sum() or 1
            power += np.pad(show.power, 1).take(frames + 1, mode="clip") * len(show.power) / level
    whole = union(((max(a, 0.0), min(b, duration)) for a, b, _ in laughs), BURST_GAP)
    sizes, kept = [0.0] * len(whole), list(overlaps([laugh[:2] for laugh in laughs], whole))
    for index, place in kept:
        sizes[place] += laughs[index].size
    if lost := len(laughs) - len(kept):
        note(
            f"{source.name}: was not recording during {count_of(lost, 'laugh')}, which are left out"
        )
    laughter, unsure = (join(s for s in segments if s.label == kind) for kind in (LAUGHTER, UNSURE))
    problems = [problem for found, _ in heard for problem in found.problems]
    recording = replace(source.recording(duration=duration), problems=problems)
    reactions = [Reaction(*interval, size) for interval, size in zip(whole, sizes, strict=True)]
    return Show(Detection(recording, overlay(laughter, unsure)), reactions, power)
