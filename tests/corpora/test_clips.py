from collections import Counter

import numpy as np
import pytest

from laughtorch.corpora.clips import clips
from laughtorch.corpora.rooms import read_rooms
from laughtorch.errors import InputError
from tests.corpora.test_folder import spans
from tests.io.media import save_wav, tone

CLIP = np.pad(tone(1), 8_000) + tone(2, hertz=3000) / 500


def test_folders_of_classes_are_split_by_speaker(tmp_path):
    for name in ("Laughs", "speech", "coughs", "unsure"):
        for speaker in "abcde":
            save_wav(tmp_path / name / speaker / "1.wav", CLIP)
    corpus = clips(tmp_path)
    assert (len(corpus.train), len(corpus.test)) == (12, 3)
    assert not {r.speaker for r in corpus.train} & {r.speaker for r in corpus.test}
    assert spans(corpus.test[0]) == [
        (0, 0.5, "silence"),
        (0.5, 1.5, "laughter"),
        (1.5, 2, "silence"),
    ]
    assert (corpus.test[1].labels[1].label, corpus.test[1].kind) == ("other", "coughs")


def test_without_speakers_each_class_is_on_both_sides(tmp_path):
    for name in ("laughter/1", "laughter/2", "speech/1", "speech/2", "speech/3"):
        save_wav(tmp_path / f"{name}.wav", CLIP)
    corpus = clips(tmp_path)
    assert [r.labels[1].label for r in corpus.test] == ["laughter", "speech"]
    assert "no speakers named" in corpus.description


def test_clips_are_named_as_labels_are(tmp_path):
    for name in ("baby_laughter", "no laugh", "without_laughter", "maybe_laugh", "laugher"):
        save_wav(tmp_path / name / "1.wav", CLIP)
    corpus = clips(tmp_path)
    assert [r.name for r in corpus.train if r.labels[1].label != "other"] == ["baby_laughter/1.wav"]
    assert "'laugher'" in corpus.description


def test_tightly_cut_clips_get_silence_to_train_on(tmp_path):
    for name in ("laughter/1", "laughter/2", "speech/1", "speech/2"):
        save_wav(tmp_path / f"{name}.wav", tone(1))
    corpus = clips(tmp_path)
    laugh, samples = corpus.train[0], corpus.train[0].read()
    assert spans(laugh) == [(0, 0.4, "silence"), (0.4, 1.4, "laughter"), (1.4, 1.8, "silence")]
    assert (len(samples), samples.dtype) == (28_800, np.float32)
    np.testing.assert_allclose(samples[6_400:22_400], tone(1), atol=1e-4)
    assert -61 < 20 * np.log10(samples[:6_400].std() / tone(1).std()) < -29
    np.testing.assert_array_equal(samples, laugh.read())
    assert spans(corpus.test[0]) == [(0, 1, "laughter")]
    assert "synthetic" in corpus.description


def test_a_table_gives_the_split_and_the_sounding_part(tmp_path):
    for name in "abcd":
        save_wav(tmp_path / "x" / f"{name}.wav", CLIP)
    (tmp_path / "t.csv").write_text(
        "File;Label;Speaker;Split;Start;End;Kind\n"
        "x\\a.wav;Laugh;Ann;TRAIN;0,2;1,8;\n"
        "x/b.wav;other;Bo;dev;0;0,5;Cough\nx/b.wav;laugh;Bo;dev;1;2,01;\n"
        "x/c.wav;speech;bo;;;;\nx/gone.wav;unsure;Cy;train;;;\n"
    )
    corpus = clips(tmp_path / "t.csv", rooms=tmp_path / "x")
    assert [r.name for r in corpus.train] == ["x/a.wav"]
    assert spans(corpus.train[0])[1] == (0.2, 1.8, "laughter")
    excerpts, spoken = corpus.test
    assert spans(excerpts) == [(0, 0.5, "other"), (1, 2, "laughter")]
    assert (excerpts.unscored, excerpts.kind) == ([(0.5, 1)], "cough")
    assert spans(spoken)[1] == (0.5, 1.5, "speech")
    assert [room.shape for room in corpus.rooms] == [(32_000,)] * 4


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.wav,laugh,,,", "line 2: no such file: 'b.wav'"),
        ("a.wav,,,,", "line 2: the clip has no label"),
        ("a.wav,laugh,later,,", "line 2: the split 'later'"),
        ("a.wav,laugh,,2,1", "line 2: the clip ends at 1 s"),
        ("a.wav,laugh,train,,\na.wav,laugh,test,,", "both for training and for testing"),
        ("", "holds no clips"),
    ],
)
def test_mistakes_in_a_table(tmp_path, row, message):
    save_wav(tmp_path / "a.wav", CLIP)
    (tmp_path / "clips.csv").write_text(f"path,label,split,start,end\n{row}\n")
    with pytest.raises(InputError, match=f"clips.csv: .*{message}"):
        clips(tmp_path)


def test_the_real_table(data, tmp_path):
    header, *rows = (data / "sounds" / "clips.csv").read_text("utf-8").splitlines()
    kept = [row for n, row in enumerate(rows) if ",laughter," in row or n % 20 == 0]
    table = "\n".join([header, *(f"{data / 'sounds'}/{row}" for row in kept)])
    (tmp_path / "clips.csv").write_text(table, "utf-8")
    corpus = clips(tmp_path)
    counts = [
        Counter(s.label for r in side for s in r.labels) for side in (corpus.train, corpus.test)
    ]
    assert [count["laughter"] for count in counts] == [575, 115]
    assert not {r.speaker for r in corpus.train} & {r.speaker for r in corpus.test}
    assert all(len(r.read()) == round(r.duration * 16_000) for r in corpus.test[::5])
    assert len(read_rooms(data / "sounds" / "rooms.csv")) == 115


def test_several_tables_are_one_and_a_tested_speaker_is_not_trained_on(tmp_path):
    tables = {
        "a": "1.wav,laugh,Ann,train\n2.wav,laugh,Bo,test\n3.wav,laugh,,test\n",
        "b": "1.wav,speech,ann,train\n2.wav,speech,bo,train\n3.wav,speech,Bo,\n"
        "../a/3.wav,laugh,,train\n",
    }
    for name, rows in tables.items():
        for number in "123":
            save_wav(tmp_path / name / f"{number}.wav", CLIP)
        (tmp_path / name / "clips.csv").write_text(f"path,label,speaker,split\n{rows}")
    corpus = clips([tmp_path / "a" / "clips.csv", tmp_path / "b"])
    assert [(r.name, r.speaker) for r in corpus.train] == [("a/1.wav", "ann"), ("b/1.wav", "ann")]
    assert [r.name for r in corpus.test] == ["a/2.wav", "a/3.wav", "b/3.wav"]
    assert "less 2 for training" in corpus.description
