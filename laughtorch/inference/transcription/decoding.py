"""Greedy decoding of a batch of windows, which gives the language, the tokens and their times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from laughtorch.models.whisper_passes import DecoderCache, Whisper

LOOP_TOKENS, LOOP_REPEATS = 12, 4  # a loop has at least so many tokens, and says them so often
PROMPT = 4  # tokens, at most, before the first that is said
UNHEARD_LANGUAGE = 0.05  # the prior weight of a language, beside its share of the speech so far


class Hypothesis(NamedTuple):
    """What Whisper made of one window."""

    tokens: list[int]
    attention: np.ndarray  # (tokens + 1, frames): where each token was heard, and then the end
    log_probability: float  # the mean over tokens
    no_speech: float  # Whisper's own probability that nothing is said


class GreedyDecoder:
    """Decodes with `whisper`, choosing among the tokens of `languages`, if it has any."""

    def __init__(self, whisper: Whisper, languages: Sequence[int]) -> None:
        self.whisper, self.languages = whisper, list(languages)

    def __call__(self, windows: Sequence[np.ndarray], heard: Tensor) -> list[Hypothesis]:
        """Decode `windows` of (samples,) at 16 kHz, each of at most 30 s.

        `heard` is (languages,), how much of each the recording has had, and is added to. It settles
        the language of a window that leaves Whisper in doubt.
        """
        whisper, settings, count = self.whisper, self.whisper.settings, len(windows)
        cache, end = whisper.hear(windows, whisper.frames, whisper.longest), settings.eos_token_id
        prompt, no_speech = self.prompt(windows, heard, cache)
        logits, attention = self._step(prompt, 1, cache)

        said: list[list[int]] = [[] for _ in windows]
        attended: list[list[np.ndarray]] = [[] for _ in windows]
        totals, going = np.zeros(count), list(range(count))  # the window in each row of the cache
        banned = prompt.new_tensor([t for t in settings.suppress_tokens or () if t < end])
        for position in range(prompt.shape[1] + 1, whisper.longest + 1):
            scores = logits[:, : end + 1].index_fill(1, banned, -torch.inf)
            best, tokens = scores.log_softmax(dim=1).max(dim=1)
            totals[going] += best.numpy(force=True)
            steps = enumerate(zip(going, tokens.tolist(), attention.numpy(force=True), strict=True))
            for row, (item, token, where) in reversed(list(steps)):
                attended[item].append(where.copy())
                if token != end and position < whisper.longest:
                    said[item].append(token)
                    if not (repeated := looping(said[item])):
                        continue
                    totals[item] *= 1 - repeated / len(said[item])
                    del said[item][-repeated:], attended[item][len(said[item]) + 1 :]
                # The last row takes the finished one's place, so that the batch shrinks.
                last = len(going) - 1
                going[row], tokens[row] = going[last], tokens[last]
                for tensor in (tensor for layer in cache for tensor in layer if row < last):
                    tensor[row] = tensor[last]
                going.pop()
            if not going:
                break
            logits, attention = self._step(tokens[: len(going), None], position, cache)
        return [
            Hypothesis(text, np.stack(where), total / (len(text) + 1), silent)
            for text, where, total, silent in zip(
                said, attended, totals.tolist(), no_speech.tolist(), strict=True
            )
        ]

    def prompt(
        self, windows: Sequence[np.ndarray], heard: Tensor, cache: DecoderCache
    ) -> tuple[Tensor, Tensor]:
        """Begin decoding. Return the (rows, steps) tokens that go next, and (rows,) `no_speech`."""
        settings, device = self.whisper.settings, self.whisper.device
        tokens = torch.full([len(windows)], settings.decoder_start_token_id, device=device)
        logits, _ = self._step(tokens[:, None], 0, cache)
        no_speech = logits.softmax(dim=1)[:, settings.no_timestamps_token_id - 1]
        prompt = [torch.full_like(tokens, settings.no_timestamps_token_id)]
        if self.languages:
            likely = logits[:, self.languages].softmax(dim=1)
            heard += tokens.new_tensor([len(window) for window in windows]).float() @ likely
            chosen = (likely * (heard / heard.sum() + UNHEARD_LANGUAGE)).argmax(dim=1)
            task = torch.full_like(tokens, settings.task_to_id["transcribe"])
            prompt = [tokens.new_tensor(self.languages)[chosen], task, *prompt]
        return torch.stack(prompt, dim=1), no_speech

    def _step(self, tokens: Tensor, position: int, cache: DecoderCache) -> tuple[Tensor, Tensor]:
        """Return the (rows, vocabulary) logits and (rows, frames) attention after `tokens`."""
        states, attention = self.whisper.step(tokens, position, cache)
        return self.whisper.logits(states), attention[:, -1]


def looping(tokens: Sequence[int]) -> int:
    """How many of the last `tokens` only repeat a phrase, if they are too many for speech; or 0."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        repeated = period * (max(LOOP_REPEATS, -(-LOOP_TOKENS // period)) - 1)
        if tokens[-repeated:] == tokens[-repeated - period : -period]:
            return repeated
    return 0
