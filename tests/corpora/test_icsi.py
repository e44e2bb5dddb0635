import io
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from laughtorch.corpora.icsi import TRANSCRIPTS, icsi
from laughtorch.corpora.mrt import read_mrt
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.features.plp import PLP
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.models.gmm import DiagonalGMM
from laughtorch.training.context import Context
from laughtorch.training.em import fit_transitions
from tests.corpora.test_folder import spans

LAUGH = '<VocalSound Description="laugh"/>'
MEETING = f"""<?xml version="1.0" encoding="iso-8859-1"?>
<Meeting><Preamble><Participants>
  <Participant Name="ann" Channel="chan0"/><Participant Name="visitor"/>
</Participants></Preamble><Transcript StartTime="0" EndTime="14">
  <Segment StartTime="0.4" EndTime="1.2" Participant="ann"> {LAUGH} </Segment>
  <Segment StartTime="2" EndTime="2.799" Participant="ann"> {LAUGH} </Segment>
  <Segment StartTime="3" EndTime="4" Participant="ann"> {LAUGH} Yes. </Segment>
  <Segment StartTime="5" EndTime="6" Participant="ann">
    No <Comment Description="while laughing"/></Segment>
  <Segment StartTime="7" EndTime="8" Participant="ann"> Caf\xe9 <Emphasis> now </Emphasis></Segment>
  <Segment StartTime="8" EndTime="9" Participant="ann">
    So <VocalSound Description="breath"/></Segment>
  <Segment StartTime="10" EndTime="11" Participant="ann" CloseMic="false"> {LAUGH} </Segment>
  <Segment StartTime="12" EndTime="13" Participant="visitor"> {LAUGH} </Segment>
  <Segment StartTime="12" EndTime="13" CloseMic="false"> {LAUGH} </Segment>
</Transcript></Meeting>""".encode("latin-1")


def sphere_header(seconds):
    fields = f"channel_count -i 1\nsample_rate -i 16000\nsample_count -i {round(seconds * 16_000)}"
    coding = "sample_n_bytes -i 2\nsample_byte_format -s2 10\nsample_coding -s3 pcm"
    return f"NIST_1A\n   1024\n{fields}\n{coding}\nend_head\n".ljust(1024).encode()


PCM = np.random.default_rng(0).integers(-999, 999, 14 * 16_000)
SPHERE = sphere_header(14) + PCM.astype(">i2").tobytes()


