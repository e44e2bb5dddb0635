"""What `highlights` measures as one show: a recording, or all the files of a meeting."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from laughtorch.analysis.highlights import Show
from laughtorch.analysis.level import Meter, frame_powers, mixed_power
from laughtorch.analysis.together import together
from laughtorch.errors import InputError
from laughtorch.formats.labels.finding import Unlabelled
from laughtorch.io.media import Media
from laughtorch.io.mixing import Mixdown
from laughtorch.io.paths import Inputs, is_video
from laughtorch.placement import Placement
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.tasks.finder import Finder, Outcome


class Episodes:
    """The shows among `inputs`, whose laughs `finder` finds. `leads` has what each is cut from."""

    def __init__(self, inputs: Inputs, finder: Finder) -> None:
        self.finder, self.meeting = finder, finder.options.meeting
        measure = _mixed_and_each if self.meeting else mixed_power
        self.meters = {r.name: Meter(r.blocks, measure) for r in inputs.recordings}
        metered = [replace(r, blocks=self.meters[r.name]) for r in inputs.recordings]
        units = by_meeting(metered) if self.meeting else [[r] for r in metered]
        leads = list(map(_lead, units)) if self.meeting else inputs.media
        self.leads = replace(inputs, recordings=[lead.recording() for lead in leads])
        self.units = dict(zip(leads, units, strict=True))

    def check_transcript(self, path: Path) -> None:
        """Refuse to save a transcript at `path` that could not be given for these shows again."""
        if len(self.units) > 1:
            raise InputError(f"{path}: a transcript is of one recording; give just one")
        for lead, unit in self.units.items():
            own = lead.name if is_video(lead) or not unit[1:] else None
            if path.stem in {Path(r.name).stem for r in unit if r.name != own}:
                raise InputError(f"{path}: would be taken for one track's words; give another name")

    def prepare(self) -> None:
        """Read the labels, or else find the model. A meeting's camera needs no labels."""
        self.finder.prepare([recording for unit in self.units.values() for recording in unit])
        given = self.finder.given
        for lead, unit in self.units.items():
            if unit[1:] and is_video(lead) and isinstance(given.get(lead.name), Unlabelled):
                (camera,) = (recording for recording in unit if recording.name == lead.name)
                given[lead.name] = Detection(replace(camera, duration=lead.duration), [])

    def measure(self, leads: Sequence[Media]) -> Generator[Show, None, None]:
        """Yield the show of each of `leads`, with no moments yet. One that fails is a problem."""
        log, recordings = self.finder.log, [r for lead in leads for r in self.units[lead]]
        with closing(self.finder.find(recordings)) as outcomes:
            for lead in leads:
                found = list(islice(outcomes, len(self.units[lead])))
                with log.trying():
                    heard = list(map(self._heard, found))
                    yield together(heard, lead, log.note) if self.meeting else Show.of(*heard[0])

    def _heard(self, found: Outcome) -> tuple[Detection, np.ndarray]:
        """Return a detection and each of its timelines' powers. Report any damage that is met."""
        if isinstance(found, InputError):
            raise found
        powers = self.meters.pop(found.file).powers()
        for problem in found.problems:
            self.finder.log.problem(problem)
        return found, powers[1:] if found.channels > 1 else powers[:1]


def _mixed_and_each(block: np.ndarray) -> np.ndarray:
    """Return (1 + channels, frames) powers, since a meeting's channels may each be a microphone."""
    return np.concatenate([mixed_power(block), frame_powers(block)])


def _lead(meeting: Sequence[Recording]) -> Media:
    """Choose what a `meeting` is cut from: its first video, or else a mix, not yet aligned."""
    files = Inputs(list(meeting)).media
    return next(filter(is_video, files), None) or Mixdown([(m, Placement()) for m in files])
