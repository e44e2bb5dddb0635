"""Where `highlights` gets the words before each laugh: from transcripts, or from Whisper."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.analysis.highlights import Highlights
from laughtorch.cli.transcripts import match_transcripts
from laughtorch.cli.words import save_transcript
from laughtorch.errors import InputError
from laughtorch.recording import Recording
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.entries import check_covers
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript

if TYPE_CHECKING:
    from laughtorch.inference.transcription import Transcriber


class WordSource:
    """What `args.transcript`, a file or a folder, has for `recordings`; it may be None."""

    def __init__(
        self, args: argparse.Namespace, recordings: Sequence[Recording], labels: Iterable[Path]
    ) -> None:
        self.args, source = args, args.transcript
        self.paths: dict[str, Path] = {}
        self.words: dict[str, Transcript] = {}
        self.in_folder = None
        if source and source.is_dir():
            self.in_folder = match_transcripts(source, recordings, WORD_SUFFIXES, labels)
        elif source and recordings[1:]:
            raise InputError(f"{source}: a transcript is of one recording; give a folder of them")

    def read(self, file: str) -> None:
        """Read the transcript of `file` now, so that a bad one is refused before detection."""
        if path := self.in_folder(file) if self.in_folder else self.args.transcript:
            self.paths[file] = path
            self.words[file] = read_transcript(path, self.args.encoding)

    def add_to(self, show: Highlights, transcriber: "Transcriber | None") -> Highlights:
        """`show` with the words of its transcript, or with those that `transcriber` hears."""
        found = show.detection
        if transcriber:
            save_transcript(self.args, words := transcriber(found.recording, show.lead_ins()))
        elif found.file in self.words:
            words = self.words[found.file]
            check_covers(found.file, found.duration, self.paths[found.file], *words.latest)
        else:
            return show
        return show.with_words(words)
