"""The AMI Meeting Corpus's words and topics, from its manual annotations in NXT."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from laughtorch.corpora.nxt import NITE, PUNCTUATION, WORD, read_tokens, read_xml
from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.stories.corpora.corpus import Programme, StoryCorpus, as_boundaries
from laughtorch.transcripts import Transcript

_RANGE = re.compile(r"#id\((?P<first>[^)]+)\)(?:\.\.id\((?P<last>[^)]+)\))?")


def ami_topics(root: str) -> StoryCorpus:
    """Read every meeting in `root/topics`, with its top-level topics as the stories."""
    files = sorted(Path(root).expanduser().glob("topics/*.topic.xml"))
    if not files:
        raise InputError(f"{root}: no topics/*.topic.xml here; set data.root to AMI's annotations")
    description = f"top-level topics of {len(files)} AMI meetings (Carletta et al. 2005), no audio"
    return StoryCorpus(description, [read_meeting(file) for file in files])


def read_meeting(topic_file: Path) -> Programme:
    """Read a meeting. A topic starts at the earliest word in it or its subtopics."""
    name = topic_file.name.split(".")[0]
    spoken: list[Cue] = []
    spans: dict[str, tuple[int, int]] = {}
    for file in sorted(topic_file.parents[1].glob(f"words/{name}.*.words.xml")):
        _read_speaker(file, spoken, spans)
    words = Transcript.of(spoken)
    position = np.argsort(np.argsort([word.start for word in spoken], kind="stable"))

    def first_word(topic: ElementTree.Element) -> int:
        first = len(words)
        for child in topic.iter(f"{NITE}child"):
            ids = _RANGE.search(child.get("href", ""))
            if not ids or not {ids["first"], ids["last"] or ids["first"]} <= spans.keys():
                raise InputError(f"{topic_file}: {child.get('href')} is not in the words folder")
            covered = position[spans[ids["first"]][0] : spans[ids["last"] or ids["first"]][1]]
            first = covered.min(initial=first)
        return first

    tree = read_xml(topic_file)
    major = as_boundaries(np.sort([first_word(t) for t in tree.findall("topic")])[1:], words)
    minor = as_boundaries(np.array([first_word(t) for t in tree.iterfind("topic//topic")]), words)
    return Programme(name, words, major, team_of(name), np.setdiff1d(minor, major))


def team_of(meeting: str) -> str:
    """Name the team: ES2002 for ES2002a to d. IB meetings share people, so are one team."""
    return "IB" if meeting.startswith("IB") else meeting[:6]


def _read_speaker(file: Path, spoken: list[Cue], spans: dict[str, tuple[int, int]]) -> None:
    """Append the file's words to `spoken`, and map each element's id to its slice in `spans`."""
    before, speaker = len(spoken), file.name
    for token in read_tokens(file):
        count, (_, tag, text, start, end) = len(spoken), token
        if tag == PUNCTUATION and count > before:
            spoken[-1] = spoken[-1]._replace(text=spoken[-1].text + text)
        elif tag == WORD and text and start is not None and end is not None:
            spoken.append(Cue(text, start, max(start, end), speaker))
        spans[token.id] = (count, len(spoken))
