"""Seeded inputs and checks that the tests of the numeric modules share."""

import math

import torch

from laughtorch.features.normalise import Normalise
from laughtorch.features.plp import PLP
from laughtorch.links import full_lengths
from laughtorch.models.gmm import DiagonalGMM

SUBUNITS = {
    "laughter": {
        "states": ["onset", "voiced", "unvoiced", "inhalation"],
        "arcs": {"onset": ["voiced"], "voiced": ["unvoiced"], "unvoiced": ["voiced", "inhalation"]},
        "entries": ["onset"],
        "exits": ["unvoiced", "inhalation"],
    }
}


def noise(*shape, seed=0, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def babble(samples, seed=0):
    """(samples,): syllables of a gliding voice, 40 dB over a floor of noise."""
    time = torch.arange(samples, dtype=torch.float64) / 16000
    phase = 2 * math.pi * ((130 + 17 * seed) * time + 8 * torch.sin(3 * time))
    voice = sum(torch.sin(k * phase) / k ** (1 + torch.sin(2 * time + k) / 2) for k in range(1, 12))
    syllables = torch.sin(2 * math.pi * 2.1 * time).square() * (torch.sin(1.7 * time + 1) > -0.3)
    return (0.1 * voice * syllables).float() + 1e-3 * noise(samples, seed=seed)


def fitted_normaliser(**settings):
    normalise = Normalise(**settings)
    waveforms = torch.stack([babble(64000, seed) for seed in (7, 8)])
    normalise.fit(normalise.statistics(*PLP(order=normalise.order)(waveforms)))
    return normalise


def random_gmm(states, components, dims, seed=0):
    gmm = DiagonalGMM(states, components, dims)
    with torch.no_grad():
        for index, (parameter, scale) in enumerate(zip(gmm.parameters(), (1, 0.5, 1), strict=True)):
            parameter.copy_(scale * noise(*parameter.shape, seed=seed + index))
    return gmm


def stepped(link, inputs, sizes):
    """A link's output when fed blocks whose sizes cycle through `sizes`."""
    outputs, carry, at, turn = [], None, 0, 0
    while at < inputs.shape[1]:
        size = sizes[turn % len(sizes)]
        output, carry = link.step(inputs[:, at : at + size], carry, False)
        outputs.append(output)
        at, turn = at + size, turn + 1
    outputs.append(link.step(None, carry, True)[0])
    return torch.cat([output for output in outputs if output is not None], dim=1)


def assert_batch_equals_items(link, inputs, lengths, atol):
    """Whatever the padding holds, each item comes out as it does alone."""
    outputs, counts = link(inputs, lengths)
    assert outputs.isfinite().all()
    for item, length in enumerate(lengths.tolist()):
        own = inputs[item : item + 1, :length]
        alone, count = link(own, full_lengths(own))
        assert count.item() == counts[item].item() == alone.shape[1]
        torch.testing.assert_close(outputs[item, : count.item()], alone[0], atol=atol, rtol=0)
