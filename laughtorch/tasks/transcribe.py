"""`transcribe`: each recording's words, by Whisper, with its laughs among them."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import StringIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TextIO

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.manifest import Listed
from laughtorch.inference.options import Options
from laughtorch.io.audio import downmix
from laughtorch.io.paths import size_of
from laughtorch.progress import Log
from laughtorch.recording import AudioSource, Detection, Recording
from laughtorch.tasks.batch.run import Batch
from laughtorch.tasks.destination import Destination
from laughtorch.tasks.detect import Result, as_result, root_of, save_results
from laughtorch.tasks.finder import (
    Device,
    Finder,
    Labels,
    Model,
    Outcome,
    drop_twins,
    inputs_of,
    label_reader,
)
from laughtorch.tasks.outputs import Name
from laughtorch.tasks.views import View
from laughtorch.timeline import Seconds, laughter_in, overlaps
from laughtorch.transcripts import Transcript, term_of
from laughtorch.transcripts.cues import MARK

IN_MEMORY, PIECE = 32 << 20, 2 << 20  # bytes of a recording's sound: kept there, and read at once

_SPELT_LAUGH = re.compile(r"a?(ha+h?-?)+|(hee?h?-?){2,}|heh|\u54c8+|laughs|laughter")


@dataclass(frozen=True)
class Transcription:
    """The `results` of `transcribe`, each with `words` and `laughs`, and the files `written`."""

    results: list[Result]
    written: list[Path]

    @property
    def text(self) -> str:
        """The plain text of its one recording, with a line for each phrase."""
        self.save(text := StringIO(), format="txt")
        return text.getvalue()

    def save(
        self, output: Name | TextIO, *, format: str | None = None, overwrite: bool = False
    ) -> list[Path]:
        """Write what the command writes at `output`, a file, folder or stream; return the files."""
        return save_results(self.results, output, format, overwrite) if self.results else []


def transcribe(
    paths: Name | Iterable[Name],
    output: Name | TextIO | None = None,
    *,
    tag: str = MARK,
    format: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    whisper: Name | None = None,
    language: str | None = None,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    labels: Labels = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    log: Log | None = None,
) -> Transcription:
    """Write down what is said in the recordings among `paths`, with a `tag` for each laugh.

    With an `output`, each transcript is saved as soon as it is made, and the result leaves out
    those that an earlier run made. The other keywords are the command's options.
    """
    options, log = Options(threshold, min_gap, min_duration, pad), log or Log()
    view, reader = View(tag=tag, heard=True), label_reader(laugh, label_column, encoding)
    drop_twins(inputs := inputs_of(paths, log), log)
    finder = Listener(
        options, model, device, labels, reader, log, whisper=whisper, language=language
    )
    written: list[Path] = []
    if inputs.recordings and output is not None:
        destination = Destination(view, output, format, inputs)
        batch = Batch.planned(
            finder, destination, inputs, [], None, overwrite, resume, whisper, language
        )
        listed = [Listed(recording, "") for recording in inputs.recordings]
        batch.run(lambda: [listed], len(listed), None)
        written = batch.plan.written
    elif inputs.recordings:
        finder.prepare(inputs.recordings)
        for found in finder.find(inputs.recordings):
            for problem in found.problems if isinstance(found, Detection) else [found]:
                log.problem(problem)
    facts = {"view": view, "sources": finder.files, "root": root_of(inputs.folders)}
    return Transcription([as_result(found, facts) for found in finder.heard], written)


@dataclass
class Listener(Finder):
    """A `Finder` that also hears each recording's words, and keeps what it has `heard`."""

    whisper: Name | None = None
    language: str | None = None
    heard: list[Detection] = field(default_factory=list)

    def outcomes(
        self,
        recordings: Iterable[Recording],
        advance: Callable[[float], object] = lambda done: None,
    ) -> Generator[Outcome, None, None]:
        from laughtorch.inference.transcription import Transcriber

        def advance_by(share: float) -> None:
            advance(share * size_of(recording))

        transcriber = Transcriber(self.whisper, self.language, self.device)
        for recording in recordings:
            with SpooledTemporaryFile(IN_MEMORY) as file:
                sound = Spool(recording.blocks, file)
                (found,) = super().outcomes([replace(recording, blocks=sound.first)])
                try:
                    if isinstance(found, Detection):
                        again = replace(found.recording, blocks=sound.again)
                        words = transcriber(again, None, advance_by)
                        found = self._with_words(recording, found, words)
                except InputError as error:
                    found = InputError(str(error), recording.name)
            yield found

    def _with_words(self, recording: Recording, found: Detection, words: Transcript) -> Detection:
        """Keep the `words`, less any "Ha ha" during a laugh, which would mark it a second time."""
        timed = list(zip(words.text, words.start.tolist(), words.end.tolist(), strict=True))
        during = {n for n, _ in overlaps([word[1:] for word in timed], laughter_in(found.laughs))}
        spelt = {n for n in during if _SPELT_LAUGH.fullmatch(term_of(timed[n][0]))}
        if not (said := [word for n, word in enumerate(timed) if n not in spelt]):
            self.log.note(f"{found.file}: no speech was heard")
        own = replace(found.recording, blocks=recording.blocks)
        self.heard.append(replace(found, recording=own, segments=found.laughs, words=said))
        return self.heard[-1]


@dataclass
class Spool:
    """Keeps the mixed sound of a `source` in a `file`, so that it is decoded only once."""

    source: AudioSource
    file: IO[bytes]
    begun: bool = False

    def first(self) -> Iterator[np.ndarray]:
        """Yield the source's blocks, and keep those of the first reading."""
        keep, self.begun = not self.begun, True
        for block in self.source():
            if keep:
                self.file.write(downmix(block).astype(np.float32).tobytes())
            yield block

    def again(self) -> Iterable[np.ndarray]:
        """Return the (1, samples) blocks that were kept, or the source's if none has been read."""
        self.file.seek(0)
        pieces = iter(lambda: self.file.read(PIECE), b"")
        return (np.frombuffer(p, np.float32)[None] for p in pieces) if self.begun else self.source()
