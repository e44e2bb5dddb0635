import struct
import subprocess
import sys
from itertools import permutations

import av
import numpy as np
import pytest

from laughtorch.blocks import excerpts
from laughtorch.errors import InputError
from laughtorch.io.audio import downmix, resample
from laughtorch.io.audio.resampling import Resampler
from laughtorch.io.media import Media
from laughtorch.io.paths import find_files
from tests.io.media import noise, programmes, remux, save, save_wav, tone, understate

CODINGS = [
    ("wav", "pcm_s16le", 16_000),
    ("wav", "pcm_s16le", 44_100),
    ("wav", "pcm_s24le", 96_000),
    ("wav", "pcm_f32le", 16_000),
    ("wav", "pcm_u8", 8_000),
    ("wav", "pcm_mulaw", 8_000),
    ("aiff", "pcm_s16be", 22_050),
    ("flac", "flac", 44_100),
    ("mp3", "libmp3lame", 44_100),
    ("mp3", "libmp3lame", 8_000),
    ("m4a", "aac", 48_000),
    ("m4a", "alac", 48_000),
    ("opus", "libopus", 48_000),
    ("ogg", "vorbis", 44_100),
    ("webm", "libopus", 48_000),
    ("w64", "pcm_s16le", 48_000),
    ("avi", "pcm_s16le", 48_000),
    ("mka", "flac", 32_000),
    ("caf", "pcm_s16le", 48_000),
    ("au", "pcm_s16be", 8_000),
    ("flv", "pcm_s16le", 44_100),
]


def burst(rate, at=2.0, seconds=4.0):
    audio = np.zeros(round(seconds * rate), "f4")
    audio[round(at * rate) :][: rate // 2] = tone(0.5, rate)
    return audio


def onset(samples):
    return np.argmax(np.abs(samples) > 0.25) / 16_000


@pytest.mark.parametrize(("suffix", "codec", "rate"), CODINGS)
def test_every_coding_keeps_time_and_level(tmp_path, suffix, codec, rate):
    path = save(tmp_path / f"é, [a]: b.{suffix}", codec, [burst(rate)] * 2, rate=rate)
    audio, info = Media(path).read(), Media(path)
    assert audio.dtype == np.float32
    assert (len(audio), info.channels, info.header().sound.rate) == (2, 2, rate)
    assert audio.shape[1] / 16_000 == pytest.approx(4.03, abs=0.05)  # an encoder may pad the end
    assert info.duration == pytest.approx(4.03, abs=0.05)
    # PyAV 19 writes mp3 headers that leave out the decoder's delay, so the sound is that late.
    late = 529 / rate if suffix == "mp3" else 0
    assert 1.995 < onset(audio[0]) < 2.005 + late
    assert audio[1, 33_600:38_400].std() == pytest.approx(0.5 / 2**0.5, rel=0.1)
    blocks = list(Media(path).blocks(0.37))
    assert {block.shape[1] for block in blocks[:-1]} == {5920}
    np.testing.assert_array_equal(np.concatenate(blocks, axis=1), audio)


@pytest.mark.parametrize(("suffix", "codec", "rate"), CODINGS)
def test_a_file_cut_short_is_never_taken_for_whole(tmp_path, suffix, codec, rate):
    path = save(tmp_path / f"a.{suffix}", codec, noise(6, rate, 2), rate=rate)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 5])
    with pytest.raises(InputError, match=path.name):
        Media(path).read()
    if suffix != "m4a":  # whose index is at the end
        messages = []
        assert 2.5 < Media(path).read(messages.append).shape[1] / 16_000 < 4.5
        assert len(messages) == 1


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("channels", [3, 6, 8, 9, 16])
def test_each_channel_stays_itself(tmp_path, rate, channels):
    levels = np.arange(1, channels + 1)[:, None] / channels
    audio = Media(save_wav(tmp_path / "a.wav", levels * tone(5, rate), rate)).read()
    np.testing.assert_allclose(audio[:, 99:-99], (levels * tone(5))[:, 99:-99], atol=2e-3)


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "flac"), ("ts", "mp2")])
def test_audio_that_starts_late_in_a_video(tmp_path, suffix, codec):
    path = save(tmp_path / f"a.{suffix}", codec, burst(48_000), delay=1.5, video=8)
    assert onset(Media(path).read()[0]) == pytest.approx(3.5, abs=0.016)
    assert Media(path).duration == pytest.approx(5.5, abs=0.05)


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "aac"), ("webm", "libopus")])
def test_a_gap_in_the_timestamps_is_silence(tmp_path, suffix, codec):
    path = save(tmp_path / f"a.{suffix}", codec, burst(48_000), lost=(0.5, 1.5))
    assert onset(Media(path).read()[0]) == pytest.approx(2, abs=0.016)


