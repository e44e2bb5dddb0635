import wave
from functools import lru_cache

import numpy as np
import pytest

from laughtorch.cli import main
from laughtorch.corpora.demo import demo

SMALL_DEMO = ["data.train_meetings=1", "data.test_meetings=1", "data.channels=8", "data.seconds=15"]
SMALL_MODELS = {
    "gmm_plp": ["model.components=4"],
    "lda_praat": [],
    "fusion": ["model.components=4"],
    "hmm_subunit": ["model.components=2"],
    "gmm_mmi": ["model.components=4", "model.fit.mmi.steps=6", "model.fit.mmi.pieces=4"],
}


@pytest.fixture(scope="session", autouse=True)
def demo_made_once():
    """Synthesising the same demo would take a quarter of each small run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("laughtorch.corpora.demo.demo", lru_cache(3)(demo))
        yield


@pytest.fixture(scope="session")
def arguments():
    """The overrides for a small run of one model, on the CPU unless they say otherwise."""

    def build(folder, model, *overrides):
        data = [] if any(word.startswith("data=") for word in overrides) else SMALL_DEMO
        fixed = [f"model={model}", f"hydra.run.dir='{folder}'", "trainer.accelerator=cpu"]
        return ["train", *fixed, *data, *SMALL_MODELS[model], *overrides]

    return build


@pytest.fixture(scope="session")
def train(arguments):
    def run(folder, model, *overrides):
        assert main(arguments(folder, model, *overrides)) == 0
        return folder

    return run


@pytest.fixture(scope="session")
def trained(train, tmp_path_factory):
    """The folder of a finished small run, made once for each set of overrides."""
    folders = {}

    def folder(*words):
        if words not in folders:
            folders[words] = train(tmp_path_factory.mktemp(words[0]), *words)
        return folders[words]

    return folder


@pytest.fixture(scope="session")
def save_recordings():
    """Write recordings as wav and CSV files, each meeting in a sub-folder."""

    def save(folder, recordings, labels=("laughter", "speech", "other")):
        for number, recording in enumerate(recordings):
            path = folder / (recording.meeting or "") / f"channel{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, 16_000, 0, "NONE", ""))
                file.writeframes(np.round(recording.read() * 32767).astype("<i2").tobytes())
            rows = [f"{s.start},{s.end},{s.label}\n" for s in recording.labels if s.label in labels]
            path.with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))
        return folder

    return save


@pytest.fixture(scope="session")
def corpus():
    return demo(train_meetings=1, test_meetings=1, channels=6, seconds=15, seed=1)
