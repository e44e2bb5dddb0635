"""Time `laughtorch stories` after start-up, on made-up transcripts of each format and length.

python benchmarks/stories.py [HOURS ...]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pysubs2
from praatio import textgrid

from laughtorch.cli import main
from laughtorch.formats.model_file import read_model
from laughtorch.formats.tables import csv_text

WORDS_AN_HOUR = 10_000


def write_transcripts(folder: Path, hours: float) -> list[Path]:
    rng, count = np.random.default_rng(0), int(hours * WORDS_AN_HOUR)
    terms = rng.permutation(read_model("story", "story")[0]["settings"]["terms"])
    texts = terms[rng.zipf(1.2, count) % len(terms)].tolist()
    starts = (0.3 + (rng.random(count) < 0.08) * rng.exponential(0.75, count)).cumsum().round(2)
    rows = list(zip(starts.tolist(), (starts + 0.25).round(2).tolist(), texts, strict=True))
    cues = [rows[first : first + 10] for first in range(0, count, 10)]

    segments = [{"words": [{"start": a, "end": b, "word": w} for a, b, w in cue]} for cue in cues]
    (folder / "words.json").write_text(json.dumps({"segments": segments}))
    (folder / "words.ctm").write_text("".join(f"talk A {a} 0.25 {w}\n" for a, _, w in rows))
    (folder / "words.csv").write_text(csv_text([("start", "end", "word"), *rows]))
    grid, subtitles = textgrid.Textgrid(), pysubs2.SSAFile()
    grid.addTier(textgrid.IntervalTier("words", rows))
    grid.save(str(folder / "words.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    for cue in cues:
        text = " ".join(word for *_, word in cue)
        subtitles.append(pysubs2.SSAEvent(int(cue[0][0] * 1000), int(cue[-1][1] * 1000), text))
    subtitles.save(str(folder / "words.srt"))
    return sorted(folder.glob("words.*"))


def seconds(path: Path, *options: str) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    if main(["stories", str(path), "-o", str(path.with_name("out.csv")), "--overwrite", *options]):
        sys.exit(1)
    return f"{time.perf_counter() - wall:.2f} ({time.process_time() - cpu:.2f})"


if __name__ == "__main__":
    print("Seconds from file to file, CPU seconds in brackets")
    for hours in map(float, sys.argv[1:] or ["3", "30"]):
        with tempfile.TemporaryDirectory() as folder:
            paths = write_transcripts(Path(folder), hours)
            for path in write_transcripts(Path(tempfile.mkdtemp(dir=folder)), 0.01):
                seconds(path)  # start-up: imports
            cells = [f"{path.suffix[1:]} {seconds(path)}" for path in paths]
            cells.append(f"json with --count 50 {seconds(paths[-2], '--count', '50')}")
            print(f"{hours:g} h:", ", ".join(cells))
