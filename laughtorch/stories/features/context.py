"""Word features over wide context, designed to be robust to how the speech was transcribed."""

import numpy as np

from laughtorch.stories.features.similarity import WindowPair, inverse_document_frequency
from laughtorch.stories.features.voice import Contours, change_to_next, pitch_and_intensity
from laughtorch.stories.features.windows import edges, window_max, window_mean, window_sum
from laughtorch.transcripts import Transcript, ends_sentence, longest_sound

WIDTHS = (5, 20, 60, 200)
SIMILARITY_WIDTHS = (30, 100, 300)
PASSAGE = 50  # words in each of the "documents" behind a transcript's own idf
MAX_SPEAKERS = 16  # the rest are pooled

Features = dict[str, np.ndarray]


def context_features(words: Transcript) -> np.ndarray:
    """Compute (words, features) float32; NaN in columns that lack speakers or punctuation."""
    columns = _pauses(words) | _speakers(words) | _punctuation(words) | _cohesion(words)
    gap = np.arange(1, len(words) + 1)
    columns["words before"] = np.log1p(gap.clip(max=2000))
    columns["words after"] = np.log1p((len(words) - gap).clip(max=2000))
    columns["position"] = gap / len(words)
    return np.stack(list(columns.values()), axis=1, dtype=np.float32)


def voice_features(words: Transcript, voice: Contours | None) -> np.ndarray:
    """Compute (words, 12) float32 pitch and intensity around each gap; NaN if unmeasured."""
    columns = []
    for values in pitch_and_intensity(words, voice):
        columns += [values, change_to_next(values)]
        for window in ((-3, 0), (0, 3), (-15, 0), (0, 15)):
            defined = window_sum(~np.isnan(values), window)
            total = window_sum(np.nan_to_num(values), window)
            columns.append(total / np.where(defined > 0, defined, np.nan))
    return np.stack(columns, axis=1, dtype=np.float32)


def unfolded_pauses(words: Transcript) -> np.ndarray:
    """Return the (words,) seconds of pause after each word, once cut to `longest_sound`.

    Some transcripts fold short pauses into the words and others keep them apart. The cap gives
    nearly the same pauses for both.
    """
    terms, index = words.terms
    end = np.minimum(words.end, words.start + np.array(list(map(longest_sound, terms)))[index])
    return Transcript(words.text, words.start, end, words.speaker).silence_after


def _both_sides(width: int) -> dict[str, tuple[int, int]]:
    return {f"{width} before": (-width, 0), f"{width} after": (0, width)}


def _rank(values: np.ndarray) -> np.ndarray:
    """Score how rare so large a value is among `values`: -log of the share at least as large."""
    larger = len(values) - np.searchsorted(np.sort(values), values)
    return -np.log((larger + 1) / (len(values) + 1))


def _pauses(words: Transcript) -> Features:
    seconds = unfolded_pauses(words).round(3)
    pause = np.log1p(seconds.clip(max=30) * 2)
    columns = {"pause": pause, "pause rank": _rank(seconds)}
    columns["silence"] = np.log1p(words.silence_after.clip(max=30) * 2)
    for offset in (-2, -1, 1, 2):
        columns[f"pause at {offset}"] = window_sum(pause, (offset - 1, offset))
    for width in WIDTHS:
        for side, window in (("before", (-width - 1, -1)), ("after", (0, width))):
            columns[f"mean pause {width} {side}"] = window_mean(pause - pause.mean(), window)
            columns[f"longest pause {width} {side}"] = window_max(pause, window)
        columns[f"pause lead {width}"] = pause - window_max(pause, (-width - 1, width))
    columns["usual pause"] = np.full(len(words), pause.mean())
    return columns


def _speakers(words: Transcript) -> Features:
    talkative = np.argsort(np.argsort(-np.bincount(words.speaker), kind="stable"))
    speaker = talkative[words.speaker].clip(max=MAX_SPEAKERS - 1)
    following = np.append(speaker[1:], speaker[-1])
    who = np.eye(speaker.max() + 1)[speaker]
    rows, change = np.arange(len(words)), (speaker != following).astype(float)
    columns = {"change": change, "next speaker's share": who.mean(axis=0)[following]}
    # Whoever opens and closes the recording tends to be its chair, who changes the topic.
    ends = who[:150].mean(axis=0) + who[-150:].mean(axis=0)
    columns["next speaker chairs"] = ends[following]
    for width in (*WIDTHS, 500):
        shares = {side: window_mean(who, window) for side, window in _both_sides(width).items()}
        for side, window in _both_sides(width).items():
            columns[f"changes {side}"] = window_mean(change, window)
            columns[f"main share {side}"] = shares[side].max(axis=1)
            columns[f"next speaker {side}"] = shares[side][rows, following]
            columns[f"chair {side}"] = shares[side] @ ends
        before, after = shares.values()
        columns[f"speaker shift {width}"] = np.abs(after - before).sum(axis=1)
    return columns if speaker.any() else dict.fromkeys(columns, np.full(len(words), np.nan))


def _punctuation(words: Transcript) -> Features:
    last = np.array([text[-1:] for text in words.text])
    question = np.isin(last, list("?\uff1f")).astype(float)
    stop = np.array(list(map(ends_sentence, words.text)), float)
    columns = {"stop": stop, "comma": np.isin(last, list(",\uff0c")).astype(float)}
    columns["next stop"] = window_sum(stop, (0, 1))
    for width in (5, 20, 60):
        for side, window in _both_sides(width).items():
            columns[f"stops {side}"] = window_mean(stop, window)
            columns[f"questions {side}"] = window_mean(question, window)
    punctuated = stop.mean() > 0.01
    return columns if punctuated else dict.fromkeys(columns, np.full(len(words), np.nan))


def _cohesion(words: Transcript) -> Features:
    """Measure lexical cohesion, by the transcript's own idf to suit any subject or language."""
    terms, index = words.terms
    position = np.arange(len(words))
    pairs = np.unique(position // PASSAGE * len(terms) + index)
    idf = inverse_document_frequency(len(words) // PASSAGE + 1, np.bincount(pairs % len(terms)))
    columns = {}
    for width in SIMILARITY_WIDTHS:
        cosine = WindowPair(words, width).cosine(idf)
        first, stop = edges(len(words), (-width, width))
        whole = stop - first > 1.5 * width
        usual = cosine[whole] if whole.any() else cosine
        cosine = np.where(whole, (cosine - usual.mean()) / (usual.std() + 1e-3), 0)
        columns[f"cosine {width}"] = cosine
        columns[f"valley {width}"] = cosine - window_mean(cosine, (-width, width))
    # Terms that start or stop being used: the distance to each word's last and next use.
    order = np.argsort(index, kind="stable")
    apart = np.where(np.diff(index[order]) == 0, np.diff(order), np.inf)
    since, until = np.full((2, len(words)), np.inf)
    since[order[1:]], until[order[:-1]] = apart, apart
    for name, distance in (("first use", since), ("last use", until)):
        rare = (distance > 400).astype(float)
        for width in (20, 60):
            for side, window in _both_sides(width).items():
                columns[f"{name} {side}"] = window_mean(rare - rare.mean(), window)
    return columns
