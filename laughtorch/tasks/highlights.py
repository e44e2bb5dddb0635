"""`highlights`: the biggest laughs of one or more recordings, each with what led up to it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from laughtorch.analysis.highlights import LINE_AGE, Choice, Moment, Show, best_of
from laughtorch.analysis.level import Meter, mixed_power
from laughtorch.analysis.together import together
from laughtorch.editing import Finish
from laughtorch.errors import InputError
from laughtorch.formats.labels.finding import Unlabelled
from laughtorch.inference.options import Options
from laughtorch.io.media import Media
from laughtorch.io.mixing import Mixdown
from laughtorch.io.paths import Inputs, twins_of
from laughtorch.progress import Log, count_of
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.tasks.finder import Device, Finder, Labels, Model, Outcome, inputs_of, label_reader
from laughtorch.tasks.highlight_files import CAPTIONS, HighlightFiles
from laughtorch.tasks.outputs import Name, Plan, check_same_folder
from laughtorch.tasks.transcripts import Transcribing, transcript_finder
from laughtorch.timeline import Interval, Seconds, clock
from laughtorch.transcripts import END_SLACK, Transcript
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript


@dataclass(frozen=True)
class Highlights:
    """The best moments of each of `shows`. Each is ranked by itself, except in a best-of."""

    shows: Sequence[Show]
    inputs: Inputs = field(repr=False)
    sources: Sequence[Name] = field(repr=False)  # every file that they were made from
    files: Sequence[Path] = ()  # those written for the `output` that `highlights` was given
    home: Path = field(default_factory=Path.cwd, repr=False)  # where relative names start from
    finish: Finish = Finish()
    joint: bool = False  # the shows are ranked together
    picked: bool = False  # `only` was given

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
        files, shows = HighlightFiles(output, format, self.inputs, self.finish), []
        if files.best_of and self.picked and not self.joint:
            raise InputError(
                f"{output}: a best-of has other ranks for `only=`; give it as `output=`"
            )
        for show in self.shows:
            with plan.log.trying():
                files.claim(show.media, plan)
                shows.append(show)
        files.write(best_of(shows) if files.best_of and not self.joint else shows, plan)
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
    max_length: Seconds | None = None,
    all: bool = False,
    only: str | Iterable[int] | None = None,
    meeting: bool = False,
    captions: bool = False,
    aspect: str | None = None,
    loudness: float | None = None,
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
    options, log = Options(threshold, min_gap, min_duration, pad, meeting=meeting), log or Log()
    longest = math.inf if max_length is None else max_length
    choice = Choice(None if all else top, before, after, longest).checked()
    ranks, finish = _ranks(only), Finish.of(captions, aspect, loudness)
    inputs = _without_twins(inputs_of(paths, log, named_too=True), log)
    units = by_meeting(inputs.recordings) if meeting else [[r] for r in inputs.recordings]
    leads = replace(inputs, recordings=[_lead(unit) if meeting else unit[0] for unit in units])
    if save_transcript and units[1:]:
        raise InputError(f"{save_transcript}: a transcript is of one recording; give just one")
    files = HighlightFiles(output, format, leads, finish) if output and units else None
    whole = captions or bool(files and files.kind == CAPTIONS)  # the words are needed throughout
    transcribing = Transcribing(whisper, language, save_transcript, device)
    if transcribe and transcript:
        raise InputError("`transcribe=`: does not go with `transcript=`")
    if not (transcribe := transcribe or (whole and not transcript)):
        transcribing.refuse("goes with `transcribe=True`")
    meters = {r.name: Meter(r.blocks, mixed_power) for r in inputs.recordings}
    metered = {r.name: replace(r, blocks=meters[r.name]) for r in inputs.recordings}
    reader = label_reader(laugh, label_column, encoding)
    finder = Finder(options, model, device, labels, reader, log, aligned=True)
    finder.prepare(list(metered.values()))
    for unit, lead in zip(units, leads.media, strict=True):
        if unit[1:] and isinstance(finder.given.get(lead.name), Unlabelled) and not lead.parts[1:]:
            camera = replace(metered[lead.name], duration=lead.duration)
            finder.given[lead.name] = Detection(camera, [])  # it is nobody's microphone

    # All that can be refused is refused now, before the model runs.
    texts: dict[str, Transcript] = {}
    if transcript:
        path_of = transcript_finder(Path(transcript), leads.recordings, WORD_SUFFIXES, finder.files)
    for name in leads.files if transcript else ():
        with log.trying():
            texts[name] = read_transcript(path_of(name), encoding)
    sources = [*inputs.files, *finder.files, *(text.path for text in texts.values())]
    plan, usable = Plan(sources, overwrite, log), []
    for unit, lead in zip(units, leads.media, strict=True):
        with log.trying():
            if not transcript or lead.name in texts:
                if files:
                    files.claim(lead, plan)
                usable.append((lead, [metered[recording.name] for recording in unit]))
    hear = transcribing.open(plan) if transcribe and usable else None

    shows, finished, joint = [], [], bool(files and files.best_of)
    with closing(finder.find([r for _, unit in usable for r in unit])) as outcomes:
        for lead, unit in usable:
            found = list(islice(outcomes, len(unit)))
            with log.trying():
                heard = [_heard(outcome, meters, log) for outcome in found]
                show = together(heard, lead, log.note) if meeting else Show.of(*heard[0])
                show = show.choose(choice)
                if lead.name in texts:
                    _check_covers(texts[lead.name], show, set() if joint else ranks, log)
                shows.append(show)
    for show in _picked(best_of(shows) if joint else shows, ranks):
        with log.trying():
            if hear:
                show = show.with_words(hear(show.detection.recording, show.lead_ins(whole)), whole)
            elif transcript:
                show = show.with_words(texts[show.detection.file])
            finished.append(show)
            log.note(_summary(show))
    if files:
        files.write(finished, plan)
    written = [path for path in plan.written if path != transcribing.path]
    return Highlights(finished, leads, sources, written, Path.cwd(), finish, joint, bool(ranks))


def _heard(found: Outcome, meters: dict[str, Meter], log: Log) -> tuple[Detection, np.ndarray]:
    """Return a detection and its powers, and tell `log` of any damage that measuring has met."""
    if isinstance(found, InputError):
        raise found
    powers = meters.pop(found.file).powers()
    for problem in found.problems:
        log.problem(problem)
    return found, powers


def _lead(meeting: Sequence[Recording]) -> Recording:
    """Choose what a `meeting` is cut from: its first video, or else a mix, not yet aligned."""
    files = [recording.media or Media(recording.name) for recording in meeting]
    for recording, media in zip(meeting, files, strict=True):
        with suppress(InputError):  # reading it will say what is wrong
            if media.picture:
                return recording
    return Mixdown([(media, 0.0) for media in files]).recording()


def _ranks(only: str | Iterable[int] | None) -> set[int]:
    listed = only.replace(",", " ").split() if isinstance(only, str) else only
    words = [str(rank) for rank in (listed if isinstance(listed, Iterable) else [only])]
    if only is not None and not (words and all(map(str.isdecimal, words))):
        raise InputError(f"`only=`: {only!r} is no list of ranks, such as 1,3,4")
    return set() if only is None else set(map(int, words))


def _picked(shows: list[Show], ranks: set[int]) -> list[Show]:
    """Keep the moments of these `ranks`, if any are given."""
    known = {moment.rank for show in shows for moment in show.moments}
    if shows and (missing := ranks - known):
        cause = f"there is no moment {min(missing)} among {len(known)}"
        raise InputError(f"`only=`: {cause}; give the same options as for the list or the page")
    return [show.only(ranks or known) for show in shows]


def _without_twins(inputs: Inputs, log: Log) -> Inputs:
    """Keep one file of each recording, the video if there is one."""
    media, kept = dict(zip(inputs.files, inputs.media, strict=True)), set()
    for name, twins in twins_of(media.values()).items():
        videos = [twin.name for twin in [media[name], *twins] if twins and twin.picture]
        kept.add(best := next(iter(videos), name))
        for other in {name, *(twin.name for twin in twins)} - {best}:
            log.note(f"{other}: passed over, since {best} is the same recording")
    return replace(inputs, recordings=[r for r in inputs.recordings if r.name in kept])


def _check_covers(words: Transcript, show: Show, ranks: set[int], log: Log) -> None:
    """Refuse `words` that seem to be another recording's, and tell of moments that they skip.

    If `ranks` are given, only those moments need words.
    """
    file, duration = show.detection.file, show.detection.duration
    words.check_within(file, duration)

    def heard(spans: Iterable[Interval]) -> int:
        return sum(int(((a <= words.end) & (words.start <= b)).sum()) for a, b in spans)

    wanted = show.only(ranks).moments if ranks else show.moments
    spans = [(min(m.start, m.laugh_start - LINE_AGE), m.end) for m in wanted]
    skipped = sum(not heard([span]) for span in spans)
    # One that was saved from the lead-ins alone may well stop early.
    partial = not skipped and 2 * heard(show.lead_ins(whole=True)) >= len(words)
    end = words.end.max(initial=0)
    if len(words) and duration - end > max(END_SLACK, end) and show.moments and not partial:
        cause = f"ends at {end:.0f} s, but {file} lasts {duration:.0f} s"
        raise InputError(f"{words.path}: {cause}; give a transcript of all of this recording")
    if skipped:
        advice = "`transcribe=True` in its place listens to them"
        log.note(f"{words.path}: has no words for {count_of(skipped, 'moment')}; {advice}")


def _summary(show: Show) -> str:
    if not show.reactions:
        return f"{show.detection.file}: no laughs"
    laughs, moments = count_of(len(show.reactions), "laugh"), count_of(len(show.moments), "moment")
    length = clock(sum(moment.end - moment.start for moment in show.moments))
    return f"{show.detection.file}: {laughs}; {moments}, {length} in all"
