"""Make a table of clips from the laughs that several models all hear in unlabelled sound.

    python benchmarks/label_laughs.py SOURCE... --models A B > laughs.csv

A SOURCE is a table of clips, of which the `unsure` training rows are taken, or a folder of
recordings. The result is model-labelled, and is for training only.
"""

import argparse
import csv
import sys
from pathlib import Path

from laughtorch import Detector, detect
from laughtorch.io.paths import find_files
from laughtorch.timeline import overlaps, union

# People who were asked for these may well be sobbing, which the models take for laughter.
UNHAPPY = {"sadness", "fear", "pain", "distress", "shame", "guilt", "disappointment"}
THRESHOLD = 0.55
SHORTEST = 0.2  # seconds
COLUMNS = ["path", "label", "kind", "speaker", "split", "start", "end"]


def candidates(source):
    if source.is_dir():
        yield from (
            {"path": p, "kind": "conversation", "speaker": p.stem} for p in find_files(source)
        )
        return
    with source.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if (row["label"], row["split"]) == ("unsure", "train") and row["kind"] not in UNHAPPY:
                yield row | {"path": source.parent / row["path"], "kind": "model-labelled"}


def agreed(path, models):
    """The time that any model calls laughter, where every one of them hears a laugh."""
    found = [[s.interval for s in detect(path, model=m, threshold=THRESHOLD)] for m in models]
    spans = union(span for spans in found for span in spans)
    heard = [{index for index, _ in overlaps(spans, own)} for own in found]
    return [spans[index] for index in sorted(set.intersection(*heard))]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--models", nargs="+", required=True, type=Detector.load)
    args = parser.parse_args()
    table = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    for row in (row for source in args.sources for row in candidates(source.resolve())):
        for start, end in agreed(row["path"], args.models):
            start, end = (
                max(start, float(row.get("start", 0))),
                min(end, float(row.get("end", end))),
            )
            if end - start >= SHORTEST:
                times = {"start": f"{start:.2f}", "end": f"{end:.2f}"}
                table.writerow(row | times | {"label": "laughter", "split": "train"})


if __name__ == "__main__":
    main()
