import csv
import io
import re
import wave
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from laughtorch.corpora.ami import ANNOTATIONS, ami
from laughtorch.corpora.assembly import teams
from laughtorch.errors import InputError
from laughtorch.timeline import Segment, crop
from tests.corpora.test_folder import spans

ROOT = '<nite:root xmlns:nite="http://nite.sourceforge.net/">{}</nite:root>'
WORDS = {
    "A": """
        <w starttime="1" endtime="1.5">So</w><w starttime="1.7" endtime="2">yes</w>
        <w starttime="2" endtime="2" punc="true">.</w>
        <vocalsound starttime="3" endtime="4" type="laugh"/>
        <vocalsound starttime="4.5" endtime="4.5" type="laugh"/>
        <vocalsound starttime="7" endtime="7.5" type="cough"/>
        <vocalsound starttime="10" endtime="10.05" type="laugh"/>
        <vocalsound starttime="14" type="laugh"/><w starttime="15" endtime="17">well</w>
        <w>untimed</w><vocalsound starttime="28" endtime="27" type="laugh"/>""",
    "B": """
        <w starttime="2.5" endtime="3.5">no</w>
        <vocalsound starttime="3.5" endtime="4.25" type="laugh"/>
        <w starttime="7" endtime="7.25">hm</w>""",
}
PEOPLE = {"ES2002a": ("ann", "bo"), "ES2011a": ("cy", "di"), "ES2004a": ("ed", "flo")}
HEADSET = {"A": 3, "B": 0}
PCM = np.random.default_rng(0).integers(-999, 999, 32 * 16_000).astype("<i2")


def wav(samples, channels=1):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((channels, 2, 16_000, 0, "NONE", ""))
        file.writeframes(samples.repeat(channels).tobytes())
    return content.getvalue()


@pytest.fixture(scope="module")
def files():
    """A meeting of each part, as the server has them. The mixes are in stereo."""
    files, listed = {}, ""
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        for meeting, people in PEOPLE.items():
            audio = f"/AMICorpusMirror/amicorpus/{meeting}/audio/{meeting}"
            files[f"{audio}.Mix-Headset.wav"] = wav(PCM, 2)
            listed += f'<meeting observation="{meeting}">'
            for (agent, headset), name in zip(HEADSET.items(), people, strict=True):
                listed += f'<speaker nxt_agent="{agent}" channel="{headset}" global_name="{name}"/>'
                packed.writestr(f"words/{meeting}.{agent}.words.xml", ROOT.format(WORDS[agent]))
                files[f"{audio}.Headset-{headset}.wav"] = wav(PCM + headset)
            listed += "</meeting>"
        packed.writestr("corpusResources/meetings.xml", ROOT.format(listed))
    return files | {f"/{ANNOTATIONS}": archive.getvalue()}


@pytest.fixture
def root(tmp_path, server):
    ami(tmp_path, download=True, url=server.url)
    return tmp_path


def test_a_worked_headset(root):
    corpus = ami(root, meetings=True)
    assert [(r.name, r.speaker, r.meeting) for r in corpus.train + corpus.test] == [
        ("ES2002a/Headset-0", "bo", "ES2002a"),
        ("ES2002a/Headset-3", "ann", "ES2002a"),
        ("ES2004a/Headset-0", "flo", "ES2004a"),
        ("ES2004a/Headset-3", "ed", "ES2004a"),
    ]
    ann = corpus.train[1]
    np.testing.assert_array_equal(ann.read(), (PCM + 3) / 32768)
    assert [(s.start, s.end, s.label) for s in ann.all_labels] == [
        (1, 2, "speech"),
        (2, 3, "silence"),
        (3, 4, "laughter"),
        (5.5, 7, "silence"),
        (7, 7.5, "other"),
        (7.5, 9, "silence"),
        (11.05, 13, "silence"),
        (16, 17, "speech"),
        (21, 26, "silence"),
    ]
    assert ann.unscored == [(0, 1), (4, 5.5), (9, 11.05), (13, 16), (26, 32)]
    assert {(3, 4, "laughter"), (7, 7.5, "other")} <= set(spans(ann))


def test_the_mix_has_everyones_laughs(tmp_path, server):
    (mix,) = ami(tmp_path, download=True, url=server.url, microphones="mix").test
    heard = [(s.start, s.end, s.label) for s in mix.all_labels if s.label != "silence"]
    assert heard[:3] == [(1, 2, "speech"), (2.5, 3, "speech"), (3, 4.25, "laughter")]
    assert heard[3:5] == [(7, 7.25, "speech"), (7.25, 7.5, "other")]
    np.testing.assert_allclose(mix.read(), PCM / 32768, atol=1e-6)
    assert [path.name[:7] for path in sorted(tmp_path.rglob("*.wav"))] == ["ES2002a", "ES2004a"]


def test_a_download_carries_on_and_then_asks_for_nothing(tmp_path, server, files):
    server.limit, server.quota = 400_000, 1_500_000
    with pytest.raises(InputError, match="Headset-3.wav: .* run again"):
        ami(tmp_path, download=True, url=server.url)
    server.quota = np.inf
    for _ in range(2):
        ami(tmp_path, download=True, url=server.url)
        assert server.sent < 4.01 * len(wav(PCM))
    for path in tmp_path.rglob("*.wav"):
        assert path.read_bytes() == files[f"/AMICorpusMirror/{path.relative_to(tmp_path)}"]


