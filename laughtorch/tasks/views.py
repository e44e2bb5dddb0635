"""Views: which rows of a detection are written. A format only encodes them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

from laughtorch.analysis import description
from laughtorch.analysis.company import Turns
from laughtorch.analysis.reactions import sure_time
from laughtorch.errors import InputError
from laughtorch.formats.detections import LABEL_FORMATS, MEETING_COLUMNS, Format, csv_rows
from laughtorch.formats.subtitles import Cue
from laughtorch.formats.tables import table_text
from laughtorch.recording import Detection
from laughtorch.timeline import SPEECH, UNSURE, laughter_in
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.cues import MARK
from laughtorch.transcripts.marking import check_tag
from laughtorch.transcripts.writing import TRANSCRIPT_FORMATS

SUMMARY = (
    "file",
    "channel",
    "duration",
    "count",
    "seconds",
    "laughs_per_minute",
    "best_score",
    "problem",
)
FRAME = ("file", "channel", "time", "probability")
FRAMES_AT_ONCE = 1 << 16
CONFLICTS = {
    "manifest": ("summary", "probabilities", "transcript", "labels"),
    "states": ("summary", "probabilities", "transcript", "labels", "describe"),
    "probabilities": ("labels", "describe", "transcript", "summary", "all_segments"),
    "all_segments": ("describe", "transcript", "summary"),
}

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class View:
    """What is wanted of each detection. The flags are the keywords that were given."""

    all_segments: bool = False
    summary: bool = False
    probabilities: bool = False
    states: bool = False
    describe: bool = False
    meeting: bool = False
    labels: bool = False
    manifest: bool = False
    transcript: bool = False
    tag: str | None = None
    heard: bool = False  # each detection has its words, and those are written with the laughs
    # By the recording's name: the turns for `describe`, or else the transcript to put laughs in.
    turns: Mapping[str, Turns] = field(default_factory=dict, repr=False)
    transcripts: Mapping[str, Transcript] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for first, others in CONFLICTS.items():
            for second in others:
                if getattr(self, first) and getattr(self, second):
                    raise InputError(f"`{first}=`: does not go with `{second}=`")
        if self.summary and self.transcript and not self.describe:
            raise InputError("`summary=`: goes with `transcript=` only under `describe=`")
        if self.tag is not None:
            check_tag(self.tag)

    @property
    def has_words(self) -> bool:
        """Whether a transcript is written. Its format is then named by a suffix."""
        return self.heard or bool(self.transcripts)

    def in_format(self, form: str | None) -> Format:
        """Return how this view is written in the format named `form`, or refuse that format."""
        if self.has_words:
            return self._as_transcript(form or ".srt" * self.heard)
        subtitles = form in ("srt", "vtt")
        if self.tag and not (subtitles or self.manifest):
            raise InputError("`tag=`: goes into subtitles, a `transcript=` or a `manifest=`'s text")
        form, tables = form or "csv", ("csv",) if self.probabilities else ("csv", "json")
        for name in ("summary", "describe", "probabilities"):
            if getattr(self, name) and form not in tables:
                raise InputError(f"`{name}=`: is written as {' or '.join(tables)}, not as {form}")
        if self.summary:
            columns = SUMMARY + (UNSURE,) * self.labels + self._described(description.SUMS)

            def summary(found: Iterable[Detection], folder: Path) -> Iterator[str]:
                found, speaker = self._with_speaker(found)
                return table_text(form, columns + speaker, map(self._summary, found))

            return Format(f".{form}", summary, "any")
        if self.probabilities:
            return Format(".probabilities.csv", _frames_text, "any")
        plain, tiered = LABEL_FORMATS[form], form in ("json", "textgrid", "eaf")
        if self.states and self.all_segments and not tiered:
            raise InputError("`states=`: goes with `all_segments=` only as textgrid, eaf or json")
        encode = self._csv if form == "csv" else plain.encode
        encode = partial(encode, tag=self.tag) if self.tag and subtitles else encode  # type: ignore[call-arg]
        return plain._replace(
            encode=lambda found, folder: encode((self.chosen(own, tiered) for own in found), folder)
        )

    def chosen(self, found: Detection, tiered: bool = True) -> Detection:
        """Keep the segments that are wanted. Only a `tiered` format has states beside them."""
        if self.states and not tiered:
            return replace(found, segments=found.states or [])
        # An empty tier would say that a recording which nobody has checked has no laughs.
        unchecked = tiered and {segment.label for segment in found.segments} == {UNSURE}
        return found if self.all_segments or unchecked else replace(found, segments=found.laughs)

    def _described(self, columns: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
        acoustic, shared, turn = columns
        return (acoustic + shared * self.meeting + turn * bool(self.turns)) * self.describe

    def _with_speaker(
        self, found: Iterable[Detection]
    ) -> tuple[Iterable[Detection], tuple[str, ...]]:
        """Return `found`, and the column for who laughed if their table is to have it."""
        if self.meeting or (self.turns and self.summary):
            return found, ("speaker",)
        listed = list(found) if self.labels else []  # a model names no one, and is not waited for
        return listed or found, ("speaker",) * any(s.speaker for d in listed for s in d.segments)

    def _csv(self, found: Iterable[Detection], folder: Path) -> Iterator[str]:
        found, speaker = self._with_speaker(found)
        more = self._described(description.COLUMNS) + speaker + MEETING_COLUMNS * self.meeting
        return csv_rows(found, folder, more)

    def _as_transcript(self, suffix: str) -> Format:
        """Return the format of `suffix`, or for "" each transcript's own. Refuse what cannot be."""
        for words in self.transcripts.values() or [Transcript.of([])]:
            own = (suffix or Path(words.path).suffix).lower()
            if own not in (*words.rewrites, *TRANSCRIPT_FORMATS):
                forms = ", ".join(dict.fromkeys([*words.rewrites, *TRANSCRIPT_FORMATS]))
                raise InputError(f"{words.path}: is not converted to {own}, only saved as {forms}")
            if own == ".json" and own in words.rewrites:
                words.with_laughs([])  # one that cannot take them is refused before detection
        return Format(suffix or own, partial(self._marked, suffix))

    def _marked(self, suffix: str, detections: Iterable[Detection], folder: Path) -> Iterator[str]:
        """Yield the transcript with the laughs put in. Several `detections` are one meeting's."""
        found = list(detections)
        placed = [(own.placement.on(found[0].placement), own) for own in found]
        end, last = max((placement(own.duration), own.file) for placement, own in placed)
        segments = [s for placement, own in placed for s in placement.moved(own.segments)]
        if self.heard:
            transcript = Transcript.of(Cue(*word) for word in found[0].words or ())
        else:
            (transcript := self.transcripts[last]).check_within(last, end)
            # Only a model says where the talk ends, and music may go on long after it.
            talk = (s.end for s in segments if s.label == SPEECH)
            transcript.check_reaches(last, max(talk, default=0.0) if found[0].hop > 0 else end)
        yield transcript.with_laughs(laughter_in(segments), self.tag or MARK, suffix)

    def _summary(self, found: Detection) -> Rows:
        """Return a row for each laugher of each timeline, and with turns for each turn's talker."""
        talkers = [*self.turns[found.file].turns, None] if self.turns else [None]
        laughs = found.laughs
        described = list(zip(laughs, found.descriptions or [{}] * len(laughs), strict=True))
        problems = (line.removeprefix(f"{found.file}: ") for line in dict.fromkeys(found.problems))
        shared = {
            "file": found.file,
            "duration": round(found.duration, 3),
            "problem": "; ".join(problems),
        }
        rows = []
        for channel in range(found.channels):
            timeline = [s for s in found.segments if s.channel == channel]
            unsure = math.fsum(s.duration for s in timeline if s.label == UNSURE)
            minutes, no_rate = sure_time(timeline, found.duration) / 60, None if unsure else 0.0
            speakers = sorted({s.speaker for s in laughs if s.channel == channel})
            for speaker, talker in product(speakers or [found.microphone], talkers):
                own = [
                    (s, d)
                    for s, d in described
                    if (s.channel, s.speaker, d.get("turn_of")) == (channel, speaker, talker)
                ]
                # Over all segments, so that files without laughs can be ranked too.
                scores = (s.score for s in timeline if s.speaker in (speaker, "") and s.score >= 0)
                best = max(scores, default=None)
                row = {
                    "channel": channel,
                    "count": len(own),
                    "seconds": round(math.fsum(s.duration for s, _ in own), 3),
                    "laughs_per_minute": round(len(own) / minutes, 3) if minutes else no_rate,
                    "best_score": round(best or 0, 6) if best or found.hop > 0 else None,
                    UNSURE: round(unsure, 3),
                    "turn_of": talker,
                    # Beside a talker's name, an empty cell would let that pass for the laugher's.
                    "speaker": speaker or ("unknown" if self.turns else None),
                }
                rows.append(shared | row | description.add_up([d for _, d in own if d]))
        return rows


def _frames_text(found: Iterable[Detection], folder: Path) -> Iterator[str]:
    return table_text("csv", FRAME, chain.from_iterable(map(_frames, found)))


def _frames(found: Detection) -> Iterator[Rows]:
    if found.probabilities is None:
        raise InputError(f"{found.file}: was analysed without `probabilities=True`")
    file, hop = found.file, found.hop
    for channel, curve in enumerate(found.probabilities):
        for first in range(0, len(curve), FRAMES_AT_ONCE):
            values = enumerate(curve[first : first + FRAMES_AT_ONCE].tolist(), first)
            yield [
                {
                    "file": file,
                    "channel": channel,
                    "time": round(n * hop, 3),
                    "probability": round(p, 4),
                }
                for n, p in values
            ]
