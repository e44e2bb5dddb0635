"""`highlights`: the biggest laughs of one or more recordings, each with what led up to it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from laughtorch.analysis.highlights import LINE_AGE, Choice, Moment, Show, best_of
from laughtorch.analysis.lead_in import Sentences
from laughtorch.editing import Finish
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.paths import Inputs
from laughtorch.progress import Log, count_of
from laughtorch.tasks.episodes import Episodes
from laughtorch.tasks.finder import (
    Device,
    Finder,
    Labels,
    Model,
    drop_twins,
    inputs_of,
    label_reader,
)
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
        files = HighlightFiles(output, format, self.inputs, self.finish)
        if files.best_of and self.picked and not self.joint:
            raise InputError(
                f"{output}: a best-of has other ranks for `only=`; give it as `output=`"
            )
        usable = set(files.claim([show.media for show in self.shows], plan))
        shows = [show for show in self.shows if show.media in usable]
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
    drop_twins(inputs := inputs_of(paths, log, named_too=True), log, video_first=True)
    reader = label_reader(laugh, label_column, encoding)
    finder = Finder(options, model, device, labels, reader, log, aligned=True)
    leads = (episodes := Episodes(inputs, finder)).leads
    if save_transcript:
        episodes.check_transcript(Path(save_transcript))
    files = HighlightFiles(output, format, leads, finish) if output and leads.files else None
    subtitles, joint = bool(files and files.kind == CAPTIONS), bool(files and files.best_of)
    transcribing = Transcribing(whisper, language, save_transcript, device)
    if transcribe and transcript:
        raise InputError("`transcribe=`: does not go with `transcript=`")
    if not (listens := not transcript and (transcribe or captions or subtitles)):
        transcribing.refuse("goes with `transcribe=True`")

    # All that can be refused is refused now, before the model runs.
    episodes.prepare()
    texts = _transcripts(Path(transcript), leads, finder, encoding) if transcript else {}
    sources = [*inputs.files, *finder.files, *(text.path for text in texts.values())]
    plan = Plan(sources, overwrite, log)
    usable = [lead for lead in leads.media if not transcript or lead.name in texts]
    usable = files.claim(usable, plan) if files else usable
    hear = transcribing.open(plan) if listens and usable else None

    shows, finished = [], []
    with closing(episodes.measure(usable)) as measured:
        for show in (own.choose(choice) for own in measured):
            with log.trying():
                if transcript:
                    name = show.media.name
                    texts[name] = _fitted(texts[name], show, set() if joint else ranks, log)
                shows.append(show)
    for show in _picked(best_of(shows) if joint else shows, ranks):
        with log.trying():
            if hear:
                show = _transcribed(show, hear, transcribe, captions, subtitles)
            finished.append(show.with_words(texts[show.media.name]) if transcript else show)
            log.note(_summary(finished[-1]))
    if files:
        files.write(finished, plan)
    written = [path for path in plan.written if path != transcribing.path]
    return Highlights(finished, leads, sources, written, Path.cwd(), finish, joint, bool(ranks))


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


def _transcripts(
    source: Path, leads: Inputs, finder: Finder, encoding: str | None
) -> dict[str, Transcript]:
    """Read the transcript in `source` of each of `leads`. One that has none is a problem."""
    texts, path_of = {}, transcript_finder(source, leads.recordings, WORD_SUFFIXES, finder.files)
    for name in leads.files:
        with finder.log.trying():
            texts[name] = read_transcript(path_of(name), encoding)
    return texts


def _transcribed(
    show: Show, hear: Callable[..., Transcript], lines: bool, burnt: bool, subtitles: bool
) -> Show:
    """Give `show` the words that it needs for its `lines`, `burnt` captions or `subtitles`."""
    recording, again = show.detection.recording, subtitles and not burnt
    if lines or burnt:
        show = show.with_words(hear(recording, show.lead_ins(burnt), save=not again), whole=burnt)
    if again:  # subtitles are for a reel that is made without them, so they move no start
        show = replace(show, sentences=Sentences(hear(recording, show.lead_ins(whole=True))))
    return show


def _fitted(words: Transcript, show: Show, ranks: set[int], log: Log) -> Transcript:
    """Put `words` on the clock of `show`. If named like a file of a meeting, they have its times.

    Refuse words that seem to be another recording's, and tell of moments that they skip. If `ranks`
    are given, only those moments need words.
    """
    file, duration = show.detection.file, show.detection.duration
    named = (own for own in show.microphones if Path(own.file).stem == Path(words.path).stem)
    own = next(named, None)
    words.check_within(file, own.duration if own else duration)
    words = words.moved(own.placement) if own else words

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
    return words


def _summary(show: Show) -> str:
    if not show.reactions:
        return f"{show.detection.file}: no laughs"
    laughs, moments = count_of(len(show.reactions), "laugh"), count_of(len(show.moments), "moment")
    length = clock(sum(moment.end - moment.start for moment in show.moments))
    return f"{show.detection.file}: {laughs}; {moments}, {length} in all"
