"""Time the readers, `cut` and `review` on small and large inputs, in CPU seconds.

    python benchmarks/reading.py [--model FILE|NAME] [--only WORD]

Inputs are generated in a temporary folder. Audio is also timed with a bare PyAV decoding loop.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import av
import numpy as np

from laughtorch.formats.detections import LABEL_FORMATS
from laughtorch.formats.labels import read_labels
from laughtorch.io.atomic import write_file
from laughtorch.io.media import Media
from laughtorch.io.muxing import write_audio
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import LAUGHTER, Segment
from laughtorch.transcripts.reading import read_transcript

CLIPS = 200
LABELS = 50_000

# A name, and a function that prepares the input and returns the figures.
Case = tuple[str, Callable[[], str]]


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


@cache
def recording(path: Path, seconds: int, rate: int, channels: int) -> Path:
    rng, length = np.random.default_rng(0), min(seconds, 10) * rate
    swell = np.abs(np.sin(np.arange(length) * 9 / rate))
    block = (0.1 * swell * rng.standard_normal((channels, length))).astype(np.float32)
    write_audio(path, [block] * max(seconds // 10, 1), rate)
    return path


def bare_decoding(path: Path) -> None:
    resampler = av.AudioResampler("flt", rate=16_000)
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            for piece in resampler.resample(frame):
                piece.to_ndarray()


def reading(path: Path, seconds: int, rate: int, channels: int, repeats: int, scale: float) -> str:
    paths = [recording(path, seconds, rate, channels)] * repeats
    ours = cpu(lambda: [sum(1 for _ in Media(path).blocks()) for path in paths])
    bare = cpu(lambda: [bare_decoding(path) for path in paths])
    return f"{ours * scale:.2f} s; bare PyAV {bare * scale:.2f} s"


def labels(path: Path, name: str) -> str:
    laughs = [Segment(n * 0.7, n * 0.7 + 0.5, LAUGHTER, 0.9, 1.0) for n in range(LABELS)]

    def write() -> None:
        found = Detection(Recording("a.wav", duration=LABELS), laughs)
        write_file(path, "".join(LABEL_FORMATS[name].encode([found], path.parent)))

    written = cpu(write)
    if name not in ("srt", "vtt"):
        return f"written in {written:.2f} s, read in {cpu(lambda: read_labels(path)):.2f} s"
    path.write_text(path.read_text().replace("[laughter]", "some spoken words"))
    some = [s.interval for s in laughs[::10]]
    marked = cpu(lambda: read_transcript(path, words=False).with_laughs(some))
    return f"written in {written:.2f} s, a tenth marked in {marked:.2f} s"


def command(folder: Path, seconds: int, words: list[str]) -> str:
    path = recording(folder / f"{seconds}.wav", seconds, 44_100, 2)
    (folder / "l.txt").write_text("".join(f"{t}\t{t + 1}\tlaugh\n" for t in range(1, seconds, 12)))
    line = [sys.executable, "-m", "laughtorch", words[0], path.name, "--overwrite", *words[1:]]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(line, cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    figures = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MB"
    page = folder / f"{seconds}.review.html"
    return figures + (
        f", a page of {page.stat().st_size / 1e6:.1f} MB" if "review" in words else ""
    )


def cases(folder: Path, model: str) -> Iterator[Case]:
    # These come first: a child's peak memory starts from its parent's.
    for seconds in (10, 3600):
        for mode in ("--clips", "--mute", "--remove"):
            yield (
                f"cut {mode} --labels, {seconds} s",
                partial(command, folder, seconds, ["cut", mode, "--labels", "l.txt"]),
            )
        yield (
            f"review, {seconds} s",
            partial(command, folder, seconds, ["review", "--model", model]),
        )
    for suffix, rate, channels in [
        ("wav", 16_000, 1),
        ("wav", 48_000, 2),
        ("flac", 44_100, 2),
        ("mp3", 44_100, 2),
        ("m4a", 48_000, 2),
    ]:
        kind = f"{suffix}, {rate} Hz, {channels} ch"
        long, short = (folder / f"{name}{rate}.{suffix}" for name in ("long", "short"))
        yield (
            f"audio, an hour (from 5 min): {kind}",
            partial(reading, long, 300, rate, channels, 1, 12),
        )
        yield (
            f"audio, 1,000 clips of 3 s: {kind}",
            partial(reading, short, 3, rate, channels, CLIPS, 1000 / CLIPS),
        )
    for name, form in LABEL_FORMATS.items():
        if name not in ("resolve", "premiere"):  # which need the recording, and are not read back
            path = folder / f"labels{form.suffix}"
            yield f"{LABELS:,} labels: {name}", partial(labels, path, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--only", default="", help="run just the cases with this in their name")
    args = parser.parse_args()
    model = str(Path(args.model).resolve()) if Path(args.model).is_file() else args.model
    with tempfile.TemporaryDirectory() as folder:
        for name, measure in cases(Path(folder), model):
            if args.only in name:
                print(f"{name:<52} {measure()}", flush=True)


if __name__ == "__main__":
    main()
