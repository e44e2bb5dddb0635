"""A model file that is damaged, foreign or hostile is refused in one line, and runs nothing."""

import copy
import json
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.features.normalise import Normalise
from laughtorch.formats.model_file import MAX_BYTES, read_model, write_model
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import REGISTRY, Link
from laughtorch.models.fusion import Fusion
from tests.signals import babble

GMM = Path(__file__).with_name("stored") / "gmm_plp.safetensors"
SUBUNITS = GMM.with_stem("hmm_subunit")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.safetensors"


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Detector.load(path)
    line = str(refusal.value)
    assert line.startswith(f"{path}: ") and "\n" not in line and len(line) < len(str(path)) + 300


def with_header(path, header, dtype=torch.float32):
    tensors = {name: t.to(dtype) for name, t in safetensors.torch.load_file(GMM).items()}
    safetensors.torch.save_file(tensors, path, header and {"laughtorch": header})


def settings_of(description, link):
    """The settings of the first link of this name, to be changed in place."""
    if isinstance(description, dict) and description.get("link") == link:
        return description["settings"]
    inside = description.values() if isinstance(description, dict) else description
    found = (settings_of(item, link) for item in inside if isinstance(item, dict | list))
    return next((settings for settings in found if settings is not None), None)


@pytest.mark.parametrize("kept", [0, 7, 8, 300, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(GMM.read_bytes()[:kept])
    assert_refused(path, "cut short")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (None, "not a laughtorch model"),
        ("{", "not a laughtorch model"),
        ("[]", "not a laughtorch model"),
        ("[" * 100_000, "not a laughtorch model"),
        ("9" * 100_000, "not a laughtorch model"),
        ('{"format": 2}', "newer laughtorch"),
        ('{"format": 1, "kind": "story"}', "a story model, not a laughter model"),
        ('{"format": 1, "kind": "laughter", "model": 3}', "describes no link"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_foreign_or_newer_file(path, header, cause):
    with_header(path, header)
    assert_refused(path, cause)


def test_an_oversized_file(path):
    path.write_bytes(GMM.read_bytes())
    os.truncate(path, MAX_BYTES + 1)
    assert_refused(path, "1 GiB limit")


def test_a_file_of_bfloat16(path):
    header = {"format": 1, "kind": "laughter", "model": read_model(GMM, "laughter")[0]}
    with_header(path, json.dumps(header), torch.bfloat16)
    assert_refused(path, "BF16 tensors; save them as float32")


def test_a_pickle_is_not_run(path, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Payload(), path)
    assert_refused(path, "not a laughtorch model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["payload", "payload.Payload", "os.mkdir"])
def test_a_link_name_imports_nothing(path, tmp_path, monkeypatch, name):
    (tmp_path / "payload.py").write_text("class Payload: ...")
    monkeypatch.syspath_prepend(tmp_path)
    write_model(path, "laughter", {"link": name, "settings": {"path": str(tmp_path / "ran")}}, {})
    assert_refused(path, "name its module in LAUGHTORCH_LINKS")
    assert "payload" not in sys.modules and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("model", "link", "change", "cause"),
    [
        (GMM, "DiagonalGMM", {"components": 10**12}, "not within"),
        (GMM, "DiagonalGMM", {"components": 800_000}, "far more weights"),
        (GMM, "DiagonalGMM", {"components": 5}, "size mismatch"),
        (GMM, "Viterbi", {"bonus": float("nan")}, "nan is not within"),
        (GMM, "Viterbi", {"penalty": "high"}, "must be numbers"),
        (GMM, "Viterbi", {"classes": ["a", "b", "c"]}, "classes must be laughter"),
        (GMM, "Viterbi", {"classes": ["laughter", 1, 2]}, "classes must be laughter"),
        (GMM, "Detector", {"doubts": [1] * 1000}, "1,000 doubts"),
        (GMM, "Detector", {"doubts": [1] * 100_000}, "10,000 settings"),
        (GMM, "Detector", {"doubts": [None]}, "must be numbers"),
        (GMM, "Detector", {"crosstalk": "none"}, "a Crosstalk"),
        (GMM, "Crosstalk", {"smoothing": 100_000}, "smoothing"),
        ("tcn", "TCN", {"width": 60_000}, "far more weights"),
        ("tcn", "TCN", {"blocks": [[100_000, 1]] * 8}, "TCN must look"),
        ("tcn", "MelContrast", {"memory": 1_000_000}, "MelContrast must look"),
        ("tcn", "MelContrast", {"ahead": -5}, "MelContrast must look"),
        ("tcn", "LogMel", {"hop": 0}, "hop"),
        ("tcn", "LogMel", {"hop": 2}, "hop"),
        ("tcn", "LogMel", {"window": 40_000, "bands": 2_000}, "bands|far more weights"),
        ("tcn", "LogMel", {"bands": 32}, "not a usable"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_odd_settings(path, model, link, change, cause):
    description, arrays = read_model(model, "laughter")
    settings_of(description, link).update(change)
    write_model(path, "laughter", description, arrays)
    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("emissions.means", np.nan, "'emissions.means' is not finite"),
        ("decoder.logits", np.inf, "'decoder.logits' is not finite"),
        ("features.links.1.spread", 0, "emissions give numbers that are not finite"),
        ("scorer.threshold", 2, "threshold from 0 to 1"),
        ("scorer.slope", -1, "slope above 0"),
    ],
)
def test_odd_weights(path, name, value, cause):
    description, arrays = read_model(GMM, "laughter")
    write_model(path, "laughter", description, arrays | {name: np.full_like(arrays[name], value)})
    assert_refused(path, cause)


@pytest.mark.parametrize("model", [SUBUNITS, "tcn"], ids=["hmm_subunit", "tcn"])
def test_any_one_change_of_settings_is_refused_or_detects(path, model):
    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    original, arrays = read_model(model, "laughter")
    audio = torch.stack([babble(16_000, seed) for seed in range(2)])
    odd = [None, True, 0, -1, 3, 0.5, -999_999, 999_999, "", "text", [], [[]], {}, {"a": 1}]
    draw, loaded = random.Random(0), 0
    for _ in range(150):
        description = copy.deepcopy(original)
        node, key = draw.choice(list(slots(description)))
        node[key] = draw.choice(odd)
        write_model(path, "laughter", description, arrays)
        try:
            detector = Detector.load(path)
        except InputError:
            continue
        loaded += 1
        for found in detector.segment(audio, meeting=True):
            assert found[-1].end == 1 and np.isfinite(found.score).all(), description
    assert 0 < loaded < 100


def test_loading_draws_no_random_numbers():
    before = torch.get_rng_state()
    Detector.load("tcn")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_link_of_the_users_cannot_take_the_name_of_one_of_ours():
    with pytest.raises(InputError, match="Viterbi: laughtorch has a link of this name"):
        type("Viterbi", (Link,), {})
    assert REGISTRY["Viterbi"].__module__ == "laughtorch.hmm.viterbi"


@pytest.mark.parametrize("name", ["no_such_module", "./mine.py"])
def test_a_module_of_links_that_is_not_there(monkeypatch, name):
    monkeypatch.setenv("LAUGHTORCH_LINKS", name)
    with pytest.raises(InputError, match=f"LAUGHTORCH_LINKS={name}: cannot be imported"):
        Detector.load(GMM)


def test_a_detector_is_saved_as_it_is_now(path):
    detector = Detector.load(GMM)
    detector.doubts, detector.crosstalk.margin = [2.0], 4.0
    detector.decoder = Viterbi(["laughter", "talk", "hush"], penalty=1.0)
    detector.decoder.bonus = 0.5
    detector.features.links[1] = Normalise(whole=True)
    detector.scorer = Fusion()
    detector.save(path)
    saved = Detector.load(path)
    assert (saved.doubts, saved.crosstalk.margin, type(saved.scorer)) == ([2], 4, Fusion)
    assert (saved.decoder.classes[1], saved.decoder.bonus, saved.decoder.penalty) == (
        "talk",
        0.5,
        1,
    )
    assert saved.features.links[1].whole and saved.lookahead == detector.lookahead > 10**9


def test_an_attribute_that_only_shares_a_settings_name_is_not_saved(monkeypatch):
    monkeypatch.setattr("laughtorch.links.REGISTRY", {})

    class Mine(Link):
        def __init__(self, width, layers, gain):
            super().__init__(width=width, layers=layers, gain=gain)
            self.width, self.layers, self.gain = 2 * width, torch.nn.ModuleList(), gain

    link = Mine(3, 2, 0.5)
    link.gain = 0.25
    assert link.settings == {"width": 3, "layers": 2, "gain": 0.25}
