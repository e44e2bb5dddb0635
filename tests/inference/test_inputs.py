"""Every form of audio that Python callers have, and any number of them."""

import gc
import gzip
import io
import json
import pickle
import tracemalloc
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

import laughtorch
from laughtorch import InputError, Options
from laughtorch.inference import engine
from tests.inference.test_routes import threads
from tests.toy import HOP, RATE, save, scene, spans, toy_detector


def detect_files(*given, **settings):
    return laughtorch.detect_files(*given, model=toy_detector(), **settings)


def assert_laughs(results, times):
    for result, expected in zip(results, times, strict=True):
        assert spans(result.laughs) == pytest.approx(expected, abs=1.5 * HOP)


@pytest.fixture
def files(tmp_path):
    """Two recordings, whose laughs are at `TIMES`."""
    first = save(tmp_path / "a.wav", scene(3, [(1, 2)]))
    return [str(first), str(save(tmp_path / "b.flac", scene(2, [(0.5, 1)], rate=44100), 44100))]


TIMES = [[1, 2], [0.5, 1]]


def written(content):
    file = io.BytesIO()
    file.write(content)
    return file


@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".m4a"])
@pytest.mark.parametrize(
    "form",
    [
        bytes,
        memoryview,
        written,
        lambda content: gzip.open(io.BytesIO(gzip.compress(content))),  # noqa: SIM115
        lambda content: {"bytes": content, "path": "elsewhere.ogg"},
    ],
)
def test_a_file_in_memory_gives_what_it_gives_on_disk(tmp_path, suffix, form):
    path = save(tmp_path / f"a{suffix}", scene(3, [(1, 2)]))
    expected = laughtorch.detect(path, model=toy_detector())
    assert laughtorch.detect(form(path.read_bytes()), model=toy_detector()) == expected != []
    assert [found.laughs for found in detect_files(form(path.read_bytes()))] == [expected]


@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".flac"])
def test_damage_in_memory_is_found_too(tmp_path, suffix):
    content = save(tmp_path / f"a{suffix}", scene(4)).read_bytes()
    with pytest.raises(InputError, match="^audio: ends early") as raised:
        laughtorch.detect(content[: len(content) // 2], model=toy_detector())
    assert raised.value.file == "audio"


def test_a_dict_whose_keys_are_paths_is_many_inputs(files):
    assert_laughs(detect_files(dict.fromkeys(files * 2)), TIMES)


def test_a_generator_may_close_each_file_as_it_goes_on(files):
    def opened():
        for name in files:
            with Path(name).open("rb") as file:
                yield file

    results = list(detect_files(opened()))
    assert [result.file for result in results] == files
    assert_laughs(results, TIMES)


@pytest.mark.parametrize("meeting", [False, True])
def test_each_input_has_one_result_in_its_place(files, tmp_path, meeting):
    with Path(files[0]).open() as text:
        given = [files[0], "gone*.wav", None, files[0], b"junk", np.zeros(9), {"audio": 1}, text]
        results = list(detect_files([*given, files[1]], Options(meeting=meeting)))
    names = [files[0], "gone*.wav", "audio 2", files[0], "audio 4", "waveform 5", "audio 6", *files]
    assert [result.file for result in results] == names
    causes = {1: "no file matches", 2: "not audio", 4: "not audio or video", 5: "rate is needed"}
    causes |= {6: "give the audio column", 7: "mode 'rb'"}
    assert [n for n, result in enumerate(results) if isinstance(result, InputError)] == [*causes]
    assert all(cause in str(results[place]) for place, cause in causes.items())
    assert pickle.loads(pickle.dumps(results[4])).file == "audio 4"


@pytest.mark.parametrize("workers", [1, 2])
def test_an_endless_generator_needs_bounded_memory(monkeypatch, workers):
    monkeypatch.setattr(engine, "TASK_BYTES", 1 << 20)
    monkeypatch.setattr("laughtorch.tasks.detect.GPU_FROM_BYTES", 1 << 20)
    clip, taken, held = scene(1).astype(np.float64), count(), []
    clips = (clip for _ in taken)
    with threads(workers):
        results = detect_files(clips, sample_rate=RATE)
        tracemalloc.start()
        for _ in range(2):
            held += islice(results, 150)
            gc.collect()
            in_use = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        results.close()
    assert [result.file for result in held] == [f"waveform {n}" for n in range(300)]
    assert next(taken) < 360 and in_use < 80 * clip.nbytes


def test_what_a_generator_raises_comes_after_the_results_before_it(files):
    def failing():
        yield from files
        raise ConnectionError

    results = detect_files(failing())
    assert_laughs(islice(results, 2), TIMES)
    with pytest.raises(ConnectionError):
        next(results)


def test_the_values_of_datasets_that_are_not_decoded(files):
    datasets = pytest.importorskip("datasets")
    for column in (files, [Path(name).read_bytes() for name in files]):
        rows = datasets.Dataset.from_dict({"audio": column})
        rows = rows.cast_column("audio", datasets.Audio(decode=False))
        for values in (rows, rows.to_iterable_dataset(), rows.to_pandas()):
            assert_laughs(detect_files(values["audio"]), TIMES)
    laughs = [result.to_dict()["laughs"] for result in detect_files(rows["audio"])]
    assert spans(rows.add_column("laughs", laughs)[1]["laughs"]) == pytest.approx(
        TIMES[1], abs=0.03
    )


def test_the_arrays_of_earlier_datasets():
    datasets = pytest.importorskip("datasets")
    sound = scene(3, [(1, 2)], rate=8000)
    value = {"path": "a.wav", "array": sound, "sampling_rate": 8000}
    stored = datasets.Dataset.from_list([{"audio": value}])[0]["audio"]  # its array is a list
    results = list(detect_files([value, stored], sample_rate=RATE))
    assert_laughs(results, [[1, 2]] * 2)
    assert [result.file for result in results] == ["a.wav"] * 2


def test_the_decoders_of_datasets(files, tmp_path):
    datasets = pytest.importorskip("datasets")
    try:
        import torchcodec.decoders  # noqa: F401
    except (ImportError, OSError, RuntimeError):
        pytest.skip("needs torchcodec, and FFmpeg's shared libraries")
    sound = scene(3, [(1, 2)])
    files.append(str(save(tmp_path / "opposed.wav", np.stack([sound, -sound]))))
    rows = datasets.Dataset.from_dict({"audio": files}).cast_column("audio", datasets.Audio())
    results = list(detect_files(rows["audio"]))
    assert_laughs(results, [*TIMES, [1, 2]])  # `["array"]` would average the last away
    assert [result.file for result in results] == files
    assert laughtorch.detect(rows[0]["audio"], model=toy_detector()) != []


def test_results_as_json_and_as_data_frames(files):
    pd = pytest.importorskip("pandas")
    paths = pd.Series([*files, "gone.wav"]).to_numpy()
    records = [result.to_dict() for result in detect_files(paths)]
    assert json.loads(json.dumps(records, allow_nan=False)) == records
    table = pd.DataFrame(records)
    assert list(table.file) == list(paths) and list(table.duration[:2]) == [3, 2]
    assert list(table.error.dropna()) == ["gone.wav: no such file"]
    laughs = pd.json_normalize(records, "laughs", "file")
    assert list(laughs.file) == files
    assert laughs[["start", "end"]].to_numpy() == pytest.approx(np.array(TIMES), abs=1.5 * HOP)
