import json

import pytest

from laughtorch.cli import main
from laughtorch.corpora.demo import demo
from tests.corpora.test_ami import ROOT
from tests.io.media import save_wav

TAGS = {"speech": "w", "laughter": 'vocalsound type="laugh"', "other": 'vocalsound type="cough"'}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Synthetic meetings of five headsets, laid out and annotated as AMI's are."""
    root, corpus, listed = tmp_path_factory.mktemp("ami"), demo(1, 1, 5, 20, meetings=True), ""
    for folder in ("words", "corpusResources"):
        (root / folder).mkdir()
    for meeting, recordings in {"EN2001a": corpus.train, "ES2004a": corpus.test}.items():
        listed += f'<meeting observation="{meeting}">'
        for n, (agent, r) in enumerate(zip("BCDEA", recordings, strict=True)):
            listed += f'<speaker nxt_agent="{agent}" channel="{n}" global_name="{r.speaker}"/>'
            save_wav(root / f"{meeting}.Headset-{n}.wav", r.read())
            heard = [s for s in r.labels if s.label in TAGS]
            tags = [f'<{TAGS[s.label]} starttime="{s.start}" endtime="{s.end}"/>' for s in heard]
            tags.append('<w starttime="60" endtime="61"/>')  # the audio is only the opening
            (root / "words" / f"{meeting}.{agent}.words.xml").write_text(ROOT.format("".join(tags)))
        listed += "</meeting>"
    (root / "corpusResources" / "meetings.xml").write_text(ROOT.format(listed))
    return root


def test_the_papers_system_gives_table_2(train, root, tmp_path, capsys):
    train(tmp_path, "gmm_plp", "data=ami", f"data.root='{root}'", "data.meetings=true")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    for condition in ("discrimination", "concatenated", "meetings"):
        assert metrics[condition]["eer"] < 0.3  # labels on the wrong headsets would give chance
    assert "Table 2" in "".join(capsys.readouterr())


def test_a_network_trains_on_it_among_other_corpora(root, corpus, save_recordings, tmp_path):
    talks = save_recordings(tmp_path / "talks", corpus.train[:2])
    data = ["data=combined", f"data.ami.root='{root}'", f"data.folder.train='{talks}'"]
    small = ["model.fit.network.steps=1", "model.fit.network.scenes=2", "trainer.accelerator=cpu"]
    assert main(["train", "model=tcn", *data, *small, f"hydra.run.dir='{tmp_path / 'run'}'"]) == 0
    tested = (tmp_path / "run" / "segments.csv").read_text()
    assert "ami://ES2004a/Headset-4" in tested and "folder://" in tested and "EN2001" not in tested
