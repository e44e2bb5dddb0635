"""Moments of a recording or a video, saved end to end as a reel, or each as a clip.

Only the moments are decoded. Functions that write return lines about damage in the source.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from laughtorch.blocks import in_blocks
from laughtorch.editing import cuts
from laughtorch.editing.frames import add_moments
from laughtorch.errors import InputError
from laughtorch.io.atomic import FileId, check_free, identities
from laughtorch.io.audio import downmix
from laughtorch.io.audio.encode import CODINGS, can_hold, holds, new_file, write_audio
from laughtorch.io.audio.tracks import Soundtrack, all_tracks_of, continuity_of, each_track_of
from laughtorch.io.ledger import recipe_of
from laughtorch.io.video import picture_of
from laughtorch.io.video.encode import FORMATS, add_track, interleave, picture_codec, sound_codec
from laughtorch.io.video.reader import FrameReader
from laughtorch.progress import count_of, progress_bar
from laughtorch.timeline import Interval, Seconds

Advance = Callable[[Seconds], None]

MIXED_AT_ONCE = 120  # seconds, so that nearly every moment is mixed with one set of gains


def clip_suffix(source: str | Path) -> str:
    """The kind of file that a clip of `source` is. An MP4 holds only the usual channel layouts."""
    if not picture_of(source):
        return ".wav"
    infos = (track.info for track in each_track_of(source))
    return ".mp4" if all(holds("aac", info.channels, info.layout) for info in infos) else ".mov"


def uses_video_container(source: str | Path, target: Path) -> bool:
    """Whether `target` gets the tracks of `source` one by one, and its picture if it has one."""
    suffix = target.suffix.lower()
    return suffix in FORMATS and (suffix not in CODINGS or picture_of(source) is not None)


def check_reel(source: str | Path, target: Path, decoded: bool = True) -> None:
    """Refuse a `target` whose kind cannot be written from `source`.

    A video's name is fine for a source without a picture, and gets the sound alone. An audio
    format that cannot hold all the channels gets them mixed.
    The picture is tried too, if it is to be `decoded`.
    """
    if target.suffix.lower() not in (known := FORMATS | CODINGS):
        raise InputError(f"{target}: the name must end in one of {', '.join(known)}")
    if uses_video_container(source, target):
        for sound in each_track_of(source):
            sound_codec(target, sound)
        if picture_of(source):
            check_picture(source, target, decoded)


def check_picture(source: str | Path, target: Path, decoded: bool = True) -> None:
    """Refuse a `source` whose picture cannot go into `target`; see `check_reel` for `decoded`."""
    if not continuity_of(source).clock:
        cause = "its clock restarts, as in joined recordings, so the picture would be out of step"
        raise InputError(f"{source}: {cause}; convert it to .mkv first, or write audio")
    if decoded:
        with FrameReader(source) as reader:
            picture_codec(target, reader.shape(0.0))


def write_reel(
    source: str | Path,
    moments: Sequence[Interval],
    target: Path,
    overwrite: bool,
    recipe: str | None = None,
) -> list[str]:
    """Save the sorted, disjoint `moments` of `source` end to end, in the file `target`."""
    return _write(source, {target: moments}, overwrite, recipe, f"Writing {target.name}")


def write_clips(
    source: str | Path, clips: Mapping[Path, Interval], overwrite: bool, recipe: str | None
) -> list[str]:
    """Save each of the `clips` of `source`, which may overlap, as their one suffix says."""
    files = {path: [clips[path]] for path in sorted(clips, key=clips.__getitem__)}
    return _write(source, files, overwrite, recipe, f"Writing {count_of(len(clips), 'clip')}")


def earlier_clips(folder: Path, pattern: str, recipe: str) -> list[Path]:
    """The files in `folder` that match a glob `pattern`, and are unchanged since `recipe` ran."""
    return [path for path in sorted(folder.glob(pattern)) if recipe_of(path) == recipe]


@contextmanager
def replacing_clips(
    folder: Path,
    pattern: str,
    paths: Collection[Path],
    recipe: str,
    overwrite: bool,
    inputs: Set[FileId],
) -> Iterator[None]:
    """Check that the clips at `paths` may be written, and then delete the other `earlier_clips`.

    Without `overwrite`, those are refused like any file in the way.
    """
    earlier = earlier_clips(folder, pattern, recipe)
    for path in [*paths, *earlier]:
        check_free(path, overwrite, inputs)
    yield
    for path in set(earlier) - set(paths):
        path.unlink()


def damage(*readers: Soundtrack | FrameReader | None) -> list[str]:
    """The first line about damage that `readers` have found; the others mostly repeat it."""
    return [problem for reader in readers if reader for problem in reader.problems][:1]


def _write(
    source: str | Path,
    files: Mapping[Path, Sequence[Interval]],
    overwrite: bool,
    recipe: str | None,
    task: str,
) -> list[str]:
    check_reel(source, first := next(iter(files)))
    read = identities([source])
    for path, moments in files.items():
        if not (moments and all(0 <= start < end for start, end in moments)):
            raise InputError(f"{path}: not written, since it would hold nothing")
        check_free(path, overwrite, read)
    video = uses_video_container(source, first)
    whole, tracks = all_tracks_of(source), each_track_of(source) if video else []
    for track in tracks:  # a title is kept only to tell several tracks apart
        kept = ("language", "title", "name") if tracks[1:] else ("language",)
        track.info = replace(
            track.info, tags={k: v for k, v in track.info.tags.items() if k in kept}
        )
    total = sum(end - start for moments in files.values() for start, end in moments)
    with ExitStack() as opened, progress_bar(task, total) as advance:
        reader = opened.enter_context(FrameReader(source)) if video and picture_of(source) else None
        for path, moments in files.items():
            if not video:
                info = replace(whole.info, tags={})
                if mono := not can_hold(path, info.channels, info.layout):
                    info = replace(info, layout=None)
                blocks = counted(end_to_end(whole, moments, mono=mono), info.rate, advance)
                write_audio(path, blocks, info.rate, info.depth, overwrite, recipe, info)
                continue
            with new_file(path, FORMATS[path.suffix.lower()].muxer, overwrite, recipe) as container:
                streams = [add_moments(container, path, reader, moments)] if reader else []
                for track in tracks:
                    blocks = end_to_end(track, moments, pad=reader is not None)
                    streams.append(add_track(container, path, track, blocks))
                interleave(container, streams, advance)
    return damage(whole, *tracks, reader)


def counted(blocks: Iterable[np.ndarray], rate: int, advance: Advance) -> Iterator[np.ndarray]:
    """`blocks` at `rate` Hz, telling `advance` of their seconds."""
    for block in blocks:
        yield block
        advance(block.shape[1] / rate)


def end_to_end(
    sound: Soundtrack, moments: Sequence[Interval], pad: bool = False, mono: bool = False
) -> Iterator[np.ndarray]:
    """`moments` end to end, each faded in and out, and for `mono` with its channels mixed.

    With `pad`, silence follows the sound's end.
    """
    rate = sound.info.rate
    for start, end in moments:
        blocks, samples = sound.excerpt(start, end), round(end * rate) - round(start * rate)
        if mono:
            blocks = map(_in_mono, in_blocks(blocks, lambda _: MIXED_AT_ONCE * rate))
        yield from cuts.faded(cuts.padded(blocks, samples, rate) if pad else blocks, samples, rate)


def _in_mono(block: np.ndarray) -> np.ndarray:
    """A (1, samples) mix with the peak of `block`: a plain mean would make 5.1's speech faint."""
    mix = downmix(block)[None]
    return mix * (np.abs(block).max(initial=0) / (np.abs(mix).max(initial=0) or 1))
