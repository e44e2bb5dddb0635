"""Reels and clips of given moments, written as the tasks write them."""

from pathlib import Path

from laughtorch import Log
from laughtorch.editing import EditList, Shot
from laughtorch.editing.render import check_render, encoding_for
from laughtorch.io.media import Media
from laughtorch.tasks import highlight_files
from laughtorch.tasks.outputs import Plan
from laughtorch.tasks.rendering import write_edits


def check_reel(source, target):
    edit = EditList(Media(source), [])
    check_render(edit, encoding_for(target, edit), target)


def clip_suffix(media):
    return highlight_files.clip_suffix(EditList(media, []))


def write_files(source, files, overwrite):
    """Write the moments of each of `files`, and return the lines about damage."""
    media, plan = Media(source), Plan([source], overwrite, Log(keep_going=True))
    for path in files:
        plan.claim(Path(path))
    write_edits({p: EditList(media, [Shot(*m) for m in files[p]]) for p in files}, plan)
    return plan.log.problems


def write_reel(source, moments, target, overwrite):
    return write_files(source, {target: moments}, overwrite)


def write_clips(source, clips, overwrite):
    return write_files(source, {path: [moment] for path, moment in clips.items()}, overwrite)
