"""Time `--model whisper` beside `tcn`, in real talk, in real clips and in a mixed show.

    OMP_NUM_THREADS=1 python benchmarks/cascade.py $LAUGHTORCH_DATA [--float32]

Figures are seconds of audio for each CPU second, once the models are loaded. For a processor
without AVX-512, set ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2 with `--float32`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from agreement import mixed_show

import laughtorch
from laughtorch.models import whisper_hub
from laughtorch.timeline import SAMPLE_RATE


def speed(model, recordings):
    start = time.process_time()
    found = laughtorch.detect_files(recordings, model=model, sample_rate=SAMPLE_RATE)
    return sum(detection.duration for detection in found) / (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder with sounds/, more/ and field/")
    parser.add_argument("--float32", action="store_true", help="as without bfloat16")
    args = parser.parse_args()
    if args.float32:
        whisper_hub.quickest_dtype = lambda device: torch.float32
    sets = {
        "lively talk": args.data / "more/conversation",
        "meetings": args.data / "field/meetings",
        "clips": args.data / "field/clips",
        "mixed show": [mixed_show(args.data, np.random.default_rng(0))],
    }
    print(f"| model | {' | '.join(sets)} |")
    for name in ("tcn", "whisper"):
        model = laughtorch.Detector.load(name)
        model.scorer.prepare()
        cells = (f"{speed(model, recordings):.0f}" for recordings in sets.values())
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
