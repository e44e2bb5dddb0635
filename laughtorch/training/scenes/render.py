"""Granular synthesis of a plan's events, all at once on one device.

Each event is a run of half-overlapping grains. Where a grain is read from sets the tempo, and how
fast it is read sets the pitch; equaliser, formant shift and breath noise act on its spectrum.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.timeline import SAMPLE_RATE, to_seconds
from laughtorch.training.scenes.bank import HOP
from laughtorch.training.scenes.events import EVENT_FIELDS
from laughtorch.training.scenes.plan import ScenePlan

GRAIN = 2 * HOP
BINS = HOP + 1
GRAINS_AT_ONCE = 512  # on a CPU, to stay in its cache
ENVELOPE_ORDER = 24  # cepstra; fewer than the pitch period of all but the highest squeals


def amplitude(decibels: Tensor) -> Tensor:
    """The linear gain 10^(`decibels` / 20)."""
    return torch.pow(10, decibels / 20)


def frequencies(device: torch.device) -> Tensor:
    """(BINS,) frequencies of the STFT's bins, in Hz, on `device`."""
    return torch.fft.rfftfreq(GRAIN, 1 / SAMPLE_RATE, device=device)


def equaliser_gains(points: Tensor) -> Tensor:
    """Turn (n, octaves to 8 kHz) `points` in dB into (n, BINS) gains that keep speech's level."""
    count, hertz = points.shape[1], frequencies(points.device)
    octave = (torch.log2(hertz / hertz[-1]) + count - 1).clamp(min=0)
    nearness = (1 - (octave - torch.arange(count, device=points.device)[:, None]).abs()).relu()
    gains = amplitude(points @ nearness)
    return gains / gains[:, 6:64].square().mean(dim=1, keepdim=True).sqrt()  # 200 Hz to 2 kHz


def _window(device: torch.device) -> Tensor:
    return torch.hann_window(GRAIN, device=device).sqrt()


