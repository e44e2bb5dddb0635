"""`find_stories`: the task behind `laughtorch stories`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from laughtorch.errors import InputError
from laughtorch.formats.model_file import locate_model
from laughtorch.io.media import Media
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.progress import Log
from laughtorch.stories.chapters import CHAPTER_FORMATS, Story, format_of, youtube_accepts
from laughtorch.stories.corpora.folder import read_voice
from laughtorch.stories.segmenter import DEFAULT_MODEL, Segmenter, check_count
from laughtorch.tasks.outputs import Name, Plan
from laughtorch.tasks.transcripts import Transcribing
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript


class Stories(list[Story]):
    """The stories of one transcript, in order."""

    sources: tuple[Name | None, ...] = ()  # the files that they were made from

    def save(
        self, output: Name | TextIO, *, format: str | None = None, overwrite: bool = False
    ) -> None:
        """Write them as chapters, in the `format` that by default the name `output` asks for."""
        plan = Plan(self.sources, overwrite, Log())
        target, name = _claim(output, format, plan)
        plan.write(target, [CHAPTER_FORMATS[name].render(self)])


def find_stories(
    transcript: Name,
    audio: Name | None = None,
    model: Segmenter | str | Path = DEFAULT_MODEL,
    count: int | None = None,
    encoding: str | None = None,
    whisper: Name | None = None,
    language: str | None = None,
    *,
    recording: str | None = None,
    save_transcript: Name | None = None,
    device: str | None = None,
    output: Name | TextIO | None = None,
    format: str | None = None,
    overwrite: bool = False,
    log: Log | None = None,
) -> Stories:
    """Find the stories in a `transcript` file, or in a recording, which is transcribed first.

    `audio` is a transcript's recording, and `model` a segmenter, its file or its name. An `output`
    is saved as by `Stories.save`. The other keywords are the command's options.
    """
    source, log = os.fspath(transcript), log or Log()
    sources = source, audio, None if isinstance(model, Segmenter) else locate_model(model, "story")
    plan, transcribing = (
        Plan(sources, overwrite, log),
        Transcribing(whisper, language, save_transcript, device),
    )
    target, name = _claim(output, format, plan) if output else (None, "")
    check_count(count)
    model, damaged = model if isinstance(model, Segmenter) else Segmenter.load(model), False
    if media := _as_recording(source):
        if audio:
            raise InputError(f"`audio=`: goes with a transcript, and {source} is a recording")
        words = transcribing.open(plan)(heard := media.recording(), None)
        for problem in heard.problems:
            log.problem(problem)
        if not len(words):
            log.note(f"{source}: no speech was heard")
        damaged = bool(heard.problems)
    else:
        transcribing.refuse(f"goes with a recording, and {source} is a transcript")
        words, media = (
            read_transcript(source, encoding, recording),
            Media(os.fspath(audio)) if audio else None,
        )
    stories = Stories(_stories_of(words, model, None if damaged else media, count))
    stories.sources = sources
    if audio and not model.scorer.uses_audio:
        log.note("this model was trained without audio, so `audio=` only sets the last story's end")
    if model.scorer.uses_audio and not media:
        log.note("this model also uses pitch and intensity; give it the recording with `audio=`")
    if name == "youtube" and not youtube_accepts(stories):
        log.note("YouTube shows chapters only if there are 3 or more, each 10 s long; see `count=`")
    if target:
        plan.write(target, [CHAPTER_FORMATS[name].render(stories)])
    return stories


def _claim(output: Name | TextIO, form: str | None, plan: Plan) -> tuple[Path | TextIO, str]:
    """Reserve `output`, and return it with the name of its format."""
    target = Path(output) if isinstance(output, Name) else output
    name = form.lower() if form else format_of(target) if isinstance(target, Path) else "csv"
    if isinstance(target, Path):
        plan.claim(target, "stories")
    if name is None or name not in CHAPTER_FORMATS:
        known = ", ".join(f"{each.endings[-1]} ({key})" for key, each in CHAPTER_FORMATS.items())
        raise InputError(
            f"{form or output}: names no format; use {known}, by its ending or `format=`"
        )
    return target, name


def _as_recording(path: str) -> Media | None:
    """Open `path` if it is audio or video; None for a transcript. What is neither is refused."""
    if (suffix := Path(path).suffix.lower()) in WORD_SUFFIXES:
        return None
    try:
        (media := Media(path)).header()
    except InputError as error:
        if suffix in MEDIA_SUFFIXES or not Path(path).is_file():
            raise
        cause = f"is no recording, and a transcript's name ends in {', '.join(WORD_SUFFIXES)}"
        raise InputError(f"{path}: {cause}") from error
    return media


def _stories_of(
    words: Transcript, model: Segmenter, audio: Media | None, count: int | None
) -> list[Story]:
    """Divide `words` into stories. With `audio`, the last one runs to its end."""
    if audio is None:
        return model(words, None, count)
    voice = read_voice(audio, words) if model.scorer.uses_audio else None
    duration = voice.duration if voice else audio.duration
    words.check_within(audio.name, duration)
    stories = model(words, voice, count)
    return [*stories[:-1], *(replace(s, end=max(s.end, duration)) for s in stories[-1:])]
