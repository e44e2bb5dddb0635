"""Print the tables of docs/accuracy.md: how well a meeting's recordings are aligned.

    python benchmarks/alignment.py CROSSTALK SOLO HEADSETS [--model FILE|NAME] [--only PART ...]

CROSSTALK and SOLO are the `dev` folders of the mixed meetings, with and without crosstalk (see
render_meetings.py). HEADSETS holds the microphones of one real meeting, started together. Only
the part `f1` needs the model, and it runs it once: emissions are then cut as files would be.
"""

import argparse
import time
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch

from laughtorch.corpora.folder import read_folder
from laughtorch.detector import Detector
from laughtorch.detector.emissions import Emissions
from laughtorch.inference.alignment import HOP, align
from laughtorch.io.paths import find_inputs
from laughtorch.metrics.evaluation import evaluate
from laughtorch.models.crosstalk import FrameEnergy
from laughtorch.recording import by_meeting
from laughtorch.timeline import difference, to_frames, to_samples, to_seconds


def energy(samples):
    """(1, frames), dB."""
    waveform = torch.from_numpy(samples)[None]
    return FrameEnergy(HOP)(waveform, torch.tensor([len(samples)]))[0][..., 0].numpy()


def placed(energies, hop=HOP):
    return align([""] * len(energies), energies, hop)


def f1(args):
    """Every other microphone starts late. Only the time that all recorded is scored."""
    detector, meetings = Detector.load(args.model), by_meeting(read_folder(args.crosstalk, True))
    hop = detector.hop
    heard = [
        [detector.observe(torch.from_numpy(r.read())[None], meeting=True) for r in meeting]
        for meeting in meetings
    ]
    print("| apart | F1, taken as started together | F1, aligned | F1, had they started together |")
    for apart in (0, 9, 60, 200):
        cells = []
        for way in ("unaligned", "aligned", "together"):
            references, estimates, scored = [], [], []
            for meeting, whole in zip(meetings, heard, strict=True):
                late = [n % 2 * to_frames(apart, hop) for n in range(len(meeting))]
                late = [0] * len(late) if way == "together" else late
                parts = [
                    Emissions(
                        e.log_likelihood[:, n:], e.frames - n, e.samples - n * hop, e.energy[:, n:]
                    )
                    for e, n in zip(whole, late, strict=True)
                ]
                groups = {}
                for n, place in enumerate(placed([e.energy.numpy() for e in parts], hop)):
                    positions = place.positions(int(parts[n].frames), hop)
                    groups.setdefault(place.group, {})[n] = positions
                given = list(groups.values()) if way == "aligned" else None
                emissions = detector.suppress_crosstalk(Emissions.stack(parts), given)
                found = detector.score(detector.decode(emissions), meeting)
                for r, segments, n in zip(meeting, found, late, strict=True):
                    by = to_seconds(n * hop)
                    estimates += [
                        [replace(s, start=s.start + by, end=s.end + by) for s in segments]
                    ]
                    references.append(r.labels)
                    scored.append(difference(r.scored, [(0, apart)]))
            cells.append(f"{evaluate(references, estimates, scored).figures['f1']:.3f}")
        print(f"| {apart} s |", " | ".join(cells), "|", flush=True)


def verdicts(args):
    """Pairs and whole meetings, cut to a length at random samples, up to half of it apart."""
    rng = np.random.default_rng(0)
    mixed, solo, real = (
        [[r.read() for r in meeting] for meeting in by_meeting(find_inputs([folder]).recordings)]
        for folder in (args.crosstalk, args.solo, args.headsets)
    )
    pairs = [[pair for m in ms for pair in combinations(m, 2)] for ms in (mixed, solo, real)]
    across = [(a, b) for one, other in combinations(mixed, 2) for a in one for b in other]
    print("| recordings | shared time | tried | aligned | at a wrong offset | not aligned |")
    for name, cases, lengths in [
        ("mixed, two microphones", pairs[0], (20, 60, 180)),
        ("mixed, all microphones", mixed * 4, (20, 60)),
        ("real, two headsets", pairs[2] * 6, (20, 40)),
        ("real, all headsets", real * 12, (20, 40)),
        ("mixed, two, started together", pairs[0], (20, 60)),
        ("strangers, two", pairs[1] + across, (60, 180)),
    ]:
        for length in lengths:
            errors, missed = [], 0
            for case in cases:
                starts = rng.integers(to_samples(length / 2), size=len(case))
                starts *= "together" not in name
                end = starts.max() + to_samples(length)
                found = placed([energy(x[at:end]) for x, at in zip(case, starts, strict=True)])
                for place, at in zip(found[1:], starts[1:], strict=True):
                    if place.group or (place.assumed and "together" not in name):
                        missed += 1
                    else:
                        errors.append(abs(place.offset - to_seconds(at - starts[0])))
            right = sum(error < 0.1 for error in errors)
            counts = len(errors) + missed, right, len(errors) - right, missed
            print(f"| {name} | {length} s |", " | ".join(map(str, counts)), "|", flush=True)


def cost(args):
    """27 microphones of an hour, with made-up energies, that are one meeting or all strangers."""
    rng, frames = np.random.default_rng(0), to_frames(3600, HOP)
    room = rng.normal(-40, 3, (1, 2 * frames)).astype(np.float32)
    for name, share in (("one meeting", 1), ("strangers", 0)):
        own = rng.normal(0, 3, (27, 1, frames)).astype(np.float32)
        energies = [x + share * room[:, 300 * n :][:, :frames] for n, x in enumerate(own)]
        start = time.process_time()
        groups = len({place.group for place in placed(energies)})
        print(f"{name}: {groups} groups in {time.process_time() - start:.1f} s", flush=True)


def main():
    parts = {part.__name__: part for part in (f1, verdicts, cost)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("crosstalk", "solo", "headsets"):
        parser.add_argument(name)
    parser.add_argument("--model", default="tcn")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