def analyse(waveforms: Tensor) -> Tensor:
    """The STFT: (scenes, frames × HOP) `waveforms` to (scenes, frames, BINS) complex spectra."""
    grains = functional.pad(waveforms, (HOP // 2, HOP // 2)).unfold(1, GRAIN, HOP)
    return torch.fft.rfft(grains * _window(waveforms.device))


def synthesise(spectra: Tensor) -> Tensor:
    """The inverse STFT of `spectra`, exact but for a fade over the half hop at either end."""
    grains = torch.fft.irfft(spectra) * _window(spectra.device)
    early, late = grains[..., :HOP], grains[..., HOP:]
    added = functional.pad(early, (0, 0, 0, 1)) + functional.pad(late, (0, 0, 1, 0))
    return added.flatten(1)[:, HOP // 2 : -HOP // 2]


def render_voices(plan: ScenePlan, bank: Tensor) -> tuple[Tensor, Tensor]:
    """Mix `plan` into dry and wet (to be reverberated) sound, each (scenes, frames × HOP).

    `bank` is `Bank.samples`, on the device to mix on.
    """
    device, (scenes, frames) = bank.device, plan.targets.shape
    table = torch.as_tensor(plan.events)
    onset, length = (table[:, EVENT_FIELDS.index(name)].long() for name in ("onset", "frames"))
    first = onset.clamp(min=0)
    counts = ((onset + length).clamp(max=frames) - first).clamp(min=0)
    total = int(counts.sum())
    spectra = torch.zeros(2, scenes * frames, BINS * 2, device=device)
    if total:
        owner = torch.repeat_interleave(counts.to(device), output_size=total)
        offsets = (first - counts.cumsum(0) + counts).to(device)
        frame = torch.arange(total, device=device) + offsets[owner]
        grain = dict(zip(EVENT_FIELDS, table.to(device)[owner].T, strict=True))
        elapsed = frame - grain["onset"] + 0.5
        progress = elapsed / grain["frames"] - 0.5
        # The position is the integral of a speed that glides linearly.
        travelled = elapsed * (1 + grain["glide"] * (progress - 0.5) / 2)
        centre = grain["source"] + travelled * HOP * grain["tempo"]
        speed = grain["pitch"] * (1 + grain["glide"] * progress)
        tremolo = torch.sin(2 * torch.pi * grain["flutter_hertz"] * elapsed * to_seconds(HOP))
        grain["level"] = grain["level"] + grain["fade"] * progress + grain["flutter"] * tremolo
        aspiration = grain["aspiration"] * (-tremolo).relu()
        grain["breath"] = (grain["breath"] + aspiration).clamp(max=1)
        slot = grain["scene"].long() * frames + frame
        colours = equaliser_gains(torch.as_tensor(plan.colours, device=device))
        cutoffs = table[:, EVENT_FIELDS.index("cutoff"), None].to(colours)
        colours *= torch.sigmoid((cutoffs - frequencies(device)) / 60)
        size = total if bank.is_cuda else GRAINS_AT_ONCE
        for part in (slice(start, start + size) for start in range(0, total, size)):
            sound = _read(bank, centre[part], speed[part]) * _window(device)
            spare = -total % 8192 if bank.is_cuda else 0  # cuFFT plans afresh for each new count
            sound = torch.fft.rfft(functional.pad(sound, (0, 0, 0, spare)))[:total]
            voice = {name: values[part, None].float() for name, values in grain.items()}
            sound = _revoice(sound, voice, colours[owner[part]])
            for bus, share in zip(spectra, (1 - voice["wet"], voice["wet"]), strict=True):
                bus.index_add_(0, slot[part], sound * share.sqrt())
    buses = torch.view_as_complex(spectra.view(-1, frames, BINS, 2))
    dry, wet = synthesise(buses).chunk(2)
    return dry, wet


def power_of(spectra: Tensor) -> Tensor:
    """The squared magnitude of complex `spectra`."""
    return torch.addcmul(spectra.real.square(), spectra.imag, spectra.imag)


def _read(bank: Tensor, centre: Tensor, speed: Tensor) -> Tensor:
    """Read (grains, GRAIN) samples around each float64 `centre`, `speed` bank samples apart."""
    steps = torch.arange(-HOP, HOP, device=bank.device)
    position = torch.addcmul(centre.frac().float()[:, None], speed.float()[:, None], steps)
    whole = position.floor()
    index = (centre.long()[:, None] + whole.long()).clamp_(0, len(bank) - 2).flatten()
    before, after = (part.index_select(0, index).view_as(whole) for part in (bank, bank[1:]))
    return torch.lerp(before.float(), after.float(), position - whole)


@cache
def _lifter(device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices from a log spectrum to its first cepstra, and from those to its envelope."""
    cepstra = torch.fft.irfft(torch.eye(BINS, device=device))[:, :ENVELOPE_ORDER].contiguous()
    orders = torch.arange(ENVELOPE_ORDER, device=device)[:, None]
    cosines = torch.cos(orders * torch.arange(BINS, device=device) * torch.pi / HOP)
    return cepstra, cosines * torch.where(orders > 0, 2, 1)


def _revoice(spectra: Tensor, voice: dict[str, Tensor], colours: Tensor) -> Tensor:
    """Change the voice of (grains, BINS) spectra; return (grains, BINS × 2) real and imaginary.

    `voice` has the fields of `Voice`, each (grains, 1), and `colours` is (grains, BINS) gains.
    """
    device, hertz, power = spectra.device, frequencies(spectra.device), power_of(spectra)
    energy, (to_cepstra, to_envelope) = power.sum(dim=1, keepdim=True), _lifter(device)
    envelope = 0.5 * (power + (1e-8 * energy + 1e-12)).log_() @ to_cepstra @ to_envelope
    source = (torch.arange(BINS, device=device) / voice["formants"]).round_().clamp_(max=BINS - 1)
    moved = envelope.gather(1, source.long())
    # A whisper has no glottal pulse, and so little under its first formant.
    hiss = (2 * moved).exp_() * (hertz / 700).clamp(max=1) ** 3
    hiss *= voice["breath"] * energy / hiss.sum(dim=1, keepdim=True)
    rumble = 1 / (1 + (hertz / 110) ** 3.5)
    hiss.addcmul_(voice["wind"] * energy, rumble / rumble.sum())
    voiced = (moved - envelope).clamp_(-2, 2).exp_() * (1 - voice["breath"]).sqrt()
    relative = (energy / (BINS * HOP)).clamp(min=1e-4)  # 1 at a sound's mean power
    gains = colours * (amplitude(voice["level"]) * relative ** (-voice["compression"] / 2))
    revoiced = spectra * voiced.mul_(gains) + torch.randn_like(spectra) * hiss.sqrt_().mul_(gains)
    return torch.view_as_real(revoiced).flatten(1)
