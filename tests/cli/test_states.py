"""`detect --states`, against the decoder's own path and as Praat and pympi read it."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import parselmouth
import pytest
import torch
from parselmouth.praat import call
from pympi.Elan import Eaf

from laughtorch import Detector
from laughtorch.formats.labels import read_labels
from laughtorch.io.media import Media
from tests.toy import HOP, save, scene, spans

STORED = Path(__file__).parents[1] / "stored"


def praat_tiers(path):
    grid = parselmouth.read(str(path))
    queries = "start time", "end time", "label"
    return {
        call(grid, "Get tier name", tier): [
            tuple(call(grid, f"Get {what} of interval", tier, index + 1) for what in queries)
            for index in range(call(grid, "Get number of intervals", tier))
        ]
        for tier in range(1, call(grid, "Get number of tiers") + 1)
    }


def elan_tiers(path):
    document = Eaf(str(path))
    tiers = {name: document.get_annotation_data_for_tier(name) for name in document.tiers}
    return {n: sorted((a / 1000, b / 1000, text) for a, b, text in t) for n, t in tiers.items()}


def best_path(model, samples):
    """The runs of the decoder's states, found without the engine."""
    detector, at, found = Detector.load(model), 0, []
    with torch.no_grad():
        path = detector.decoder(*detector(torch.from_numpy(samples)[None]))[0].tolist()
    for state, frames in groupby(path):
        start, at = at, min(at + len(list(frames)) * detector.hop, len(samples))
        found.append(
            (round(start / 16000, 3), round(at / 16000, 3), detector.decoder.states[state])
        )
    return found


@pytest.mark.parametrize("name", ["hmm_subunit", "tcn"])
def test_states_are_a_tier_of_their_own(command, name):
    model, sound = STORED / f"{name}.safetensors", Media(STORED / "meeting.wav").read()[0]
    line = "detect", save(Path("a.wav"), sound), "--model", model
    expected = best_path(model, sound)
    assert len({label for *_, label in expected}) > (3 if name == "hmm_subunit" else 0)
    for suffix, read in (("TextGrid", praat_tiers), ("eaf", elan_tiers)):
        assert command(*line, "--states", "-o", f"with.{suffix}").status == 0
        command(*line, "-o", f"without.{suffix}")
        assert read(f"with.{suffix}") == read(f"without.{suffix}") | {"states": expected}
        assert read_labels(f"with.{suffix}") == read_labels(f"without.{suffix}")
    rows = command(*line, "--states").rows
    assert [(float(row["start"]), float(row["end"]), row["label"]) for row in rows] == expected
    (found,) = json.loads(command(*line, "--states", "--format", "json").out)
    assert [(s["start"], s["end"], s["label"]) for s in found["states"]] == expected


def test_channels_have_a_tier_each_or_the_states_of_the_one_that_decides(detect):
    save(Path("a.wav"), np.stack([scene(4, [(1, 2)]), np.zeros(64000), scene(4, [(3, 3.5)], 1)]))
    detect("a.wav", "--states", "--channels", "each", "-o", "a.TextGrid")
    tiers = praat_tiers("a.TextGrid")
    assert list(tiers) == [f"{n}, channel {c}" for c in range(3) for n in ("laughter", "states")]
    assert tiers["states, channel 1"] == [(0, 4, "silence")]
    rows = detect("a.wav", "--states").rows
    assert [row["label"] for row in rows] == ["speech", "laughter"] * 2 + ["speech"]
    assert spans(rows[1::2]) == pytest.approx([1, 2, 3, 3.5], abs=1.5 * HOP)


@pytest.mark.parametrize("other", ["--summary", "--all-segments"])
def test_states_are_never_silently_left_out(detect, other):
    ran = detect(save(Path("a.wav"), scene(1)), "--states", other)
    assert ran.status == 1 and "--states: " in ran.err
