"""An exported graph under onnxruntime, beside the model itself: processor time on one core.

    python benchmarks/exported.py FOLDER [--model FILE|NAME]

The audio in FOLDER is joined and repeated. Each time is the least of three runs, taken in turn.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import laughtorch
from laughtorch.inference.onnx_graph import to_onnx
from laughtorch.io.media import Media
from laughtorch.io.paths import find_files
from laughtorch.timeline import SAMPLE_RATE, to_samples

SIZES = {"a clip of 3 s": (1, 3), "1,000 clips of 3 s": (1000, 3), "an hour": (1, 3600)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="tcn")
    args = parser.parse_args()
    torch.set_num_threads(1)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    detector = laughtorch.Detector.load(args.model)
    graph = onnxruntime.InferenceSession(to_onnx(detector).SerializeToString(), settings)
    audio = np.concatenate([Media(path).read()[0] for path in find_files(args.folder)])

    def exported(samples: np.ndarray) -> np.ndarray:
        return graph.run(None, {"samples": samples})[0]

    def ours(samples: np.ndarray) -> np.ndarray:
        options = laughtorch.Options(probabilities=True)
        found = laughtorch.detect_files(
            list(samples), options, model=detector, device="cpu", sample_rate=SAMPLE_RATE
        )
        return np.concatenate([detection.probabilities for detection in found])

    for name, (batch, seconds) in SIZES.items():
        samples = np.resize(audio, (batch, to_samples(seconds)))
        times, results = {exported: [], ours: []}, {}
        for run in [exported, ours] * 3:
            started = time.process_time()
            results[run] = run(samples)
            times[run].append(time.process_time() - started)
        print(
            f"{name}: onnxruntime {min(times[exported]):.4f} s,"
            f" laughtorch {min(times[ours]):.4f} s,"
            f" largest difference {np.abs(results[exported] - results[ours]).max():.1e}"
        )


if __name__ == "__main__":
    main()
