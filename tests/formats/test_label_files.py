import time
from pathlib import Path

import pytest

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.labels.finding import find_labels, label_files
from laughtorch.formats.matching import match_names
from laughtorch.io.media import Media
from laughtorch.recording import Recording


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_labels_are_found_beside_their_audio(tmp_path):
    write(tmp_path, {"a.v2.CSV": "1,2,laugh", "b.wav.csv": ""})
    assert find_labels(tmp_path / "a.v2.mp3").name.lower() == "a.v2.csv"
    assert find_labels(tmp_path / "b.wav") == tmp_path / "b.wav.csv"
    assert find_labels(tmp_path / "a.wav") is None


def test_what_whisper_writes_is_passed_over(tmp_path):
    whisper = {
        "a.txt": "A transcript.",
        "a.tsv": "start\tend\ttext\n0\t2500\tHello there, everyone.\n",
        "a.json": '{"segments": [{"start": 0, "end": 2.5, "text": "Hello"}]}',
    }
    write(tmp_path, whisper | {"a.rttm": "SPEAKER a 1 1 1 <NA> <NA> laughter"})
    assert find_labels(tmp_path / "a.wav").name == "a.rttm"


@pytest.mark.parametrize("other", ["a.txt", "a.wav.csv", "a (1).csv", "a(1).csv", "a 2.csv"])
def test_corrections_are_never_passed_over_for_a_models_output(tmp_path, other):
    write(tmp_path, {"a.csv": "1,2,laughter", other: "1\t3\tlachen"})
    with pytest.raises(InputError, match="a.wav: a.csv and .* label it differently"):
        find_labels(tmp_path / "a.wav")
    write(tmp_path, {other: "1\t2\tlachen"})
    assert find_labels(tmp_path / "a.wav", LabelReader({"laughter": ["lachen"]})).name == "a.csv"
    write(tmp_path, {other: "1\t2\tlaugh\n5\t4\tlaugh"})
    with pytest.raises(InputError, match="line 2: the label ends at 4 s"):
        find_labels(tmp_path / "a.wav")


def test_a_numbered_recording_keeps_its_own_labels(tmp_path):
    write(tmp_path, {"a.csv": "1,2,laugh", "a (1).csv": "1,3,laugh", "a (1).MP3": ""})
    assert find_labels(tmp_path / "a.wav").name == "a.csv"


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        ("host.wav", True),
        ("host", True),
        ("./ep_2/Host.MP4", True),
        ("..\\ep 2\\host.wav", True),
        ("/show/ep 2/host.wav", True),
        ("ep 1/host.wav", False),
        ("/ep 2/host.wav", False),
        ("other/ep 2/host.wav", False),
        ("ghost.wav", False),
    ],
)
def test_a_recordings_path_must_end_with_the_name(name, matches):
    recording = Recording("host.wav", media=Media(Path("/show/ep 1/../ep 2/host.wav")))
    assert match_names([recording], [name], "t.csv") == [name if matches else None]


def test_recordings_that_share_a_name_are_matched_quickly():
    names = [f"{n}/audio.wav" for n in range(3000)]
    began = time.process_time()
    assert (
        match_names([Recording(n, media=Media(Path("/a", n))) for n in names], names, "t.csv")
        == names
    )
    assert time.process_time() - began < 3


def test_a_folder_gives_one_file_for_each_recording(tmp_path):
    names = ["a.csv", "a.wav.txt", "b.wav.csv", "b.mp3.csv", ".old/a.csv"]
    write(tmp_path, dict.fromkeys(names, "1,2,laugh"))
    assert [path.name for path in label_files(tmp_path)] == ["a.wav.txt", "b.mp3.csv", "b.wav.csv"]
    write(tmp_path, {"a.csv": "1,3,laugh"})
    with pytest.raises(InputError, match="a.wav: a.wav.txt and a.csv label it differently"):
        label_files(tmp_path)
