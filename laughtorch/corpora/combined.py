"""`data=combined`: several corpora as one, each with its own test split."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from laughtorch.corpora.assembly import grouped
from laughtorch.corpora.corpus import Corpus
from laughtorch.recording import Recording

MARK = "://"  # between a corpus and a name in it; no normalised path holds it


def combine(corpora: Mapping[str, Corpus]) -> Corpus:
    """Join the named `corpora`, prefixing names, speakers and meetings with the corpus's."""

    def within(name: str, recording: Recording) -> Recording:
        return replace(
            recording,
            name=name + MARK + recording.name,
            speaker=name + MARK + recording.speaker,
            meeting=None if recording.meeting is None else name + MARK + recording.meeting,
        )

    return Corpus(
        " + ".join(corpus.description for corpus in corpora.values()),
        [within(name, r) for name, corpus in corpora.items() for r in corpus.train],
        [within(name, r) for name, corpus in corpora.items() for r in corpus.test],
        [room for corpus in corpora.values() for room in corpus.rooms],
        "; ".join(corpus.account for corpus in corpora.values() if corpus.account),
        " + ".join(corpus.name or name for name, corpus in corpora.items() if corpus.test),
    )


def corpus_of(recording: Recording) -> str:
    """Return the name of a combined `recording`'s corpus, or "" if it was not combined."""
    name, mark, _ = recording.name.partition(MARK)
    return name if mark else ""


def by_corpus(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    """Group `recordings` by the name of their corpus."""
    return grouped(recordings, corpus_of)
