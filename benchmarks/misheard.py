"""What a recogniser's mistakes cost the story model, on AMI in five folds by team.

    python benchmarks/misheard.py [MEETINGS]

AMI's annotations come without audio, so the mistakes are simulated. With MEETINGS, that many of
the shortest meetings are also read aloud by piper-tts, which is synthetic speech, and transcribed.
"""

import os
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from omegaconf import OmegaConf
from transcription import compare

from laughtorch.inference.transcription import Transcriber
from laughtorch.io.audio import resample
from laughtorch.recording import Recording
from laughtorch.stories.corpora.ami import ami_topics
from laughtorch.stories.corpora.corpus import as_boundaries
from laughtorch.stories.corpora.renderings import as_dictated
from laughtorch.stories.decoder import Decoder
from laughtorch.stories.metrics import Agreement, summarise
from laughtorch.stories.segmenter import Segmenter
from laughtorch.stories.training.experiment import split_by_group
from laughtorch.stories.training.network import fit_network
from laughtorch.timeline import to_samples, to_seconds
from laughtorch.training.context import Context
from laughtorch.transcripts import Transcript, ends_sentence

VOICES = ("john/medium/en_US-john-medium.onnx", "ljspeech/medium/en_US-ljspeech-medium.onnx")


def held_out():
    """Each meeting as Whisper would give it without mistakes, and a model that has not seen it."""
    recipe = OmegaConf.load(Path(__file__).parents[1] / "conf/model/story.yaml")
    settings = {key: value for key, value in recipe.scorer.items() if key != "_target_"}
    for train, test in split_by_group(ami_topics(f"{os.environ['LAUGHTORCH_DATA']}/ami").train, 5):
        with tempfile.TemporaryDirectory() as folder:
            scorer = fit_network(train, Context(Path(folder)), **settings)
        model = Segmenter(scorer, Decoder.fit(train, **recipe.decoder))
        yield from ((as_dictated(meeting), model) for meeting in test)


def heard_as(meeting, words, starts):
    """`meeting` with other `words`, in which its stories start at the times `starts`."""
    return replace(meeting, words=words, boundaries=as_boundaries(words.index_at(starts), words))


def misheard(meeting, rate, rng, pauses=True):
    """With a `rate` of words lost or swapped and of sentence ends lost, and times off by 0.1 s."""
    words, count = meeting.words, len(meeting.words)
    bare = np.array([text.rstrip(".,?!") for text in words.text], object)
    fate, closes = rng.random(count), np.array(list(map(ends_sentence, words.text)))
    text = np.where(closes & (rng.random(count) < rate), bare, words.text)
    text = np.where(fate < rate / 2, rng.choice(bare, count), text)
    start, end = (times + rng.normal(0, 0.1, count) for times in (words.start, words.end))
    kept = Transcript(text, np.sort(start), end, words.speaker)[fate < 1 - rate / 2]
    following = np.append(kept.start[1:], kept.end.max())
    end = np.maximum(np.minimum(kept.end, following) if pauses else following, kept.start)
    return heard_as(meeting, replace(kept, end=end), words.start[meeting.boundaries])


def spoken(meeting, voice):
    """The (samples,) of `meeting` read aloud with its pauses, and when its stories start there."""
    words, parts, starts, clock = meeting.words, [], [], 0
    pauses = words.silence_after
    breaks = (pauses > 0.3) | meeting.is_final | np.array(list(map(ends_sentence, words.text)))
    for first, stop in pairwise([0, *np.flatnonzero(breaks[:-1]) + 1, len(words)]):
        starts += [to_seconds(clock)] * (first in meeting.boundaries)
        chunks = voice.synthesize(words[first:stop].joined().replace("_", " "))
        said = [resample(chunk.audio_float_array, chunk.sample_rate)[0] for chunk in chunks]
        parts += [*said, np.zeros(to_samples(pauses[stop - 1]), np.float32)]
        clock = sum(map(len, parts))
    return np.concatenate(parts), np.array(starts)


def report(name, tests):
    results = []
    for meeting, model in tests:
        found, _ = model.decoder(meeting.words, model.scorer(meeting.words, None))
        results.append(Agreement.of(meeting.boundaries, found, meeting.words.start))
    line = (
        "Pk {pk:.3f}, WindowDiff {window_diff:.3f}, F1 {f1:.3f}, {proposed} marks for {boundaries}"
    )
    print(f"{name}: {line.format(**summarise(results))}", flush=True)


def read_aloud(tests):
    from piper import PiperVoice

    def load(name):
        hf_hub_download("rhasspy/piper-voices", f"en/en_US/{name}.json")
        return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", f"en/en_US/{name}"))

    transcriber, heard, counts = Transcriber(), [], []
    for (meeting, model), voice in zip(tests, cycle(map(load, VOICES))):
        samples, starts = spoken(meeting, voice)
        words = transcriber(Recording.from_samples(meeting.name, samples))
        heard.append((heard_as(meeting, words, starts), model))
        counts.append((*compare(meeting.words, words)[:2], to_seconds(len(samples)) / 60))
    errors, said, minutes = np.sum(counts, axis=0)
    report(f"{len(tests)} meetings, no mistakes", tests)
    report(f"read aloud ({minutes:.0f} minutes, {errors / said:.0%} word errors)", heard)


if __name__ == "__main__":
    tests, rng = list(held_out()), np.random.default_rng(0)
    report("no mistakes", tests)
    for rate, pauses in (0.15, True), (0.3, True), (0.15, False):
        name = f"{rate:.0%} word errors" + ", each word lasting until the next" * (not pauses)
        report(name, [(misheard(meeting, rate, rng, pauses), model) for meeting, model in tests])
    if count := int(sys.argv[1]) if sys.argv[1:] else 0:
        read_aloud(sorted(tests, key=lambda test: test[0].words.end.max())[:count])
