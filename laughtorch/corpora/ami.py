"""`data=ami`: the AMI Meeting Corpus's headsets or their mix, with its own laugh tags."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from laughtorch.corpora.assembly import grouped, teams
from laughtorch.corpora.corpus import Corpus
from laughtorch.corpora.download import fetch, unpack
from laughtorch.corpora.microphones import LAUGHING, URL, Microphone, as_recordings, lasts
from laughtorch.corpora.nxt import (
    PUNCTUATION,
    VOCAL_SOUND,
    WORD,
    Seat,
    Token,
    read_seats,
    read_tokens,
)
from laughtorch.corpora.rooms import read_rooms
from laughtorch.errors import InputError
from laughtorch.formats.labels import AROUND_POINT, OVERRUN
from laughtorch.io.media import Media
from laughtorch.io.paths import existing, find_files
from laughtorch.timeline import Interval, Seconds, difference, union

ANNOTATIONS = "AMICorpusAnnotations/ami_public_manual_1.6.2.zip"
SEATS = "corpusResources/meetings.xml"
# The corpus's own partitions: how the names of the meetings in each part begin.
PARTITIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "full-corpus": {
        "test": ("ES2004", "ES2014", "IS1009", "TS3003", "TS3007", "EN2002"),
        "dev": ("ES2003", "ES2011", "IS1008", "TS3004", "TS3006", "IB"),
    },
    "full-corpus-asr": {
        "test": ("ES2004", "IS1009", "TS3003", "EN2002"),
        "dev": ("ES2011", "IS1008", "TS3004", "IB"),
    },
}
IN_NO_PART = "IB4005"
# The corpus's README says that these have wrong times. They stay, as in its standard split.
MISTIMED = ("EN2002a.", "EN2002c.", "EN2003a.", "TS3009c.Headset-3", "TS3009c.Mix")
MIX = "Mix-Headset"
PAUSE: Seconds = 0.3  # words this close are one stretch of speech
LONGEST_UNTIMED: Seconds = 3.0  # that a sound with no end is taken to last


def ami(
    root: str,
    transcripts: str | None = None,
    download: bool = False,
    url: str = URL,
    microphones: str = "headsets",
    meetings: bool = False,
    partition: str = "full-corpus",
    test_on: str = "test",
    only: str | list[str] | None = None,
    min_duration: Seconds = 0.2,
    rooms: str | None = None,
    seed: int = 0,
) -> Corpus:
    """Read the meetings under `root`, at any depth, that have both audio and annotations.

    `microphones` is headsets or mix. `test_on` is the part of the `partition` to test on; if no
    test meeting is there, dev stands in. `only` keeps the meetings whose names begin with it.
    Laughs under `min_duration` count as points. The rest is as in `corpora.icsi.icsi`.
    """
    _check_choice("microphones", microphones, ["headsets", "mix"])
    _check_choice("partition", partition, list(PARTITIONS))
    _check_choice("test_on", test_on, ["test", "dev"])
    mixed = microphones == "mix"
    if mixed and meetings:
        raise InputError("data.meetings: the mix is one channel; use data.microphones=headsets")
    folder = Path(str(root)).expanduser()
    if not (download or folder.is_dir()):
        raise InputError(f"{root}: no such folder; set data.root, or add data.download=true")
    annotations = _annotations(folder, transcripts, url if download else None)
    seats = read_seats(annotations / SEATS)
    if only:
        starts = tuple(str(one).upper() for one in (only if isinstance(only, list) else [only]))
        if unknown := [s for s in starts if not any(m.upper().startswith(s) for m in seats)]:
            raise InputError(f"data.only: no meeting's name begins with {unknown[0]}")
        seats = {name: people for name, people in seats.items() if name.upper().startswith(starts)}

    present = {path.stem: path for path in find_files(folder)} if folder.exists() else {}
    team = teams((seat.speaker, name) for name, people in seats.items() for seat in people)
    wanted: dict[str, list[Microphone]] = {"train": [], "dev": [], "test": []}
    words: dict[str, list[Path]] = {}  # of each microphone that can be used
    for name in sorted(seats.keys() - {IN_NO_PART}):
        part = next((p for p, own in PARTITIONS[partition].items() if name.startswith(own)), None)
        for channel, heard in _channels(seats[name], mixed):
            speaker = team[name] if mixed else heard[0].speaker
            wanted[part or "train"].append(microphone := Microphone(name, channel, speaker, 0.0))
            files = [annotations / "words" / f"{name}.{seat.agent}.words.xml" for seat in heard]
            if all(map(Path.is_file, files)) and (download or _stem(microphone) in present):
                words[_stem(microphone)] = files
    usable = {part: [m for m in all_ if _stem(m) in words] for part, all_ in wanted.items()}
    tested = "dev" if usable["dev"] and not usable[test_on] else test_on
    if not usable["train"]:
        example = f"ES2002a.{MIX if mixed else 'Headset-0'}.wav"
        cause = f"holds no training meeting with both its words and its audio, such as {example}"
        raise InputError(f"{folder}: {cause}{'' if download else '; data.download=true gets them'}")

    used, cut = usable["train"] + usable[tested], 0
    for microphone in used:
        if (stem := _stem(microphone)) not in present:
            place = f"amicorpus/{microphone.meeting}/audio/{stem}.wav"
            fetch(f"{url}/AMICorpusMirror/{place}", present.setdefault(stem, folder / place))
        microphone.audio = present[stem]
        microphone.duration = Media(present[stem]).duration
        _transcribe(microphone, [read_tokens(file) for file in words[stem]], min_duration)
        cut += any(end > microphone.duration + OVERRUN for _, end in microphone.speaking)
    _leave_out_untranscribed(used)

    sides = usable["train"], usable[tested]
    counts = [len({m.meeting for m in side}) for side in sides]
    description = f"AMI: {counts[0]} training and {counts[1]} {tested} meetings of {partition}"
    description += ", headsets mixed" if mixed else ", headsets"
    notes = {
        "channels lack audio or words": len(wanted["train"] + wanted[tested]) - len(used),
        "channels are shorter than their transcripts": cut,
        "channels have times that the corpus calls faulty": sum(
            _stem(microphone).startswith(MISTIMED) for microphone in used
        ),
        "speakers are on both sides": len(set.intersection(*(_people(s, seats) for s in sides))),
    }
    description += "".join(f"; {count} {note}" for note, count in notes.items() if count)
    description += "" if tested == test_on else "; no test meeting is there"
    train, test = (as_recordings(side, min_duration, meetings, seed) for side in sides)
    return Corpus(description, train, test, read_rooms(rooms), name="AMI")


def _check_choice(setting: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise InputError(f"data.{setting}: {value} is neither {' nor '.join(choices)}")


def _annotations(folder: Path, given: str | None, url: str | None) -> Path:
    """Find the folder that holds `words`, in `given` or `folder`, or download it from `url`."""
    source = folder if given is None else existing(given)
    if found := sorted(source.rglob(SEATS)):
        return found[0].parents[1]
    if given is not None or url is None:
        advice = "data.download=true gets them, or data.transcripts names their folder"
        advice = advice if given is None else "name the folder that they were unpacked into"
        raise InputError(f"{source}: holds no {SEATS} of AMI's manual annotations; {advice}")
    archive, unpacked = folder / Path(ANNOTATIONS).name, folder / "annotations"
    fetch(f"{url}/{ANNOTATIONS}", archive)
    unpack(archive, r"\w+\.\w\.words\.xml", unpacked / "words")
    unpack(archive, r"meetings\.xml", (unpacked / SEATS).parent)  # last, so it means all are there
    return unpacked


def _channels(people: list[Seat], mixed: bool) -> list[tuple[str, list[Seat]]]:
    """Name each channel of a meeting, and list who is transcribed on it."""
    return [(MIX, people)] if mixed and people else [(f"Headset-{p.headset}", [p]) for p in people]


def _stem(microphone: Microphone) -> str:
    return f"{microphone.meeting}.{microphone.channel}"


def _people(microphones: list[Microphone], seats: dict[str, list[Seat]]) -> set[str]:
    return {seat.speaker for microphone in microphones for seat in seats[microphone.meeting]}


def _transcribe(microphone: Microphone, speakers: list[list[Token]], shortest: Seconds) -> None:
    """Fill in the `microphone` from the tokens of the `speakers` that are heard on it."""
    spoken, laughs, laughing, sounds, vague = (list[Interval]() for _ in range(5))
    for token, span, timed in (one for tokens in speakers for one in _spans(tokens)):
        around = max(span[0] - AROUND_POINT, 0.0), span[1] + AROUND_POINT
        vocal, long = token.tag == VOCAL_SOUND, timed and lasts(span, shortest)
        if token.tag == WORD and timed:
            spoken.append(span)
        elif vocal and LAUGHING.search(token.text):
            (laughs if long else laughing).append(span if long else around)
        elif vocal and long:
            sounds.append(span)
        else:  # whatever it is, it is not silence
            vague.append(around if vocal or token.tag == WORD else span)
    microphone.laughs, microphone.laughing = union(laughs), union(laughs + laughing)
    microphone.speaking = union(spoken, PAUSE)
    microphone.words = difference(microphone.speaking, microphone.laughing + sounds)
    microphone.sounds = difference(sounds, microphone.laughing + spoken)
    microphone.transcribed = union(microphone.speaking + microphone.laughing + sounds + vague)


def _spans(tokens: Sequence[Token]) -> Iterator[tuple[Token, Interval, bool]]:
    """Yield each token but punctuation, its interval, and whether its own times are valid.

    A missing time is taken from its neighbours. Some tags end before they start.
    """
    latest = 0.0
    for token, following in zip(tokens, [*(t.start for t in tokens[1:]), None], strict=False):
        start, end = latest if token.start is None else token.start, token.end
        timed = token.start is not None and end is not None and end > start
        if end is None:
            end = min(max(following or start, start), start + LONGEST_UNTIMED)
        latest = max(start, end) if token.end is not None else start
        if token.tag != PUNCTUATION:
            yield token, (min(start, end), max(start, end)), timed


def _leave_out_untranscribed(microphones: list[Microphone]) -> None:
    """Leave the time before and after a meeting's transcript unscored: it may hold laughs."""
    for meeting in grouped(microphones, lambda m: m.meeting).values():
        times = [time for m in meeting for span in m.transcribed for time in span] or [0.0]
        for m in meeting:
            outside = difference([(0.0, m.duration)], [(min(times), max(times))])
            m.laughing, m.transcribed = union(m.laughing + outside), union(m.transcribed + outside)
