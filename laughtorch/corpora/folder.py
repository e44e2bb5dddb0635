"""`data=folder`: recordings with a label file of the same stem beside each."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from laughtorch.corpora.assembly import channel_of, hold_out, labelled, with_silence
from laughtorch.corpora.corpus import Corpus
from laughtorch.corpora.rooms import read_rooms
from laughtorch.corpora.vad import energy_vad
from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, check_channels
from laughtorch.formats.labels.classes import ClassNames
from laughtorch.formats.labels.finding import labels_of
from laughtorch.io.media import Media
from laughtorch.io.paths import distinct_files, existing
from laughtorch.recording import Recording
from laughtorch.timeline import SPEECH, UNSURE, Seconds, Segment, difference

SHORTEST_SPEECH: Seconds = 0.25


def folder(
    train: str | None,
    test: str | None = None,
    meetings: bool = False,
    classes: ClassNames | None = None,
    encoding: str | None = None,
    test_share: float = 0.2,
    rooms: str | None = None,
    seed: int = 0,
    label_column: str | None = None,
) -> Corpus:
    """The corpus in the folders `train` and `test`. With `meetings`, a sub-folder is a meeting.

    Without `test`, `test_share` of the recordings or meetings are held out, drawn from `seed`.
    `classes`, `encoding` and `label_column` go to `LabelReader`, and `rooms` to `read_rooms`.
    """
    if train is None:
        raise InputError("data.train: needs a folder of labelled recordings, as in data.train=DIR")
    reader, testing, tested = LabelReader(classes, encoding, label_column), [], set()
    if test is not None:
        root, paths = _audio_in(test)
        testing, tested = _read(root, paths, meetings, reader), {path.resolve() for path in paths}
    root, paths = _audio_in(train)
    # A test folder inside the training folder is not trained on.
    unseen = [path for path in paths if path.resolve() not in tested]
    training = _read(root, unseen or paths, meetings, reader)
    account = reader.account(train if test is None else f"{train} and {test}")
    if test is None:
        training, testing = hold_out(training, lambda r: r.meeting or r.speaker, test_share, seed)
        aside = f", with {len(testing)} of its recordings set aside for testing"
        description = f"{train}{aside if testing else ''}"
    else:
        leak = "" if unseen else ", which was trained on: the figures flatter"
        description = f"{train}, tested on {test}{leak}"
    training, testing = ([_completed(r) for r in side] for side in (training, testing))
    name = Path(str(test or train)).absolute().name
    return Corpus(description, training, testing, read_rooms(rooms, encoding), account, name)


def read_folder(source: str | Path, meetings: bool = False) -> list[Recording]:
    """Read the recordings in `source`, a folder or one file, with just their given labels.

    A file's channels are mixed down, unless its labels name channels: then each is a recording.
    `meetings` is as in `folder`.
    """
    reader = LabelReader()
    recordings = _read(*_audio_in(source), meetings, reader)
    reader.account(source)
    return recordings


def with_labels(
    root: Path, path: Path, reader: LabelReader, label_file: Path | None = None
) -> Recording:
    """The audio at `path`, named from `root`, with the labels in `label_file` or beside it.

    It has several `channels` only if the labels tell them apart.
    """
    media, name = Media(path), path.relative_to(root).as_posix()
    recording = replace(media.recording(duration=media.duration), name=name)
    (found,) = labels_of([recording], label_file, reader)
    if isinstance(found, InputError):
        raise found
    labels = reader.take(found[1], recording)
    check_channels(found[0], labels, replace(recording, channels=media.channels))
    apart = any(segment.channel for segment in labels)
    return replace(recording, labels=labels, channels=media.channels if apart else 1)


def _audio_in(source: str | Path) -> tuple[Path, list[Path]]:
    """The folder that recordings' names are relative to, and the audio files."""
    root = existing(source)
    if not root.is_dir():
        return root.parent, [root]
    if not (paths := distinct_files(root)):
        raise InputError(f"{source}: holds no audio files")
    return root, paths


def _read(root: Path, paths: list[Path], meetings: bool, reader: LabelReader) -> list[Recording]:
    return [recording for path in paths for recording in _channels(root, path, meetings, reader)]


def _channels(root: Path, path: Path, meetings: bool, reader: LabelReader) -> Iterator[Recording]:
    whole = with_labels(root, path, reader)
    apart = whole.channels > 1
    room = path if apart and path.parent == root else path.parent
    for channel in range(whole.channels) if apart else [None]:
        recording = Recording(
            name=whole.name + ("" if channel is None else f", channel {channel}"),
            blocks=channel_of(path, whole.duration, channel),
            duration=whole.duration,
            speaker=Path(whole.name).with_suffix("").as_posix(),
            meeting=room.as_posix() if meetings else None,
        )
        yield labelled(recording, [s for s in whole.labels if channel in (None, s.channel)])


def _completed(recording: Recording) -> Recording:
    """Label unlabelled time as silence; if no speech was labelled, find it by energy VAD first."""
    labels = recording.labels + [Segment(*span, UNSURE) for span in recording.unscored]
    if all(segment.label != SPEECH for segment in labels):
        spoken = difference(energy_vad(recording.read()), [s.interval for s in labels])
        # A short remainder beside a laugh is the laugh's own onset or offset.
        labels += [Segment(a, b, SPEECH) for a, b in spoken if b - a >= SHORTEST_SPEECH]
    return labelled(recording, with_silence(labels, recording.duration))
