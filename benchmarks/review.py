"""Time how long `review` keeps someone waiting for the first of thirty hour-long recordings.

    python benchmarks/review.py

The recordings are generated, in 44.1 kHz stereo. Each figure is from a run of its own, which is
killed at that point: CPU seconds on all threads, the time on the clock, and peak memory.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from reading import recording

STAGES = {"the page": "name", "its sound": "audible", "its laughs": "detected"}


def waiting(folder: Path, until: str) -> str:
    line = [sys.executable, "-m", "laughtorch", "review", str(folder), "--no-browser"]
    began, direct = time.monotonic(), build_opener(ProxyHandler({}))
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    changes = f"{process.stdout.readline().strip()}changes/0/0"
    while not json.load(direct.open(changes))["groups"]["0"][until]:
        time.sleep(0.1)
    process.kill()
    usage, clock = os.wait4(process.pid, 0)[2], time.monotonic() - began
    return f"{usage.ru_utime + usage.ru_stime:.1f} s ({clock:.1f} s), {usage.ru_maxrss >> 10} MB"


def main() -> None:
    for suffix in (".wav", ".mp3"):
        with tempfile.TemporaryDirectory() as name:
            first = recording(Path(name, f"00{suffix}"), 3600, 44_100, 2)
            for number in range(1, 30):
                first.with_stem(f"{number:02}").hardlink_to(first)
            for stage, until in STAGES.items():
                print(f"{suffix}, {stage:<12} {waiting(Path(name), until)}", flush=True)


if __name__ == "__main__":
    main()
