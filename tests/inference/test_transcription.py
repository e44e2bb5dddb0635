import itertools
import json
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from nltk import edit_distance

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.inference.transcription import Transcriber, decoding
from laughtorch.inference.transcription.timing import split_words, token_edges
from laughtorch.inference.transcription.windows import HOP, STEP, speech_windows
from laughtorch.io.audio import open_recording
from laughtorch.io.media import Media
from laughtorch.models import whisper_passes
from laughtorch.recording import Recording
from laughtorch.stories.titles import titles_of
from laughtorch.transcripts import Transcript, term_of
from laughtorch.transcripts.reading import read_transcript
from tests.whisper import tiny_whisper

SHOW = Path(__file__).parents[2] / "examples/show.mp4"


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(tiny_whisper(), device="cpu")


@pytest.fixture(scope="module")
def talk(data):
    """Six seconds of real speech, and its aligned words."""
    path = data / "formats/aligned/acoustic_corpus.wav"
    words = read_transcript(path.with_suffix(".TextGrid"))
    return Media(path).read()[0, 16_000:121_600], words[words.end < 7.6]


def hush(seconds):
    return np.random.default_rng(0).normal(0, 1e-4, 16_000 * seconds).astype(np.float32)


def terms(words):
    return list(map(term_of, words.text))


def test_warping_finds_the_best_of_all_paths():
    for attention in np.random.default_rng(0).random((20, 4, 6)):

        def total(edges, attention=attention):
            spans = itertools.pairwise(edges)
            return sum(row[a:b].sum() for row, (a, b) in zip(attention, spans, strict=True))

        paths = itertools.combinations_with_replacement(range(7), 3)
        assert token_edges(attention).tolist() == max(([0, *p, 6] for p in paths), key=total)


def test_tokens_become_words_in_any_script():
    han = "猫".encode()
    pieces = [" ¿", "Qu", "é", "?", " -", " 3", ".", "5", " 我", han[:2], han[2:], "。", "OK", "吗"]
    pieces = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    words = split_words(pieces, lambda run: b"".join(run).decode(errors="replace"))
    assert [text for text, _, _ in words] == ["¿Qué?", "- 3.5", "我", "猫。", "OK", "吗"]
    assert [words[0][1:], words[3][1:]] == [(0, 3), (9, 11)]


@pytest.mark.parametrize(
    ("tokens", "repeated"),
    [([9, *[1] * 11], 0), ([9, *[1] * 12], 11), ([1, 2, 3, 4] * 3, 0), ([9, *[1, 2, 3] * 4], 9)],
)
def test_a_loop_is_longer_than_what_people_repeat(tokens, repeated):
    assert decoding.looping(tokens) == repeated


class Loudness:
    """Stands in for the detector: whatever is loud is speech."""

    device, hop, decoder = "cpu", 1, SimpleNamespace(states=["speech", "silence"])

    def __call__(self, samples):
        return torch.stack([100 * samples.abs(), torch.full_like(samples, 5)], dim=2), None


@pytest.mark.parametrize("intervals", [[(0, 1e5)], [(3, 50.5), (60, 61), (100, 240), (290, 400)]])
def test_windows_hold_all_speech_once_and_end_in_pauses(intervals):
    time = np.arange(300 * 16_000) / 16_000
    speaking = (time % 7 < 6.4) & ((time < 140) | (time > 200))
    samples = (speaking * 0.5 * (-1) ** np.arange(len(time)) + hush(300)).astype(np.float32)
    windows = list(speech_windows(Recording.from_samples("", samples), intervals, Loudness()))
    frames = np.concatenate(windows)
    numbers = (frames["time"] / STEP).round().astype(int)
    wanted = np.any([(time[::HOP] >= a) & (time[::HOP] < b) for a, b in intervals], axis=0)
    assert (np.diff(numbers) > 0).all() and wanted[numbers].all()
    assert np.isin(np.flatnonzero(wanted & speaking[::HOP]), numbers).all()
    assert np.array_equal(frames["samples"], samples.reshape(-1, HOP)[numbers])
    assert not ((frames["time"] > 141) & (frames["time"] < 199)).any()
    for window in windows:
        end = round(window["time"][-1] + STEP, 3)
        assert len(window) <= 1500 and (end in (50.5, 61, 240, 300) or window["speech"][-1] < 0.5)