@pytest.fixture
def files():
    """Two meetings, as the server has them."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name in ("Bmr001", "Bmr029", "Bed002", "preambles"):
            packed.writestr(f"ICSI/transcripts/{name}.mrt", MEETING)
    files = {f"/ICSIsignals/SPH/{name}/chan0.sph": SPHERE for name in ("Bmr001", "Bmr029")}
    files[f"/{TRANSCRIPTS}"] = archive.getvalue()
    return files


def test_what_is_trained_on_and_what_is_left_unscored(tmp_path, server):
    corpus = icsi(tmp_path, download=True, url=server.url, meetings=True)
    (train,), (test,) = corpus.train, corpus.test
    assert (train.name, test.meeting, test.speaker) == ("Bmr001/chan0", "Bmr029", "ann")
    assert spans(test) == [(0.4, 1.2, "laughter"), (7, 8, "speech"), (11.2, 13.2, "silence")]
    assert test.unscored == [(2, 2.799), (3, 4), (5, 6), (10, 11)]
    np.testing.assert_array_equal(test.read(), PCM / 32768)
    sent = server.sent
    icsi(tmp_path, download=True, url=server.url)
    assert server.sent == sent


def arcs(recordings, folder):
    """(from, to) probabilities a frame of 16 ms, among laughter, speech and silence."""
    detector = Detector(PLP(), DiagonalGMM(states=3, components=1), Viterbi())
    fit_transitions(detector, recordings, Context(folder))
    return detector.decoder.log_transitions.detach().exp().numpy()


def test_arcs_are_counted_over_the_whole_channel(tmp_path, server):
    found = arcs(icsi(tmp_path, download=True, url=server.url).train, tmp_path)
    # Silence, laugh, silence, laugh, silence, speech, silence; each count gets one more.
    seconds = np.array([[1.599 / 2], [2 / 1], [7.401 / 4]])
    shares = np.array([[0, 1 / 4, 3 / 4], [1 / 3, 0, 2 / 3], [3 / 5, 2 / 5, 0]])
    np.testing.assert_allclose(found * (1 - np.eye(3)), shares * 0.016 / seconds, rtol=1e-4)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_carries_on_after_a_failed_run(tmp_path, server, ranges):
    server.limit, server.quota = 100_000, 250_000
    with pytest.raises(InputError, match="chan0.sph: .* run again"):
        icsi(tmp_path, download=True, url=server.url)
    assert not list(tmp_path.rglob("*.sph"))
    server.limit, server.quota, server.ranges = None, np.inf, ranges
    icsi(tmp_path, download=True, url=server.url)
    assert [path.read_bytes() for path in tmp_path.rglob("*.sph")] == [SPHERE] * 2
    assert (server.sent < 2.1 * len(SPHERE)) == ranges


def test_two_ranks_download_each_file_once(tmp_path, server):
    with ThreadPoolExecutor(2) as pool:
        corpora = list(pool.map(lambda _: icsi(tmp_path, download=True, url=server.url), "ab"))
    assert [len(corpus.train + corpus.test) for corpus in corpora] == [2, 2]
    assert server.sent < 2.1 * len(SPHERE)


def test_what_is_missing_is_named(tmp_path, server):
    with pytest.raises(InputError, match="no Bmr.* data.download=true"):
        icsi(tmp_path)
    with pytest.raises(InputError, match="zip: .*404"):
        icsi(tmp_path, download=True, url=f"{server.url}/moved")
    (tmp_path / "Bmr001.mrt").write_bytes(MEETING)
    with pytest.raises(InputError, match="chan0.sph: no such file; data.download=true"):
        icsi(tmp_path)


def test_a_damaged_transcript_is_read_or_refused(tmp_path):
    rng, path, read = np.random.default_rng(0), tmp_path / "Bmr001.mrt", 0
    for _ in range(300):
        start = rng.integers(len(MEETING))
        path.write_bytes(MEETING[:start] + MEETING[start + rng.integers(1, 20) :])
        with suppress(InputError):
            assert all(a <= b for m in read_mrt(path) for a, b in m.transcribed)
            read += 1
    assert 0 < read < 300


@pytest.fixture(scope="module")
def corpus(data, tmp_path_factory):
    transcripts, root = data / "icsi" / "transcripts", tmp_path_factory.mktemp("icsi")
    for path in transcripts.glob("Bmr*.mrt"):
        (root / path.stem).mkdir()
        for microphone in read_mrt(path):  # the header alone gives the length
            audio = root / path.stem / f"{microphone.channel}.sph"
            audio.write_bytes(sphere_header(microphone.duration) + bytes(4096))
    return icsi(root, transcripts)


def test_the_papers_counts_from_the_real_transcripts(corpus):
    assert "26 training and 3 test" in corpus.description
    for side, microphones, laughs in ((corpus.train, 177, 2491), (corpus.test, 20, 279)):
        seconds = {
            label: [s.duration for r in side for s in r.labels if s.label == label]
            for label in ("laughter", "speech", "silence")
        }
        assert (len(side), len(seconds["laughter"])) == (microphones, laughs)
        for label in ("speech", "silence"):
            assert sum(seconds[label]) == pytest.approx(sum(seconds["laughter"]), rel=0.02)


def test_the_stated_departures_from_the_paper(corpus):
    sides = corpus.train, corpus.test
    speech = [sum(s.label == "speech" for r in side for s in r.labels) for side in sides]
    assert speech == [1855, 211]
    assert round(sum(b - a for r in corpus.test for a, b in r.unscored) / 60, 1) == 11.8


def test_real_arcs_agree_with_a_count_on_a_grid(corpus, data, tmp_path):
    """The transcripts are read by regular expressions, and painted on cells of 16 ms."""
    laughter, speech, silence, neither = range(4)
    steps = np.zeros((3, 3))
    for meeting in {r.name[:6] for r in corpus.train}:
        text = (data / f"icsi/transcripts/{meeting}.mrt").read_text("latin-1")
        size = round(float(re.search(r'<Transcript [^>]*EndTime="(.*?)"', text)[1]) / 0.016)
        worn = dict(re.findall(r'<Participant Name="(\w+)"[^>]* Channel="(\w+)"', text))
        grids = {channel: np.full(size, silence) for channel in worn.values()}
        for tag, body in re.findall(r"<Segment (.*?)>(.*?)</Segment>", text, re.DOTALL):
            given = dict(re.findall(r'(\w+)="(.*?)"', tag))
            if given.get("Participant") in worn:
                kind = neither
                if body.strip() == LAUGH:
                    kind = laughter
                elif "laugh" not in body and re.search(r"\w", re.sub("<.*?>", "", body)):
                    kind = speech
                first, last = (round(float(given[key]) / 0.016) for key in ("StartTime", "EndTime"))
                grids[worn[given["Participant"]]][first:last] = neither if "Close" in tag else kind
        for grid in grids.values():
            kept = grid[grid != neither]
            steps += np.bincount(3 * kept[:-1] + kept[1:], minlength=9).reshape(3, 3)
    counted = steps / steps.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(arcs(corpus.train, tmp_path), counted, rtol=0.03)
