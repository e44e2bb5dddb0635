"""How right `detect --describe` is: its figures in docs/accuracy.md.

    python benchmarks/describing.py MEETINGS/crosstalk/dev [--model NAME] [--only CHECK]

Everything goes through the command. Pulses are counted in synthetic laughs. The other two checks
use the mixed meetings of render_meetings.py, whose laughs are real and whose labels are exact.
"""

import argparse
import json
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import parselmouth
from parselmouth.praat import call
from render_meetings import RATE, filtered, gain, room
from scipy.signal import lfilter

from laughtorch import cli
from laughtorch.formats.labels import read_labels
from laughtorch.io.muxing import write_audio
from laughtorch.timeline import Segment, join

LAUGHS = 300


def described(*words: object) -> dict[str, list[dict]]:
    """Each file's laughs, from `detect --describe` with these further arguments."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "laughs.json")
        if cli.main(["detect", *map(str, words), "--describe", "-o", str(output)]):
            raise SystemExit(1)
        return {found["file"]: found["segments"] for found in json.loads(output.read_text())}


def synthetic_laugh(rng: np.random.Generator) -> tuple[np.ndarray, int, float]:
    """A laugh of unit RMS, its number of pulses, and their rate.

    It has 2 to 12 uneven pulses, 3.5 to 7.5 a second, that fade by up to 2 dB each, with breath
    between them. A quarter of the laughs have no voice; the others start at 120 to 600 Hz and fall.
    """
    count, period = int(rng.integers(2, 13)), 1 / rng.uniform(3.5, 7.5)
    centres = period * (0.5 + np.cumsum([0, *rng.uniform(0.85, 1.15, count - 1)]))
    time = np.arange(round((centres[-1] + period / 2) * RATE)) / RATE
    levels = gain(-rng.uniform(0, 2) * np.arange(count) + rng.normal(0, 2, count))
    width = period * rng.uniform(0.4, 0.8)
    bumps = np.cos(np.pi * ((time - centres[:, None]) / width).clip(-0.5, 0.5))
    cycles = np.cumsum(rng.uniform(120, 600) * (1 - 0.25 * time / time[-1])) / RATE
    voiced = rng.random() < 0.75
    source = np.diff(np.floor(cycles), prepend=0) if voiced else rng.normal(size=len(time))
    breath = rng.normal(size=len(time))
    for formant in (rng.uniform(550, 900), rng.uniform(1100, 1700)):
        poles = [1, -2 * 0.97 * np.cos(2 * np.pi * formant / RATE), 0.97**2]
        source, breath = (lfilter([1, -1], poles, sound) for sound in (source, breath))
    breath *= np.interp(time, centres, levels) * gain(rng.uniform(-25, -10)) / breath.std()
    laugh = levels @ bumps * source / source.std() + breath
    return laugh / laugh.std(), count, (count - 1) / (centres[-1] - centres[0])


def check_pulses(seed: int) -> None:
    rng = np.random.default_rng(seed)
    laughs, counts, rates = zip(*(synthetic_laugh(rng) for _ in range(LAUGHS)), strict=True)
    print(f"| {LAUGHS} synthetic laughs | exact count | within one | median error of the rate |")
    for name, noise, echo in (("clean", -40, 0), ("in noise", -10, 0), ("in a room", -30, 1)):
        track = np.zeros(5 * RATE * LAUGHS)
        for n, laugh in enumerate(laughs):
            heard = filtered(laugh, room(rng)) if echo else laugh
            track[5 * RATE * n :][: len(laugh)] = heard / heard.std()
        track += gain(noise) * rng.normal(size=len(track))
        with TemporaryDirectory() as folder:
            write_audio(path := Path(folder, "a.wav"), [0.03 * track[None]], RATE, 16)
            rows = (f"{5 * n}\t{5 * n + len(laugh) / RATE}\n" for n, laugh in enumerate(laughs))
            path.with_suffix(".txt").write_text("".join(rows))
            (found,) = described(path, "--labels").values()
        wrong = np.abs([laugh["pulses"] for laugh in found] - np.array(counts))
        error = np.abs([laugh["pulse_rate"] or 0 for laugh in found] / np.array(rates) - 1)
        shares = f"{np.mean(wrong == 0):.0%} | {np.mean(wrong <= 1):.0%} | {np.median(error):.1%}"
        print(f"| {name} | {shares} |")


def laughs_of(path: Path) -> list[Segment]:
    """The true laughs of the recording at `path`; those that touch are one."""
    return join(s for s in read_labels(path.with_suffix(".csv")) if s.label == "laughter")


def by_praat(path: Path) -> list[tuple[float, ...]]:
    """For each laugh at `path`, by Praat's own commands: its level, and voicing and F0 two ways.

    Those are of the laugh extracted, and of the laugh in the pitch of the whole recording.
    """
    sound, labels, rows = parselmouth.Sound(str(path)), read_labels(path.with_suffix(".csv")), []
    intensity, whole = call(sound, "To Intensity", 100, 0), call(sound, "To Pitch", 0.01, 75, 1000)
    voiced = whole.selected_array["frequency"] > 0

    def level(segments: list) -> float:
        means = np.array([call(intensity, "Get mean", *s.interval, "energy") for s in segments])
        return 10 * np.log10(np.average(10 ** (means / 10), weights=[s.duration for s in segments]))

    for laugh in laughs_of(path):
        speech = [s for s in labels if s.label == "speech"]
        speech.sort(key=lambda s: max(s.start - laugh.end, laugh.start - s.end))
        speech = speech[: 1 + np.searchsorted(np.cumsum([s.duration for s in speech]), 7)]
        pitch = call(sound.extract_part(*laugh.interval), "To Pitch", 0.01, 75, 1000)
        rows.append(
            (
                level([laugh]) - level(speech) if speech else np.nan,
                call(pitch, "Count voiced frames") / call(pitch, "Get number of frames"),
                call(pitch, "Get mean", 0, 0, "Hertz"),
                voiced[(whole.xs() > laugh.start) & (whole.xs() < laugh.end)].mean(),
                call(whole, "Get mean", *laugh.interval, "Hertz"),
            )
        )
    return rows


def check_acoustics(meetings: Path) -> None:
    def column(found: dict[str, list[dict]], name: str) -> np.ndarray:
        return np.array([laugh[name] for laughs in found.values() for laugh in laughs], float)

    found = described(meetings, "--labels")
    with TemporaryDirectory() as folder:
        rows = (f"{file},{s['start']},{s['end']}\n" for file in found for s in found[file])
        (table := Path(folder, "laughs.csv")).write_text("file,start,end\n" + "".join(rows))
        bare = described(meetings, "--labels", table)
    level, voiced, f0, *in_whole = np.transpose([row for f in found for row in by_praat(Path(f))])
    print("| against Praat | laughs | median difference | 90% are within |")
    for name, difference in {
        "level, dB: speech labelled": column(found, "level_db") - level,
        "level, dB: only laughs labelled": column(bare, "level_db") - level,
        "voiced: extracted": column(found, "voiced") - voiced,
        "voiced: whole recording": column(found, "voiced") - in_whole[0],
        "F0, %: extracted": 100 * (column(found, "f0_hz") / f0 - 1),
        "F0, %: whole recording": 100 * (column(found, "f0_hz") / in_whole[1] - 1),
    }.items():
        sizes = np.abs(difference[~np.isnan(difference)])
        print(f"| {name} | {len(sizes)} | {np.median(sizes):.3f} | {np.quantile(sizes, 0.9):.3f} |")


def check_shared(meetings: Path, model: str) -> None:
    """A true laugh is judged by the reported one on its microphone that overlaps it most."""
    found, tally = described(meetings, "--meeting", "--model", model), Counter[str]()

    def overlap(laugh: dict, other: dict) -> float:
        return min(laugh["end"], other["end"]) - max(laugh["start"], other["start"])

    for folder in {Path(file).parent for file in found}:
        true = [
            {"start": s.start, "end": s.end, "file": file, "group": {(s.start, Path(file).stem)}}
            for file in found
            if Path(file).parent == folder
            for s in laughs_of(Path(file))
        ]
        for first, second in combinations(true, 2):
            if overlap(first, second) > 0:
                group = first["group"] | second["group"]
                for laugh in true:
                    laugh["group"] = group if laugh["group"] <= group else laugh["group"]
        for laugh in true:
            kind = "shared" if len({name for _, name in laugh["group"]}) > 1 else "solo"
            reported = max(found[laugh["file"]], key=lambda r: overlap(r, laugh), default=None)
            tally[f"{kind}: all"] += 1
            if reported and overlap(reported, laugh) > 0:
                reported["true"] = True
                tally[f"{kind}: found"] += 1
                tally[f"{kind}: called shared"] += bool(reported["shared_with"])
                if kind == "shared":
                    tally["shared: right beginner"] += (
                        reported["begun_by"] == min(laugh["group"])[1]
                    )
    false = [laugh for laughs in found.values() for laugh in laughs if "true" not in laugh]
    tally["false: found"] = len(false)
    tally["false: called shared"] = sum(bool(laugh["shared_with"]) for laugh in false)
    print(*(f"{name} {count}" for name, count in sorted(tally.items())), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("meetings", type=Path)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--only", choices=("pulses", "praat", "shared"))
    parser.add_argument("--seed", type=int, default=0, help="of the synthetic laughs")
    args = parser.parse_args()
    if args.only in (None, "pulses"):
        check_pulses(args.seed)
    if args.only in (None, "praat"):
        check_acoustics(args.meetings)
    if args.only in (None, "shared"):
        check_shared(args.meetings, args.model)


if __name__ == "__main__":
    main()
