"""Hand-made meetings: who makes a sound when, and what every microphone then hears."""

import pytest
import torch

from laughtorch.models.crosstalk import Crosstalk, FrameEnergy

HOP, TURN = 512, 60  # samples, frames
LAUGHING = torch.tensor([True, False])


def credited(turns, gains, device, leak=-22.0, noise=-45.0, lengths=None, mix=None):
    """For each turn, given as (who sounds, is it laughter), the channels that keep a laugh.

    A `mix` is a further channel, with so much of each one's power.
    """
    voices = torch.zeros(len(gains), 2 * TURN * len(turns))
    heard_as_laughter = torch.full_like(voices, -8.0)
    for number, (people, laughter) in enumerate(turns):
        during = slice(2 * TURN * number, 2 * TURN * number + TURN)
        voices[people, during] = 1
        heard_as_laughter[:, during] = 6 if laughter else -8
    power = voices + 10 ** (leak / 10) * (voices.sum(dim=0) - voices) + 10 ** (noise / 10)
    if mix:
        power = torch.cat([power, torch.tensor([mix], dtype=power.dtype) @ power])
        gains, heard_as_laughter = [*gains, 0], heard_as_laughter[[0] * len(power)]
    energy = 10 * power.log10() + torch.tensor(gains)[:, None]
    emitted = torch.stack([heard_as_laughter, torch.zeros_like(power)], dim=2)
    lengths = torch.tensor(lengths or [voices.shape[1]] * len(gains))
    given = (part.to(device) for part in (emitted, energy, lengths, LAUGHING))
    revised = Crosstalk()(*given, HOP).cpu()
    assert torch.equal(revised[..., 1], emitted[..., 1])
    kept = (revised[..., 0] > 3) & (torch.arange(voices.shape[1]) < lengths[:, None])
    return [row.nonzero().flatten().tolist() for row in kept[:, TURN // 2 :: 2 * TURN].T]


@pytest.mark.parametrize("gains", [[0, 0, 0], [-30, 0, -15]])
@pytest.mark.parametrize("leak", [-30, -14])
def test_a_laugh_goes_to_whoever_laughed_and_two_at_once_are_kept(gains, leak, device):
    talk = [([person], False) for person in range(3)]
    laughs = [[0], [1], [2], [0, 2]]
    found = credited(2 * talk + [(people, True) for people in laughs], gains, device, leak)
    assert found == [[]] * 6 + laughs


@pytest.mark.parametrize("gains", [[0, 0], [-30, 0], [0, -30], [0, 0, -10, 10]])
def test_people_who_never_make_a_sound_get_no_laughs(gains, device):
    assert credited([([0], False), ([0], True)], gains, device) == [[], [0]]


@pytest.mark.parametrize("leak", [-1, -4, -8])
def test_microphones_that_hear_everyone_alike_lose_no_laugh(leak, device):
    turns = [([0], True), ([1], True), ([2], True), ([0, 1], True), ([0, 1, 2], True)]
    assert all(credited(turns, [0, -0.5, 0.3], device, leak))


def test_a_microphone_that_stops_early_changes_nothing_after(device):
    turns = [([0], False), ([1], False), ([2], False), ([0], True), ([1], True)]
    found = credited(turns, [0, 0, 0], device, lengths=[600, 600, 360])
    assert found == [[], [], [], [0], [1]]


@pytest.mark.parametrize("mix", [[1, 1, 1], [10, 10, 10], [1, 0.1, 0.01]])
def test_a_mix_takes_no_ones_laugh(mix, device):
    talk = [([person], False) for person in range(3)]
    laughs = [[0], [1], [2], [0, 2]]
    turns = 2 * talk + [(people, True) for people in laughs]
    assert credited(turns, [0, 0, 0], device, leak=-16, mix=mix) == [[]] * 6 + laughs


def test_frame_energy_of_a_sine_with_an_offset():
    sine = 0.2 + torch.sin(torch.arange(1024) * torch.pi / 8)
    energy, frames = FrameEnergy(HOP)(torch.stack([sine, 0 * sine]), torch.tensor([1024, 600]))
    assert frames.tolist() == [2, 2]
    torch.testing.assert_close(
        energy[..., 0], torch.tensor([[-3.0] * 2, [-150] * 2]), atol=0.01, rtol=0
    )
