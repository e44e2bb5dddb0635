"""Timed words from a recording, by Whisper.

recording ─► windows of speech ─► tokens and attention ─► words with times
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.inference.devices import cuda_works, open_detector
from laughtorch.inference.transcription.decoding import GreedyDecoder, Hypothesis, quickest_dtype
from laughtorch.inference.transcription.timing import runs, split_words, word_frames
from laughtorch.inference.transcription.windows import LONGEST, STEP, best_pause, speech_windows
from laughtorch.io.source import MAX_HOURS
from laughtorch.models.whisper import from_hub, load_whisper
from laughtorch.progress import progress_bar
from laughtorch.recording import Recording
from laughtorch.timeline import Interval, Seconds
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.timing import timed_words

DEFAULT_WHISPER = "small"
FILES = ("config.json", "generation_config.json", "model.safetensors", "tokenizer.json")
WINDOWS_AT_ONCE = {"cpu": 8, "cuda": 16}
SURE = 0.8  # the detector's probability from which a frame is surely speech
# Words that Whisper finds unlikely are dropped where it or the detector doubts that any were said.
NO_SPEECH, LEAST_SURE, UNLIKELY = 0.6, 0.2, -0.6
SKIPPED: Seconds = 2.0  # so much speech without a word is decoded again, on its own
RETRIES = 2

_SIZE = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v\d(-turbo)?)?")


class Transcriber:
    """Turns speech into timed words, with punctuation.

    `model` is a size of Whisper (by default `small`), a model hub id or a folder. `language` is a
    code or an English name, such as `de` or `German`; by default it is detected. Without a
    `device`, a GPU is used if one works.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        language: str | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.detector = open_detector("tcn", device or ("cuda" if cuda_works() else "cpu"))
        source, place = str(model or DEFAULT_WHISPER), self.detector.device
        if _SIZE.fullmatch(source):
            source = f"openai/whisper-{source}"
        advice = "check the name (such as base or small) and the network, or give a model's folder"
        with from_hub("transcribing", source, advice, ", or give a transcript") as transformers:
            kind, found = (
                transformers.WhisperForConditionalGeneration,
                _downloaded(source) or source,
            )
            whisper = load_whisper(kind, found, dtype=quickest_dtype(place))
            self.tokenizer = transformers.WhisperTokenizer.from_pretrained(found).backend_tokenizer
        settings = whisper.generation_config
        if not 0 < getattr(settings, "no_timestamps_token_id", 0) < self.tokenizer.get_vocab_size():
            raise InputError(f"{source}: lacks Whisper's tokenizer or its generation_config.json")
        languages = _language_tokens(source, settings, language)
        self.decoder = GreedyDecoder(whisper.to(place), languages)

    @torch.inference_mode()
    def __call__(
        self,
        recording: Recording,
        intervals: Sequence[Interval] | None = None,
        progress: bool = True,
    ) -> Transcript:
        """The words of `recording`, or only of its sorted, disjoint `intervals`, in its seconds.

        Channels are mixed, and speakers are not told apart. With `progress`, a terminal gets a bar.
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
        with progress_bar("Transcribing", total, shown=progress) as advance:
            while batch := list(islice(windows, at_once)):
                entries += self._entries(batch, heard, RETRIES)
                before, done = done, seconds_before(batch[-1]["time"][-1])
                advance(done - before)
        # As a transcript's file would give them, so that a saved one reads back the same.
        words = timed_words(sorted(entries, key=lambda entry: entry.start or 0.0))
        return Transcript.of(
            w._replace(start=round(w.start, 3), end=round(w.end, 3)) for w in words
        )

    def _entries(self, windows: list[np.ndarray], heard: torch.Tensor, retries: int) -> list[Cue]:
        """The words of `windows`. Where Whisper skips speech or loops, it hears the rest again."""
        entries, skipped = [], []
        hypotheses = self.decoder([window["samples"].ravel() for window in windows], heard)
        for window, hypothesis in zip(windows, hypotheses, strict=True):
            unsaid, times = np.ones(len(window), bool), window["time"].tolist()
            for text, (start, end) in self._words(window, hypothesis):
                entries.append(Cue(text, times[start], times[end - 1] + STEP))
                unsaid[start:end] = False
            for start, end in runs(unsaid) if retries else ():
                if (window["speech"][start:end] > SURE).sum() * STEP < SKIPPED:
                    continue
                if end - start < len(window):
                    skipped.append(window[start:end])
                elif end > LONGEST // 3:  # the same window would fail in the same way
                    skipped += np.split(window, [best_pause(window, end // 3, 2 * end // 3)])
        at_once = len(windows)
        for first in range(0, len(skipped), at_once):
            entries += self._entries(skipped[first : first + at_once], heard, retries - 1)
        return entries

    def _words(
        self, window: np.ndarray, hypothesis: Hypothesis
    ) -> Iterator[tuple[str, tuple[int, int]]]:
        sure = window["speech"] > SURE
        doubtful = hypothesis.no_speech > NO_SPEECH or sure.mean() < LEAST_SURE
        doubtful |= len(hypothesis.tokens) < sure.sum() * STEP / SKIPPED  # it has given up
        if not doubtful or hypothesis.log_probability > UNLIKELY:
            words = split_words(hypothesis.tokens, self.tokenizer.decode)
            spans = word_frames(words, hypothesis.attention, window)
            yield from ((text, span) for (text, _, _), span in zip(words, spans, strict=True))


def _downloaded(source: str) -> str | None:
    """The folder of an earlier download. Without a network, asking the hub first takes a minute."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_dir():
        return None
    files = [try_to_load_from_cache(source, name) for name in FILES]
    return str(Path(str(files[0])).parent) if all(isinstance(f, str) for f in files) else None


def _language_tokens(source: str, settings: Any, language: str | None) -> list[int]:
    """The token of `language`, or else of every language; none if `source` knows only English."""
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    tokens = settings.lang_to_id if settings.is_multilingual else {}
    if language is None:
        return list(tokens.values())
    name = language.strip().lower()
    code = TO_LANGUAGE_CODE.get(name, name.replace("_", "-").split("-")[0])  # as in pt-BR
    if f"<|{code}|>" not in (tokens or ["<|en|>"]):
        known = "give a code or an English name, such as de or German" if tokens else "only English"
        raise InputError(f"language {language}: {source} does not know it; {known}")
    return [tokens[f"<|{code}|>"]] if tokens else []
