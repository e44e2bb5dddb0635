"""A meeting's microphones as one show, on one clock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from laughtorch.analysis.highlights import Show
from laughtorch.analysis.level import HOP, SILENT
from laughtorch.analysis.reactions import BURST_GAP, Reaction
from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.io.mixing import Mixdown
from laughtorch.placement import Placement
from laughtorch.progress import count_of
from laughtorch.recording import Detection
from laughtorch.timeline import (
    LAUGHTER,
    UNSURE,
    Seconds,
    crop,
    join,
    overlaps,
    overlay,
    to_frames,
    union,
)


def together(
    heard: Sequence[tuple[Detection, np.ndarray]], source: Media, note: Callable[[str], object]
) -> Show:
    """Make one show of a meeting's detections, each with its (timelines, frames) powers.

    It is cut from `source`: a video among them, whose clock it keeps, or the `Mixdown` of all,
    which begins with the earliest and has that one's clock. Each laugh is measured against the
    speech on its own microphone, and those of several people add up.
    """
    lead, powers = next(pair for pair in heard if pair[0].file == source.name)
    if mixed := isinstance(source, Mixdown):
        lead = min((found for found, _ in heard), key=lambda found: found.offset)
    elif heard[1:] and (lead.stranger or powers.max(initial=0) <= SILENT):
        cause = "shares no sound with the microphones, so it is not known when it began"
        raise InputError(f"{source.name}: {cause}; leave it out to have them mixed")
    # A mix has room for what any recorder has, so its clock runs on while the first is paused.
    clock = Placement.at(lead.offset) if mixed and lead.placement.skips else lead.placement
    placed = {f.file: replace(f, placement=f.placement.on(clock)) for f, _ in heard}
    duration = max(f.placement(f.duration) for f in placed.values()) if mixed else lead.duration
    if mixed:
        source = Mixdown([(media, placed[media.name].placement) for media, _ in source.parts])
    for found in (found for found, _ in heard if found.note):
        note(found.note + "; it is taken to have begun with the first" * found.stranger)

    segments, laughs, power = [], list[Reaction](), np.zeros(to_frames(duration, HOP))
    for show in (show for pair in heard for show in _microphones(*pair)):
        placement = placed[show.detection.file].placement
        segments += crop(placement.moved(show.detection.segments), 0.0, duration)
        laughs += [Reaction(*placement.interval(*r[:2]), r.size) for r in show.reactions]
        # Whatever its gain, each microphone has a say in where the pauses are.
        frames, level = placement.inverse.positions(len(power), HOP), show.power.sum() or 1
        power += np.pad(show.power, 1).take(frames + 1, mode="clip") * len(show.power) / level
    kept = [laugh for laugh in laughs if min(laugh.end, duration) > max(laugh.start, 0)]
    if lost := len(laughs) - len(kept):
        note(f"{source.name}: was not recording during {count_of(lost, 'laugh')}, left out here")
    laughter, unsure = (join(s for s in segments if s.label == kind) for kind in (LAUGHTER, UNSURE))
    problems = [problem for found, _ in heard for problem in found.problems]
    recording = replace(source.recording(duration=duration), name=lead.file, problems=problems)
    detection = Detection(recording, overlay(laughter, unsure))
    return Show(detection, _added_up(kept, duration), power, microphones=list(placed.values()))


def _microphones(found: Detection, powers: np.ndarray) -> Iterator[Show]:
    """Measure each of a file's timelines by itself. A channel that repeats another counts once."""
    for number, own in enumerate(powers[:, None]):
        if any(np.array_equal(own[0], earlier) for earlier in powers[:number]):
            continue
        timeline = [replace(s, channel=0) for s in found.segments if s.channel == number]
        # On one person's microphone, an unbroken sound beside a laugh is nearly always another.
        yield Show.of(replace(found, segments=timeline, channels=1), own, crowd=False)


def _added_up(laughs: Sequence[Reaction], duration: Seconds) -> list[Reaction]:
    """Join the `laughs` that people share. Each counts by its part from 0 to `duration`."""
    parts = [(max(start, 0.0), min(end, duration)) for start, end, _ in laughs]
    sizes = [0.0] * len(whole := union(parts, BURST_GAP))
    for index, place in overlaps([laugh[:2] for laugh in laughs], whole):
        (start, end, size), (first, last) = laughs[index], parts[index]
        sizes[place] += size * ((last - first) / (end - start))
    return [Reaction(*interval, size) for interval, size in zip(whole, sizes, strict=True)]
