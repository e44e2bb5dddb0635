"""`highlights`: the biggest laughs of one or more recordings, each with what led up to it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from laughtorch.analysis.highlights import LINE_AGE, Moment, Show
from laughtorch.analysis.level import Meter
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.paths import Inputs, twins_of
from laughtorch.progress import Log, count_of
from laughtorch.tasks.finder import Device, Finder, Labels, Model, inputs_of, label_reader
from laughtorch.tasks.highlight_files import HighlightFiles
from laughtorch.tasks.outputs import Name, Plan, check_same_folder
from laughtorch.tasks.transcripts import Transcribing, transcript_finder
from laughtorch.timeline import Interval, Seconds, clock
from laughtorch.transcripts import END_SLACK, Transcript
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript


@dataclass(frozen=True)
class Highlights:
    """The best moments of each of `shows`, which are ranked by themselves."""

    shows: Sequence[Show]
    inputs: Inputs = field(repr=False)
    sources: Sequence[Name] = field(repr=False)  # every file that they were made from
    files: Sequence[Path] = ()  # those written for the `output` that `highlights` was given
    home: Path = field(default_factory=Path.cwd, repr=False)  # where relative names start from

    @property
    def moments(self) -> list[Moment]:
        """Every moment, by recording and then by rank."""
        return [moment for show in self.shows for moment in show.ranked]

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON or a data frame. `moments` has the rows of the list."""
        return {"moments": [moment.to_dict() for moment in self.moments]}

    def save(
        self,
        output: Name | TextIO,
        *,
        format: str | None = None,
        overwrite: bool = False,
        log: Log | None = None,
    ) -> list[Path]:
        """Write what the name `output` asks for, as the command does, and return the files."""
        check_same_folder(self.home, self.sources)
        plan = Plan(self.sources, overwrite, log or Log())
        files, shows = HighlightFiles(output, format, self.inputs), []
        for show in self.shows:
            with plan.log.trying():
                files.claim(show.media, plan)
                shows.append(show)
        files.write(shows, plan)
        return plan.written


def highlights(
    paths: Name | Iterable[Name],
    output: Name | TextIO | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    top: int = 10,
    before: Seconds = 15.0,
    after: Seconds = 1.0,
    transcript: Name | None = None,
    transcribe: bool = False,
    whisper: Name | None = None,
    language: str | None = None,
    save_transcript: Name | None = None,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    labels: Labels = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    log: Log | None = None,
) -> Highlights:
    """Find the `top` laughs of each recording in `paths`. The keywords are the command's options.

    An `output` is saved as by `Highlights.save`, but is checked before the work starts.
    """
    options, log = Options(threshold, min_gap, min_duration, pad), log or Log()
    transcribing = Transcribing(whisper, language, save_transcript, device)
    _check_choices(top, before, after, transcript, transcribe, transcribing)
    inputs = _without_twins(inputs_of(paths, log, named_too=True), log)
    if save_transcript and inputs.files[1:]:
        raise InputError(f"{save_transcript}: a transcript is of one recording; give just one")
    files = HighlightFiles(output, format, inputs) if output and inputs.files else None
    meters = {r.name: Meter(r.blocks) for r in inputs.recordings}
    recordings = [replace(r, blocks=meters[r.name]) for r in inputs.recordings]
    finder = Finder(
        options, model, device, labels, label_reader(laugh, label_column, encoding), log
    )
    finder.prepare(recordings)

    # All that can be refused is refused now, before the model runs.
    texts: dict[str, Transcript] = {}
    if transcript:
        path_of = transcript_finder(Path(transcript), recordings, WORD_SUFFIXES, finder.files)
    for name in inputs.files if transcript else ():
        with log.trying():
            texts[name] = read_transcript(path_of(name), encoding)
    sources = [*inputs.files, *finder.files, *(text.path for text in texts.values())]
    plan, usable = Plan(sources, overwrite, log), []
    for recording, media in zip(recordings, inputs.media, strict=True):
        with log.trying():
            if not transcript or recording.name in texts:
                if files:
                    files.claim(media, plan)
                usable.append(recording)
    hear = transcribing.open(plan) if transcribe and usable else None

    shows = []
    with closing(finder.find(usable)) as outcomes:
        for found in outcomes:
            with log.trying():
                if isinstance(found, InputError):
                    raise found
                shows.append(Show.of(found, meters.pop(found.file).powers(), top, before, after))
                for problem in found.problems:
                    log.problem(problem)
    finished = []
    for show in shows:
        with log.trying():
            if (words := texts.get(show.detection.file)) is not None:
                _check_covers(words, show, log)
            words = hear(show.detection.recording, show.lead_ins()) if hear else words
            finished.append(show if words is None else show.with_words(words))
            log.note(_summary(finished[-1]))
    if files:
        files.write(finished, plan)
    return Highlights(
        finished, inputs, sources, [p for p in plan.written if p != transcribing.path]
    )


def _without_twins(inputs: Inputs, log: Log) -> Inputs:
    """Keep one file of each recording, the video if there is one."""
    media, kept = dict(zip(inputs.files, inputs.media, strict=True)), set()
    for name, twins in twins_of(media.values()).items():
        videos = [twin.name for twin in [media[name], *twins] if twins and twin.picture]
        kept.add(best := next(iter(videos), name))
        for other in {name, *(twin.name for twin in twins)} - {best}:
            log.note(f"{other}: passed over, since {best} is the same recording")
    return replace(inputs, recordings=[r for r in inputs.recordings if r.name in kept])


def _check_covers(words: Transcript, show: Show, log: Log) -> None:
    """Refuse `words` that seem to be another recording's, and tell of moments that they skip."""
    file, duration = show.detection.file, show.detection.duration
    words.check_within(file, duration)

    def heard(spans: Iterable[Interval]) -> int:
        return sum(int(((a <= words.end) & (words.start <= b)).sum()) for a, b in spans)

    spans = [(min(m.start, m.laugh_start - LINE_AGE), m.end) for m in show.moments]
    skipped = sum(not heard([span]) for span in spans)
    # One that was saved from the lead-ins alone may well stop early.
    partial = not skipped and 2 * heard(show.lead_ins()) >= len(words)
    end = words.end.max(initial=0)
    if len(words) and duration - end > max(END_SLACK, end) and show.moments and not partial:
        cause = f"ends at {end:.0f} s, but {file} lasts {duration:.0f} s"
        raise InputError(f"{words.path}: {cause}; give a transcript of all of this recording")
    if skipped:
        advice = "`transcribe=True` in its place listens to them"
        log.note(f"{words.path}: has no words for {count_of(skipped, 'moment')}; {advice}")


def _check_choices(
    top: int,
    before: Seconds,
    after: Seconds,
    transcript: object,
    transcribe: bool,
    how: Transcribing,
) -> None:
    if top < 1:
        raise InputError(f"`top=`: {top} is not 1 or more")
    for name, value in (("before", before), ("after", after)):
        if not 0 <= value < math.inf:
            raise InputError(f"`{name}=`: {value:g} is not 0 or more seconds")
    if transcribe and transcript:
        raise InputError("`transcribe=`: does not go with `transcript=`")
    if not transcribe:
        how.refuse("goes with `transcribe=True`")


def _summary(show: Show) -> str:
    if not show.reactions:
        return f"{show.detection.file}: no laughs"
    laughs, moments = count_of(len(show.reactions), "laugh"), count_of(len(show.moments), "moment")
    length = clock(sum(moment.end - moment.start for moment in show.moments))
    return f"{show.detection.file}: {laughs}; {moments}, {length} in all"