def test_what_is_missing_is_counted_and_dev_stands_in_for_test(root, server):
    ami(root, download=True, url=server.url, test_on="dev")
    next(root.rglob("ES2002a.Headset-0.wav")).unlink()
    assert "1 channels lack audio or words" in ami(root).description
    for path in root.rglob("ES2004a.*.xml"):
        path.unlink()
    corpus = ami(root)
    assert [r.speaker for r in corpus.train + corpus.test] == ["ann", "di", "cy"]
    assert "1 dev meetings" in corpus.description and "no test meeting" in corpus.description


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"microphones": "ihm"}, "data.microphones: ihm is neither headsets nor mix"),
        ({"microphones": "mix"}, "such as ES2002a.Mix-Headset.wav; data.download=true"),
        ({"microphones": "mix", "meetings": True}, "the mix is one channel"),
        ({"only": ["es2002", "ES2020"]}, "no meeting's name begins with ES2020"),
        ({"only": "ES2004"}, "holds no training meeting"),
    ],
)
def test_mistakes(root, settings, message):
    with pytest.raises(InputError, match=message):
        ami(root, **settings)


def test_damaged_annotations_are_read_or_refused(root):
    rng, read = np.random.default_rng(0), 0
    for path in [*root.rglob("meetings.xml"), *root.rglob("ES2002a.A.words.xml")] * 100:
        whole = path.read_bytes()
        start = rng.integers(len(whole))
        path.write_bytes(whole[:start] + whole[start + rng.integers(1, 6) :])
        with suppress(InputError):
            assert all(s.start < s.end for r in ami(root).train for s in r.labels)
            read += 1
        path.write_bytes(whole)
    assert 0 < read < 200


def test_shared_speakers_link_meetings_into_a_team():
    seats = [("a", "m3"), ("b", "m2"), ("c", "m4"), ("a", "m1"), ("b", "m1"), ("d", "m4")]
    assert teams(seats) == {"m1": "m1", "m2": "m1", "m3": "m1", "m4": "m4"}


def silent(folder, stems, seconds=3600):
    """Sparse files of digital silence, which take no room."""
    size = seconds * 32_000
    header = wav(PCM[:0])[:40] + size.to_bytes(4, "little")
    for stem in stems:
        with (folder / f"{stem}.wav").open("wb") as file:
            file.write(header)
            file.truncate(len(header) + size)
    return folder


@pytest.mark.parametrize(
    ("microphones", "channel", "count"),
    [("headsets", "Headset-0", 3), ("headsets", "Headset-3", 4), ("mix", "Mix-Headset", 4)],
)
def test_the_channels_with_faulty_times_are_counted(tmp_path, microphones, channel, count):
    names, listed = ["EN2002a", "EN2002b", "EN2002c", "EN2003a", "TS3009b", "TS3009c"], ""
    for folder in "words", "corpusResources":
        (tmp_path / folder).mkdir()
    for name in names:
        listed += f'<meeting observation="{name}">'
        for agent, headset in HEADSET.items():
            listed += f'<speaker nxt_agent="{agent}" channel="{headset}" global_name="{agent}"/>'
            (tmp_path / f"words/{name}.{agent}.words.xml").write_text(ROOT.format(WORDS[agent]))
        listed += "</meeting>"
    (tmp_path / "corpusResources/meetings.xml").write_text(ROOT.format(listed))
    corpus = ami(silent(tmp_path, [f"{n}.{channel}" for n in names], 32), microphones=microphones)
    assert f"; {count} channels have times that the corpus calls faulty" in corpus.description
    assert (len(corpus.train), len(corpus.test)) == (3, 3)


def test_the_real_mix_agrees_with_the_benchmarks_labels(data, tmp_path):
    """IS1000a is the one meeting that both have."""
    folder = silent(tmp_path, ["IS1000a.Mix-Headset"])
    (mix,) = ami(folder, data / "ami", microphones="mix").train
    marks = [s for s in mix.labels if s.label == "laughter"]
    marks += [Segment(*span, "unsure") for span in mix.unscored]
    found = [(round(s.start, 3), round(s.end, 3), s.label) for s in crop(marks, 240, 300)]
    with (data / "field" / "meetings" / "IS1000a_240-300.csv").open() as table:
        assert found == [(float(a), float(b), label) for a, b, label in [*csv.reader(table)][1:]]


def test_the_real_headsets_agree_with_a_search_of_the_text(data, tmp_path):
    """These meetings have tags with no times, no end or the end first."""
    agents = {"ES2002a": "ABCD", "ES2008a": "ABCD", "TS3006d": "ABCD", "IB4005": "ABCD"}
    stems = [f"{meeting}.Headset-{n}" for meeting in agents for n in range(4)]
    corpus = ami(silent(tmp_path, stems), data / "ami")
    assert [r.name[:7] for r in corpus.train[::4] + corpus.test[::4]] == [*agents][:3]
    assert [r.speaker for r in corpus.train[:4]] == ["MEE006", "FEE005", "MEE007", "MEE008"]
    for r in corpus.train + corpus.test:
        meeting, agent = r.name[:7], agents[r.name[:7]][int(r.name[-1])]
        text = (data / "ami" / "words" / f"{meeting}.{agent}.words.xml").read_text("latin-1")
        tags = re.findall(r'starttime="([\d.]+)"(?: endtime="([\d.]+)")? type="laugh"', text)
        tags = [(float(start), float(end or start)) for start, end in tags]
        laughs = [s.interval for s in r.labels if s.label == "laughter"]
        assert sum(b - a for a, b in laughs) == pytest.approx(
            sum(b - a for a, b in tags if b - a > 0.1995)
        )
        assert all(any(a <= start <= b for a, b in laughs + r.unscored) for start, _ in tags)