def test_decoding_is_that_of_transformers(talk, monkeypatch):
    source, transformers = tiny_whisper(), pytest.importorskip("transformers")
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(source)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(source)
    windows = [talk[0][:40_000], talk[0][:72_000]]  # the first ends early, and leaves the batch
    features = extract(windows, sampling_rate=16_000, return_tensors="pt").input_features
    given = iter(features.mT[:, None])
    monkeypatch.setattr(whisper_passes, "whisper_scale", lambda *_: next(given))
    settings = whisper.generation_config
    with torch.inference_mode():
        passes = whisper_passes.Whisper(whisper, None)
        decoder = decoding.GreedyDecoder(passes, list(settings.lang_to_id.values()))
        found = decoder(windows, torch.zeros(len(decoder.languages)))
        expected = whisper.generate(features, task="transcribe").tolist()
    for hypothesis, tokens in zip(found, expected, strict=True):
        assert hypothesis.tokens == [token for token in tokens if token < settings.eos_token_id]
        assert len(hypothesis.tokens) > 5


def test_words_have_the_recordings_times_and_pauses(transcriber, talk):
    samples, said = talk
    # Quiet, and in two channels that cancel if they are averaged.
    show = np.concatenate([hush(41), samples, hush(20), samples, hush(5)]) * 0.05
    words = transcriber(Recording("show", lambda: [np.stack([show, -show])]))
    for found, shift in (words[words.start < 60], 40), (words[words.start > 60], 66.6):
        assert edit_distance(terms(found), terms(said)) < 0.3 * len(said)
        for term in "acoustic", "talking", "nothing":
            ours, true = (w.start[terms(w).index(term)] for w in (found, said))
            assert ours == pytest.approx(true + shift, abs=0.2)
    assert words.silence_after.max() == pytest.approx(20.1, abs=0.6)
    assert "." in words.joined() and (words.end > words.start).all()


def test_only_the_intervals_are_transcribed(transcriber, talk):
    recording = Recording.from_samples("show", np.concatenate([talk[0], hush(3), talk[0]]))
    words = transcriber(recording, [(9.0, 12.3), (100.0, 130.0)])
    assert "acoustic" in terms(words) and words.start[0] > 9 and words.end[-1] <= 12.3
    assert not len(transcriber(recording, []))


def show(start, end):
    return open_recording(SHOW).read()[round(start * 16_000) : round(end * 16_000)]


@pytest.mark.parametrize("gain", [0.25, 0.5])  # 2 dB under the talk, and 4 dB over it
def test_talk_under_a_laugh_is_kept(transcriber, gain):
    talk, laugh = show(34.3, 55.3), show(55.3, 59.9)
    found = transcriber(Recording.from_samples("", talk + gain * np.resize(laugh, len(talk))))
    said = read_transcript(SHOW.with_suffix(".srt"))
    said = said[(said.start > 34.3) & (said.start < 55.3)]
    # whisper-tiny mishears much of it, but no part may be missing.
    assert len(found) > 0.7 * len(said) and len(set(terms(found)) & set(terms(said))) > 20
    assert np.diff([0, *found.start, 21]).max() < 3
    assert not len(transcriber(Recording.from_samples("", np.resize(laugh, len(talk)))))


@pytest.mark.parametrize("times", [5, 7])
def test_a_sentence_is_written_as_often_as_it_is_said(transcriber, times):
    said = np.concatenate([show(20, 23.6), *[show(7.3, 9.6)] * times, show(23.8, 27.2)])
    assert terms(transcriber(Recording.from_samples("", said))).count("synthetic") == times


def altered(folder, **settings):
    """whisper-tiny with other generation `settings`, of which None leaves one out."""
    for file in Path(tiny_whisper()).iterdir():
        (folder / file.name).symlink_to(file)
    file = folder / "generation_config.json"
    settings = json.loads(file.read_text()) | settings
    file.unlink()
    file.write_text(json.dumps({k: v for k, v in settings.items() if v is not None}))
    return folder


@pytest.mark.parametrize(
    "settings",
    [
        {"alignment_heads": [[7, 0], [10, 17], [0, 1]]},
        {"eos_token_id": [50257]},
        {"is_multilingual": None, "lang_to_id": None, "task_to_id": None},
    ],
)
def test_other_whispers_settings_give_the_same_words(transcriber, tmp_path, settings):
    recording = Recording.from_samples("", show(20, 27.2))
    found, usual = Transcriber(altered(tmp_path, **settings))(recording), transcriber(recording)
    assert terms(found) == terms(usual) and len(found) > 15
    assert np.median(np.abs(found.start - usual.start)) < 0.2


