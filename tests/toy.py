"""A detector whose right answers are known: a 1 kHz tone is laughter, and noise is not."""

from functools import cache

import numpy as np
import torch

from laughtorch import Detector, DiagonalGMM, Viterbi
from laughtorch.features.logmel import LogMel, MelContrast
from laughtorch.io.muxing import write_audio
from laughtorch.links import Chain

RATE = 16_000
HOP = 0.016
LOUD, FAINT = 0.3, 0.05  # tones that score above 0.9, and between 0.5 and 0.9


def scene(seconds, laughs=(), seed=0, rate=RATE):
    """Quiet noise with a tone over each (start, end) or (start, end, amplitude)."""
    time = np.arange(round(seconds * rate)) / rate
    sound = np.random.default_rng(seed).normal(0, 0.003, len(time))
    for start, end, amplitude in ((*laugh, LOUD)[:3] for laugh in laughs):
        inside = slice(round(start * rate), round(end * rate))
        sound[inside] += amplitude * np.sin(2000 * np.pi * time[inside])
    return sound.astype(np.float32)


def save(path, audio, rate=RATE, depth=16):
    write_audio(path, [np.atleast_2d(audio)], rate, depth)
    return path


@cache
def toy_detector():
    features = Chain([LogMel(512, 256, 8), MelContrast(memory=32, ahead=4)])
    emissions = DiagonalGMM(states=2, components=1, dims=16)
    with torch.no_grad():
        for state, sound in enumerate([scene(2, [(0, 2)]), scene(2)]):
            frames, _ = features(torch.from_numpy(sound)[None], torch.tensor([len(sound)]))
            emissions.means[state, 0] = frames[0, 10:-10].mean(dim=0)
        # The first plane has a memory. It counts a little, so that a wrong carry would show.
        emissions.means[0, 0, :8] += 0.5
        emissions.log_variances[..., :8] = 6.6
        emissions.log_variances[..., 8:] = 0.6
    return Detector(features, emissions, Viterbi(["laughter", "speech"])).eval()


def spans(segments):
    """The times of segments or CSV rows, flat, for `pytest.approx`."""
    rows = (s if isinstance(s, dict) else {"start": s.start, "end": s.end} for s in segments)
    return [float(row[edge]) for row in rows for edge in ("start", "end")]