def test_every_track_of_a_video_is_heard(tmp_path):
    tracks = [burst(48_000, 1, 2)] * 2, burst(48_000, 3)
    path = save(tmp_path / "a.mkv", "flac", *tracks, video=4)
    audio = np.concatenate(list(Media(path).blocks(1.0)), axis=1)
    assert [round(onset(row), 2) for row in audio] == [1, 1, 3]
    assert (audio.shape, Media(path).channels) == ((3, 64_000), 3)


def test_rate_and_channels_may_change_midway(tmp_path):
    first = save(tmp_path / "1.mp2", "mp2", [tone(2.304, 48_000) * 0] * 2)
    second = save(tmp_path / "2.mp2", "mp2", burst(32_000), rate=32_000)
    (tmp_path / "a.mp2").write_bytes(first.read_bytes() + second.read_bytes())
    audio = Media(tmp_path / "a.mp2").read()
    assert [onset(row) for row in audio] == pytest.approx([4.32] * 2, abs=0.03)


def test_nan_is_reported_and_silenced(tmp_path):
    samples = tone(3, 48_000)
    samples[[96_000, 96_500]] = np.nan, np.inf
    path = save(tmp_path / "a.wav", "pcm_f32le", samples)
    with pytest.raises(InputError, match="NaN or infinite samples, first at 2.0 s"):
        Media(path).read()
    messages = []
    assert np.isfinite(Media(path).read(messages.append)).all()
    assert len(messages) == 1


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0xFFFF_FFFF])
def test_a_wav_written_to_a_pipe_is_whole(tmp_path, size):
    content = bytearray(save_wav(tmp_path / "a.wav", tone(1)).read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    assert Media(tmp_path / "a.wav").read().shape == (1, 16_000)
    assert Media(tmp_path / "a.wav").duration == 1


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_an_mp3_may_be_joined_tagged_or_padded(tmp_path, rate):
    path = save(tmp_path / "a.mp3", "libmp3lame", noise(2, rate), rate=rate)
    whole = path.read_bytes()
    with av.open(str(path)) as container:
        bare = b"".join(map(bytes, container.demux()))  # with no stated length
    for content in (whole * 2, whole + b"TAG" + b" " * 125, whole + bytes(999), bare):
        path.write_bytes(content)
        assert Media(path).read().shape[1] >= 32_000
        assert Media(path).duration == pytest.approx(Media(path).read().shape[1] / 16_000, abs=0.1)


def test_a_title_that_is_not_utf8(tmp_path):
    path = save(tmp_path / "a.flac", "flac", tone(1, 48_000))
    path.write_bytes(path.read_bytes().replace(b"=Lavf", b"=L\xe4vf"))
    assert Media(path).read().shape == (1, 16_000)


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("seconds", [0, 0.01])
def test_next_to_no_audio(tmp_path, rate, seconds):
    path = save_wav(tmp_path / "a.wav", tone(seconds, rate), rate)
    assert Media(path).read().shape == (1, seconds * 16_000)


def test_what_is_not_audio_is_named_with_its_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("Not audio at all. " * 99)
    save(tmp_path / "mute.mp4", None, video=1)
    causes = {"empty.wav": "empty", "text.mp3": "not audio", "mute.mp4": "no audio track"}
    for name, cause in (causes | {"gone.wav": "no such file", "": "a folder"}).items():
        for read in (lambda path: Media(path).read(), lambda path: Media(path).duration):
            with pytest.raises(InputError, match=f"{name}: .*{cause}"):
                read(tmp_path / name)


@pytest.mark.parametrize(("suffix", "codec", "rate"), CODINGS[::3])
def test_random_damage_raises_nothing_but_input_errors(tmp_path, suffix, codec, rate):
    path = save(tmp_path / f"a.{suffix}", codec, noise(0.3, rate), rate=rate)
    whole, rng, refused = np.fromfile(path, "u1"), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = whole[: rng.integers(1, 2 * len(whole))].copy()
        damaged[rng.integers(min(len(damaged), 200), size=2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert Media(path).duration >= 0
            assert np.isfinite(Media(path).read()).all()
        except InputError:
            refused += 1
    assert refused


def test_sphere_with_and_without_shorten(data):
    folder = data / "formats" / "sphere"
    little, big = (Media(folder / f"123_1pc{order}_shn.sph").read() for order in ("le", "be"))
    np.testing.assert_array_equal(little, big)
    shortened, alaw = (
        Media(folder / "123_2pcle_shn.sph").read(),
        Media(folder / "123_2alaw.sph").read(),
    )
    np.testing.assert_allclose(shortened, alaw, atol=0.004)
    with pytest.raises(InputError, match="sph2pipe"):
        Media(folder / "123_1ulaw_shn.sph").read()


@pytest.mark.parametrize("name", ["123_1pcle_shn.sph", "123_2alaw.sph"])
def test_sphere_cut_short(data, tmp_path, name):
    (tmp_path / name).write_bytes((data / "formats" / "sphere" / name).read_bytes()[:15_000])
    with pytest.raises(InputError, match="ends early|cut short"):
        Media(tmp_path / name).read()


def test_an_array_gives_what_its_file_gives(tmp_path):
    pcm = np.round(noise(2, 44_100, 2) * 32768).astype(np.int16)
    from_file = Media(save_wav(tmp_path / "a.wav", pcm / 32768, 44_100)).read()
    np.testing.assert_allclose(resample(pcm, 44_100), from_file, atol=1e-4)
    assert resample(np.array([0, 128, 192], np.uint8), 16_000).tolist() == [[-1, 0, 0.5]]
    with pytest.raises(InputError, match="NaN"):
        resample(np.array([np.nan]), 8_000)


def test_resampling_in_pieces_and_without_aliases():
    audio, resampler = noise(1, 44_100, 2), Resampler(44_100, 2)
    pieces = [resampler.push(piece) for piece in np.split(audio, [1, 1, 50, 30_000], axis=1)]
    joined = np.concatenate([*pieces, resampler.flush()], axis=1)
    np.testing.assert_allclose(joined, resample(audio, 44_100), atol=1e-6)
    assert resample(tone(1, 48_000, 11_000), 48_000)[0, 99:-99].std() < 1e-3


def test_downmix_keeps_antiphase_and_lone_channels():
    sound = tone(1)
    for channels in ([sound, sound], [sound, -sound], [0 * sound + 0.0] * 15 + [sound]):
        np.testing.assert_allclose(downmix(np.stack(channels)), sound, atol=1e-6)
    assert not downmix(np.zeros((2, 9), "f4")).any()


def test_excerpts_equal_slices():
    rng, audio = np.random.default_rng(0), np.arange(200).reshape(2, 100)
    for _ in range(200):
        blocks = np.split(audio, np.sort(rng.integers(100, size=6)), axis=1)
        spans = sorted((a, a + n) for a, n in rng.integers([110, 40], size=(5, 2)).tolist())
        found = [excerpt.tolist() for excerpt in excerpts(blocks, spans)]
        assert found == [audio[:, start:end].tolist() for start, end in spans]


def test_finding_audio_skips_hidden_files_and_survives_loops(tmp_path):
    for name in ("b/x.WAV", "a.mp4", "._a.mp4", ".git/y.wav", "a.csv"):
        save_wav(tmp_path / name, tone(0))
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_files(tmp_path) == [tmp_path / "a.mp4", tmp_path / "b" / "x.WAV"]


def test_plain_wav_and_csv_import_no_heavy_library(tmp_path):
    code = (
        "import sys; from laughtorch.formats import detections, labels;"
        "from laughtorch.io.media import Media; m = Media(sys.argv[1]); m.read(), m.duration;"
        "print({'av', 'torch', 'parselmouth', 'praatio', 'pympi', 'pysubs2'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, save_wav(tmp_path / "a.wav", tone(1))]
    assert subprocess.check_output(command, text=True) == "set()\n"


@pytest.mark.parametrize("names", ["ab", "ba", "aa"])
def test_a_chained_ogg_lasts_as_long_as_all_its_parts(tmp_path, names):
    seconds = {"a": 3, "b": 5}
    parts = {
        n: save(tmp_path / f"{n}.ogg", "libopus", noise(s, 48_000)) for n, s in seconds.items()
    }
    (tmp_path / "c.ogg").write_bytes(b"".join(parts[name].read_bytes() for name in names))
    expected = sum(seconds[name] for name in names)
    assert Media(tmp_path / "c.ogg").duration == pytest.approx(expected, abs=0.016)


def test_python_integers_are_not_taken_for_64_bit_pcm():
    assert resample(np.array([2**30, -(2**29)]), 16_000).tolist() == [[0.5, -0.25]]


def onsets(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.25)
    return (loud[np.diff(loud, prepend=-16_000) >= 16_000] / 16_000).tolist()


@pytest.mark.parametrize(
    ("suffix", "codec", "video"),
    [("ts", "aac", 25), ("ts", "mp2", 0), ("mpg", "mp2", 0), ("mkv", "aac", 25)],
)
def test_a_long_dropout_is_silence(tmp_path, suffix, codec, video):
    path = save(tmp_path / f"a.{suffix}", codec, burst(48_000, 20, 25), lost=(2, 17), video=video)
    assert onsets(Media(path).read()[0]) == pytest.approx([20], abs=0.03)


@pytest.mark.parametrize("starts", [(1, 1), (900, 1), (1, 50_000)])
def test_joined_broadcasts_follow_each_other(tmp_path, starts):
    path = programmes(tmp_path / "a.ts", *[("mp2", burst(48_000), start) for start in starts])
    assert onsets(Media(path).read()[0]) == pytest.approx([2, 6], abs=0.06)


def test_a_leap_of_the_clock_that_does_not_last_is_closed_and_reported(tmp_path):
    parts = [("mp2", burst(48_000, 2, seconds), at) for seconds, at in ((4, 1), (4, 900), (20, 9))]
    messages = []
    audio = Media(programmes(tmp_path / "a.ts", *parts)).read(messages.append)
    assert onsets(audio[0]) == pytest.approx([2, 6, 10], abs=0.06)
    assert "clock leaps" in messages[0]


@pytest.mark.parametrize("seconds", [4, 20])
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("codecs", [("mp2", "aac"), ("mp2", "ac3", "mp2")])
def test_a_broadcast_may_change_its_audio_stream(tmp_path, codecs, restart, seconds):
    sound = burst(48_000, 2, seconds)
    parts = [(codec, sound, 1 if restart else 1 + n * seconds) for n, codec in enumerate(codecs)]
    (audio,) = Media(path := programmes(tmp_path / "a.ts", *parts)).read()
    assert onsets(audio) == pytest.approx([2 + n * seconds for n in range(len(codecs))], abs=0.08)
    assert Media(path).duration == pytest.approx(len(codecs) * seconds, abs=0.1)


@pytest.mark.parametrize("codecs", list(permutations(["mp2", "aac", "ac3"], 2)))
def test_a_stream_of_a_broadcast_may_change_its_codec(tmp_path, codecs):
    path = tmp_path / "a.ts"
    path.write_bytes(b"".join(save(path, c, burst(48_000, 2, 9)).read_bytes() for c in codecs))
    messages = []
    found = onsets(Media(path).read(messages.append)[0])
    assert found == pytest.approx([2, 11], abs=0.1)


def test_the_languages_of_a_broadcast_stay_apart(tmp_path):
    path = save(tmp_path / "a.ts", "mp2", burst(48_000, 1, 9), burst(48_000, 3, 9), video=9)
    assert [onset(row) for row in Media(path).read()] == pytest.approx([1, 3], abs=0.03)


@pytest.mark.parametrize(("codec", "rate", "width"), [("s16", 16_000, 2), ("s24", 48_000, 3)])
def test_a_wav_that_states_too_little_is_read_to_its_end(tmp_path, codec, rate, width):
    path = save(tmp_path / "a.wav", f"pcm_{codec}le", burst(rate, 20, 35), rate=rate)
    understate(path, 5 * rate * width)
    assert onsets(Media(path).read()[0]) == pytest.approx([20], abs=0.002)
    assert Media(path).duration == 35


def test_an_aiff_that_states_too_little_is_reported(tmp_path):
    path = save(tmp_path / "a.aiff", "pcm_s16be", tone(1, 48_000))
    whole = path.read_bytes()
    path.write_bytes(whole + b"APPL" + (2000).to_bytes(4) + bytes(2000))
    assert Media(path).read().shape == (1, 16_000)
    path.write_bytes(whole + whole[-90_000:])
    with pytest.raises(InputError, match="more than the 1.0 s"):
        Media(path).read()


@pytest.mark.parametrize(("start", "end"), [(0, 3), (2, 9), (2, 5)])
def test_a_flac_trimmed_by_stream_copy_is_whole(tmp_path, start, end):
    whole = save(tmp_path / "whole.flac", "flac", noise(9, 48_000))
    path = remux(whole, tmp_path / "a.flac", lambda time: time if start <= time < end else None)
    seconds = Media(path).read().shape[1] / 16_000
    assert seconds == pytest.approx(end - start, abs=0.1)
    assert Media(path).duration == pytest.approx(seconds, abs=0.001)


@pytest.mark.parametrize(("suffix", "codec"), [("flv", "aac"), ("mkv", "aac"), ("avi", "mp2")])
def test_a_picture_may_outlast_its_sound_but_a_video_cut_short_is_reported(tmp_path, suffix, codec):
    path = save(tmp_path / f"a.{suffix}", codec, noise(6, 48_000), video=12)
    assert Media(path).read().shape[1] / 16_000 == pytest.approx(6, abs=0.1)
    whole = path.read_bytes()
    for size in range(len(whole) // 2, len(whole) // 2 + 400, 9):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="ends early"):
            Media(path).read()


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp3"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:99\n#EXTINF:1,\nother.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.ts\n",
    ],
)
def test_playlists_are_refused(tmp_path, name, text):
    save(tmp_path / "other.ts", "mp2", tone(1, 48_000))
    (tmp_path / name).write_text(text)
    for read in (lambda path: Media(path).read(), lambda path: Media(path).duration):
        with pytest.raises(InputError, match=f"{name}: a playlist"):
            read(tmp_path / name)


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_limit_on_channels(tmp_path, rate):
    assert len(Media(save_wav(tmp_path / "a.wav", noise(0.1, rate, 64), rate)).read()) == 64
    for read in (lambda path: Media(path).read(), lambda path: Media(path).duration):
        with pytest.raises(InputError, match="70 channels.*64"):
            read(save_wav(tmp_path / "a.wav", noise(0.1, rate, 70), rate))


def random_wav(rng):
    """A wav of random layout, the offsets between which its samples lie, and their 16-bit form."""

    def chunk(name, body, size=None):
        return name + struct.pack("<I", size or len(body)) + body + bytes(len(body) % 2)

    def extras():
        names = rng.choice([b"JUNK", b"iXML", b"PAD ", b"_PMX"], rng.integers(3))
        return b"".join(chunk(name, rng.bytes(rng.integers(2000))) for name in names)

    channels, large = int(rng.integers(1, 7)), rng.random() < 0.3
    pcm = rng.integers(-(2**15), 2**15, (rng.integers(600, 3000), channels), "<i2")
    form = struct.pack("<HIIHH", channels, 16_000, 32_000 * channels, 2 * channels, 16)
    guid = bytes.fromhex("0100000000001000800000aa00389b71")
    extensible = b"\xfe\xff" + form + struct.pack("<HHI", 22, 16, 0) + guid
    form = [b"\1\0" + form, b"\1\0" + form + bytes(2), extensible][rng.integers(3)]
    sizes = chunk(b"ds64", struct.pack("<QQQI", 0, pcm.nbytes, len(pcm), 0)) if large else b""
    before = b"WAVE" + sizes + extras() + chunk(b"fmt ", form) + extras()
    body = before + chunk(b"data", pcm.tobytes(), large and 2**32 - 1) + extras()
    start = len(before) + 16
    return chunk(b"RF64" if large else b"RIFF", body), start, start + pcm.nbytes, pcm.T


@pytest.mark.parametrize("seed", range(40))
def test_a_wav_of_any_layout_and_length_is_read_as_ffmpeg_reads_it(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "a.wav"
    content, start, end, pcm = random_wav(rng)
    for size in (len(content), end, *rng.integers(start + 600, end, 3)):
        path.write_bytes(content[:size])
        expected = pcm[:, : (size - start) // (2 * len(pcm))] / 32768
        for dtype in (np.float32, np.float64):  # only the second goes through FFmpeg
            messages = []
            (audio,) = Media(path).blocks(on_damage=messages.append, dtype=dtype)
            np.testing.assert_array_equal(audio, expected)
            assert ["ends early" in message for message in messages] == [True] * int(size < end)
        assert Media(path).duration == expected.shape[1] / 16_000
    path.write_bytes(content[: rng.integers(start - 4)])
    with pytest.raises(InputError):
        Media(path).read()


@pytest.mark.parametrize("seed", range(20))
def test_a_wav_is_whole_wherever_its_header_stops_counting(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = save_wav(tmp_path / "a.wav", noise(0.2, channels=1 + seed % 3, seed=seed))
    whole = Media(path).read()
    np.testing.assert_array_equal(
        Media(understate(path, 2 * int(rng.integers(2000)))).read(), whole
    )
