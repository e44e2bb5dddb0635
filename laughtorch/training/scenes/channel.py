"""Channel augmentation: reverberation, noise, microphone response, dynamics and codecs.

Waveforms are (scenes, samples) and spectra (scenes, frames, BINS). Draws come from torch's global
generator, and never depend on the labels.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchaudio import functional as audio

from laughtorch.timeline import SAMPLE_RATE
from laughtorch.training.scenes.bank import HOP
from laughtorch.training.scenes.events import BANDS
from laughtorch.training.scenes.render import (
    BINS,
    amplitude,
    analyse,
    equaliser_gains,
    frequencies,
    power_of,
    synthesise,
)

RIR_SIZE = SAMPLE_RATE  # samples of a room impulse response (RIR) that are kept


def room_table(rooms: Sequence[np.ndarray]) -> Tensor:
    """Stack (RIRs, RIR_SIZE): measured `rooms` from the direct sound on, and 32 synthetic."""
    generator = np.random.default_rng(0)
    time = np.arange(RIR_SIZE) / SAMPLE_RATE
    decays = np.geomspace(0.15, 1.0, 32)  # RT60, seconds
    synthetic = [generator.normal(size=RIR_SIZE) * np.exp(-6.9 * time / rt60) for rt60 in decays]
    starts = [int(np.argmax(np.abs(room) >= 0.3 * np.abs(room).max())) for room in rooms]
    measured = [room[max(at - 8, 0) :][:RIR_SIZE] for room, at in zip(rooms, starts, strict=True)]
    table = np.stack([np.pad(room, (0, RIR_SIZE - len(room))) for room in measured + synthetic])
    return torch.from_numpy(table).float()


def record(dry: Tensor, wet: Tensor, noise_db: Tensor, rooms: Tensor, odds: float) -> Tensor:
    """Add `dry` to `wet` reverberated by one of `rooms`, and pass a random channel; in ±1.

    `noise_db` is the (scenes,) noise level, and `odds` scales each distortion's probability.
    """
    draw = _Draw(dry, odds)
    mixed = dry + _reverberate(wet, rooms, draw)
    if len(some := draw.some(0.05)):
        mixed[some] += _beeps(dry.shape[1], _Draw(some, odds))
    spectra = analyse(mixed)
    spectra = spectra + _noise(spectra, noise_db, draw)
    telephone = draw.chance(0.18)
    spectra = spectra * _microphone(telephone, draw)[:, None]
    power = power_of(spectra) + 1e-12
    spectra *= _dynamics(power, draw)
    for probability, gains in ((0.15, _denoiser), (0.25, _codec)):
        if len(some := draw.some(probability)):
            spectra[some] *= gains(power[some], _Draw(some, odds))
    return _digitise(synthesise(spectra), telephone, draw)


class _Draw:
    """Random values, one for each scene, as (scenes, 1)."""

    def __init__(self, like: Tensor, odds: float) -> None:
        self.scenes, self.device, self.odds = len(like), like.device, odds

    def uniform(self, low: float, high: float, size: int = 1) -> Tensor:
        return torch.empty(self.scenes, size, device=self.device).uniform_(low, high)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability * self.odds

    def some(self, probability: float) -> Tensor:
        """Draw the indices of some scenes, on the host so that no GPU is waited for."""
        return (torch.rand(self.scenes) < probability * self.odds).nonzero()[:, 0].to(self.device)

    def colour(self, low_tilt: float, high_tilt: float, ripple: float) -> Tensor:
        """Draw (scenes, BINS) gains with a tilt in dB an octave and bumps up to `ripple` dB."""
        tilt = self.uniform(low_tilt, high_tilt) * torch.arange(BANDS, device=self.device)
        return equaliser_gains(tilt + self.uniform(-ripple, ripple, BANDS))

    def wander(self, frames: int, every: int) -> Tensor:
        """Draw (scenes, frames) by interpolating Gaussian values `every` frames apart."""
        points = torch.randn(self.scenes, 1, frames // every + 2, device=self.device)
        return functional.interpolate(points, frames, mode="linear")[:, 0]


def _reverberate(wet: Tensor, rooms: Tensor, draw: _Draw) -> Tensor:
    time = torch.arange(RIR_SIZE, device=wet.device) / SAMPLE_RATE
    # Most measured rooms are halls; damping brings them down to offices and living rooms.
    damping = torch.exp(-time * draw.uniform(-6, 12).relu())
    rir = rooms[torch.randint(len(rooms), (len(wet),), device=wet.device)] * damping
    speech_band = torch.fft.rfft(rir)[:, RIR_SIZE // 80 : RIR_SIZE // 8]  # 200 Hz to 2 kHz
    gain = speech_band.abs().square().mean(1, keepdim=True).rsqrt()
    # Padded so that the transform has a length with only small factors.
    rir = functional.pad(rir * gain, (0, -(wet.shape[1] + RIR_SIZE - 1) % 2**14))
    return audio.fftconvolve(wet, rir)[:, : wet.shape[1]]


def _beeps(samples: int, draw: _Draw) -> Tensor:
    time = torch.arange(samples, device=draw.device) / SAMPLE_RATE
    since = time - draw.uniform(0, samples / SAMPLE_RATE)
    period = torch.where(draw.uniform(0, 1) < 0.3, draw.uniform(0.2, 1.0), 1e3)
    on = (since > 0) & (since < draw.uniform(0.1, 1.5)) & (since % period < period / 2)
    tone = torch.sin(2 * math.pi * 2 ** draw.uniform(8, 12) * time)
    return tone * on * amplitude(draw.uniform(-10, 25))


def _noise(like: Tensor, level_db: Tensor, draw: _Draw) -> Tensor:
    """Draw spectra of a steady floor, and of slow gusts such as breath or a passing car."""
    frames = like.shape[1]

    def at_level(colour: Tensor, decibels: Tensor) -> Tensor:
        unit = colour / colour.square().mean(dim=1, keepdim=True).sqrt()
        return (unit * amplitude(decibels) * HOP**0.5)[:, None]

    drift = amplitude(draw.wander(frames, 60) * draw.uniform(-2, 3).relu())
    floor = at_level(draw.colour(-7, 1, 6), level_db[:, None]) * drift[..., None]
    gusts = (draw.wander(frames, 28) - draw.uniform(0.3, 1.5)).relu() * draw.chance(0.25)
    gusts = at_level(draw.colour(-10, 3, 10), draw.uniform(-25, 0)) * gusts[..., None]
    return torch.randn_like(like) * torch.hypot(floor, gusts)


def _microphone(telephone: Tensor, draw: _Draw) -> Tensor:
    """Draw (scenes, BINS) gains: an equaliser, and band edges steeper than torchaudio's."""
    hertz, bottom = frequencies(draw.device), 2 ** draw.uniform(4, 7.3)
    top = torch.where(draw.chance(0.25), draw.uniform(3800, 7800), 2e4)
    top = torch.where(telephone, draw.uniform(3300, 3900), top)
    band = torch.sigmoid((top - hertz) / 50) * (1 + (bottom / (hertz + 1)) ** 6).rsqrt()
    return draw.colour(-1.5, 1.5, 5) * band


