"""`cut`: each laugh as a clip, or the recording with its laughs muted, lowered or removed."""

import math
import mimetypes
import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from laughtorch.editing import EditList, Shot
from laughtorch.editing.render import check_render, encoding_for, without
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.atomic import check_room
from laughtorch.io.media import Media
from laughtorch.io.source import MEDIA_SUFFIXES, check_length
from laughtorch.progress import Log, count_of
from laughtorch.tasks.finder import Device, Finder, Labels, Model, label_reader
from laughtorch.tasks.ledger import made_from, record_edit
from laughtorch.tasks.outputs import Name, Plan, file_in, name_of
from laughtorch.tasks.rendering import write_clips, write_edits
from laughtorch.timeline import SAMPLE_RATE, Interval, Seconds, laughter_in

ENDINGS = {"clips": ".laughs", "mute": ".muted.wav", "duck": ".ducked.wav", "remove": ".cut.wav"}


def cut(
    file: Name,
    output: Name | None = None,
    *,
    mode: Literal["clips", "mute", "duck", "remove"] = "clips",
    duck: float | None = None,
    overwrite: bool = False,
    channels: Literal["mix", "each"] | None = None,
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
) -> list[Path]:
    """Cut the laughs of `file` as `mode` says, and return the files that were written.

    `duck` is the decibels by which to lower them, and needs no `mode`. `output` is the clips'
    folder, or a file whose name says what kind it is. The other keywords are the command's options.
    """
    options, log = Options(threshold, min_gap, min_duration, pad, channels), log or Log()
    kind = "duck" if duck is not None and mode == "clips" else mode
    if kind not in ENDINGS or (kind == "duck") != bool(duck and abs(duck) > 0):
        wanted = "`mode=mute`, `mode=remove`, `mode=clips`, or `duck=DB` with decibels such as 12"
        raise InputError(f"{file}: give just one of {wanted}")
    media, name = Media(name_of(file, "file")), Path(file).stem + ENDINGS[kind]
    target = file_in(output, name)
    check_length(media.name, media.duration)
    notes: list[str] = []
    if kind == "clips":
        target = _clips_folder(output or name)
    else:
        sketch = EditList(media, [Shot(0.0, math.inf)] if kind == "remove" else None, whole=True)
        notes = check_render(sketch, form := encoding_for(target, sketch), target)
    recordings = [media.recording(duration=media.duration, channels=media.channels)]
    finder = Finder(
        options, model, device, labels, label_reader(laugh, label_column, encoding), log
    )
    finder.prepare(recordings)
    plan = Plan([file, *finder.files], overwrite, log)
    if kind != "clips":
        plan.claim(target)
    for note in notes:
        log.note(note)
    (found,) = finder.find(recordings)
    if isinstance(found, InputError):
        raise found
    for problem in found.problems:
        log.problem(problem)
    laughs = laughter_in(found.laughs)
    if kind == "clips":
        _write_clips(media, laughs, target, plan)
    else:
        gain = 10 ** (-abs(duck) / 20) if duck else 0.0
        edit = (
            without(media, laughs, form)
            if kind == "remove"
            else EditList(media, None, True, laughs, gain)
        )
        if not edit.intervals:
            raise InputError(f"{target}: not written, since nothing would be left")
        write_edits({target: edit}, plan, exact=True)
        for path in plan.written:
            record_edit(path)
    log.note(
        f"{file}: {count_of(len(laughs), 'laugh')}, {sum(b - a for a, b in laughs):.1f} s in all"
    )
    if media.picture and (kind == "clips" or not form.picture):
        fit = f"; it {'no longer' if kind == 'remove' else 'still'} lines up with the picture"
        advice = (
            "" if kind == "clips" else f"{fit}; with a video's name, `output=` keeps the picture"
        )
        log.note(f"{file}: only its sound was written{advice}")
    return plan.written


def _write_clips(media: Media, laughs: list[Interval], folder: Path, plan: Plan) -> None:
    stem = folder / Path(media.name).stem
    clips = {
        Path(f"{stem}_{a:09.3f}-{b:09.3f}.wav"): EditList(media, [Shot(a, b)]) for a, b in laughs
    }
    write_clips(clips, stem, made_from(media, "laughs"), plan, exact=True)
    # Labels do not show that a file is truncated, and only its end does.
    last = max(round((media.duration - 1) * SAMPLE_RATE), 0)
    deque(media.reader().read(last, math.inf, plan.log.problem), maxlen=0)


def _clips_folder(output: Name) -> Path:
    """Refuse an `output` that is a file or is named like one; `a.laughs` and `a.mp4/` are not."""
    path = Path(output)
    known = path.suffix.lower() in MEDIA_SUFFIXES or mimetypes.guess_type(path.name)[0]
    if not path.is_dir() and (
        path.exists() or (known and os.fspath(output)[-1] not in ("/", os.sep))
    ):
        advice = "or add `mode=mute` or `mode=remove`"
        raise InputError(f"{path}: a file, but clips need a folder; {advice}")
    check_room(path)
    return path
