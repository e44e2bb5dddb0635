"""How well `highlights` ranks laughs and starts its lead-ins, and how long it takes.

    python benchmarks/highlights.py $LAUGHTORCH_DATA [--time FOLDER]

The ranking is measured on a mixed show, and the lead-ins on real speech with aligned words.
`--time` instead makes that show into an hour of video in FOLDER, for which it needs `ffmpeg`.
"""

import argparse
import csv
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from reels import FFMPEG, measure, source
from scipy.stats import spearmanr

import laughtorch
from laughtorch.analysis.highlights import Show
from laughtorch.analysis.lead_in import Sentences, lead_in_start
from laughtorch.analysis.level import frame_powers
from laughtorch.formats.subtitles import Cue
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.io.muxing import write_audio
from laughtorch.stories.corpora.ami import read_meeting
from laughtorch.timeline import SAMPLE_RATE, to_samples, to_seconds
from laughtorch.transcripts import Transcript, longest_sound
from laughtorch.transcripts.reading import read_transcript
from laughtorch.transcripts.timing import timed_words

PAUSE = np.zeros(to_samples(0.3), np.float32)
EDGE = 0.05  # seconds: alignments are no more exact than this


def clips(table, label):
    with table.open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if (r["label"], r["split"]) == (label, "dev")]
    for row in rows:
        sound = downmix(Media(table.parent / row["path"]).read())
        sound = sound[to_samples(float(row["start"])) : to_samples(float(row["end"]))]
        yield sound / sound.std()


def mixed_show(data, rng):
    """An hour of read speech with real laughs from 10 dB under it to 10 dB over it."""
    speech = list(clips(data / "sounds/clips.csv", "speech"))
    laughs = list(clips(data / "field/clips.csv", "laughter"))
    pieces, truth = [], []
    for number in np.tile(rng.permutation(len(laughs)), 3):
        for index in rng.integers(len(speech), size=rng.integers(2, 9)):
            pieces += [speech[index] * 10 ** (rng.normal(0, 2) / 20), PAUSE]
        at, level = sum(map(len, pieces)), rng.uniform(-10, 10)
        if to_seconds(at) > 3600:
            break
        pieces += [laughs[number] * 10 ** (level / 20), PAUSE]
        seconds = to_seconds(len(laughs[number]))
        truth.append((to_seconds(at), to_seconds(at) + seconds, seconds * 2 ** (level / 10)))
    sound = np.concatenate(pieces)
    return 0.03 * (sound + 0.01 * rng.standard_normal(len(sound), np.float32)), np.array(truth)


def ranking(data):
    print("| show | laughs | found | by | rank correlation | of the true top 10 |")
    for seed in range(3):
        sound, truth = mixed_show(data, np.random.default_rng(seed))
        (found,) = laughtorch.detect_files([sound], sample_rate=SAMPLE_RATE)
        show = Show.of(found, frame_powers(sound[None]))
        rankings = {"size": show.reactions, "score": [(*s.interval, s.score) for s in found.laughs]}
        for name, scored in rankings.items():
            start, end, value = np.array(scored).T
            touching = (start < truth[:, 1:2]) & (end > truth[:, :1])
            best = (touching * value).max(axis=1)
            chosen = touching[:, value.argsort()[-10:]].any(axis=1)
            agreed = chosen[truth[:, 2].argsort()[-10:]].sum()
            correlation = spearmanr(best, truth[:, 2]).statistic
            counts = f"{len(truth)} | {touching.any(axis=1).sum()}"
            print(f"| {seed} | {counts} | {name} | {correlation:.2f} | {agreed} |")


def aligned_speech(data):
    """Each recording's name, audio and words."""
    talk = data / "formats/aligned/acoustic_corpus"
    yield "one talker", talk.with_suffix(".wav"), read_transcript(talk.with_suffix(".TextGrid"))
    words = read_meeting(data / "ami/topics/IS1000a.topic.xml").words
    words = words[(words.start > 238) & (words.start < 300)]
    # AMI's words take in the pauses after them, so each is cut to the longest that it can sound.
    end = np.minimum(words.end, words.start + list(map(longest_sound, words.text)))
    moved = Transcript(words.text, words.start - 240, end - 240, words.speaker)
    yield "a meeting", data / "field/meetings/IS1000a_240-300.opus", moved


def as_subtitles(words):
    """`words` as they are read from cues of ten words, which lose the times within them."""
    cues = (words[first : first + 10] for first in range(0, len(words), 10))
    entries = [Cue(cue.joined(), cue.start[0], cue.end.max(), is_phrase=True) for cue in cues]
    return Transcript.of(timed_words(entries))


def lead_ins(data):
    print("\n| speech | before | starts | inside a word: unmoved | by sound | cues | words |")
    for (name, audio, words), before in product(aligned_speech(data), (15, 5)):
        power = frame_powers(Media(audio).read()).sum(axis=0)
        wanted = np.arange(1, words.end.max() - 7, 0.25)
        starts = [wanted] + [
            np.array(
                [lead_in_start(time + before, before, power, [], sentences) for time in wanted]
            )
            for sentences in (None, Sentences(as_subtitles(words)), Sentences(words))
        ]
        inside = [
            (words.start + EDGE < t[:, None]) & (t[:, None] < words.end - EDGE) for t in starts
        ]
        shares = " | ".join(f"{mask.any(axis=1).mean():.0%}" for mask in inside)
        print(f"| {name} | {before} | {len(wanted)} | {shares} |")


def make_video(data, folder):
    """An hour of generated 720p picture, with the first mixed show in stereo."""
    folder.mkdir(exist_ok=True)
    sound, _ = mixed_show(data, np.random.default_rng(0))
    write_audio(folder / "show.wav", [np.stack([sound, np.roll(sound, 5)])], SAMPLE_RATE)
    inputs = ["-i", source(folder, 720, 3600, ".mp4"), "-i", "show.wav"]
    coding = ["-map", "0:v", "-map", "1:a", "-c:v", "copy", "-ar", "48000", "-shortest"]
    subprocess.run([*FFMPEG, *inputs, *coding, "show.mp4"], cwd=folder, check=True)


def timings(data, folder):
    if not (folder / "show.mp4").exists():
        # In another process, or its memory would count towards each command's peak.
        with ProcessPoolExecutor(1) as other:
            other.submit(make_video, data, folder).result()
    print("| command | seconds | CPU seconds | MB |")
    outputs = ["l.csv", "t.otio", "p.png", "p.html", "r.mp3", "r.mp4", "clips/"]
    for name, output in [("detect", "d.csv"), *(("highlights", output) for output in outputs)]:
        line = [sys.executable, "-m", "laughtorch", name, "show.mp4", "--overwrite", "-o", output]
        print("| {} -o {} | {:.1f} | {:.1f} | {} |".format(name, output, *measure([line], folder)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sounds/, field/ and formats/")
    parser.add_argument("--time", type=Path, metavar="FOLDER", help="time the command, in there")
    args = parser.parse_args()
    if args.time:
        timings(args.data, args.time)
    else:
        ranking(args.data)
        lead_ins(args.data)
