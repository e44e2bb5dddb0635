"""Time reels, clips and `cut` on video beside the ffmpeg command, and print a table of them.

    python benchmarks/reels.py [--lines 360] [--only WORD]

The sources repeat 20 generated seconds of moving picture and noise. Each side runs as a process
of its own, with the same encoders and settings. It needs `ffmpeg` on the path.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from laughtorch.io.muxing import ENCODER_OPTIONS
from laughtorch.timeline import Interval, difference

ROOT = Path(__file__).resolve().parents[1]
FFMPEG = ["ffmpeg", "-v", "error", "-y"]
PICTURE = [
    "-c:v",
    "libx264",
    *(w for k, v in ENCODER_OPTIONS["libx264"].items() for w in (f"-{k}", v)),
]
SOUND = ["-b:a", "192k"]
MP3 = ["-abr", "1"]
FASTSTART = ["-movflags", "+faststart"]
LOOP = 20  # seconds

Line = list[str]
Case = tuple[str, Line, list[Line]]  # a name, our command, and ffmpeg's


@cache
def source(folder: Path, lines: int, seconds: int, suffix: str) -> str:
    loop = folder / "loop.mp4"
    if not loop.exists():
        picture = f"testsrc2=s={lines * 16 // 9}x{lines}:r=30000/1001:d={LOOP}"
        sound = f"anoisesrc=c=pink:a=0.2:r=48000:d={LOOP}"
        inputs = ["-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", sound, "-ac", "2"]
        coding = ["-preset", "veryfast", "-crf", "30", "-g", "120"]
        subprocess.run([*FFMPEG, *inputs, *coding, loop], check=True)
    path, again = folder / f"{seconds}{suffix}", str(seconds // LOOP - 1)
    subprocess.run([*FFMPEG, "-stream_loop", again, "-i", loop, "-c", "copy", path], check=True)
    return path.name


def spread(count: int, length: float, seconds: int) -> list[Interval]:
    starts = [round((number + 0.37) * seconds / (count + 0.1), 2) for number in range(count)]
    return [(start, start + length) for start in starts]


def ours(call: str) -> Line:
    imports = f"import sys; sys.path.append({str(ROOT)!r}); from tests.editing.rendering import *"
    return [sys.executable, "-c", f"{imports}; {call}"]


def concat(name: str, moments: list[Interval], target: str) -> Line:
    """Each moment is an input of its own, so ffmpeg too decodes nothing else."""
    video = target.endswith(".mp4")
    inputs = [w for a, b in moments for w in ("-ss", f"{a}", "-t", f"{b - a:.3f}", "-i", name)]
    pads = "".join(f"[{n}:v]" * video + f"[{n}:a]" for n in range(len(moments)))
    graph = ["-filter_complex", f"{pads}concat=n={len(moments)}:v={video:d}:a=1"]
    return [*FFMPEG, *inputs, *graph, *(PICTURE + FASTSTART if video else MP3), *SOUND, target]


def cases(folder: Path, lines: int) -> Iterator[Case]:
    for label, seconds, suffix, target in [
        ("10 minutes of mp4", 600, ".mp4", "r.mp4"),
        ("3 hours of mp4", 10_800, ".mp4", "r.mp4"),
        ("3 hours of mkv", 10_800, ".mkv", "r.mp4"),
        ("3 hours of MPEG-TS", 10_800, ".ts", "r.mp4"),
        ("3 hours of mkv, as mp3", 10_800, ".mkv", "r.mp3"),
    ]:
        name, moments = source(folder, lines, seconds, suffix), spread(10, 6, seconds)
        call = ours(f"write_reel({name!r}, {moments}, Path({target!r}), True)")
        yield f"a reel of 10 × 6 s from {label}", call, [concat(name, moments, target)]
    name, moments = source(folder, lines, 600, ".mp4"), spread(10, 6, 600)
    clips = f"{{Path(f'{{n}}.mp4'): moment for n, moment in enumerate({moments})}}"
    call = ours(f"write_clips({name!r}, {clips}, True)")
    yield "10 clips of 6 s", call, [concat(name, [moment], "c.mp4") for moment in moments]
    for mode, seconds, count in (("--remove", 60, 10), ("--mute", 600, 50)):
        name, laughs = source(folder, lines, seconds, ".mp4"), spread(count, 1, seconds)
        (folder / "l.txt").write_text("".join(f"{a}\t{b}\tlaugh\n" for a, b in laughs))
        words = ["cut", name, mode, "--labels", "l.txt", "-o", "c.mp4", "--overwrite"]
        spans = difference([(0, seconds)], laughs) if mode == "--remove" else laughs
        during = "+".join(f"between(t,{a},{b})" for a, b in spans)
        if mode == "--remove":  # one pass, which is quicker than seeking so often
            edit = ["-vf", f"select='{during}',setpts=N/FRAME_RATE/TB", *PICTURE]
            edit += ["-af", f"aselect='{during}',asetpts=N/SR/TB"]
        else:
            edit = ["-c:v", "copy", "-af", f"volume=0:enable='{during}'"]
        peer = [*FFMPEG, "-i", name, *edit, *SOUND, *FASTSTART, "c.mp4"]
        label = f"`cut {mode}`, {count} laughs in {seconds // 60} min"
        yield label, [sys.executable, "-m", "laughtorch", *words], [peer]


def measure(commands: list[Line], folder: Path) -> tuple[float, float, int]:
    """Wall seconds, CPU seconds and peak megabytes."""
    start, cpu, peak, quiet = time.perf_counter(), 0.0, 0, subprocess.DEVNULL
    for line in commands:
        process = subprocess.Popen(line, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {' '.join(line)}")
        cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss >> 10)
    return time.perf_counter() - start, cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=360, help="the picture's height")
    parser.add_argument("--only", default="", help="run just the cases with this in their name")
    args = parser.parse_args()
    print("| job | seconds | ffmpeg | CPU seconds | ffmpeg | MB | ffmpeg |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        for label, command, peer in cases(folder := Path(name), args.lines):
            if args.only in label:
                pairs = zip(measure([command], folder), measure(peer, folder), strict=True)
                cells = [f"{round(figure, 1):,}" for pair in pairs for figure in pair]
                print("|", " | ".join([label, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
