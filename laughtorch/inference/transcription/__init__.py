"""Timed words from a recording, by Whisper.

recording ─► windows of sound ─► tokens and attention ─► words with times
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch

from laughtorch.blocks import joined
from laughtorch.detector.batching import within_memory
from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.inference.devices import cuda_works, open_detector, room_on
from laughtorch.inference.transcription.aligning import around_laughs
from laughtorch.inference.transcription.decoding import PROMPT, GreedyDecoder, Hypothesis
from laughtorch.inference.transcription.timing import runs, split_words, word_frames
from laughtorch.inference.transcription.windows import (
    HOP,
    LONGEST,
    STEP,
    SYLLABLE,
    best_pause,
    near,
    speech_windows,
)
from laughtorch.io.audio import downmix
from laughtorch.io.source import MAX_HOURS
from laughtorch.models.whisper_hub import open_whisper
from laughtorch.progress import progress_bar
from laughtorch.recording import Recording
from laughtorch.timeline import Interval, Seconds, frame_count, to_samples, union
from laughtorch.transcripts import Transcript, term_of
from laughtorch.transcripts.marking import BREATH
from laughtorch.transcripts.timing import timed_words

DEFAULT_WHISPER = "small"
WINDOWS_AT_ONCE = {"cpu": 8, "cuda": 16}
SURE = 0.8  # the detector's probability from which a frame is surely speech
# Words that Whisper finds unlikely are dropped where it or the detector doubts that any were said.
NO_SPEECH, LEAST_SURE, UNLIKELY = 0.6, 0.2, -0.6
# Where the detector hears no speech, as under a laugh, Whisper must be surer that there is some,
# and find several different words: what it makes of a laugh alone is an "Oh" or a "Ha ha".
COVERED_NO_SPEECH, COVERED_UNLIKELY, COVERED_WORDS = 0.2, -1.0, 3
SLOWEST_TOKEN: Seconds = 2.0  # with more speech than this for each token, Whisper has given up
# So much speech without a word is decoded again, on its own. Less is mostly a filler, but is worth
# the time where Whisper has already skipped. Any other sound takes more.
SKIPPED, SKIPPED_AGAIN, SKIPPED_SOUND = 2.0, 1.0, 4.0  # seconds

_SIZE = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v\d(-turbo)?)?")


class Transcriber:
    """Turns speech into timed words, with punctuation.

    `model` is a size of Whisper (by default `small`), a model hub id or a folder. `language` is a
    code or an English name, such as `de` or `German`; by default it is the one that the model's
    settings name, or else is detected. Without a `device`, a GPU is used if one works.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        language: str | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.detector = open_detector("tcn", device or ("cuda" if cuda_works() else "cpu"))
        source, place = os.fspath(model or DEFAULT_WHISPER), self.detector.device
        if _SIZE.fullmatch(source):
            source = f"openai/whisper-{source}"
        advice = "check the name (such as base or small) and the network, or give a model's folder"
        with room_on(place):
            whisper = open_whisper(
                source, "main", place, "transcribing", advice, ", or give a transcript"
            )
        self.tokenizer = whisper.tokenizer
        self.decoder = GreedyDecoder(whisper, _language_tokens(source, whisper.settings, language))

    @torch.inference_mode()
    def __call__(
        self,
        recording: Recording,
        intervals: Sequence[Interval] | None = None,
        progress: bool | Callable[[float], object] = True,
    ) -> Transcript:
        """The words of `recording`, or only of its sorted, disjoint `intervals`, in its seconds.

        Channels are mixed, and speakers are not told apart. With `progress`, a terminal gets a bar;
        a function in its place is told each share of the work that is done.
        """
        duration = recording.duration
        if intervals is None:
            if math.isnan(duration) and recording.media and progress:
                duration = recording.media.duration
            intervals = [(0.0, MAX_HOURS * 3600.0)]

        def seconds_before(time: Seconds) -> Seconds:
            return sum(max(min(end, time) - start, 0) for start, end in intervals)

        total = seconds_before(math.inf if math.isnan(duration) else duration)
        windows = speech_windows(recording, intervals, self.detector)
        at_once = WINDOWS_AT_ONCE.get(self.detector.device.type, 1)
        heard = torch.zeros(len(self.decoder.languages), device=self.detector.device)
        entries, done = list[Cue](), 0.0
        bar = progress_bar("Transcribing", total, shown=progress is True)
        with room_on(self.detector.device), bar as advance:
            while batch := list(islice(windows, at_once)):
                entries += self._entries(batch, heard)
                before, done = done, seconds_before(batch[-1]["time"][-1])
                advance(done - before)
                if callable(progress):
                    progress((done - before) / max(total, done, STEP))
        # As a transcript's file would give them, so that a saved one reads back the same.
        words = timed_words(sorted(entries, key=lambda entry: entry.start or 0.0))
        return Transcript.of(
            w._replace(start=round(w.start, 3), end=round(w.end, 3)) for w in words
        )

    @torch.inference_mode()
    def align(self, recording: Recording, text: str, laughs: Sequence[Interval]) -> list[Cue]:
        """Time the words of `text`, which `recording` says around these `laughs`.

        Whisper follows the text, if that fits its one window. Otherwise the words are its own.
        """
        whisper = self.decoder.whisper
        spoken = " " + " ".join((text.lower() if text.isupper() else text).split())
        tokens = self.tokenizer.encode(spoken.replace("<|", "< |"), add_special_tokens=False).ids
        frames = frame_count(to_samples(recording.duration), HOP)
        if frames > whisper.frames or len(tokens) + PROMPT > whisper.longest:
            heard = self(recording, progress=False)
            return list(map(Cue, heard.text, heard.start.tolist(), heard.end.tolist()))
        samples = downmix(joined(list(recording.blocks())))
        with room_on(whisper.device):
            return around_laughs(self.decoder, samples, tokens, union(laughs, BREATH))

    def _entries(
        self, windows: list[np.ndarray], heard: torch.Tensor, again: bool = False
    ) -> list[Cue]:
        """Find the words of `windows`. Where Whisper skips or loops, it hears the rest again."""

        def decoded(at_once: int) -> list[Hypothesis]:
            sounds = [window["samples"].ravel() for window in windows]
            batches = (sounds[at : at + at_once] for at in range(0, len(sounds), at_once))
            return [hypothesis for batch in batches for hypothesis in self.decoder(batch, heard)]

        entries, skipped = [], list[np.ndarray]()
        hypotheses = within_memory(decoded, WINDOWS_AT_ONCE.get(self.detector.device.type, 1), 1)
        for window, hypothesis in zip(windows, hypotheses, strict=True):
            unsaid, times = np.ones(len(window), bool), window["time"].tolist()
            for text, (start, end) in self._words(window, hypothesis, again):
                entries.append(Cue(text, times[start], times[end - 1] + STEP))
                unsaid[start:end] = False
            skipped += _to_hear_again(window, unsaid, SKIPPED_AGAIN if again else SKIPPED)
        return entries + (self._entries(skipped, heard, again=True) if skipped else [])

    def _words(
        self, window: np.ndarray, hypothesis: Hypothesis, again: bool
    ) -> list[tuple[str, tuple[int, int]]]:
        """Return the words of `hypothesis` that can be believed, with their frames in `window`.

        What is heard `again` is in doubt, since Whisper found no word there the first time.
        """
        words = split_words(hypothesis.tokens, self.tokenizer.decode)
        texts, spans = [word[0] for word in words], word_frames(words, hypothesis.attention, window)
        timed = list(zip(texts, spans, strict=True))
        sure, spoken = (window["speech"] > SURE).sum(), near(window["speech"])
        if (
            hypothesis.no_speech < COVERED_NO_SPEECH
            and hypothesis.log_probability > COVERED_UNLIKELY
            and len(set(map(term_of, texts))) >= COVERED_WORDS
        ):
            return timed
        doubtful = again or hypothesis.no_speech > NO_SPEECH or sure < LEAST_SURE * spoken.sum()
        doubtful |= len(hypothesis.tokens) < sure * STEP / SLOWEST_TOKEN
        if (again and sure < SYLLABLE) or (doubtful and hypothesis.log_probability <= UNLIKELY):
            return []
        return [(text, (start, end)) for text, (start, end) in timed if spoken[start:end].any()]