@pytest.mark.parametrize(
    "settings",
    [{"language": "<|de|>"}, {"language": "german"}, {"forced_decoder_ids": [[1, 50261]]}],
)
def test_a_models_own_language_is_the_default(tmp_path, settings):
    folder = altered(tmp_path, **settings)
    for language, token in (None, "<|de|>"), ("fr", "<|fr|>"):
        made = Transcriber(folder, language)
        assert made.decoder.languages == [made.tokenizer.token_to_id(token)]


@pytest.mark.parametrize("room", [0, 1])
def test_a_full_gpu_gets_fewer_windows_or_is_named(transcriber, monkeypatch, room):
    hear = transcriber.decoder.whisper.hear

    def within_room(windows, *sizes):
        if len(windows) > room:
            raise torch.OutOfMemoryError
        return hear(windows, *sizes)

    monkeypatch.setattr(transcriber.decoder.whisper, "hear", within_room)
    given = open_recording(SHOW), [(0, 2), (20, 23.6)]
    if room:
        assert {"evening", "lift"} <= set(terms(transcriber(*given)))
    else:
        with pytest.raises(InputError, match="out of memory.*`device=cpu`"):
            transcriber(*given)


@pytest.mark.parametrize("marked", ["ครับ วันนี้|เรา|จะ|ไป", "ມື້|ນີ້ ດີ", "ဒီ|နေ့ ကောင်း|တယ်။", "ថ្ងៃ|នេះ ល្អ"])
def test_a_phrase_without_spaces_is_divided_and_reads_back(transcriber, tmp_path, marked):
    text, tokenizer = marked.replace("|", ""), transcriber.tokenizer
    pieces = split_words(tokenizer.encode(text, add_special_tokens=False).ids, tokenizer.decode)
    words = Transcript.of(Cue(word, at, at + 1.0) for at, (word, _, _) in enumerate(pieces))
    assert [word.strip("\u200b") for word in words.text] == re.split("[| ]", marked)
    (tmp_path / "a.json").write_text(words.with_laughs([], suffix=".json"), encoding="utf-8")
    again = read_transcript(tmp_path / "a.json")
    assert again.joined() == text and again.start.tolist() == words.start.tolist()
    assert titles_of(words, [])[0].split()[0] in text.split()


def test_the_language_is_detected(transcriber, data):
    assert (
        "社" in transcriber(open_recording(data / "formats/aligned/SSB00050015_16k.wav")).joined()
    )


def test_nothing_is_invented_in_silence_music_or_laughter(transcriber, data):
    paths = [*sorted(data.glob("sounds/music/openclonk_Offshore*")), data / "sounds/emogator"]
    paths[-1] /= "000001-02-1.mp3"
    for samples in hush(0), hush(1)[:5], hush(40), *(Media(path).read()[0] for path in paths):
        assert not len(transcriber(Recording.from_samples("", samples)))


@pytest.mark.parametrize("kept", [0, 6])
def test_speech_that_whisper_skips_is_heard_again(transcriber, talk, monkeypatch, kept):
    decoder, calls = transcriber.decoder, itertools.count()

    def giving_up(windows, heard):
        found = decoder(windows, heard)
        if next(calls):
            return found
        return [
            h._replace(tokens=h.tokens[:kept], attention=h.attention[: kept + 1]) for h in found
        ]

    giving_up.languages = decoder.languages
    monkeypatch.setattr(transcriber, "decoder", giving_up)
    show = np.concatenate([talk[0], hush(1), talk[0][: 0 if kept else 42_000]])
    found = terms(transcriber(Recording.from_samples("", show)))
    assert (found.count("acoustic"), found.count("nothing")) == (1 if kept else 2, 1)


@pytest.mark.parametrize("language", ["de", "German", " DE-at"])
def test_a_language_may_be_spelt_in_several_ways(language):
    made = Transcriber(tiny_whisper(), language)
    assert made.decoder.languages == [made.tokenizer.token_to_id("<|de|>")]


def test_an_unknown_language_is_refused():
    with pytest.raises(InputError, match="language Klingon: .* such as de or German"):
        Transcriber(tiny_whisper(), "Klingon")


def test_a_folder_that_is_not_a_whole_model_is_refused(small_whisper, tmp_path, capfd):
    capfd.readouterr()
    with pytest.raises(InputError, match="cannot be loaded; check the name"):
        Transcriber(tmp_path)
    shutil.copytree(small_whisper, tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="lacks Whisper's tokenizer"):
        Transcriber(tmp_path)
    assert capfd.readouterr().err == ""


def test_without_the_extra_the_message_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"the \[whisper\] extra, or give a transcript"):
        Transcriber()
