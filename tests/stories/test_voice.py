import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from scipy.signal import medfilt

from laughtorch.io.media import Media
from laughtorch.stories.features.tones import first_tone
from laughtorch.stories.features.voice import Contours, median_filter, span_means
from laughtorch.transcripts.reading import read_transcript


def test_median_filter_is_scipys_and_keeps_gaps():
    values = np.random.default_rng(0).random(30)
    assert median_filter(values)[2:-2].tolist() == medfilt(values, 5)[2:-2].tolist()
    gapped = median_filter(np.array([100, 400, 110, np.nan, np.nan, 90]))
    assert gapped == pytest.approx([110, 110, 110, np.nan, np.nan, 90], nan_ok=True)


@pytest.mark.parametrize(
    ("grid", "audio"),
    [("acoustic_corpus", "acoustic_corpus"), ("SSB00050015", "SSB00050015_16k")],
    ids=["English", "Mandarin"],
)
def test_word_means_agree_with_praats_own(data, grid, audio):
    folder = data / "formats" / "aligned"
    words, path = read_transcript(folder / f"{grid}.TextGrid"), folder / f"{audio}.wav"
    voice, sound = Contours.of(Media(path).read()), parselmouth.Sound(str(path))
    pitch, intensity = sound.to_pitch(0.01, 75, 600), sound.to_intensity(100, 0.01)
    spans = list(zip(words.start, words.end, strict=True))
    hertz = np.array([call(pitch, "Get mean", *span, "Hertz") for span in spans])
    decibels = np.array([call(intensity, "Get mean", *span, "dB") for span in spans])

    # Praat's means have no median filter, and weigh the frames at a word's edges in part.
    error = np.abs(span_means(voice.pitch, words.start, words.end) / hertz - 1)
    assert np.mean(np.isnan(error)) < 0.1
    assert np.nanmedian(error) < 0.005 and np.nanpercentile(error, 90) < 0.03
    error = np.abs(span_means(voice.intensity, words.start, words.end) - decibels)
    assert np.median(error) < 0.2 and error.max() < 1.5


def test_later_blocks_keep_their_times_and_silence_is_missing():
    tone = np.sin(2 * np.pi * 200 * np.arange(8000) / 16000).astype(np.float32) / 10
    voice = Contours.of([np.zeros(16000, np.float32), tone, np.zeros(10, np.float32)])
    means = span_means(voice.pitch, np.array([0.2, 1.1, 9]), np.array([0.6, 1.4, 10]))
    assert means == pytest.approx([np.nan, 200, np.nan], rel=1e-3, nan_ok=True)


def test_a_click_does_not_silence_the_words_of_a_quiet_block():
    block = np.sin(2 * np.pi * 200 * np.arange(48_000) / 16000).astype(np.float32) / 200
    block[24_000] = 1
    means = span_means(Contours.of([block]).pitch, np.array([0.2, 2.0]), np.array([1.0, 2.8]))
    assert means == pytest.approx([200, 200], rel=1e-3)


def test_tones_are_the_dictionarys_before_sandhi():
    words = ["不是", "不要", "不好", "一个", "一起", "一", "你好"]
    assert list(map(first_tone, words)) == [4, 4, 4, 1, 1, 1, 3]


def test_tones_are_read_from_whole_words():
    words = ["天气", "银行", "美国", "报道", "的", "长大", "长城", "ok", "", "ひらがな", "한국"]
    assert list(map(first_tone, words)) == [1, 2, 3, 4, 5, 3, 2, None, None, None, None]
