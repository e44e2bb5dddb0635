import numpy as np
import pytest

from laughtorch.corpora.assembly import channel_of
from laughtorch.corpora.folder import folder, read_folder
from laughtorch.errors import InputError
from laughtorch.timeline import coverage
from tests.io.media import noise, save_wav, tone

FULL = "start,end,label\n1,2,<Laugh>\n1.5,3,speech\n4,5,door\n"


def labelled(path, text=FULL, audio=None, suffix=".csv"):
    save_wav(path, noise(6) / 100 if audio is None else audio)
    path.with_suffix(suffix).write_text(text)


def spans(recording):
    return [(round(s.start, 1), round(s.end, 1), s.label) for s in recording.labels]


def test_names_become_classes_and_the_rest_is_silence(tmp_path):
    labelled(tmp_path / "a.wav")
    corpus = folder(tmp_path)
    (recording,) = corpus.train
    assert spans(recording) == [
        (0, 1, "silence"),
        (1, 2, "laughter"),
        (2, 3, "speech"),
        (3, 4, "silence"),
        (4, 5, "other"),
        (5, 6, "silence"),
    ]
    assert (recording.read().shape, recording.meeting, corpus.test) == ((96_000,), None, [])
    assert spans(folder(tmp_path, classes={"speech": ["Door"]}).train[0])[4] == (4, 5, "speech")
    assert "ignored as unknown: 'door' (1)" in corpus.account
    assert len(read_folder(tmp_path / "a.wav")[0].labels) == 3


@pytest.mark.parametrize("gain", [1.0, 0.05])
def test_with_only_laughs_marked_the_rest_is_divided_by_energy(tmp_path, gain):
    audio = noise(6)[0] / 50 + 0.2  # with an offset
    audio[16_000:32_000] += tone(1)
    audio[48_000:80_000] += tone(2) / 4
    labelled(tmp_path / "a.wav", "1\t2\tlaugh\n", gain * audio, ".txt")
    labelled(tmp_path / "b.wav", "")
    spoken, quiet = folder(tmp_path).train
    assert [s for s in spans(spoken) if s[2] != "silence"] == [(1, 2, "laughter"), (3, 5, "speech")]
    assert spans(quiet) == [(0, 6, "silence")]


@pytest.mark.parametrize("meetings", [False, True])
def test_without_a_test_folder_whole_recordings_go_aside(tmp_path, meetings):
    for number in range(10):
        labelled(tmp_path / f"m{number // 2}" / f"{number}.wav")
    corpus = folder(tmp_path, meetings=meetings)
    assert (len(corpus.train), len(corpus.test)) == (8, 2)
    assert len({r.name for r in corpus.train + corpus.test}) == 10
    assert [r.name for r in folder(tmp_path, meetings=meetings).test] == [
        r.name for r in corpus.test
    ]
    if meetings:
        assert len({r.meeting for r in corpus.test} - {r.meeting for r in corpus.train}) == 1


def test_test_recordings_are_not_trained_on_unnoticed(tmp_path):
    labelled(tmp_path / "a.wav")
    labelled(tmp_path / "held" / "b.wav")
    corpus = folder(tmp_path, tmp_path / "held")
    assert [r.name for r in corpus.train + corpus.test] == ["a.wav", "b.wav"]
    assert "was trained on" in folder(tmp_path, tmp_path).description


def test_channels_are_apart_only_if_the_labels_name_them(tmp_path):
    stereo = np.stack([tone(6), -tone(6) / 2])
    labelled(tmp_path / "a.wav", FULL, stereo)
    labelled(tmp_path / "b.wav", "channel,start,end,label\n1,1,2,laugh\n", stereo)
    mixed, left, right = read_folder(tmp_path, meetings=True)
    for recording, scale in ((mixed, 0.75), (left, 1), (right, -0.5)):
        np.testing.assert_allclose(recording.read(), scale * tone(6), atol=1e-4)
    assert (spans(left), spans(right)) == ([], [(1, 2, "laughter")])
    assert left.meeting == right.meeting != mixed.meeting


@pytest.mark.parametrize("text", [FULL, "start,end,label\n1,2,laugh\n"])
def test_unsure_time_has_no_label_and_is_not_scored(tmp_path, text):
    labelled(tmp_path / "a.wav", text + "1.5,2.5,unsure\n4.5,4.5,laugh\n", tone(6))
    for (recording,) in (folder(tmp_path).train, read_folder(tmp_path)):
        assert recording.unscored == [(2, 2.5), (3.5, 5.5)]
        assert not any(coverage(recording.labels, recording.unscored))
        assert (1, 2, "laughter") in spans(recording)


def test_a_folder_without_a_known_name_for_laughter_is_refused(tmp_path):
    labelled(tmp_path / "a.wav", "start,end,what\n1,2,lol\n")
    with pytest.raises(InputError, match="'what' .*label_column="):
        folder(tmp_path)
    with pytest.raises(InputError, match="'lol' .*laugh="):
        folder(tmp_path, label_column="what")
    labelled(tmp_path / "b.wav", "start,end,label\n1,2,door\n")
    corpus = folder(tmp_path, classes={"laughter": ["lol"]}, label_column="what")
    assert corpus.account.endswith("took as laughter 'lol' (1); ignored as unknown: 'door' (1)")


def test_mistakes_name_the_file_and_the_cause(tmp_path):
    def refused(message, source=tmp_path):
        with pytest.raises(InputError, match=message):
            folder(source)

    refused("data.train", None)
    refused("gone: no such folder", tmp_path / "gone")
    refused("holds no audio")
    save_wav(tmp_path / "a.wav", tone(1))
    refused("a.wav: has no label file beside it, such as a.csv")
    labelled(tmp_path / "a.wav", "start,end,label\n2,1,laugh\n")
    refused("a.csv: line 2: .* before it starts")
    labelled(tmp_path / "a.wav", "start,end,label\n1000,2000,laugh\n")
    refused("a.csv: a laugh starts at 1000 s, but a.wav lasts 6.0 s")


def test_audio_beyond_a_stated_length_is_not_dropped_silently(tmp_path):
    path = save_wav(tmp_path / "a.wav", tone(3))
    assert channel_of(path, 2.99)()[0].shape == (1, 47_840)
    with pytest.raises(InputError, match="a.wav: holds 3.0 s, but states 2.0 s"):
        channel_of(path, 2.0)()
