"""Stories from a transcript's file, a recording, or both."""

from dataclasses import replace
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.audio import open_recording, probe
from laughtorch.io.paths import AUDIO_SUFFIXES
from laughtorch.stories.chapters import Story
from laughtorch.stories.corpora.folder import read_voice
from laughtorch.stories.segmenter import DEFAULT_MODEL, Segmenter, check_count
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.entries import check_covers
from laughtorch.transcripts.reading import WORD_SUFFIXES, read_transcript


def find_stories(
    transcript: str | Path,
    audio: str | Path | None = None,
    model: Segmenter | str | Path = DEFAULT_MODEL,
    count: int | None = None,
    encoding: str | None = None,
    whisper: str | Path | None = None,
    language: str | None = None,
) -> list[Story]:
    """The stories in a `transcript` file, as `laughtorch stories` prints them.

    `audio` is its recording and `encoding` its text encoding. `model` is a segmenter, a model file
    or a shipped model's name. `count` fixes the number of stories. A recording may stand in for
    the transcript: a `Transcriber` then makes one, with the model `whisper` and the `language`.
    """
    check_count(count)
    loaded = model if isinstance(model, Segmenter) else Segmenter.load(model)
    if not is_recording(transcript):
        return stories_of(read_transcript(transcript, encoding), loaded, audio, count)

    from laughtorch.inference.transcription import Transcriber

    recording = open_recording(transcript)
    words = Transcriber(whisper, language)(recording, progress=False)
    if recording.problems:
        raise InputError(recording.problems[0])
    return stories_of(words, loaded, audio or transcript, count)


def is_recording(path: str | Path) -> bool:
    """Whether `path` is audio or video, and not a transcript. What is neither is refused."""
    if (suffix := Path(path).suffix.lower()) in WORD_SUFFIXES:
        return False
    try:
        probe(path, decode=False)
    except InputError as error:
        if suffix in AUDIO_SUFFIXES or not Path(path).is_file():
            raise
        cause = f"is no recording, and a transcript's name ends in {', '.join(WORD_SUFFIXES)}"
        raise InputError(f"{path}: {cause}") from error
    return True


def stories_of(
    words: Transcript, model: Segmenter, audio: str | Path | None, count: int | None
) -> list[Story]:
    """As `find_stories`, for `words` already read. With `audio`, the last story runs to its end."""
    if audio is None:
        return model(words, None, count)
    voice = read_voice(audio, words) if model.scorer.uses_audio else None
    duration = voice.duration if voice else probe(audio).duration
    check_covers(audio, duration, "the transcript", *words.latest)
    stories = model(words, voice, count)
    return [*stories[:-1], *(replace(s, end=max(s.end, duration)) for s in stories[-1:])]
