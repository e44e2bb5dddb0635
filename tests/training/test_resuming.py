import errno
import os
import signal
import time
from pathlib import Path

import pytest

from laughtorch.cli import main
from laughtorch.training.checkpoints import AtomicCheckpoints
from tests.warm import python


class Killed(BaseException):
    pass


@pytest.fixture
def interrupted(arguments, monkeypatch):
    """Start a run, and stop it dead as it is about to save its `at`th checkpoint."""

    def run(at, *words):
        save, saves = AtomicCheckpoints.save_checkpoint, iter(range(at - 1))

        def dying(*args, **kwargs):
            if next(saves, None) is None:
                raise Killed
            save(*args, **kwargs)

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(AtomicCheckpoints, "save_checkpoint", dying)
            main(arguments(*words))

    return run


def saved(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("model", "stops"), [("gmm_plp", [1, 2, 9]), ("hmm_subunit", [2, 4]), ("gmm_mmi", [12, 3, 2])]
)
def test_a_run_stopped_again_and_again_gives_the_same_model(
    interrupted, train, trained, tmp_path, capsys, model, stops
):
    for at in stops:
        interrupted(at, tmp_path, model)
    capsys.readouterr()
    assert saved(train(tmp_path, model)) == saved(trained(model))
    assert "resuming after step" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "stops"),
    [(["hmm_subunit"], [11, 2]), (["gmm_mmi", "model.filterbank=true"], [19, 2, 5])],
    ids=["em", "mmi"],
)
def test_a_run_stopped_while_refitting_gives_the_same_model(
    interrupted, train, trained, tmp_path, capsys, words, stops
):
    words = [*words, "model.set_aside=0.4"]
    for at in stops:
        interrupted(at, tmp_path, *words)
    capsys.readouterr()
    assert saved(train(tmp_path, *words)) == saved(trained(*words))
    assert "_refit: resuming after step 2" in capsys.readouterr().err


def test_a_process_that_is_killed_resumes(arguments, train, trained, tmp_path):
    process = python("-m", "laughtorch", *arguments(tmp_path, "gmm_mmi"))
    while process.poll() is None and not list(tmp_path.glob("checkpoints/em-*")):
        time.sleep(0.005)
    process.kill()
    assert process.wait() == (-signal.SIGKILL if os.name == "posix" else 1)
    assert saved(train(tmp_path, "gmm_mmi")) == saved(trained("gmm_mmi"))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_in_a_stage_is_reported(arguments, tmp_path, monkeypatch, capsys, sent):
    monkeypatch.setattr(
        AtomicCheckpoints, "save_checkpoint", lambda *_, **__: signal.raise_signal(sent)
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(arguments(tmp_path, "gmm_plp")) == 130
    finally:
        assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert capsys.readouterr().err.endswith("laughtorch: interrupted\n")


def test_a_checkpoint_of_other_settings_is_not_resumed(
    interrupted, train, trained, tmp_path, capsys
):
    interrupted(5, tmp_path, "gmm_plp", "model.fit.em.variance_floor=0.5")
    assert saved(train(tmp_path, "gmm_plp")) == saved(trained("gmm_plp"))
    assert "of other settings or data" in capsys.readouterr().err


@pytest.mark.parametrize("changed", [".wav", ".csv"])
def test_a_checkpoint_of_other_data_is_not_resumed(
    interrupted, train, save_recordings, corpus, tmp_path, capsys, changed
):
    folder = save_recordings(tmp_path / "data", corpus.train[:1])
    words = (tmp_path / "run", "gmm_plp", "data=folder", f"data.train={folder}")
    interrupted(5, *words)
    path = folder / f"channel0{changed}"
    content = path.read_bytes()
    if changed == ".wav":
        path.write_bytes(content[:9000] + bytes(4000) + content[13000:])
    else:
        path.write_bytes(content.replace(b"speech", b"laughter", 1))
    train(*words)
    told = capsys.readouterr().err
    assert "of other settings or data" in told and "resuming" not in told


def test_a_full_disk_leaves_the_last_checkpoint_whole(
    interrupted, arguments, train, trained, tmp_path, monkeypatch, capsys
):
    interrupted(4, tmp_path, "gmm_plp")
    write = Path.write_bytes

    def full(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert main(arguments(tmp_path, "gmm_plp")) == 1
    told = capsys.readouterr().err
    assert "No space left" in told.splitlines()[-1] and "Error executing job" not in told
    assert len(list((tmp_path / "checkpoints").iterdir())) == 1
    assert saved(train(tmp_path, "gmm_plp")) == saved(trained("gmm_plp"))
    assert "resuming after step 3" in capsys.readouterr().err
