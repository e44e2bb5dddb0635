"""Time and memory of the commands from start to exit, and the stream's F1 against offline.

    python benchmarks/commands.py MEETINGS [--model FILE|NAME] [--only PART ...]

MEETINGS is the `dev` folder of the mixed meetings (see render_meetings.py). Every input is made of
its audio, in a temporary folder that needs about 2 GB. Runs on Linux and macOS.
"""

import argparse
import compileall
import csv
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, cycle, groupby, islice
from pathlib import Path

import numpy as np

import laughtorch
from laughtorch.io.media import Media
from laughtorch.io.muxing import write_audio
from laughtorch.io.paths import find_files
from laughtorch.timeline import SAMPLE_RATE

IMPORT_TORCH = ["-c", "import torch"]
# A child's peak memory starts from its parent's, so a small process starts the measured one.
MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)
wall = time.perf_counter() - started
print(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU), {self.megabytes:.0f} MB"


def measure(words: list[object], stdin: Path | str = os.devnull) -> Cost:
    line = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, words)]
    with Path(stdin).open("rb") as source:
        ran = subprocess.run(line, stdin=source, capture_output=True, text=True, check=True)
    wall, cpu, peak = map(float, ran.stderr.split())
    return Cost(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, ran.stdout)


@dataclass(frozen=True)
class Bench:
    meetings: Path
    model: str
    folder: Path

    def command(self, name: str, *words: object) -> list[object]:
        return ["-m", "laughtorch", name, "--model", self.model, *words]

    def minutes(self) -> Iterator[np.ndarray]:
        """The meetings' whole minutes, over and over."""
        size = 60 * SAMPLE_RATE
        for audio in (Media(path).read() for path in cycle(find_files(self.meetings))):
            yield from (audio[:, end - size : end] for end in range(size, audio.shape[1], size))

    def recording(self, name: str, minutes: int) -> Path:
        write_audio(self.folder / name, islice(self.minutes(), minutes), SAMPLE_RATE)
        return self.folder / name

    def start(self) -> None:
        """The median of five runs each, taken in turn."""
        lines = {"import torch": IMPORT_TORCH, "--help": ["-m", "laughtorch", "--help"]}
        for name in ("ten.wav", "ten.mp3"):
            write_audio(self.folder / name, [next(self.minutes())[:, :160_000]], SAMPLE_RATE)
            lines[f"detect {name} (10 s)"] = self.command("detect", self.folder / name)
        rounds = [[measure(line) for line in lines.values()] for _ in range(5)]
        walls, cpus = (
            [
                statistics.median(getattr(c, clock) for c in runs)
                for runs in zip(*rounds, strict=True)
            ]
            for clock in ("wall", "cpu")
        )
        for name, wall, cpu in zip(lines, walls, cpus, strict=True):
            print(f"{name}: {wall:.2f} s, {wall / walls[0]:.2f} × (CPU {cpu / cpus[0]:.2f} ×)")

    def hours(self) -> None:
        """One hour and ten. Both end with the same minutes, whose laughs must keep their times."""
        floor, costs, endings = measure(IMPORT_TORCH), [], []
        ending = list(islice(self.minutes(), 8))
        for hours in (1, 10):
            path = self.folder / "long.wav"
            write_audio(path, chain(islice(self.minutes(), 60 * hours - 8), ending), SAMPLE_RATE)
            costs.append(cost := measure(self.command("detect", path)))
            starts = (float(row["start"]) for row in csv.DictReader(io.StringIO(cost.output)))
            endings.append([t - hours * 3600 for t in starts if t > hours * 3600 - 420])
            print(f"{hours} h: {cost}, {cost.megabytes - floor.megabytes:.0f} MB over import torch")
            path.unlink()
        print(f"10 h take {costs[1].wall / costs[0].wall:.1f} × the time of 1 h")
        drift = np.abs(np.subtract(*endings)).max()
        print(f"the last {len(endings[0])} laughs lie within {1000 * drift:.0f} ms in both")

    def formats(self) -> None:
        """Ten minutes as people have them: 48 kHz stereo, and 16 microphones in one file."""
        minutes = list(islice(self.minutes(), 25))
        for name, channels, rate in (("stereo.m4a", 2, 48_000), ("sixteen.wav", 16, SAMPLE_RATE)):
            blocks = (np.concatenate(minutes[at : at + channels]) for at in range(10))
            repeated = (block.repeat(rate // SAMPLE_RATE, axis=1) for block in blocks)
            write_audio(self.folder / name, repeated, rate)
            print(f"10 min of {name}: {measure(self.command('detect', self.folder / name))}")

    def channels(self) -> None:
        """The meetings as they are."""
        files = len(find_files(self.meetings))
        for words in (["detect"], ["detect", "--meeting"], ["evaluate"]):
            print(
                f"{' '.join(words)}, {files} files: {measure(self.command(*words, self.meetings))}"
            )

    def clips(self) -> None:
        """5,000 clips of 1 to 5 s."""
        random, folder = np.random.default_rng(0), self.folder / "clips"
        pieces = (piece for minute in self.minutes() for piece in np.split(minute, 12, axis=1))
        for number, piece in enumerate(islice(pieces, 5000)):
            clip = piece[:, : random.integers(SAMPLE_RATE, 5 * SAMPLE_RATE)]
            for suffix in ("wav", "flac"):
                write_audio(folder / suffix / f"{number}.{suffix}", [clip], SAMPLE_RATE)
        for suffix in ("wav", "flac"):
            line = self.command(
                "detect", folder / suffix, "--summary", "-o", folder / f"{suffix}.csv"
            )
            print(f"5,000 {suffix} clips: {measure(line)}")

    def listed(self, rows: Iterable[dict]) -> list[object]:
        """The command for a manifest of `rows`."""
        with (self.folder / "rows.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        output = "-o", self.folder / "out.jsonl", "--overwrite"
        return self.command("detect", "--manifest", file.name, *output)

    def manifest(self) -> None:
        """10,000 clips of 3 s as a folder and as a manifest, twice each and in turn."""
        pieces = (piece for minute in self.minutes() for piece in np.split(minute, 20, axis=1))
        names = [f"clips/{number:05}.wav" for number in range(10_000)]
        for name, piece in zip(names, pieces, strict=False):
            write_audio(self.folder / name, [piece], SAMPLE_RATE)
        output = "-o", self.folder / "out.csv", "--overwrite"
        lines = {
            "a folder": self.command("detect", self.folder / "clips", *output),
            "a manifest": self.listed({"audio_filepath": name, "duration": 3.0} for name in names),
        }
        for kind, line in [*lines.items()] * 2:
            print(f"10,000 clips as {kind}: {measure(line)}")

    def excerpts(self) -> None:
        """An hour as one file, as 1,200 shuffled rows of 3 s, and as its last row alone."""
        offsets = (3.0 * np.random.default_rng(0).permutation(1200)).tolist()
        for name in ("hour.flac", "hour.mp3", "hour.webm"):
            print(f"{name}: {measure(self.command('detect', self.recording(name, 60)))}")
            for chosen in (offsets, [max(offsets)]):
                line = self.listed({"path": name, "offset": at, "duration": 3} for at in chosen)
                print(f"{len(chosen):,} of its excerpts: {measure(line)}")

    def rows(self) -> None:
        """Memory by a manifest's length. Its rows are 0.1 s long, to keep this to minutes."""
        self.recording("minute.wav", 1)
        for count in (20_000, 1_000_000):
            rows = ({"path": "minute.wav", "offset": n % 59_000 / 1000} for n in range(count))
            line = self.listed(row | {"duration": 0.1} for row in rows)
            print(f"{count:,} rows: {measure(line)}")

    def stream(self) -> None:
        """The cost of a stream by its length, and its F1 on the meetings."""
        from laughtorch.corpora.folder import read_folder
        from laughtorch.metrics.evaluation import evaluate

        for minutes in (2, 12):
            cost = measure(self.command("stream"), self.recording("live.wav", minutes))
            print(f"stream, {minutes} min: {cost}")
        detector, recordings = laughtorch.Detector.load(self.model), read_folder(self.meetings)
        offline, online = [], []
        for _, group in groupby(recordings, lambda recording: recording.duration):
            audio = np.stack([recording.read() for recording in group])
            stream = laughtorch.Stream(SAMPLE_RATE, len(audio), model=detector)
            live = stream.push(audio) + stream.finish()
            online += [[s for s in live if s.channel == channel] for channel in range(len(audio))]
            offline += [laughtorch.detect(row, SAMPLE_RATE, model=detector) for row in audio]
        references, scored = [r.labels for r in recordings], [[(0, r.duration)] for r in recordings]
        for name, found in (("offline", offline), (f"online, {stream.delay:.2f} s late", online)):
            print(
                f"F1 {name}: {evaluate(references, found, scored, replicates=0).figures['f1']:.3f}"
            )


def main() -> None:
    parts = ("start", "hours", "formats", "channels", "clips", "stream")
    parts += ("manifest", "excerpts", "rows")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("meetings", type=Path)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    compileall.compile_dir(Path(laughtorch.__file__).parent, quiet=1)
    print(
        f"{args.model}, {os.cpu_count()} CPUs, OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS')}"
    )
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            getattr(Bench(args.meetings, args.model, Path(folder)), part)()


if __name__ == "__main__":
    main()
