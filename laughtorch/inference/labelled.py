"""Labels that stand in for a model: each recording's become a `Detection`. No torch is needed."""

from collections.abc import Sequence
from dataclasses import replace

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, check_channels
from laughtorch.formats.labels.classes import disjoint
from laughtorch.formats.labels.finding import Labelling
from laughtorch.formats.labels.readers import Annotation
from laughtorch.formats.matching import match_names
from laughtorch.inference.options import Options
from laughtorch.inference.postprocessing import shape
from laughtorch.io.source import check_length
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.timeline import LAUGHTER, OTHER, UNSURE, Seconds, Segment, crop, join, overlay


def detections_from(
    recordings: Sequence[Recording],
    labellings: Sequence[Labelling | InputError],
    reader: LabelReader,
    options: Options,
    named: bool = False,
) -> list[Detection | InputError]:
    """Make each recording's labels a detection, as `reader` takes them and `options` shape them.

    Labels from a meeting's one file are moved to each microphone's own times. Unless laughs are
    to be `named`, those of several people are joined where they overlap.
    """
    pairs = list(zip(recordings, labellings, strict=True))
    annotations = {r.name: found[1] for r, found in pairs if not isinstance(found, InputError)}
    offsets: dict[str, Seconds] = {}
    for meeting in by_meeting(recordings):
        offsets |= _clock_offsets(
            meeting, [m for r in meeting for m in annotations.get(r.name, ())]
        )
    outcomes: list[Detection | InputError] = []
    for recording, labelling in pairs:
        try:
            if media := recording.media:
                recording = replace(recording, duration=media.duration, channels=media.channels)
            check_length(recording.name, recording.duration)
            if isinstance(labelling, InputError):
                raise labelling
            path, own = labelling
            if (offset := offsets.get(recording.name)) is not None:
                own = [
                    replace(m, start=m.start - offset, end=m.end - offset, clock=()) for m in own
                ]
            labels = reader.take([m for m in own if m.end >= 0], recording)
            labels = labels if named else [replace(s, speaker="") for s in labels]
            check_channels(path, labels, recording)
            guessed = any(m.guessed or m.scores[0] >= 0 for m in own)
            outcomes.append(replace(_detection(recording, labels, options), guessed=guessed))
        except InputError as error:
            outcomes.append(type(error)(str(error), recording.name))
    return outcomes


def _clock_offsets(
    meeting: Sequence[Recording], annotations: Sequence[Annotation]
) -> dict[str, Seconds]:
    """Find when each microphone began, if the `annotations` are from a meeting's one file."""
    timed = next((annotation for annotation in annotations if annotation.clock), None)
    matches = (match_names(meeting, [name], "") for name in timed.clock) if timed else ()
    if not timed or not meeting[1:] or not (first := next(filter(any, matches), None)):
        return {}
    from laughtorch.inference.alignment import meeting_offsets

    offsets = [round(offset, 3) for offset in meeting_offsets(meeting)]
    if offsets[first.index(name := next(filter(None, first)))]:
        cause = f"{name} comes first in it, and {meeting[0].name} among the recordings"
        raise InputError(f"{timed.path}: {cause}; put first in both the one whose times it has")
    return {recording.name: offset for recording, offset in zip(meeting, offsets, strict=True)}


def _detection(recording: Recording, labels: Sequence[Segment], options: Options) -> Detection:
    """A meeting's channels have a timeline each if the labels tell them apart."""
    numbered = any(segment.channel for segment in labels)
    apart = options.channels == "each" or (options.meeting and numbered and not options.channels)
    # A single microphone's labels may carry the number that it had among others.
    channels = recording.channels if apart else 1
    segments = []
    for number in range(channels):
        own = [s for s in labels if channels == 1 or s.channel == number]
        timeline = _timeline(crop(own, 0.0, recording.duration), recording.duration, options)
        segments += [replace(segment, channel=number) for segment in timeline]
    return Detection(replace(recording, labels=segments), segments, channels)


def _timeline(labels: Sequence[Segment], duration: Seconds, options: Options) -> list[Segment]:
    # A laugh with no score is kept, whatever the threshold.
    labels = [
        replace(s, label=OTHER) if s.label == LAUGHTER and s.score < (options.threshold or 0) else s
        for s in labels
    ]
    timeline = overlay(join(s for s in labels if s.label == LAUGHTER), disjoint(labels))
    # Neither padding nor joining reaches into unsure time.
    return overlay([s for s in timeline if s.label == UNSURE], shape(timeline, duration, options))
