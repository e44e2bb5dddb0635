"""Where a task's words come from: each recording's transcript, its speakers' turns, or Whisper."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from laughtorch.analysis.company import Turns
from laughtorch.errors import InputError
from laughtorch.formats.matching import match_names, stem_of
from laughtorch.io.atomic import identity
from laughtorch.io.media import Media
from laughtorch.io.paths import find_files, twins_of
from laughtorch.recording import Recording, by_meeting
from laughtorch.tasks.finder import Device
from laughtorch.tasks.outputs import Name, Plan
from laughtorch.tasks.views import View
from laughtorch.timeline import Interval
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.reading import TURN_SUFFIXES, read_transcript, read_turns

ONE_ONLY = "a transcript goes with one recording or one meeting; give a folder of them"
TIMED = (".srt", ".vtt", ".json")  # what we both write and read
ALIGNED = (".textgrid", ".ctm")  # in a folder, unlike a table, these are seldom labels instead


@dataclass(frozen=True)
class Transcribing:
    """The keywords of a task that can make its own transcript."""

    whisper: Name | None
    language: str | None
    save_transcript: Name | None
    device: Device

    @property
    def path(self) -> Path | None:
        return Path(self.save_transcript) if self.save_transcript else None

    def refuse(self, why: str) -> None:
        """Refuse any of them that was given, since nothing will be transcribed."""
        for name in ("save_transcript", "whisper", "language"):
            if getattr(self, name):
                raise InputError(f"`{name}=`: {why}")

    def open(self, plan: Plan) -> Callable[..., Transcript]:
        """Claim the transcript's file, load Whisper, and return a function that hears and saves."""
        if path := self.path:
            if path.suffix.lower() not in TIMED:
                endings = ", ".join(TIMED)
                raise InputError(
                    f"{path}: a transcript is saved under a name that ends in {endings}"
                )
            if os.path.realpath(path) in map(os.path.realpath, plan.keys):
                raise InputError(
                    f"{path}: is also the output; save the transcript under another name"
                )
            plan.claim(path, "transcript")

        from laughtorch.inference.transcription import Transcriber

        transcriber = Transcriber(self.whisper, self.language, self.device)

        def hear(
            recording: Recording, intervals: Sequence[Interval] | None, save: bool = True
        ) -> Transcript:
            words = transcriber(recording, intervals, plan.log.progress)
            if path and save:
                plan.write(path, [words.with_laughs([], suffix=path.suffix)])
            return words

        return hear


def with_transcripts(
    view: View, source: Name | None, recordings: Sequence[Recording], encoding: str | None
) -> tuple[View, list[Path]]:
    """Give `view` the turns or the transcripts in `source`, and list the files that were read."""
    if not source:
        return view, []
    if view.describe:
        turns, files = _turns(Path(source), recordings, view.meeting, encoding)
        return replace(view, turns=turns), files
    shared = view.meeting and not Path(source).is_dir() and len(by_meeting(recordings)) == 1
    given = recordings[:1] if shared else recordings
    path_of = transcript_finder(Path(source), given, TIMED, spare=ALIGNED)
    paths = {recording.name: path_of(recording.name) for recording in recordings}
    read = {p: read_transcript(p, encoding, words=False) for p in dict.fromkeys(paths.values())}
    return replace(view, transcripts={name: read[path] for name, path in paths.items()}), list(read)


def transcript_finder(
    source: Path,
    recordings: Sequence[Recording],
    suffixes: Collection[str],
    taken: Iterable[str | Path] = (),
    spare: Collection[str] = (),
) -> Callable[[str], Path]:
    """Return a function from the name of one of `recordings` to its transcript, which may refuse.

    `source` is one recording's file, or a folder of files that are named after theirs. Those that
    are `taken` for something else, such as labels, are no transcripts. A `spare` suffix counts only
    where there is none of the `suffixes`.
    """
    if not source.is_dir():
        if recordings[1:]:
            raise InputError(f"{source}: {ONE_ONLY}")
        return lambda name: source
    files, others = dict[str, list[Path]](), set(map(identity, taken))
    for path in find_files(source, [*suffixes, *spare]):
        if identity(path) not in others:
            files.setdefault(path.relative_to(source).with_suffix("").as_posix(), []).append(path)
    # A video and its sound share a transcript, unless it has one under its full name.
    twins = twins_of(r.media or Media(r.name) for r in recordings)
    names = {Path(name).name for name in files}
    shared = {t.name: own for own in twins for t in twins[own] if Path(t.name).name not in names}
    distinct = [recording for recording in recordings if recording.name not in shared]
    matches = zip(distinct, match_names(distinct, files, source), strict=True)
    paths = {recording.name: files.get(name or "", []) for recording, name in matches}
    paths |= {twin: paths[own] for twin, own in shared.items()}

    def transcript_of(file: str) -> Path:
        paths[file] = [p for p in paths[file] if p.suffix.lower() in suffixes] or paths[file]
        if not paths[file]:
            wanted = f"{stem_of(file).name}{' or '.join(suffixes)}"
            raise InputError(f"{source}: has no {wanted} for {file}")
        if paths[file][1:]:
            both = " and ".join(path.name for path in paths[file])
            raise InputError(f"{source}: has {both} for {file}; keep just one there")
        return paths[file][0]

    return transcript_of


def _turns(
    source: Path, recordings: Sequence[Recording], meeting: bool, encoding: str | None
) -> tuple[dict[str, Turns], list[Path]]:
    """Read each recording's turns in `source`, a file or a folder, and list the files read.

    In a `meeting`, all microphones share one set of turns, timed by the first.
    """
    units = by_meeting(recordings) if meeting else [[recording] for recording in recordings]
    # A meeting's turns go by the name of its folder.
    firsts = [Path(unit[0].name).absolute() for unit in units]
    named = [Media(first.parent if meeting else first).recording() for first in firsts]
    if source.is_dir():
        paths = list(map(transcript_finder(source, named, TURN_SUFFIXES), (r.name for r in named)))
    else:
        paths = [source] * len(units)
    contents = {path: read_turns(path, encoding) for path in dict.fromkeys(paths)}
    turns: dict[str, Turns] = {}
    for unit, whole, path in zip(units, named, paths, strict=True):
        by_file, first = contents[path], unit[0]
        name = next(iter(by_file))
        if len(by_file) > 1 or (units[1:] and not source.is_dir()):
            if "" in by_file:
                raise InputError(f"{source}: {ONE_ONLY}")
            found = (match_names([r], by_file, path)[0] for r in (first, whole))
            if not (name := next(filter(None, found), "")):
                raise InputError(f"{path}: has no turns of {first.name}")
        spoken = Turns(by_file[name])
        turns |= {recording.name: spoken for recording in unit}
    return turns, list(contents)
