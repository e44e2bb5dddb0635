"""`detect` and `stream` with the default model, on voices that it was not trained on."""

import csv
from pathlib import Path

import numpy as np
import pytest

import laughtorch
from laughtorch.io.media import Media
from laughtorch.metrics.evaluation import evaluate
from laughtorch.timeline import Segment
from tests.toy import RATE, save


@pytest.fixture(scope="module")
def sounds(data):
    """The sounding parts of dev clips of a label, in the table's order, at one level."""
    with (data / "sounds/clips.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "dev"]

    def load(label, shortest, count):
        long = [
            r
            for r in rows
            if r["label"] == label and float(r["end"]) - float(r["start"]) >= shortest
        ]
        for row in long[:: len(long) // count][:count]:
            start, end = (round(float(row[edge]) * RATE) for edge in ("start", "end"))
            clip = Media(data / "sounds" / row["path"]).read()[0, start:end]
            yield clip * (0.05 / clip.std())

    return load


@pytest.fixture(scope="module")
def talk(sounds):
    """Eight speakers and eight laughs in turn, over a room's hiss: the audio and the laughs."""
    pieces, laughs, pause = [], [], np.zeros(RATE // 2)
    for speech, laugh in zip(sounds("speech", 2, 8), sounds("laughter", 1, 8), strict=True):
        pieces += [pause, speech[: 3 * RATE], pause]
        start = sum(map(len, pieces)) / RATE
        laughs.append(Segment(start, start + len(laugh) / RATE, "laughter"))
        pieces.append(laugh)
    audio = np.concatenate([*pieces, pause, pause])
    return (audio + np.random.default_rng(0).normal(0, 0.001, len(audio))).astype("f4"), laughs


def found(ran):
    assert ran.status == 0
    return [Segment(float(row["start"]), float(row["end"]), row["label"]) for row in ran.rows]


def agreement(first, second):
    return evaluate([first], [second], [[(0, 100)]], replicates=0).figures["f1"]


def at_rate(audio, rate):
    size = round(len(audio) * rate / RATE)
    return np.fft.irfft(np.fft.rfft(audio), size) * (rate / RATE)


def with_beep(audio):
    beep = np.zeros_like(audio)
    beep[: RATE // 4] = 0.95 * np.sin(np.arange(RATE // 4) * 2000 * np.pi / RATE)
    return audio + beep


# Each with the least F1 that it may have against the original's laughs.
SAME_SOUND = {
    "44100.flac": (lambda path, x: save(path, at_rate(x, 44_100), 44_100), 0.98),
    "48000.wav": (lambda path, x: save(path, at_rate(x, 48_000), 48_000, 24), 0.98),
    "8000.wav": (lambda path, x: save(path, at_rate(x, 8_000), 8_000), 0.85),
    "lossy.mp3": (save, 0.95),
    "lossy.m4a": (save, 0.95),
    "lossy.opus": (save, 0.95),
    "quiet.wav": (lambda path, x: save(path, x * 10 ** (-30 / 20)), 0.95),
    "offset.wav": (lambda path, x: save(path, x + 0.2), 0.98),
    "beep.wav": (lambda path, x: save(path, with_beep(x)), 0.98),
    "antiphase.wav": (lambda path, x: save(path, np.stack([x, -x])), 0.99),
    "sixteen.wav": (lambda path, x: save(path, np.outer(np.arange(16) == 9, x)), 0.99),
}


@pytest.fixture(scope="module")
def original(talk):
    return laughtorch.detect(talk[0], RATE)


def test_the_laughs_are_found(talk, original):
    assert agreement(talk[1], original) > 0.85


@pytest.mark.parametrize("name", SAME_SOUND)
def test_the_same_sound_gives_the_same_laughs(command, talk, original, name):
    write, least = SAME_SOUND[name]
    assert agreement(original, found(command("detect", write(Path(name), talk[0])))) >= least


def test_a_laugh_counts_under_louder_talk_on_another_track(command, sounds, talk, original):
    louder = np.resize(np.concatenate(list(sounds("speech", 3, 6))), len(talk[0]))
    save(Path("a.wav"), np.stack([louder, talk[0] / 10]))
    assert agreement(original, found(command("detect", "a.wav"))) > 0.95


def test_a_laugh_of_800_ms_alone_in_a_file_is_found(command, sounds):
    for label in ("laughter", "speech"):
        for number, clip in enumerate(sounds(label, 0.8, 20)):
            save(Path(f"{label}/{number}.wav"), clip[: round(0.8 * RATE)])
    laughing, speaking = (
        sum(row["count"] != "0" for row in command("detect", label, "--summary").rows)
        for label in ("laughter", "speech")
    )
    assert laughing >= 18 and speaking <= 1


def test_nothing_and_steady_sounds_are_no_laughs(command):
    save(Path("tiny.wav"), np.full(160, 0.5))
    save(Path("silence.wav"), np.zeros(5 * RATE))
    save(Path("offset.wav"), np.full(5 * RATE, 0.2))
    save(Path("hiss.wav"), np.random.default_rng(0).normal(0, 0.01, 5 * RATE))
    save(Path("beep.wav"), with_beep(np.zeros(5 * RATE)))
    assert found(command("detect", ".")) == []


def test_the_stream_is_nearly_as_good_as_offline(talk, original):
    stream = laughtorch.Stream(RATE)
    online = stream.push(talk[0]) + stream.finish()
    assert stream.delay <= 1.5
    assert agreement(talk[1], online) >= agreement(talk[1], original) - 0.03
