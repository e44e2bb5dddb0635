"""`data=icsi`: the Bmr meetings of the ICSI Meeting Corpus, chosen and split as in the paper."""

import re
from pathlib import Path

from laughtorch.corpora.corpus import Corpus
from laughtorch.corpora.download import fetch, unpack
from laughtorch.corpora.microphones import URL, as_recordings
from laughtorch.corpora.mrt import read_mrt
from laughtorch.corpora.rooms import read_rooms
from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.io.paths import existing, find_files
from laughtorch.timeline import Seconds

TRANSCRIPTS = "ICSICorpusAnnotations/ICSI_original_transcripts.zip"
MEETINGS = 29
TEST_MEETINGS = ("Bmr029", "Bmr030", "Bmr031")

_MEETING = re.compile(r"Bmr\d{3}\.mrt")


def icsi(
    root: str,
    transcripts: str | None = None,
    download: bool = False,
    url: str = URL,
    meetings: bool = False,
    min_duration: Seconds = 0.8,
    rooms: str | None = None,
    seed: int = 0,
) -> Corpus:
    """Read the corpus under `root`, with `BmrNNN.mrt` and `BmrNNN/chanX.sph` at any depth.

    `transcripts` is another folder for the former. `download` fetches missing files from `url`.
    `meetings` groups channels by meeting. See `as_recordings` for `min_duration` and `seed`, and
    `read_rooms` for `rooms`.
    """
    folder = Path(str(root)).expanduser() if download else existing(root)
    source = folder if transcripts is None else existing(transcripts)
    if download and transcripts is None:
        _fetch_transcripts(url, folder)
    if not (paths := _transcripts_in(source)):
        raise InputError(f"{source}: holds no Bmr*.mrt transcripts; data.download=true gets them")
    microphones = [microphone for path in paths for microphone in read_mrt(path)]
    present = {(path.parent.name, path.stem): path for path in find_files(folder)}
    cut = 0
    for microphone in microphones:
        meeting, channel = key = microphone.meeting, microphone.channel
        microphone.audio = audio = present.get(key, folder / meeting / f"{channel}.sph")
        if key not in present and not download:
            raise InputError(f"{audio}: no such file; data.download=true fetches it")
        if key not in present:
            fetch(f"{url}/ICSIsignals/SPH/{meeting}/{channel}.sph", audio)
        duration = Media(audio).duration
        cut += duration < microphone.duration - 1
        microphone.duration = min(microphone.duration, duration)
    sides = ([m for m in microphones if (m.meeting in TEST_MEETINGS) == t] for t in (False, True))
    train, test = (as_recordings(side, min_duration, meetings, seed) for side in sides)
    tests = sum(path.stem in TEST_MEETINGS for path in paths)
    description = (
        f"ICSI: {len(paths) - tests} training and {tests} test Bmr meetings, close microphones"
    )
    if cut:
        description += f"; {cut} channels are shorter than their transcripts"
    return Corpus(description, train, test, read_rooms(rooms), name="ICSI")


def _transcripts_in(folder: Path) -> list[Path]:
    found = {path.name: path for path in sorted(folder.rglob("*.mrt"))}
    return [found[name] for name in sorted(found) if _MEETING.fullmatch(name)]


def _fetch_transcripts(url: str, folder: Path) -> None:
    """Unpack the transcripts that are missing, fetching their archive if need be."""
    present = {path.name for path in _transcripts_in(folder)}
    if len(present) >= MEETINGS:
        return
    archive = folder / Path(TRANSCRIPTS).name
    fetch(f"{url}/{TRANSCRIPTS}", archive)
    unpack(archive, _MEETING.pattern, folder / "transcripts", present)
