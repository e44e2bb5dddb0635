import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.toy import HOP, save, scene, spans

LAUGHS = [(1, 2), (5, 6)]


@pytest.fixture
def stream(command, toy_model, monkeypatch):
    def run(content, *words):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        ran = command("stream", "--model", toy_model, *words)
        return ran, [json.loads(line) for line in ran.out.splitlines()]

    return run


def test_raw_pcm_gives_the_laughs_of_detect(stream, detect):
    content = save(Path("a.wav"), scene(6, LAUGHS)).read_bytes()[-6 * 32_000 :]
    ran, laughs = stream(content)
    rows = detect("a.wav").rows
    assert ran.status == 0 and len(laughs) == 2 and spans(laughs) == spans(rows)
    scores = [float(row["score"]) for row in rows]
    assert [laugh["score"] for laugh in laughs] == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("header", [None, 16, 32])
def test_another_rate_and_interleaved_channels(stream, header):
    audio = np.stack([scene(6, rate=44_100), scene(6, LAUGHS, rate=44_100)])
    if header:
        ran, laughs = stream(save(Path("a.wav"), audio, 44_100, header).read_bytes() + b"LIST!")
    else:
        ran, laughs = stream(audio.T.tobytes(), "--rate=44100", "--channels=2", "--samples=f32le")
    assert ran.status == 0
    assert spans(laughs) == pytest.approx([1, 2, 5, 6], abs=1.5 * HOP)
    assert {laugh["channel"] for laugh in laughs} == {1}


def test_nothing_is_no_error(stream):
    ran, laughs = stream(b"")
    assert (ran.status, laughs) == (0, [])


@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        (b"fLaC" + bytes(100), [], "not PCM"),
        (b"RIFF" + bytes(100), [], "not a wav"),
        (bytes(101), [], "middle of a sample"),
        (np.full(9, np.nan, "<f4").tobytes(), ["--samples=f32le"], "NaN"),
        (bytes(100), ["--rate=44"], "not a sample rate"),
        (bytes(100), ["--channels=0"], "channels"),
    ],
)
def test_bad_input_is_named(stream, content, words, cause):
    ran, _ = stream(content, *words)
    assert ran.status == 1 and cause in ran.err
