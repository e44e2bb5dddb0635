"""Saving a show's best moments as a list, a reel, its captions, clips, a timeline or a page."""

import html
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import TextIO

from laughtorch.analysis.captions import captions_of
from laughtorch.analysis.highlights import COLUMNS, Moment, Show
from laughtorch.editing import EditList, Finish, Shot
from laughtorch.editing.render import (
    ENCODED_SUFFIXES,
    Renderer,
    check_render,
    encoding_for,
    tracks_for,
)
from laughtorch.errors import InputError
from laughtorch.formats.editors import TIMELINE_SUFFIXES, check_timeline, timeline_text
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import table_text
from laughtorch.io.atomic import check_room
from laughtorch.io.media import Media
from laughtorch.io.muxing import ENCODER_OPTIONS, VIDEO_ENCODINGS, Encoding
from laughtorch.io.paths import Inputs
from laughtorch.io.video.captioning import check_captions
from laughtorch.progress import Log
from laughtorch.tasks.ledger import made_from
from laughtorch.tasks.outputs import Name, Plan, is_folder, names_in
from laughtorch.tasks.rendering import write_clips, write_edits

CAPTIONS = "reel's captions"
KINDS = {
    "list": (".csv", ".json"),
    "reel": ENCODED_SUFFIXES,
    CAPTIONS: (".srt", ".vtt"),
    "timeline": TIMELINE_SUFFIXES,
    "page": (".html", ".png"),
}
CLIPS = "clips"  # what a folder gets unless a format is given
# A small copy of a moment for a page. Firefox plays H.264 and AAC only if the system decodes them.
PREVIEW_OPTIONS = {
    "libvpx-vp9": ENCODER_OPTIONS["libvpx-vp9"] | {"cpu-used": "8", "crf": "54", "g": "50"},
    "libopus": {"b": "32000", "compression_level": "2"},
}
PREVIEW = Encoding("webm", "libopus", 1, "libvpx-vp9", lines=360, options=PREVIEW_OPTIONS)


