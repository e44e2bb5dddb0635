"""Users' own transcripts, each with a file of the times at which its stories start."""

from pathlib import Path

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.matching import LABEL_SUFFIXES
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.io.paths import find_files
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.stories.corpora.corpus import Programme, StoryCorpus, as_boundaries
from laughtorch.stories.corpora.marks import read_marks
from laughtorch.stories.features.voice import BLOCK, Contours
from laughtorch.transcripts import Transcript, check_covers
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript

MARK_TAGS = (".stories", ".chapters", ".boundaries")


def story_folders(train: str | None, test: str | None, encoding: str | None) -> StoryCorpus:
    """Read the corpus in the folders `train` and `test`, whose text is in `encoding`."""
    if train is None:
        raise InputError("data.train: give the folder of transcripts to train on")
    folders = [Path(folder).expanduser() for folder in (train, test) if folder is not None]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError(f"{test}: is also data.train; leave data.test out to cross-validate")
    description = "transcripts in " + ", tested on ".join(map(str, folders))
    return StoryCorpus(description, *(read_programmes(folder, encoding) for folder in folders))


def read_programmes(folder: Path, encoding: str | None = None) -> list[Programme]:
    """Read each transcript NAME.*, with NAME.stories.csv (or .txt, .json) and any audio."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    transcripts: dict[Path, list[Path]] = {}
    marks: dict[Path, list[Path]] = {}
    audio: dict[Path, Path] = {}
    for path in find_files(folder, {*WORD_SUFFIXES, *LABEL_SUFFIXES, *MEDIA_SUFFIXES}):
        stem, suffix = path.with_suffix(""), path.suffix.lower()
        if stem.suffix.lower() in MARK_TAGS:
            marks.setdefault(stem.with_suffix(""), []).append(path)
        elif suffix in WORD_SUFFIXES:
            transcripts.setdefault(stem, []).append(path)
        elif suffix in MEDIA_SUFFIXES:
            audio.setdefault(stem, path)
    if not transcripts:
        raise InputError(f"{folder}: has no transcripts ({', '.join(WORD_SUFFIXES)})")
    for stem in sorted(transcripts.keys() | marks.keys()):
        if stem not in marks:
            cause = f"has no {stem.name}.stories.csv, .txt or .json with its stories' start times"
            raise InputError(f"{transcripts[stem][0]}: {cause}")
        if stem not in transcripts:
            raise InputError(f"{marks[stem][0]}: has no transcript named {stem.name}")
        if len(marks[stem]) > 1:
            raise InputError(f"{marks[stem][0]}: {marks[stem][1].name} also gives times; keep one")
    programmes = []
    for stem, paths in transcripts.items():
        # Whisper writes every format at once; the earlier ones have the finer times.
        path = min(paths, key=lambda path: WORD_SUFFIXES.index(path.suffix.lower()))
        if len(words := read_transcript(path, encoding)):
            name = stem.relative_to(folder).as_posix()
            times = np.array(read_marks(marks[stem][0], encoding))
            voice = read_voice(Media(audio[stem]), words) if stem in audio else None
            last, end = times.max(initial=0), words.end.max()
            if voice:
                check_covers(audio[stem], voice.duration, marks[stem][0], last)
            elif last > 1.1 * end + 60:  # an outro may follow the words
                cause = f"{last:g} s is long after the last word, at {end:.0f} s"
                raise InputError(f"{marks[stem][0]}: {cause}")
            boundaries = as_boundaries(words.index_at(times[times < end]), words)
            programmes.append(Programme(name, words, boundaries, name, voice=voice))
    if not programmes:
        raise InputError(f"{folder}: every transcript is empty")
    return programmes


def read_voice(audio: Media, words: Transcript) -> Contours:
    """Measure the pitch and intensity contours of `audio`, which must cover the `words`."""
    voice = Contours.of(map(downmix, audio.blocks(BLOCK)))
    words.check_within(audio.name, voice.duration)
    return voice
