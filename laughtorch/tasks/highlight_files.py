"""Saving a show's best moments as a list, a reel, clips, a timeline or a page."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import TextIO

from laughtorch.analysis.highlights import COLUMNS, Show
from laughtorch.editing import EditList, Shot
from laughtorch.editing.render import ENCODED_SUFFIXES, Renderer, check_render, encoding_for
from laughtorch.errors import InputError
from laughtorch.formats.editors import TIMELINE_SUFFIXES, check_timeline, timeline_text
from laughtorch.formats.tables import table_text
from laughtorch.io.atomic import check_room
from laughtorch.io.media import Media
from laughtorch.io.muxing import ENCODER_OPTIONS, VIDEO_ENCODINGS, Encoding
from laughtorch.io.paths import Inputs
from laughtorch.progress import Log
from laughtorch.tasks.ledger import made_from
from laughtorch.tasks.outputs import Name, Plan, is_folder, names_in
from laughtorch.tasks.rendering import write_clips, write_edits

KINDS = {
    "list": (".csv", ".json"),
    "reel": ENCODED_SUFFIXES,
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

    `targets` has each recording's file or stream, or for clips the start of their names.
    """

    def __init__(self, output: Name | TextIO, form: str | None, inputs: Inputs) -> None:
        folder = isinstance(output, Name) and is_folder(output)
        named = Path(output).suffix.lower() if isinstance(output, Name) and not folder else ""
        self.suffix = suffix = f".{form.lower().lstrip('.')}" if form else named or ".csv"
        kinds = (name for name, known in KINDS.items() if suffix in known)
        self.kind = kind = CLIPS if folder and not form else next(kinds, "")
        if not kind:
            known = "; ".join(f"{' '.join(endings)} for a {k}" for k, endings in KINDS.items())
            given = f"`format={form}`" if form else output
            raise InputError(
                f"{given}: is no format that is written; give {known}; or a folder/ for clips"
            )
        self.targets: dict[str, Path | TextIO]
        if not isinstance(output, Name):
            if kind != "list":
                raise InputError(
                    f"`format={form}`: is not written to stdout; give `output=` a name"
                )
            self.targets = dict.fromkeys(inputs.files, output)
        elif folder:
            ending = f".highlights{suffix}" if form else ""
            self.targets = {
                f: Path(f"{name}{ending}") for f, name in names_in(output, inputs).items()
            }
        elif named != suffix and (
            kind != "list" or any(named in known for known in KINDS.values())
        ):
            raise InputError(f"{output}: does not end in {suffix}, as `format={form}` asks")
        elif inputs.files[1:] and kind != "list":
            advice = f"for one each, give a folder as `output=`, and `format={suffix[1:]}`"
            raise InputError(f"{output}: a {kind} is of one recording; {advice}")
        else:
            self.targets = dict.fromkeys(inputs.files, Path(output))

    def claim(self, media: Media, plan: Plan) -> None:
        """Refuse at once what cannot be made from `media`, or would replace something."""
        if not isinstance(target := self.targets[media.name], Path):
            return
        if self.kind == CLIPS:
            check_room(target.parent)
            if not plan.overwrite:  # finding them takes a checksum of each
                plan.earlier(target, made_from(media, CLIPS))
            target = Path(f"{target}{clip_suffix(media)}")
        else:
            plan.claim(target, None if self.kind == "page" else self.kind)
        if self.kind in (CLIPS, "reel"):
            for note in check_render(EditList(media, []), encoding_for(target, media), target):
                plan.log.note(note)
        elif self.kind == "timeline":
            check_timeline(media, target)

    def write(self, shows: Sequence[Show], plan: Plan) -> None:
        """Save `shows`, whose files have been claimed. One that fails stops no other."""
        groups: dict[Path | TextIO, list[Show]] = {}  # only a list holds several
        for show in shows:
            groups.setdefault(self.targets[show.detection.file], []).append(show)
        for target, group in groups.items():
            with plan.log.trying():
                if self.kind == "list" or not isinstance(target, Path):
                    rows = [[moment.to_dict() for moment in show.ranked] for show in group]
                    plan.write(target, table_text(self.suffix[1:], COLUMNS, rows))
                else:
                    self._write(group[0], target, plan)

    def _write(self, show: Show, target: Path, plan: Plan) -> None:
        if self.kind == CLIPS:
            _write_clips(show, target, plan)
        elif self.kind == "page":
            from laughtorch.report.highlights import page, poster
            from laughtorch.report.plots import png

            is_page = self.suffix == ".html"
            plan.write(
                target, page(show, _previews(show, plan.log)) if is_page else png(poster(show))
            )
        elif not show.moments:
            raise InputError(f"{target}: not written, since it would hold nothing")
        elif self.kind == "reel":
            write_edits({target: edit_of(show)}, plan)
        else:
            plan.write(target, [timeline_text(edit_of(show), target, show.detection.duration)])


def edit_of(show: Show) -> EditList:
    """Put the moments of `show` end to end, each named and with its laughs marked."""
    shots = []
    for moment in show.moments:
        markers = [(r[:2], f"laugh, size {r.size:.1f}") for r in show.laughs_in(moment)]
        name = f"{moment.rank}. {moment.line or f'size {moment.size:.1f}'}"
        shots.append(Shot(*moment.interval, name, markers))
    return EditList(show.media, shots)


def _write_clips(show: Show, stem: Path, plan: Plan) -> None:
    """Their names sort by rank, and say where in the recording each starts."""
    media, clips = show.media, {}
    suffix, digits = clip_suffix(media), max(len(str(len(show.moments))), 2)
    for moment in show.ranked:
        minutes, seconds = divmod(int(moment.start), 60)
        name = f"{stem}_{moment.rank:0{digits}}_{minutes // 60}h{minutes % 60:02}m{seconds:02}s"
        clips[Path(name + suffix)] = EditList(media, [Shot(*moment.interval)])
    write_clips(clips, stem, made_from(media, CLIPS), plan)


def clip_suffix(media: Media) -> str:
    """Choose the file type for a clip of `media`. An MP4 holds only the usual channel layouts."""
    usual = all(map(VIDEO_ENCODINGS[".mp4"].sound_codec, media.header().tracks))
    return ".wav" if not media.picture else ".mp4" if usual else ".mov"


def _previews(show: Show, log: Log) -> Iterator[tuple[str, bytes]]:
    """Yield a media type and a WebM file for each moment, by rank."""
    media, encoding = show.media, PREVIEW
    try:
        check_render(EditList(media, []), encoding, Path(media.name))
    except InputError as error:
        log.note(f"the page plays only the sound of {error}")
        encoding = PREVIEW._replace(picture=None)
    kind = "video/webm" if encoding.picture and media.picture else "audio/webm"
    total = sum(moment.end - moment.start for moment in show.moments)
    with (
        Renderer(media, encoding, log.problem) as renderer,
        log.bar("Writing the page", total) as advance,
    ):
        for moment in show.ranked:
            renderer.render(EditList(media, [Shot(*moment.interval)]), file := BytesIO(), advance)
            yield kind, file.getvalue()