class HighlightFiles:
    """What `output` and `form`, an extension, ask for: a `kind` of file for each of `inputs`.

    `targets` has each recording's file or stream, or for clips the start of their names. Several
    recordings in one file that is no list make a `best_of`.
    """

    def __init__(
        self, output: Name | TextIO, form: str | None, inputs: Inputs, finish: Finish
    ) -> None:
        folder = isinstance(output, Name) and is_folder(output)
        self.finish, (self.kind, self.suffix) = finish, _kind_of(output, form, folder)
        self.best_of = bool(inputs.files[1:]) and not folder and self.kind != "list"
        if self.best_of and self.suffix == ".png":
            advice = "for one each, give a folder as `output=`, and `format=png`"
            raise InputError(f"{output}: a picture is of one recording; {advice}")
        self.targets: dict[str, Path | TextIO]
        if not isinstance(output, Name):
            self.targets = dict.fromkeys(inputs.files, output)
        elif folder:
            ending, names = f".highlights{self.suffix}" if form else "", names_in(output, inputs)
            self.targets = {file: Path(f"{name}{ending}") for file, name in names.items()}
        else:
            self.targets = dict.fromkeys(inputs.files, Path(output))

    def claim(self, sources: Sequence[Media], plan: Plan) -> list[Media]:
        """Return those of `sources` whose files can be made, and replace nothing."""
        if self.finish != Finish() and (self.kind in ("list", "timeline") or self.suffix == ".png"):
            plan.log.note("captions, aspect and loudness are only for a reel, clips or a page")
        usable = []
        for media in sources:
            with plan.log.trying():
                self._claim(media, plan)
                usable.append(media)
        return usable

    def _claim(self, media: Media, plan: Plan) -> None:
        if not isinstance(target := self.targets[media.name], Path):
            return
        sketch = EditList(media, [], finish=self.finish)
        if self.kind == CLIPS:
            check_room(target.parent)
            if not plan.overwrite:  # finding them takes a checksum of each
                plan.earlier(target, made_from(media, CLIPS))
            target = Path(f"{target}{clip_suffix(sketch)}")
        else:
            plan.claim(target, None if self.kind == "page" else self.kind)
        if self.kind in (CLIPS, "reel"):
            for note in check_render(sketch, encoding_for(target, sketch), target):
                plan.log.note(note)
        elif self.kind == "timeline":
            check_timeline(sketch, target)

    def write(self, shows: Sequence[Show], plan: Plan) -> None:
        """Save `shows`, whose files have been claimed. One that fails stops no other."""
        groups: dict[Path | TextIO, list[Show]] = {}
        for show in shows:
            groups.setdefault(self.targets[show.media.name], []).append(show)
        for target, group in groups.items():
            with plan.log.trying():
                if self.kind == "list" or not isinstance(target, Path):
                    rows = [[moment.to_dict() for moment in show.ranked] for show in group]
                    plan.write(target, table_text(self.suffix[1:], COLUMNS, rows))
                else:
                    self._write(group, target, plan)

    def _write(self, shows: Sequence[Show], target: Path, plan: Plan) -> None:
        if self.kind == CLIPS:
            return self._write_clips(shows[0], target, plan)
        if self.kind == "page":
            from laughtorch.report.highlights import page, poster
            from laughtorch.report.plots import png

            previews = self._previews(shows, target, plan.log)
            is_page = self.suffix == ".html"
            return plan.write(target, page(shows, previews) if is_page else png(poster(shows[0])))
        if not (moments := [(show, moment) for show in shows for moment in show.moments]):
            raise InputError(f"{target}: not written, since it would hold nothing")
        edit = self._edit(moments, target)
        if self.kind == "reel":
            return write_edits({target: edit}, plan)
        if self.kind == CAPTIONS:
            vtt = self.suffix == ".vtt"
            cues = [Cue(html.escape(t, False) if vtt else t, *span) for span, t in edit.captions()]
            return plan.write(target, [subtitles_text(cues, "" if vtt else None)])
        durations = {show.media: show.detection.duration for show in shows}
        return plan.write(target, [timeline_text(edit, target, durations)])

    def _edit(self, moments: Sequence[tuple[Show, Moment]], target: Path) -> EditList:
        """Put `moments` end to end, each named, captioned and with its laughs marked."""
        shots, burnt = [], self.finish.captions and self.kind in (CLIPS, "reel", "page")
        for index, (show, moment) in enumerate(moments):
            # Moments that were parted may overlap, and nothing is to play twice.
            later = [m.start for own, m in moments[index + 1 : index + 2] if own is show]
            start, end = moment.start, min([moment.end, *later])
            markers = [(r[:2], f"laugh, size {r.size:.1f}") for r in show.laughs_in(moment)]
            name = f"{moment.rank}. {moment.line or f'size {moment.size:.1f}'}"
            shot = Shot(start, end, name, markers, media=show.media)
            if burnt or self.kind == CAPTIONS:
                if not show.sentences:
                    advice = "give `highlights` a `transcript=` or `captions=True`"
                    raise InputError(f"{target}: the moments' words are not known; {advice}")
                shot = shot._replace(captions=captions_of(show.sentences, start, end))
            shots.append(shot)
        if burnt:
            check_captions((text for shot in shots for _, text in shot.captions), target)
        return EditList(moments[0][0].media, shots, finish=self.finish)

    def _write_clips(self, show: Show, stem: Path, plan: Plan) -> None:
        """Write a clip of each moment. Their names sort by rank, and say where each starts."""
        clips, digits = {}, max([2, *(len(str(moment.rank)) for moment in show.moments)])
        for moment in show.ranked:
            edit = self._edit([(show, moment)], stem)
            minutes, seconds = divmod(int(moment.start), 60)
            name = f"{stem}_{moment.rank:0{digits}}_{minutes // 60}h{minutes % 60:02}m{seconds:02}s"
            clips[Path(name + clip_suffix(edit))] = edit
        write_clips(clips, stem, made_from(show.media, CLIPS), plan)

    def _previews(
        self, shows: Sequence[Show], target: Path, log: Log
    ) -> Iterator[tuple[Moment, str, bytes]]:
        """Yield each moment by rank, with a media type and a WebM file."""
        ranked = sorted(((s, m) for s in shows for m in s.moments), key=lambda pair: pair[1].rank)
        edits = {moment: self._edit([(show, moment)], target) for show, moment in ranked}
        total = sum(moment.end - moment.start for moment in edits)
        with (
            Renderer(PREVIEW, log) as video,
            Renderer(PREVIEW._replace(picture=None), log) as sound,
            log.bar("Writing the page", total) as advance,
        ):
            for moment, edit in edits.items():
                renderer = video if edit.has_picture else sound
                try:
                    check_render(edit, renderer.encoding, target)
                except InputError as error:
                    log.note(f"the page plays only the sound of {error}")
                    renderer = sound
                renderer.render(edit, file := BytesIO(), advance)
                yield moment, "video/webm" if renderer is video else "audio/webm", file.getvalue()


def _kind_of(output: Name | TextIO, form: str | None, folder: bool) -> tuple[str, str]:
    """Return the kind of file that `output` and the extension `form` ask for, and its suffix."""
    kinds = {suffix: kind for kind, suffixes in KINDS.items() for suffix in suffixes}
    named = Path(output).suffix.lower() if isinstance(output, Name) and not folder else ""
    suffix = f".{form.lower().lstrip('.')}" if form else named or ".csv"
    if not (kind := CLIPS if folder and not form else kinds.get(suffix)):
        known = "; ".join(f"{' '.join(endings)} for a {k}" for k, endings in KINDS.items())
        given = f"`format={form}`" if form else output
        raise InputError(
            f"{given}: is no format that is written; give {known}; or a folder/ for clips"
        )
    if not isinstance(output, Name) and kind != "list":
        raise InputError(f"`format={form}`: is not written to stdout; give `output=` a name")
    if not folder and named != suffix and (kind != "list" or named in kinds):
        raise InputError(f"{output}: does not end in {suffix}, as `format={form}` asks")
    return kind, suffix


def clip_suffix(edit: EditList) -> str:
    """Choose the file type for a clip. An MP4 holds only the usual channel layouts."""
    mp4 = VIDEO_ENCODINGS[".mp4"]
    usual = all(map(mp4.sound_codec, tracks_for(edit, mp4)))
    return ".wav" if not edit.has_picture else ".mp4" if usual else ".mov"
