"""Where each state of a class starts from, before Baum-Welch has anything to align with.

A state lists cues, and starts on the frames of its class's segments where they all hold.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from laughtorch.errors import InputError
from laughtorch.features.prosody import LAUGHTER_CEILING, pitch_track
from laughtorch.recording import Recording
from laughtorch.timeline import to_seconds
from laughtorch.training.frames import Example, audio_of

CUES = ("voiced", "unvoiced", "opening", "middle", "closing", "loud", "quiet", "sung", "breathed")
EDGE = 2  # frames that open and close a segment at the least
SUNG_SHARE = 0.2  # of its frames that are voiced, from which a segment is sung and not breathed
SMOOTHING = 1e-3  # every state gets a little of every frame, so that none starts with nothing


def check_cues(cues: Mapping[str, Sequence[str]], states: Sequence[str]) -> None:
    """Refuse unknown cues, and keys that are not among `states`, such as `laughter.onset`."""
    for state, names in cues.items():
        if state not in states:
            raise InputError(f"cues: {state} is not one of the states {', '.join(states)}")
        if unknown := set(names) - set(CUES):
            raise InputError(f"cues of {state}: {min(unknown)!r} is none of {', '.join(CUES)}")


def first_guess(
    segments: Sequence[Example],
    energies: Sequence[Tensor],
    recordings: Sequence[Recording],
    states: Sequence[str],
    cues: Mapping[str, Sequence[str]],
    hop: int,
) -> list[Tensor]:
    """Guess each segment's (frames, states) shares, given its (frames,) log `energies`.

    States without cues take equal turns in time.
    """
    uncued = [state for state in states if state not in cues]
    voicing = _voicing(segments, recordings, hop) if len(uncued) < len(states) else None
    guesses = []
    for number, segment in enumerate(segments):
        frames = len(segment.features)
        holds = _holding(voicing[number], energies[number]) if voicing else {}
        turn = torch.arange(frames) * len(uncued) // frames
        columns = [
            turn == uncued.index(state)
            if state in uncued
            else torch.stack([turn >= 0, *(holds[name] for name in cues[state])]).all(dim=0)
            for state in states
        ]
        weights = torch.stack(columns, dim=1) + SMOOTHING
        guesses.append(weights / weights.sum(dim=1, keepdim=True))
    return guesses


def _holding(voiced: Tensor, energy: Tensor) -> dict[str, Tensor]:
    """Mark the (frames,) where each cue holds, from a segment's voicing and log energy."""
    frames = torch.arange(len(voiced))
    opening, closing = frames < EDGE, frames >= len(voiced) - EDGE
    if voiced.any():  # up to the first voiced frame, and from the last
        opening |= frames < frames[voiced][0]
        closing |= frames > frames[voiced][-1]
    sung = (voiced.float().mean() >= SUNG_SHARE).expand(len(voiced))
    loud = energy >= energy.median()
    truths = (voiced, ~voiced, opening, ~(opening | closing), closing, loud, ~loud, sung, ~sung)
    return dict(zip(CUES, truths, strict=True))


def _voicing(
    segments: Sequence[Example], recordings: Sequence[Recording], hop: int
) -> list[Tensor]:
    """Mark the (frames,) of each segment in which Praat finds a pitch."""
    voicing, audios = [], audio_of(recordings, (segment.recording for segment in segments))
    for segment, audio in zip(segments, audios, strict=True):
        frames = len(segment.features)
        excerpt = audio[segment.start * hop : (segment.start + frames) * hop]
        times, hertz = pitch_track(excerpt, LAUGHTER_CEILING)
        centres = (np.arange(frames) + 0.5) * to_seconds(hop)
        voiced = np.interp(centres, times, hertz > 0) if len(times) else np.zeros(frames)
        voicing.append(torch.from_numpy(voiced > 0.5))
    return voicing
