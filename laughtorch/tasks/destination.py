"""Where detections go: to a stream, to one file, or to a folder with a file for each recording."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from laughtorch.errors import InputError
from laughtorch.formats.detections import LABEL_FORMATS, format_of, tiers_of
from laughtorch.formats.editors import check_extra
from laughtorch.io.paths import Inputs
from laughtorch.placement import Placement
from laughtorch.recording import Detection, by_meeting
from laughtorch.tasks.outputs import Name, Plan, is_folder, names_in
from laughtorch.tasks.views import View
from laughtorch.transcripts.reading import TABLES

MEETING_FORMATS = ("textgrid", "eaf", "rttm")  # these have a tier or a speaker for each microphone
MARKERS = ("resolve", "premiere", "reaper")


class Destination:
    """Settles the format and the names for the `view` of `inputs`, or refuses what cannot be.

    Results go to the one `shared` file or stream, or else to `targets`, one each. In a folder,
    they share a file if it has a `name`.
    """

    def __init__(
        self, view: View, output: Name | TextIO, form: str | None, inputs: Inputs, name: str = ""
    ) -> None:
        self.view, self.targets = view, dict[str, Path]()
        self.shared: Path | TextIO | None = Path(output) if isinstance(output, Name) else output
        self.path = self.shared if isinstance(self.shared, Path) else None  # the file or folder
        folder = output if isinstance(output, Name) and is_folder(output) else None
        one = None if folder else self.shared
        if not view.has_words:
            form = _format_name(form, one, bool(name))
        elif (form := _suffix(form, one, view.heard)) and name:
            name = Path(name).stem + form
        self.format, self.merges = view.in_format(form), form in ("textgrid", "eaf")
        if form == "premiere":
            check_extra(form)
        if folder is not None:
            names, name = names_in(folder, inputs), name or "summary" * view.summary
            self.shared = Path(folder, name + self.format.suffix * view.summary) if name else None
            self.path = self.shared or self.path
            for file, stem in () if name else names.items():
                own = None if form else view.transcripts.get(file)  # which keeps its form
                suffix = Path(own.path).suffix if own is not None else self.format.suffix
                self.targets[file] = Path(f"{stem}{suffix}")
        together = view.meeting and self.shared is not None
        self.on_video = together and form in MARKERS
        self.by_microphone = together and form in MEETING_FORMATS + MARKERS
        one_clock = self.by_microphone or (together and bool(name and view.transcripts))
        self.needs_offsets = one_clock or ((form or "csv") in ("csv", "json") and not view.summary)
        meetings = by_meeting(inputs.recordings) if one_clock else []
        count = len(meetings or inputs.recordings)
        if count > 1 and self.shared is not None and self.format.holds != "any":
            what = f"one meeting, not {count}" if meetings else "one recording"
            raise InputError(
                f"a {self.format.suffix} file holds {what}; give a folder as `output=`"
            )

    @property
    def paths(self) -> list[Path]:
        return [self.shared] if isinstance(self.shared, Path) else list(self.targets.values())

    def write(self, plan: Plan, target: Path | TextIO, detections: Iterable[Detection]) -> None:
        """Write `detections` to a claimed `target` as they come. Without any, no file is made."""
        if (first := next(remaining := iter(detections), None)) is None:
            return
        found: Iterable[Detection] = chain([first], remaining)
        found = self._on_one_clock(found, plan) if self.by_microphone else found
        if self.format.suffix in (".csv", ".json") and not (self.shared or self.view.has_words):
            found = (_named_from(Path(str(target)).parent, own) for own in found)
        if self.merges and isinstance(target, Path):
            found = list(found)
            tiers = tiers_of(list(map(self.view.chosen, found)))
            text = self.format.encode(found, target.parent)
            plan.write_tiers(target, self.format.suffix, first.file, tiers, text)
        else:
            plan.write(
                target,
                self.format.encode(found, target.parent if isinstance(target, Path) else Path()),
            )

    def _on_one_clock(self, detections: Iterable[Detection], plan: Plan) -> Iterator[Detection]:
        """Name each microphone, and count its times from the start of its meeting's first.

        Tiers move by their offset alone, as ELAN moves a linked recording. Markers follow drift and
        pauses, and go by the clock of the first video if there is one, which is then yielded first.
        """
        lead, video = None, None
        if self.on_video and (detections := list(detections))[1:]:
            videos = (d for d in detections if d.recording.media and d.recording.media.picture)
            if (video := next(videos, None)) and video.stranger:
                cause = "shares no sound with the microphones, so cannot get their markers"
                raise InputError(f"{video.file}: {cause}")
            detections.sort(key=lambda found: found is not video)
            lead = detections[0].placement
        for found in detections:
            placement = found.placement.on(lead) if lead else Placement.at(found.offset)
            if not video and (early := sum(placement(laugh.start) < 0 for laugh in found.laughs)):
                cause = (
                    f"laughs from before the meeting's first recording began are cut off ({early})"
                )
                plan.log.note(f"{found.file}: {cause}; to keep them, name this one first")
            yield replace(
                found,
                recording=replace(found.recording, speaker=found.microphone),
                segments=placement.moved(found.segments),
                states=found.states and placement.moved(found.states),
            )


def _named_from(folder: Path, found: Detection) -> Detection:
    """Drop the folder from the name of a recording in `folder`, so that the two can be moved."""
    if (path := Path(found.file)).absolute().parent.resolve() != folder.resolve():
        return found
    first = Path(found.meeting).name if Path(found.meeting).parent == path.parent else found.meeting
    return replace(found, recording=replace(found.recording, name=path.name), meeting=first)


def _suffix(form: str | None, file: object, heard: bool) -> str:
    """Return the suffix that a transcript is asked to have, by its format or the name of `file`."""
    if form:
        return f".{form.lower()}".replace("textgrid", "TextGrid")
    named = isinstance(file, Path) and (heard or format_of(file) or file.suffix.lower() in TABLES)
    return Path(str(file)).suffix if named else ""


def _format_name(form: str | None, file: object, optional: bool) -> str | None:
    """Return the format that was asked for, or else the one that the name of `file` stands for."""
    known = ", ".join(f"{name} ({each.suffix})" for name, each in LABEL_FORMATS.items())
    if form and form.lower() not in LABEL_FORMATS:
        raise InputError(f"`format={form}`: is none of {known}")
    if form or not isinstance(file, Path):
        return form and form.lower()
    if not (form := format_of(file)) and not optional:
        advice = (
            f"end it in / for a folder, or give one of these as `format=` or extension: {known}"
        )
        raise InputError(f"{file}: its extension names no format; {advice}")
    return form
