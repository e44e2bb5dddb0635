"""Between which words of a known text each laugh falls.

Whisper's attention is often a word out. So it only proposes a gap. Of the gaps near that, we take
the one that best explains the sound before the laugh as the words before it, and likewise after.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from laughtorch.formats.subtitles import Cue
from laughtorch.inference.transcription.decoding import PROMPT, GreedyDecoder
from laughtorch.inference.transcription.timing import BETWEEN, split_words, warp
from laughtorch.inference.transcription.windows import HOP, STEP
from laughtorch.models.whisper_passes import DecoderCache
from laughtorch.timeline import Interval, frame_count, to_samples

LAUGHING = 0.5  # a frame of a laugh with less of a token's peak attention lies between words
REACH, RELUCTANCE = 2, 4.0  # a laugh may move by so many words, at a cost of so many nats each


def around_laughs(
    decoder: GreedyDecoder, samples: np.ndarray, tokens: list[int], laughs: Sequence[Interval]
) -> list[Cue]:
    """Time the words of `tokens`, which one window of `samples` says, so none is in `laughs`."""
    whisper, end = decoder.whisper, decoder.whisper.settings.eos_token_id

    def hear(sound: np.ndarray) -> DecoderCache:
        return whisper.hear([sound], frame_count(len(sound), HOP), PROMPT + len(tokens))

    def follow(said: list[int], cache: DecoderCache) -> list[Tensor]:
        """Return the states and the attention that lead to each token `said`, and to the end."""
        steps = whisper.step(prompt.new_tensor([opening + said]), 0, cache)
        return [each[0, len(opening) - 1 :] for each in steps]

    def stopping(said: list[int], cache: DecoderCache) -> list[float]:
        """Return the log-probability that the sound says just the first 0, 1, ... tokens."""
        scores = whisper.logits(follow(said, cache)[0][:, None])[:, : end + 1].log_softmax(dim=1)
        going_on = torch.cat([scores.new_zeros(1), scores[range(len(said)), said]])
        return (going_on.cumsum(0) + scores[:, end]).tolist()

    whole, unheard = hear(samples), torch.zeros(len(decoder.languages), device=whisper.device)
    prompt, _ = decoder.prompt([samples], unheard, whole)
    opening = [whisper.settings.decoder_start_token_id, *prompt[0].tolist()]
    words = split_words(tokens, whisper.tokenizer.decode)
    between = np.full(frame_count(len(samples), HOP), BETWEEN)
    for start, stop in laughs:
        between[round(start / STEP) : round(stop / STEP)] = LAUGHING
    spans = warp(words, follow(tokens, whole)[1].numpy(force=True), between)[1]
    times, cuts = np.reshape(spans, (-1, 2)) * STEP, [*(word[1] for word in words), len(tokens)]
    for start, stop in laughs:
        near = int((times.sum(axis=1) < start + stop).sum())
        gaps = range(max(near - REACH, 0), min(near + REACH, len(words)) + 1)
        before = stopping(tokens[: cuts[gaps[-1]]], hear(samples[: max(to_samples(start), HOP)]))
        after = hear(samples[min(to_samples(stop), len(samples) - HOP) :])
        scores = [
            before[cuts[n]] + stopping(tokens[cuts[n] :], after)[-1] - RELUCTANCE * abs(n - near)
            for n in gaps
        ]
        gap = gaps[np.argmax(scores)]
        times[:gap], times[gap:] = times[:gap].clip(max=start - STEP), times[gap:].clip(min=stop)
    return [Cue(word[0], *span) for word, span in zip(words, times.tolist(), strict=True)]
