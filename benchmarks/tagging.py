"""How often a manifest's tag lands between the right two words, and what it costs.

    python benchmarks/tagging.py FOLDER [--whisper tiny base] [--transcribe tiny] [--split dev]

It reads $LAUGHTORCH_DATA, and writes rows of real speech into FOLDER, each with one real laugh
spliced in at a random gap between words:

- read: LibriSpeech's readers. Their words and times are model-labelled, by wav2vec2-base-960h.
- talk: stretches of a minute of AMI in which one person talks, and PolyglotDB's sample, with those
  corpora's words and times. The same stretches recur, with other laughs at other gaps.

A row is right if its text has the tag at that gap and nowhere else.
"""

import argparse
import io
import json
import time
import wave
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np
from transcription import DATA, clips, recogniser, words_of

import laughtorch
from laughtorch.formats.subtitles import Cue
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.stories.corpora.ami import read_meeting
from laughtorch.timeline import SAMPLE_RATE, laughter_in, to_samples, to_seconds
from laughtorch.transcripts.marking import in_text
from laughtorch.transcripts.reading import read_transcript

TAG, PAUSE = "[laugh]", 0.15


def read(split):
    labeller = recogniser("facebook/wav2vec2-base-960h")
    for samples in clips(
        "sounds", lambda row: row["path"][:5] == "libri" and row["split"] == split
    ):
        yield samples, [w._replace(text=w.text.lower()) for w in words_of(labeller, samples)]


def talk():
    sample = DATA / "formats/aligned/acoustic_corpus.wav"
    sources = [(sample, read_transcript(sample.with_suffix(".TextGrid")), 0)]
    meeting = read_meeting(DATA / "ami/topics/IS1000a.topic.xml").words
    sources.append((DATA / "field/meetings/IS1000a_240-300.opus", meeting, 240))
    for path, words, origin in sources:
        audio = downmix(Media(path).read())
        words = words[(words.start >= origin) & (words.end <= origin + to_seconds(len(audio)))]
        breaks = (np.diff(words.speaker) != 0) | (words.silence_after[:-1] > 1)
        for first, stop in pairwise([0, *(np.flatnonzero(breaks) + 1), len(words)]):
            for own in (words[at : min(at + 20, stop)] for at in range(first, stop - 5, 20)):
                zero = own.start[0] - 0.1
                samples = audio[
                    to_samples(max(zero - origin, 0)) : to_samples(own.end[-1] - origin + 0.1)
                ]
                yield (
                    samples * 0.05 / samples.std(),
                    list(map(Cue, own.text, own.start - zero, own.end - zero)),
                )


def write_rows(folder, utterances, split, count):
    """Splice a laugh into `count` utterances, and return their rows with the right answers."""
    laughs = cycle(clips("sounds", lambda row: (row["label"], row["split"]) == ("laughter", split)))
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for n, (samples, words) in enumerate(islice(cycle(u for u in utterances if u[1][3:]), count)):
        pauses = [b.start - a.end for a, b in pairwise(words)]
        roomy = [gap for gap, pause in enumerate(pauses, 1) if pause >= PAUSE]
        gap = int(rng.choice(roomy if n % 2 and roomy else range(1, len(words))))
        laugh, at = next(laughs), to_samples((words[gap - 1].end + words[gap].start) / 2)
        audio = np.concatenate([samples[:at], laugh, samples[at:]])
        with wave.open(str(folder / f"{n}.wav"), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((audio.clip(-1, 1) * 32767).astype("<i2").tobytes())
        shifts = [to_seconds(len(laugh)) * (place >= gap) for place in range(len(words))]
        timed = zip(words, shifts, strict=True)
        texts = [word.text for word in words]
        yield {
            "audio_filepath": f"{n}.wav",
            "text": " ".join(texts),
            "words": [{"word": w.text, "start": w.start + s, "end": w.end + s} for w, s in timed],
            "wanted": " ".join([*texts[:gap], TAG, *texts[gap:]]),
            "pause": bool(pauses[gap - 1] >= PAUSE),
        }


def measure(manifest, **keywords):
    began, out = time.process_time(), io.StringIO()
    laughtorch.detect_batch(None, out, manifest=manifest, tag=TAG, device="cpu", **keywords)
    rows, took = list(map(json.loads, out.getvalue().splitlines())), time.process_time() - began
    return report(rows, took)


def transcribed(manifest, whisper):
    """As `measure`, by the words that `transcribe` hears. Rows over 30 s are tagged this way."""
    began, rows = time.process_time(), list(map(json.loads, manifest.read_text().splitlines()))
    paths = [manifest.parent / row["audio_filepath"] for row in rows]
    for row, found in zip(rows, laughtorch.transcribe(paths, whisper=whisper).results, strict=True):
        words, row["laughs"] = [Cue(*word) for word in found.words], laughter_in(found.laughs)
        row["tagged_text"] = in_text(row["text"], words, row["laughs"], TAG)
    return report(rows, time.process_time() - began)


def report(rows, took):
    found = [row for row in rows if row["laughs"]]

    def right(rows):
        return f"{sum(row['tagged_text'] == row['wanted'] for row in rows)} of {len(rows)}"

    split = [right([row for row in found if row["pause"] == pause]) for pause in (True, False)]
    return (
        f"a laugh found in {len(found)} of {len(rows)}; right in {right(found)} "
        f"({split[0]} at a pause, {split[1]} elsewhere); {took:.1f} CPU s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--whisper", nargs="*", default=["tiny"])
    parser.add_argument("--transcribe", nargs="*", default=[], help="sizes to try without the text")
    parser.add_argument("--split", default="dev", help="train leaves out the talk, for tuning")
    parser.add_argument("--rows", type=int, default=100)
    args = parser.parse_args()
    tests = {"read": read(args.split)} | ({"talk": talk()} if args.split == "dev" else {})
    for name, utterances in tests.items():
        folder = args.folder / f"{name}-{args.split}"
        if not (timed := folder / "words.jsonl").exists():
            rows = list(write_rows(folder, utterances, args.split, args.rows))
            timed.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            plain = (f"{json.dumps(row | {'words': None})}\n" for row in rows)
            (folder / "text.jsonl").write_text("".join(plain))
        print(f"{name}, its own words: {measure(timed)}", flush=True)
        for size in args.whisper:
            print(f"{name}, {size}: {measure(folder / 'text.jsonl', whisper=size)}", flush=True)
        for size in args.transcribe:
            print(f"{name}, transcribed by {size}: {transcribed(timed, size)}", flush=True)


if __name__ == "__main__":
    main()
