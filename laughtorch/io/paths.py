"""Finding recordings among files, folders and patterns. Paths stay as they were typed."""

# pathlib would rewrite "./a.wav", and is slow over 50,000 files.
# ruff: noqa: PTH100, PTH111, PTH112, PTH118, PTH120, PTH122, PTH207

import glob
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.atomic import identity
from laughtorch.io.media import Media
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.progress import first_of
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, to_samples

# What lies beside recordings and is certainly none, so that passing over it needs no mention.
SILENT_SUFFIXES = frozenset(
    ".csv .ctm .db .doc .docx .eaf .edl .html .ini .jpeg .jpg .json .jsonl .lab .log .md .mrt "  # noqa: SIM905
    ".otio .pdf .pfsx .png .py .rttm .safetensors .srt .textgrid .tsv .txt .vtt .xls .xlsx .xml "
    ".yaml".split()
)
SAME_LENGTH: Seconds = 0.5  # between a video and the sound file that was made from it
OPENING_BYTES = 50_000  # the fixed cost of opening a recording, in equivalent bytes of audio


@dataclass
class Inputs:
    """The recordings that the user named: each once, in the order given."""

    # A meeting's name is its folder; the files that were named one by one are the meeting "".
    recordings: list[Recording] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)  # those given, and those of the files
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on files that might be recordings too

    @property
    def media(self) -> list[Media]:
        return [recording.media or Media(recording.name) for recording in self.recordings]

    @property
    def files(self) -> list[str]:
        return [recording.name for recording in self.recordings]


def find_inputs(names: Iterable[str]) -> Inputs:
    """Find the recordings that `names` of files, folders and patterns stand for.

    A name that exists is taken as it is, so that brackets in it are not a pattern.
    """
    inputs, seen = Inputs(), set()
    for name in names:
        literal = os.path.lexists(name) or glob.escape(name) == name
        matches = [name] if literal else _matches(name)
        if not matches:
            inputs.problems.append(f"{name}: no such file, and no file matches it as a pattern")
        # `recordings/*` means the recordings, not the notes that lie beside them.
        choosy = any(_suffix(match) in MEDIA_SUFFIXES or os.path.isdir(match) for match in matches)
        found, others, problems = [], [], len(inputs.problems)
        for match in matches:
            if inside := os.path.isdir(match):
                inputs.folders.add(match)
            for file in _walk(match, inputs.problems.append) if inside else [match]:
                if _suffix(file) in MEDIA_SUFFIXES or not choosy:
                    inputs.folders.add(os.path.dirname(file) or ".")
                    found.append((os.path.dirname(file) if inside else "", file))
                elif _suffix(file) not in SILENT_SUFFIXES:
                    others.append(file)
        if others:
            advice = "to have such a file read, give its own name"
            inputs.notes.append(f"{first_of(others)}: passed over for its extension; {advice}")
        if matches and not found and len(inputs.problems) == problems:
            inputs.problems.append(f"{name}: holds no audio or video files")
        for meeting, file in found:
            if (place := os.path.abspath(file)) not in seen:
                seen.add(place)
                inputs.recordings.append(Media(file).recording(meeting=meeting))
    return inputs


def twins_of(files: Iterable[Media], video_first: bool = False) -> dict[str, list[Media]]:
    """Map the name of each distinct recording among `files` to its copies in other formats.

    `talk.mp4` is the twin of a `talk.wav` of the same length, or with `video_first` the reverse.
    """
    twins: dict[str, list[Media]] = {}
    by_stem: dict[str, list[Media]] = {}
    for file in files:
        twins[file.name] = []
        by_stem.setdefault(os.path.splitext(file.name)[0], []).append(file)
    for group in (group for group in by_stem.values() if group[1:]):
        first, *others = sorted(
            group, key=lambda f: (video_first and not is_video(f), _suffix(f.name) != ".wav")
        )
        for other in others:
            with suppress(InputError):  # reading it will say what is wrong
                if abs(other.duration - first.duration) <= SAME_LENGTH:
                    twins[first.name].append(other)
                    del twins[other.name]
    return twins


def is_video(file: Media) -> bool:
    """Whether `file` has a picture. If it cannot be opened, reading it will say why."""
    with suppress(InputError):
        return bool(file.picture)
    return False


def distinct_files(folder: str | Path) -> list[Path]:
    """List the audio and video files in and below `folder`, without their twins."""
    return list(map(Path, twins_of(map(Media, find_files(folder)))))


def recordings_like(path: Path) -> list[Path]:
    """List the audio and video files that differ from `path` in their extension at most."""
    alike = map(path.with_suffix, [*sorted(MEDIA_SUFFIXES), *map(str.upper, MEDIA_SUFFIXES)])
    return list({identity(file): file for file in alike if file.is_file()}.values())


def find_files(folder: str | Path, suffixes: Collection[str] = MEDIA_SUFFIXES) -> list[Path]:
    """List the files with these `suffixes` in and below `folder`, sorted and without hidden ones.

    Raises `InputError` if a folder cannot be read.
    """
    problems: list[str] = []
    files = _walk(os.fspath(folder), problems.append)
    if problems:
        raise InputError(problems[0])
    return [Path(file) for file in files if _suffix(file) in suffixes]


def existing(path: str | Path) -> Path:
    """Return `path` with any ~ expanded. Refuse it if nothing is there."""
    found = Path(str(path)).expanduser()  # YAML makes a number of a folder named 2024
    if not found.exists():
        raise InputError(f"{path}: no such folder or file")
    return found


def size_of(recording: Recording) -> int:
    """Return the cost of processing `recording`, in bytes of its file or of 16-bit samples."""
    if recording.size:
        return OPENING_BYTES + recording.size
    if recording.duration >= 0 or not recording.media:
        return OPENING_BYTES + 2 * to_samples(recording.duration) * recording.channels
    return OPENING_BYTES + recording.media.size


def _walk(folder: str, report: Callable[[str], None]) -> list[str]:
    """List every file below `folder` that is not hidden. `report` is told of unreadable folders."""

    def unreadable(error: OSError) -> None:
        report(f"{error.filename}: cannot be read: {error.strerror}")

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if name[0] != "."
            and name != "lost+found"  # the disk's own, which only root may read
            and os.path.realpath(Path(parent, name)) not in seen
        ]
        found += [os.path.join(parent, name) for name in names if name[0] != "."]
    return sorted(found, key=lambda file: file.split(os.sep))  # noqa: PTH206


def _suffix(file: str) -> str:
    return os.path.splitext(file)[1].lower()


def _matches(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    # Brackets that match nothing as a set of letters are part of a name, as in `day [2]/*.wav`.
    spellings = dict.fromkeys([pattern, pattern.replace("[", "[[]")])
    return sorted(next(filter(None, (glob.glob(s, recursive=True) for s in spellings)), []))
