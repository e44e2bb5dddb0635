"""`data=clips`: short recordings of one sound each, listed in a table or sorted into folders."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from laughtorch.corpora.assembly import channel_of, durations_of, grouped, hold_out, with_silence
from laughtorch.corpora.corpus import Corpus
from laughtorch.corpora.rooms import read_rooms
from laughtorch.corpora.vad import energy_vad
from laughtorch.errors import InputError
from laughtorch.formats.labels import OVERHANG, OVERRUN
from laughtorch.formats.labels.classes import HEDGES, NAMES, Classes, ClassNames, disjoint, words_of
from laughtorch.formats.tables import END, FILE, LABEL, START, Row, read_table
from laughtorch.io.media import Media
from laughtorch.io.paths import existing, find_files
from laughtorch.recording import Recording
from laughtorch.timeline import (
    OTHER,
    SILENCE,
    UNSURE,
    Seconds,
    Segment,
    crop,
    difference,
    to_samples,
)

MARGIN: Seconds = 0.4
ENOUGH_SILENCE: Seconds = 10.0  # to train a silence model; so is 5% of a small corpus
SIDES = dict.fromkeys(["train", "training"], "train") | dict.fromkeys(
    ["test", "testing", "dev", "development", "val", "valid", "validation", "eval"], "test"
)
COLUMNS = {
    "path": FILE,
    "label": LABEL,
    "kind": (),
    "speaker": ("speaker id", "talker", "person", "client id"),
    "split": ("set", "subset", "partition"),
    "start": START,
    "end": END,
}


@dataclass(frozen=True)
class Clip:
    """One row of a table of clips, or one file in a class folder."""

    path: Path
    label: str  # its class, or else the name that it was given
    kind: str
    speaker: str  # "" if unknown
    side: str  # "train", "test", or "" to be drawn
    start: Seconds | None = None
    end: Seconds | None = None

    @cached_property
    def file(self) -> Path:
        """Its path as any table would give it. A link to a clip is a clip of its own."""
        return self.path.parent.resolve() / self.path.name


def clips(
    root: str | list[str],
    classes: ClassNames | None = None,
    encoding: str | None = None,
    test_share: float = 0.2,
    rooms: str | None = None,
    seed: int = 0,
) -> Corpus:
    """Read the clips at `root`: a table, a folder with `clips.csv`, or one of class folders.

    A list of those is read as one table. Without a given test split, `test_share` of the speakers
    are held out, drawn from `seed`. `classes`, `encoding` and `rooms` are as in `folder.folder`.
    """
    roots, names = root if isinstance(root, list) else [root], Classes(classes)
    if not roots:
        raise InputError("data.root: the list is empty")
    folders, tables = zip(*(_listed(one, names, encoding) for one in roots), strict=True)
    folder, source = Path(os.path.commonpath(folders)), " and ".join(map(str, roots))
    listed = _without_leaks(tables)
    by_path = grouped(listed, lambda clip: clip.file)
    sides = defaultdict(list)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        recordings = pool.map(partial(_recording, folder), by_path.values())
        for parts, recording in zip(by_path.values(), recordings, strict=True):
            sides[next((part.side for part in parts if part.side), "")].append(recording)
    train, test = sides["train"], sides["test"]
    if test:
        # A clip with no split of its own follows its speaker.
        tested = {recording.speaker for recording in test}
        for recording in sides[""]:
            (test if recording.speaker in tested else train).append(recording)
        shared = len(tested & {recording.speaker for recording in train})
        how = "as given" + (f", with {shared} speakers on both sides" if shared else "")
    else:
        train, test = hold_out(train + sides[""], lambda r: r.speaker, test_share, seed)
        how = "by speaker" if any(clip.speaker for clip in listed) else "by clip: no speakers named"
    description = f"{len(listed):,} clips of {source}, split {how}"
    if leaks := sum(map(len, tables)) - len(listed):
        description += f", less {leaks:,} for training whose speakers another table tests on"
    if unknown := Counter(clip.label for clip in listed if clip.label not in NAMES):
        # They may be misspellings of laughter.
        common = ", ".join(repr(name[:20]) for name, _ in unknown.most_common(5))
        description += f" (labels such as {common} count as other; see data.classes)"
    silence = sum(durations_of(train, SILENCE))
    if silence < min(ENOUGH_SILENCE, sum(r.duration for r in train) / 20):
        train = [_with_margins(recording) for recording in train]
        description += "; synthetic noise around the training clips stands for silence"
    return Corpus(description, train, test, read_rooms(rooms, encoding), name="clips")


def _listed(root: str, names: Classes, encoding: str | None) -> tuple[Path, list[Clip]]:
    """Return the folder that the paths in `root` are relative to, and the clips."""
    source = existing(root)
    if (source / "clips.csv").is_file():
        source /= "clips.csv"
    listed = _in_folders(source, names) if source.is_dir() else _in_table(source, names, encoding)
    if not listed:
        raise InputError(f"{source}: holds no clips")
    sides: dict[Path, str] = {}
    for clip in listed:
        if sides.setdefault(clip.file, clip.side) != clip.side:
            cause = f"{clip.path.name} is listed both for training and for testing"
            raise InputError(f"{source}: {cause}")
    return (source if source.is_dir() else source.parent).absolute(), listed


def _without_leaks(tables: Sequence[list[Clip]]) -> list[Clip]:
    """Join `tables`, dropping training clips whose speaker or file another table tests on."""
    tested = [
        {key for clip in table if clip.side == "test" for key in (clip.speaker, clip.file) if key}
        for table in tables
    ]
    kept = []
    for table, own in zip(tables, tested, strict=True):
        others = set().union(*(keys for keys in tested if keys is not own))
        kept += [c for c in table if c.side != "train" or others.isdisjoint((c.speaker, c.file))]
    return kept


def _is_unsure(label: str, names: Classes) -> bool:
    """Whether `label` is marked as uncertain, like `unsure`, `maybe laughter` and `laugh?`."""
    return names.find(label) == UNSURE or bool(HEDGES & words_of(label))


def _in_table(path: Path, names: Classes, encoding: str | None) -> list[Clip]:
    rows = read_table(path, COLUMNS, ["path", "label"], encoding)
    return [_in_row(row, names) for row in rows if not _is_unsure(row.text("label"), names)]


def _in_row(row: Row, names: Classes) -> Clip:
    label, split = row.text("label"), row.text("split").lower()
    if not label:
        raise row.error("the clip has no label; write 'unsure' to leave it out")
    if split and split not in SIDES:
        raise row.error(f"the split {split!r} is neither train, dev nor test")
    start, end = row.time("start"), row.time("end")
    if end is not None and end <= (start or 0):
        raise row.error(f"the clip ends at {end:g} s, not after it starts at {start or 0:g} s")
    known = names.find(label)
    kind = (row.text("kind") or ("" if known != OTHER and known else label)).lower()
    speaker, side = row.text("speaker").casefold(), SIDES.get(split, "")
    return Clip(row.path("path"), known or label, kind, speaker, side, start, end)


def _in_folders(root: Path, names: Classes) -> list[Clip]:
    """List the clips below `root`, whose paths are [SPLIT/]CLASS/[SPEAKER/]FILE."""
    found = []
    for path in find_files(root):
        folders = list(path.relative_to(root).parts[:-1])
        side = SIDES[folders.pop(0).lower()] if folders and folders[0].lower() in SIDES else ""
        if not folders:
            raise InputError(f"{path}: not in a folder named for its class, such as laughter/")
        name, speaker = folders[0].lower(), "".join(folders[1:2]).casefold()
        if not _is_unsure(name, names):
            known = names.find(name)
            kind = name if known in (None, OTHER) else ""
            found.append(Clip(path, known or name, kind, speaker, side))
    return found


def _recording(folder: Path, parts: list[Clip]) -> Recording:
    first, path = parts[0], parts[0].path
    duration = Media(path).duration
    inside = folder in path.absolute().parents
    name = (path.absolute().relative_to(folder) if inside else path).as_posix()
    recording = Recording(name, channel_of(path, duration), duration, kind=first.kind)
    labels = []
    for part in parts:
        start, end = part.start or 0.0, part.end or duration
        if part.start is None and part.end is None and part.label != SILENCE:
            sounds = energy_vad(recording.read()) or [(start, end)]
            start, end = sounds[0][0], sounds[-1][1]
        if start > duration + OVERHANG or end > duration + OVERRUN:
            span = f"starts at {start:g} s" if start > duration else f"ends at {end:g} s"
            raise InputError(f"{part.path}: lasts {duration:.1f} s, but {span}")
        labels.append(Segment(max(start, 0.0), end, part.label))
    labels = crop(disjoint(labels), 0.0, duration)
    recording = replace(recording, labels=labels, speaker=first.speaker or name)
    if len(labels) == 1:
        return replace(recording, labels=with_silence(labels, duration))
    # The time between excerpts of a longer recording is unlabelled, so it is not scored.
    between = difference([(0.0, duration)], [s.interval for s in labels])
    return replace(recording, unscored=between)


def _with_margins(clip: Recording) -> Recording:
    """Pad a tightly cut clip on both sides with noise that is 30 to 60 dB below it."""

    def blocks() -> list[np.ndarray]:
        samples = clip.read()
        rng = np.random.default_rng(zlib.crc32(clip.name.encode(errors="replace")))
        level = (samples.std() if len(samples) else 0.0) * 10 ** (-rng.uniform(30, 60) / 20)
        white = rng.standard_normal(2 * to_samples(MARGIN))
        # A random spectral slope between white and brown noise, like room noise.
        spectrum = np.fft.rfft(white)
        slope = np.fft.rfftfreq(len(white)).clip(min=0.005) ** -rng.uniform(0, 1)
        noise = np.fft.irfft(spectrum * slope)
        before, after = np.split(noise * level / noise.std(), 2)
        return [np.concatenate([before, samples, after], dtype=np.float32)[None]]

    end = clip.duration + MARGIN
    moved = [replace(s, start=s.start + MARGIN, end=s.end + MARGIN) for s in clip.labels]
    return replace(
        clip,
        blocks=blocks,
        duration=end + MARGIN,
        labels=[Segment(0.0, MARGIN, SILENCE), *moved, Segment(end, end + MARGIN, SILENCE)],
        unscored=[(first + MARGIN, last + MARGIN) for first, last in clip.unscored],
    )