def _to_hear_again(window: np.ndarray, unsaid: np.ndarray, least: Seconds) -> Iterator[np.ndarray]:
    """Yield the parts of `window` that are `unsaid`, and have the `least` speech or much sound.

    Each is shorter than the window, so hearing again comes to an end. It may take many rounds,
    since Whisper writes a sentence once however often it is said.
    """
    speech, sound = (STEP * (window[name] > SURE) for name in ("speech", "sound"))
    if not unsaid.all():
        for start, end in runs(unsaid):
            if speech[start:end].sum() >= least or sound[start:end].sum() >= SKIPPED_SOUND:
                yield window[start:end]
    # The same window would fail in the same way.
    elif speech.sum() >= least and (end := len(window)) > LONGEST // 3:
        yield from np.split(window, [best_pause(window, end // 3, 2 * end // 3)])
    elif speech.any() and 0 < (spoken := near(window["speech"])).sum() < len(window):
        yield window[spoken]


def _language_tokens(source: str, settings: Any, language: str | None) -> list[int]:
    """List the token of `language`, or else those that `settings` name, or else all.

    A `source` that knows only English has none.
    """
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    tokens = settings.lang_to_id
    if not (named := language or getattr(settings, "language", None)):
        forced = dict(getattr(settings, "forced_decoder_ids", None) or ()).get(1)  # the older way
        return [token for token in tokens.values() if token == forced] or list(tokens.values())
    chosen = []
    for given in [named] if isinstance(named, str) else named:
        name = given.strip(" <|>").lower()
        code = TO_LANGUAGE_CODE.get(name, name.replace("_", "-").split("-")[0])  # as in pt-BR
        if f"<|{code}|>" not in (tokens or ["<|en|>"]):
            known = "give a code or an English name, such as de or German"
            cause = f"{source} does not know it; {known if tokens else 'only English'}"
            raise InputError(f"language {given}: {cause}")
        chosen += [tokens[f"<|{code}|>"]] if tokens else []
    return chosen
