import json
from dataclasses import replace

import pytest
import torch

from laughtorch.detector import Detector
from tests.cli.conftest import Ran
from tests.warm import python


@pytest.fixture
def on_two_ranks(arguments, capfd):
    """Runs with forked ranks. In test_network.py they are spawned, as they are for users."""

    def run(*words):
        capfd.readouterr()
        status = python("-m", "laughtorch", *arguments(*words), "trainer=ddp").wait(300)
        return Ran(status, *capfd.readouterr())

    return run


@pytest.mark.parametrize("count", [3, 1], ids=["uneven shards", "an empty shard"])
def test_two_ranks_equal_one(on_two_ranks, train, save_recordings, corpus, tmp_path, count):
    """Through Baum-Welch and then gradient steps."""
    recordings = [
        replace(r, labels=[s for s in r.labels if s.end < 15 - 2 * n]).with_samples(
            r.read(0, 0, 15 - 2 * n)
        )
        for n, r in enumerate(corpus.train[:count])
    ]
    folder = save_recordings(tmp_path / "data", recordings)
    words = ["gmm_mmi", "data=folder", f"data.train={folder}", "data.test_share=0"]
    words += ["model.topologies={laughter:{states:[early,late]}}", "model.components=2"]
    one = Detector.load(train(tmp_path / "one", *words) / "model.safetensors")
    finished = on_two_ranks(tmp_path / "two", *words)
    assert finished.status == 0, finished.err
    assert finished.out.count("Table 1") == 1
    assert json.loads((tmp_path / "two/metrics.json").read_text())["world_size"] == 2
    two = Detector.load(tmp_path / "two/model.safetensors")
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=1e-3, rtol=1e-3)


def test_two_ranks_refit_as_one_does(on_two_ranks, trained, tmp_path):
    words = ["gmm_mmi", "model.set_aside=0.4"]
    finished = on_two_ranks(tmp_path, *words)
    assert finished.status == 0 and "mmi_refit" in finished.err, finished.err
    one, two = (Detector.load(run / "model.safetensors") for run in (trained(*words), tmp_path))
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_fault_in_one_ranks_shard_is_one_line(on_two_ranks, save_recordings, corpus, tmp_path):
    folder = save_recordings(tmp_path / "data", corpus.train[:2])
    path = folder / "channel1.wav"
    path.write_bytes(path.read_bytes()[:-9000])
    words = [
        "gmm_plp",
        "data=folder",
        f"data.train={folder}",
        "data.test_share=0",
        "model.set_aside=0",
    ]
    finished = on_two_ranks(tmp_path / "run", *words)
    assert finished.status == 1
    assert "Traceback" not in finished.err, finished.err
    assert "channel1.wav" in finished.err.splitlines()[-1]
