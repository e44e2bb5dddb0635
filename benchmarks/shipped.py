"""Measure the shipped models, and fail if any is worse than docs/accuracy.md says.

    python benchmarks/shipped.py $LAUGHTORCH_DATA [--work DIR]

The test sets are mixed into DIR, where later runs find them, or else into a temporary folder.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import real
from accuracy import COLUMNS, cell, measured

from laughtorch.corpora.folder import read_folder

HERE = Path(__file__).parent
# Each row's name in the docs, and its model, test set and use of the other microphones.
ROWS = {
    "`tcn`": ("tcn", "solo/dev", False),
    "`tcn`, crosstalk": ("tcn", "crosstalk/dev", False),
    "`tcn`, crosstalk, `--meeting`": ("tcn", "crosstalk/dev", True),
    "`tcn`, harsh": ("tcn", "harsh", False),
    "`whisper`": ("whisper", "solo/dev", False),
    "`whisper`, harsh": ("whisper", "harsh", False),
}
# How far a figure may move the wrong way: rounding, and other versions of the audio codecs.
SLACK = {"whole meetings EER, %": 0.3, "F1": -0.006, "false laughs an hour": 1.6}
REAL_SLACK = {
    "laughs found": -1,
    "audiences found": -1,
    "coughs taken": 1,
    "sobs taken": 1,
    "other sounds taken": 1,
    "meetings: laughs found": -0.5,
    "meetings: false laughs": 1,
}


def render(sounds, work):
    meetings = [HERE / "render_meetings.py", sounds / "clips.csv"]
    commands = {
        "solo": [*meetings, work / "solo", "--splits", "dev"],
        "crosstalk": [*meetings, work / "crosstalk", "--splits", "dev", "--crosstalk"],
        "harsh": [HERE / "render_harsh.py", sounds, work / "harsh"],
    }
    for name, command in commands.items():
        if not (work / name).exists():
            subprocess.run([sys.executable, *command], check=True)


def shortfalls(name, cells, slacks):
    """Print a row as measured, and yield a line for each figure that is worse than in the docs."""
    print(f"| {name} | {' | '.join(cells.values())} |", flush=True)
    lines = (HERE.parent / "docs/accuracy.md").read_text(encoding="utf-8").splitlines()
    row = next((line for line in lines if line.startswith(f"| {name} |")), None)
    if row is None:
        yield f"{name}: not in docs/accuracy.md"
        return
    documented = dict(zip(cells, row.split("|")[2:], strict=False))
    for column, slack in slacks.items():
        found, promised = (float(table[column].split()[0]) for table in (cells, documented))
        if (found - promised) / slack > 1:
            yield f"{name}: {column} is {found}, and the docs say {promised}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sounds/ and field/")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    faults = []
    for model in ("tcn", "whisper"):
        cells = real.measured(model, args.data / "field", args.device)
        faults += shortfalls(f"`{model}`, real", cells, REAL_SLACK)
    with tempfile.TemporaryDirectory() as temporary:
        work = args.work or Path(temporary)
        render(args.data / "sounds", work)
        for name, (model, folder, meeting) in ROWS.items():
            metrics = measured(model, read_folder(work / folder, meeting), args.device)
            cells = {title: cell(metrics, *column) for title, column in COLUMNS.items()}
            faults += shortfalls(name, cells, SLACK)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
