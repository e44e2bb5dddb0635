"""The recordings of one review, made ready in the background with the one on screen first.

A *group* is what the page shows at once: a recording, or all the microphones of a meeting.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Event, RLock
from typing import TYPE_CHECKING, Any

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.matching import shared_depth
from laughtorch.inference.options import Options
from laughtorch.io.atomic import fingerprint
from laughtorch.recording import by_meeting
from laughtorch.review.decisions import Decisions, parse_rows, save_decisions
from laughtorch.review.media import PIECE, preview
from laughtorch.review.takes import LOWEST_SCORE, Take

if TYPE_CHECKING:
    from laughtorch.detector import Detector

CHUNK = 3 << 16  # bytes of sound handled at a time; a multiple of 3, for base64


@dataclass(eq=False)
class Group:
    name: str
    takes: list[Take]
    opened: bool = False
    audible: bool = False  # its sound and waveforms are ready
    detected: bool = False
    revision: int = 1  # the session's, when it last changed
    waveforms: list[list[dict[str, Any]]] = field(default_factory=list)  # by take and lane


class Session:
    """`takes` under review with these `options`; `reader` makes a reader of label files.

    `report` is told of problems. For a page that is to hold the sound, it is `standalone`.
    """

    def __init__(
        self,
        takes: Sequence[Take],
        options: Options,
        reader: Callable[[], LabelReader],
        report: Callable[[str], object],
        standalone: bool = False,
    ) -> None:
        self.options, self.reader, self.report = options, reader, report
        self.standalone, self.threshold = standalone, options.threshold
        self.groups = _groups(takes, options.meeting)
        self.revision, self.wanted = 1, 0
        self.stop, self.decided, self.lock = Event(), Event(), RLock()
        # It has no name, so that not even a kill leaves a copy of anyone's voice behind.
        self.spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.spooled: dict[tuple[Take, int], range] = {}  # where each lane's Opus lies in it

    def prepare(self) -> None:
        """Open every group and make its sound ready. It is a job for a thread of its own."""
        while group := self._next(lambda s: not s.audible):
            # Opening is quick and gives the list its progress, so it goes before other sound.
            if group.opened and group is not self.groups[self.wanted]:
                group = self._next(lambda s: not s.opened) or group
            wanted = self.groups[self.wanted]
            if group.opened and group is not wanted and not wanted.detected:
                self.stop.wait(0.1)  # someone is waiting for the model, so leave it the processor
            elif group.opened:
                group.waveforms = [self._sound(group, take) for take in group.takes]
                group.audible = True
                self._changed(group)
            else:
                self.open(group)

    def detect(self, detector: "Detector") -> None:
        """Give every group the candidates that `detector` finds."""
        from laughtorch.inference.engine import detect_recordings

        self.threshold = detector.threshold if self.threshold is None else self.threshold
        # The page joins and shapes laughs itself, at whatever threshold its slider has.
        plain = Options(self.threshold, channels="each", meeting=self.options.meeting)
        while group := self._next(lambda s: not s.detected):
            self.open(group)
            takes = [take for take in group.takes if take.usable]
            if takes[1:] or any(take.candidates is None for take in takes):
                outcomes = detect_recordings(detector, [take.recording for take in takes], plain)
                for take, outcome in zip(takes, outcomes, strict=True):
                    with self._trying(group, take):
                        if isinstance(outcome, InputError):
                            raise outcome
                        take.propose(outcome)
            group.detected = True
            self._changed(group)

    def cover(self) -> None:
        """Once a decision is saved, mark the other recordings as unreviewed, for training."""
        for group in self.groups if self.decided.is_set() else ():
            self.open(group)
            for take in group.takes:
                with self._trying(group, take):
                    if take.needs_file and take.decisions:
                        self._save(group, take, take.decisions)

    def save(self, group: Group, take: Take, version: str, rows: Sequence[Any]) -> bool:
        """Save the page's `rows` for a `take`, unless its file is no longer this `version`."""
        if not take.decisions:
            raise ValueError("the recording is not open")
        parsed = parse_rows(rows, take.recording.duration, take.lanes)
        if saved := self._save(group, take, Decisions(parsed, take.decisions.apart, version)):
            self.decided.set()
        return saved

    def follow_files(self) -> None:
        """Read again each label file that has been saved, edited or deleted by someone else."""
        for group in self.groups:
            for take in group.takes:
                if take.decisions and take.seen != fingerprint(take.file):
                    self._reload(group, take)

    def changes(self, since: int = 0) -> dict[str, Any]:
        """Return the settings, and the groups that changed after the revision `since`."""
        revision = self.revision  # read first, so that a change meanwhile is sent again
        changed = {
            number: {
                "name": s.name,
                "audible": s.audible,
                "detected": s.detected,
                "takes": [take.to_json() for take in s.takes],
            }
            for number, s in enumerate(self.groups)
            if s.revision > since
        }
        settings = asdict(self.options) | {"threshold": self.threshold, "lowest": LOWEST_SCORE}
        return {"revision": revision, "settings": settings | {"piece": PIECE}, "groups": changed}

    def read_spool(self, place: range) -> Iterator[bytes]:
        """The bytes at a `place` in the spool, in chunks."""
        for start in place[::CHUNK]:
            with self.lock:
                self.spool.seek(start)
                chunk = self.spool.read(min(CHUNK, place.stop - start))
            yield chunk

    def open(self, group: Group) -> None:
        """Read the headers and labels of a `group`, unless that has been done."""
        if group.opened:
            return
        for take in group.takes:
            with self._trying(group, take):
                if take.usable and not take.decisions:
                    take.open(self.options, self.reader())
                    if take.given and take.resumed:
                        self.report(f"{take.file}: going on from this, and not from `labels=`")
        group.opened = True
        self._changed(group)

    def _next(self, waiting: Callable[[Group], bool]) -> Group | None:
        ordered = self.groups[self.wanted :] + self.groups[: self.wanted]
        return None if self.stop.is_set() else next(filter(waiting, ordered), None)

    def _sound(self, group: Group, take: Take) -> list[dict[str, Any]]:
        """A `take`'s waveforms. Sound that cannot be decoded on demand goes into the spool."""
        waveforms: list[dict[str, Any]] = []
        try:
            if take.usable:
                encoded = self.standalone or not take.media.header().seeks_exactly
                waveforms, sounds = preview(take.media, take.lanes, encoded, self.stop)
                with self.lock:
                    for lane, sound in enumerate(sounds):
                        start = self.spool.seek(0, os.SEEK_END)
                        self.spooled[take, lane] = range(start, start + self.spool.write(sound))
        except (InputError, OSError):
            with self._trying(group, take):  # only now, since that holds up saving
                raise
        return waveforms

    def _save(self, group: Group, take: Take, decisions: Decisions) -> bool:
        with take.lock:
            saved = save_decisions(take.file, decisions)
            self._reload(group, take)
            if take.obstacle:
                raise InputError(take.obstacle)
        return saved is not None

    def _reload(self, group: Group, take: Take) -> None:
        with take.lock:
            take.reload(self.options, self.reader())
            self._changed(group)

    @contextmanager
    def _trying(self, group: Group, take: Take) -> Iterator[None]:
        """Work on a `take` alone. A failure is its own problem, and the others go on."""
        with take.lock:
            known = len(take.problems)
            try:
                yield
            except (InputError, OSError) as error:
                take.usable = take.needs_file = False
                take.problems += [str(error)] * (str(error) not in take.problems)
                self._changed(group)
            for problem in take.problems[known:]:
                self.report(problem)

    def _changed(self, group: Group) -> None:
        with self.lock:
            group.revision = self.revision + 1
            self.revision += 1


def _groups(takes: Sequence[Take], meeting: bool) -> list[Group]:
    by_name = {take.recording.name: take for take in takes}
    recordings = [take.recording for take in takes]
    members = by_meeting(recordings) if meeting else [[recording] for recording in recordings]
    # A meeting is named for its folder, and names leave out the path that all of them share.
    places = [Path(g[0].name).absolute() for g in members]
    places = [place.parent if g[1:] else place for place, g in zip(places, members, strict=True)]
    shared = shared_depth(place.parent for place in places)
    return [
        Group("/".join(place.parts[shared:]), [by_name[r.name] for r in own])
        for place, own in zip(places, members, strict=True)
    ]
