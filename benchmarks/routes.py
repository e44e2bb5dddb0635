"""How many times real time each route from Python runs at, on one core and the same audio.

    python benchmarks/routes.py MEETINGS [--model FILE|NAME] [--minutes N]

MEETINGS is a folder of recordings, such as the mixed meetings' `dev` (see render_meetings.py).
"""

import argparse
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

import laughtorch
from laughtorch.io.media import Media
from laughtorch.io.muxing import write_audio
from laughtorch.io.paths import find_files
from laughtorch.timeline import SAMPLE_RATE

CLIP, CHUNK = 3 * SAMPLE_RATE, SAMPLE_RATE // 10


def routes(detector, audio, folder):
    """Each route's name, and a function that takes all of `audio` that way."""
    clips = np.split(audio, len(audio) // CLIP)
    write_audio(folder / "long.wav", [audio[None]], SAMPLE_RATE)
    for number, clip in enumerate(clips):
        write_audio(folder / f"clips/{number}.wav", [clip[None]], SAMPLE_RATE)

    def stream():
        live = laughtorch.Stream(SAMPLE_RATE, model=detector)
        for chunk in np.split(audio, len(audio) // CHUNK):
            live.push(chunk)
        live.finish()

    def batch(inputs):
        return lambda: [result.laughs for result in laughtorch.detect_files(inputs, model=detector)]

    return {
        "a long file": lambda: laughtorch.detect(folder / "long.wav", model=detector),
        "3 s files, detect_files": batch(folder / "clips"),
        "3 s arrays, detect_files": batch([(clip, SAMPLE_RATE) for clip in clips]),
        "3 s arrays, detect in a loop": lambda: [
            laughtorch.detect(clip, SAMPLE_RATE, model=detector) for clip in clips
        ],
        "a stream in 0.1 s chunks": stream,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("meetings", type=Path)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--minutes", type=int, default=30)
    args = parser.parse_args()
    torch.set_num_threads(1)
    parts, samples = [], args.minutes * 60 * SAMPLE_RATE
    for path in cycle(find_files(args.meetings)):
        parts.append(Media(path).read()[0])
        if sum(map(len, parts)) >= samples:
            break
    detector, audio = laughtorch.Detector.load(args.model), np.concatenate(parts)[:samples]
    with tempfile.TemporaryDirectory() as folder:
        for name, work in routes(detector, audio, Path(folder)).items():
            times = []
            for _ in range(3):
                start = time.process_time()
                work()
                times.append(time.process_time() - start)
            print(f"{name}: {args.minutes * 60 / min(times):,.0f} times real time", flush=True)


if __name__ == "__main__":
    main()
