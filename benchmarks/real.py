"""Print the table of docs/accuracy.md on real recordings, as Markdown.

    python benchmarks/real.py $LAUGHTORCH_DATA/field MODEL...

A MODEL is a model file or a shipped model's name. These recordings are never trained on.
"""

import argparse
import csv
from pathlib import Path

from laughtorch import Options, detect_files
from laughtorch.formats.labels import read_labels
from laughtorch.metrics.evaluation import evaluate_trials
from laughtorch.recording import undamaged
from laughtorch.timeline import LAUGHTER, laughter_in, overlaps, union

CLIPS = {"laughs found": ("laugh", "baby"), "audiences found": ("crowd",)}
MISTAKES = {"coughs taken": ("cough",), "sobs taken": ("sob",)}


def clips(model, folder, device):
    """A clip counts as laughter if `detect` reports a laugh anywhere in it."""
    with (folder / "clips.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    paths = [folder / row["path"] for row in rows]
    found = list(map(undamaged, detect_files(paths, model=model, device=device)))
    named = CLIPS | MISTAKES
    others = {row["kind"] for row in rows}.difference(*named.values())
    cells = {}
    for title, kinds in (named | {"other sounds taken": others}).items():
        heard = [bool(d.laughs) for d, row in zip(found, rows, strict=True) if row["kind"] in kinds]
        cells[title] = f"{sum(heard)} of {len(heard)}"
    scores = [max(segment.score for segment in d.segments) for d in found]
    truth, speakers = [r["label"] == LAUGHTER for r in rows], [r["speaker"] for r in rows]
    result = evaluate_trials(truth, scores, speakers)
    eer, low, high = (100 * x for x in (result.figures["eer"], *result.intervals["eer"]))
    return cells | {"clips EER, %": f"{eer:.1f} ({low:.1f}–{high:.1f})"}


def meetings(model, folder, device):
    """A reported laugh is false if it touches nothing that is labelled, as laughter or `unsure`."""
    touched = laughs = false = 0
    for found in map(undamaged, detect_files(folder / "meetings", model=model, device=device)):
        labels = read_labels(Path(found.file).with_suffix(".csv"))
        truth, reported = laughter_in(labels), laughter_in(found.laughs)
        excused = overlaps(reported, union(label.interval for label in labels))
        touched += len({index for index, _ in overlaps(truth, reported)})
        false += len(reported) - len({index for index, _ in excused})
        laughs += len(truth)
    headsets = detect_files(folder / "headsets", Options(meeting=True), model=model, device=device)
    false += sum(len(undamaged(found).laughs) for found in headsets)  # nobody laughs in them
    return {
        "meetings: laughs found": f"{touched} of {laughs}",
        "meetings: false laughs": str(false),
    }


def measured(model, folder, device):
    return clips(model, folder, device) | meetings(model, folder, device)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("field", type=Path, help="the folder with clips.csv, meetings/, headsets/")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    for number, model in enumerate(args.models):
        cells = measured(model, args.field, args.device)
        if not number:
            print(f"| model | {' | '.join(cells)} |\n{'|---' * (len(cells) + 1)}|")
        print(f"| `{Path(model).stem}`, real | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