def _dynamics(power: Tensor, draw: _Draw) -> Tensor:
    """Draw (scenes, frames, 1) gains of a compressor, and a gate that leaves digital silence."""
    level = 10 * functional.max_pool1d(power.sum(dim=2), 5, 1, 2).log10()
    level = functional.avg_pool1d(level, 7, 1, 3, count_include_pad=False)
    peak, floor = level.amax(dim=1, keepdim=True), level.amin(dim=1, keepdim=True)
    excess = (level - peak + draw.uniform(10, 35)).relu()
    compressed = amplitude(-excess * draw.uniform(0.3, 0.85) * draw.chance(0.2))
    closed = (level < torch.minimum(floor + 6, peak - 25)) & draw.chance(0.08)
    return (compressed * ~closed)[..., None]


def _denoiser(power: Tensor, draw: _Draw) -> Tensor:
    """Gains of spectral subtraction, as in calls and phones."""
    blocks = functional.avg_pool1d(power.transpose(1, 2), 16, ceil_mode=True)
    floor = blocks.amin(dim=2)[:, None] * draw.uniform(2, 8)[..., None]
    return torch.maximum(1 - floor / power, amplitude(draw.uniform(-30, -10))[..., None])


def _codec(power: Tensor, draw: _Draw) -> Tensor:
    """Gains that round each bin to a step set by its neighbours, leaving a lossy codec's holes."""
    nearby = functional.avg_pool1d(power, 25, 1, 12, count_include_pad=False)
    mask = torch.maximum(nearby, 1e-3 * power.sum(dim=2, keepdim=True) / BINS)
    steps = (power / mask).sqrt() * amplitude(draw.uniform(-2, 12))[..., None]
    return steps.round() / steps


def _digitise(waveforms: Tensor, telephone: Tensor, draw: _Draw) -> Tensor:
    """Apply a telephone line's low cut, overload, μ-law and 16-bit rounding at some gain."""
    waveforms = waveforms / (waveforms.abs().amax(dim=1, keepdim=True) + 1e-9)
    if len(calls := waveforms[telephone[:, 0]]):
        cutoff = float(draw.uniform(150, 350)[0])
        waveforms[telephone[:, 0]] = audio.highpass_biquad(calls, SAMPLE_RATE, cutoff)
    drive = torch.where(draw.chance(0.1), amplitude(draw.uniform(2, 15)), 1.0)
    waveforms = (waveforms * drive).clamp(-1, 1) * amplitude(draw.uniform(-45, 5).clamp(max=0))
    if len(some := draw.some(0.03)):  # an odd number of levels has one for zero, as G.711 does
        waveforms[some] = audio.mu_law_decoding(audio.mu_law_encoding(waveforms[some], 255), 255)
    return (waveforms * 32767).round() / 32768
