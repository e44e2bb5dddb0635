"""Print the accuracy table of docs/accuracy.md, with 95% intervals, as Markdown.

    python benchmarks/accuracy.py RUN_FOLDER...                  what those runs measured
    python benchmarks/accuracy.py --test DIR [--meeting] MODEL...    measure on labelled audio

A MODEL is a model file, a run folder or a shipped model's name. For the differences between models,
use `laughtorch compare`.
"""

import argparse
import json
import sys
from pathlib import Path

from laughtorch.corpora.folder import read_folder
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.evaluation.conditions import evaluate_conditions
from laughtorch.report.comparison import COLUMNS


def cell(metrics, condition, figure, factor, places):
    figures = metrics.get(condition, {})
    if figures.get(figure) is None:
        return "–"
    values = [figures[figure], *figures["intervals"].get(figure, [])]
    value, *interval = (f"{factor * x:.{places}f}" for x in values)
    return f"{value} ({'–'.join(interval)})" if interval else value


def measured(source, recordings, device):
    path = Path(source, "model.safetensors")
    detector = Detector.load(path if path.is_file() else source, device)
    outcome = evaluate_conditions(detector, recordings)
    return {name: result.as_json() for name, result in outcome.conditions.items()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--test", help="a folder of recordings with label files")
    parser.add_argument("--meeting", action="store_true", help="each sub-folder is one meeting")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    recordings = args.test and read_folder(args.test, args.meeting)
    print("| model |", " | ".join(COLUMNS), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for source in args.sources:
        if recordings:
            metrics = measured(source, recordings, args.device)
        else:
            metrics = json.loads(Path(source, "metrics.json").read_text())
        cells = " | ".join(cell(metrics, *column) for column in COLUMNS.values())
        print(f"| `{Path(source).stem}` | {cells} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(str(error))
