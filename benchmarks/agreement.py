"""How far a model gives the same answer after changes that nobody hears. It needs no labels.

    python benchmarks/agreement.py $LAUGHTORCH_DATA [--model MODEL] [--also RECORDING...]

Agreement is the F1, by time, of the laughter in the changed copy against that in the original. It
is measured on real talk and real clips, and on mixed shows, where sizes are compared too.
"""

import argparse
import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from highlights import PAUSE, clips

import laughtorch
from laughtorch.analysis.highlights import Show
from laughtorch.analysis.level import mixed_power
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.io.muxing import write_audio
from laughtorch.timeline import SAMPLE_RATE, coverage, crop, laughter_in, to_samples

DELAY = 0.016  # seconds, which is half a frame
CHANGES = ("delay", "mono", ".opus", ".m4a")


def changed(sound, change):
    """Return (channels, samples) `sound` after one of `CHANGES`."""
    if change == "delay":
        return np.pad(sound, ((0, 0), (to_samples(DELAY), 0)))
    if change == "mono":
        return sound.mean(axis=0, keepdims=True)
    with tempfile.TemporaryDirectory() as folder:
        write_audio(path := Path(folder, f"copy{change}"), [sound], SAMPLE_RATE)
        return Media(path).read()


def mixed_show(data, rng):
    """Read speech, and real audiences in stereo that begin under its last words."""
    speech = list(clips(data / "sounds/clips.csv", "speech"))
    with (data / "field/clips.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "crowd"]
    show, at = np.zeros((2, to_samples(900)), np.float32), 0
    for row in rows:
        for index in rng.integers(len(speech), size=2):
            show[:, at : at + len(speech[index])] += speech[index]
            at += len(speech[index]) + len(PAUSE)
        crowd = downmix(Media(data / "field" / row["path"]).read())
        crowd = crowd / crowd.std() * 10 ** (rng.uniform(-10, 5) / 20)
        at -= to_samples(rng.uniform(0.3, 0.8))
        for side, lag in zip(show, (0, to_samples(0.02)), strict=True):  # microphones 7 m apart
            side[at + lag : at + lag + len(crowd)] += crowd
        at += round(len(crowd) * rng.uniform(0.7, 1.0))
    return 0.03 * (show[:, :at] + 0.02 * rng.standard_normal((2, at), np.float32))


def detected(sounds, model, change=None):
    """Yield each sound as it is after `change`, with its detection on the original's clock."""
    sounds = [changed(sound, change) if change else sound for sound in sounds]
    found = laughtorch.detect_files(sounds, sample_rate=SAMPLE_RATE, model=model)
    for sound, detection in zip(sounds, found, strict=True):
        start = to_samples(DELAY) if change == "delay" else 0
        segments = crop(detection.segments, start / SAMPLE_RATE, detection.duration)
        yield sound[:, start:], replace(detection, segments=segments)


def agreement(originals, copies):
    shared = total = 0.0
    for (_, original), (_, copy) in zip(originals, copies, strict=True):
        shared += sum(coverage(original.laughs, laughter_in(copy.laughs)))
        total += sum(laugh.duration for laugh in original.laughs + copy.laughs)
    return 2 * shared / total


def size_change(original, copy):
    """Return the largest share by which one of the five biggest laughs has changed its size."""
    before, after = (
        Show.of(found, mixed_power(sound)).reactions for sound, found in (original, copy)
    )
    return max(
        abs(sum(r.size for r in after if r.start < end and start < r.end) / size - 1)
        for start, end, size in sorted(before, key=lambda r: r.size)[-5:]
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder with sounds/, more/ and field/")
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--also", nargs="+", type=Path, default=[], help="your own recordings")
    args = parser.parse_args()
    with (args.data / "field/clips.csv").open(encoding="utf-8") as file:
        laughs = [row["path"] for row in csv.DictReader(file) if row["label"] == "laughter"]
    files = {
        "talk": [*args.data.glob("more/conversation/*.opus"), *args.data.glob("field/m*/*.opus")],
        "clips of laughs": [args.data / "field" / path for path in laughs],
        "your own": args.also,
    }
    sets = {name: [Media(path).read() for path in paths] for name, paths in files.items() if paths}
    sets["mixed shows"] = [mixed_show(args.data, np.random.default_rng(seed)) for seed in range(4)]
    model = laughtorch.Detector.load(args.model)
    print(f"| recordings | {' | '.join(CHANGES)} |")
    for name, sounds in sets.items():
        originals, stereo = list(detected(sounds, model)), any(len(s) > 1 for s in sounds)
        copies = [
            list(detected(sounds, model, c)) if stereo or c != "mono" else [] for c in CHANGES
        ]
        cells = (f"{agreement(originals, copy):.3f}" if copy else "–" for copy in copies)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    changes = [sorted(map(size_change, originals, copy)) for copy in copies]
    cells = (", ".join(f"{change:.0%}" for change in each) for each in changes)
    print(f"| each show: change in size | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
