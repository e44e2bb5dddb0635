"""Mix the dev clips into hard single-microphone recordings, for choosing between models.

    python benchmarks/render_harsh.py $LAUGHTORCH_DATA/sounds OUT

writes one-minute OUT/<condition>-<n>.wav files with their labels beside them. Four people talk
over each other, and laughs are long, shared and overlapped. Voices are changed by Praat and audio
is passed through real codecs, so nothing here is shared with the code that mixes training scenes.
"""

import argparse
import csv
import io
import warnings
from functools import cache
from pathlib import Path

import av
import numpy as np
import parselmouth
from parselmouth.praat import call, run
from render_meetings import RATE, colouring, filtered, gain, read_clip, write_channel

from laughtorch.io.media import Media

LENGTH = 60 * RATE
TAKES = 8
CONDITIONS = ("far", "telephone", "music", "breathy", "voices")
CODECS = [("libopus", "ogg", 6000), ("libmp3lame", "mp3", 8000), ("pcm_alaw", "wav", 64000)]


def whispered(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise through the sound's own linear-prediction filter."""
    filter_ = call(parselmouth.Sound(samples, RATE), "To LPC (burg)", 18, 0.025, 0.005, 50)
    source = parselmouth.Sound(rng.normal(size=len(samples)), RATE)
    return call([filter_, source], "Filter", True).values[0]


def another_voice(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    formants, pitch, spread = rng.uniform(0.85, 1.15), rng.uniform(90, 330), rng.uniform(0.4, 1)
    sound = parselmouth.Sound(np.pad(samples, 800), RATE)
    return call(
        sound, "Change gender", 75, 700, formants, pitch, spread, rng.uniform(0.7, 1.4)
    ).values[0]


def through_codec(samples: np.ndarray, codec: str, container: str, bit_rate: int) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", format=container) as out:
        stream = out.add_stream(codec, rate=8000, layout="mono")
        stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), format="flt", layout="mono")
        frame.sample_rate = RATE
        out.mux(stream.encode(frame) + stream.encode(None))
    resampler = av.AudioResampler("flt", rate=RATE)
    with av.open(io.BytesIO(file.getvalue())) as coded:
        frames = [out for frame in coded.decode(audio=0) for out in resampler.resample(frame)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return np.pad(decoded, (0, len(samples)))[: len(samples)]


class Studio:
    def __init__(self, root: Path) -> None:
        with (root / "clips.csv").open(encoding="utf-8", newline="") as table:
            self.clips = [clip for clip in csv.DictReader(table) if clip["split"] == "dev"]
        self.read = cache(lambda index: read_clip(root, self.clips[index]))
        self.rooms = sorted((root / "rooms").glob("*.flac"))
        self.rng = np.random.default_rng(0)

    def pick(self, **wanted: str) -> np.ndarray:
        matching = [i for i, clip in enumerate(self.clips) if wanted.items() <= clip.items()]
        return self.read(self.rng.choice(matching))

    def utter(self, label: str, condition: str) -> np.ndarray:
        rng = self.rng
        count = rng.choice([1, 1, 2, 3]) if label == "laughter" else 1
        parts = [self.pick(label=label)[: int(rng.uniform(1, 5) * RATE)] for _ in range(count)]
        samples = np.concatenate(parts).astype(float)
        if condition == "breathy" and rng.random() < 0.6:
            samples = whispered(samples, rng)
        if condition == "voices":
            samples = another_voice(samples, rng)
        return samples / samples.std()

    def record(self, condition: str, out: Path) -> None:
        rng, labels, at = self.rng, [], 0
        seats = np.zeros((4, LENGTH + 30 * RATE))
        while at < LENGTH:
            label = rng.choice(["speech", "other", "laughter"], p=[0.6, 0.22, 0.18])
            talkers = rng.choice([1, 1, 2, 4] if label == "laughter" else [1, 1, 1, 2])
            for order, seat in enumerate(rng.permutation(4)[:talkers]):
                start = at + int(order * rng.uniform(0, 0.4) * RATE)
                samples = self.utter(label, condition) * gain(
                    rng.normal(-3 * (label != "speech"), 4)
                )
                seats[seat, start : start + len(samples)] += samples
                if start < LENGTH:
                    labels.append((start / RATE, min(start + len(samples), LENGTH) / RATE, label))
            at += int(len(samples) * rng.uniform(0.3, 1.4))
        heard = np.zeros(LENGTH)
        for seat in seats[:, :LENGTH]:
            if condition == "far":
                room = Media(self.rooms[rng.integers(len(self.rooms))]).read()[0][: RATE // 2]
                seat = filtered(seat, room / np.linalg.norm(room))
            heard += filtered(seat, colouring(rng, tilt=rng.uniform(-2, 2), ripple=4))
        heard /= heard.std()
        backdrop = {"music": "music", "far": "ambience"}.get(condition)
        if backdrop:
            bed = np.concatenate([self.pick(kind=backdrop) for _ in range(12)])
            heard += np.resize(bed, LENGTH) * gain(rng.uniform(-18, -6))
        noise = filtered(rng.normal(size=LENGTH), colouring(rng, tilt=-3, ripple=4))
        heard = (heard + noise * gain(rng.uniform(-35, -15))) * gain(-28)
        if condition == "telephone":
            heard = through_codec(heard, *CODECS[rng.integers(len(CODECS))])
        write_channel(out, heard, sorted(labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", type=Path, help="the folder with clips.csv and rooms/")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", parselmouth.PraatWarning)  # some clips have no voiced part
    run("random_initializeWithSeedUnsafelyButPredictably(1)")
    studio = Studio(args.sounds)
    for condition in CONDITIONS:
        for take in range(TAKES):
            studio.record(condition, args.out / f"{condition}-{take}")


if __name__ == "__main__":
    main()
