"""Synthetic meetings whose offsets are known, as frame energies and as audio."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch.inference.alignment import HOP, align, meeting_offsets
from laughtorch.inference.options import Options
from laughtorch.io.audio import open_recording
from laughtorch.recording import Recording
from tests.toy import RATE, save, scene, toy_detector

STEP = HOP / RATE
MEETING = Path(__file__).parents[2] / "examples/meeting"


def room(seconds, people=3, seed=0):
    """(people, frames) dB: they take turns of 3 s, and each microphone hears the rest faintly."""
    rng, frames = np.random.default_rng(seed), round(seconds / STEP)
    syllables = 10 ** rng.normal(0, 0.6, frames // 4 + 1).repeat(4)[:frames]
    turn = rng.integers(people, size=frames // 94 + 1).repeat(94)[:frames]
    power = syllables * np.where(turn == np.arange(people)[:, None], 1, 0.003) + 0.001
    return (10 * np.log10(power) + rng.normal(-30, 1, power.shape)).astype(np.float32)


def cut(energy, start, end=1e6):
    return energy[round(start / STEP) : round(end / STEP)]


def placed(*energies, hop=HOP):
    return align("abcdefgh"[: len(energies)], [np.atleast_2d(e) for e in energies], hop)


def offsets(placements):
    return pytest.approx([placement.offset for placement in placements], abs=0.07)


@pytest.mark.parametrize("starts", [(0, 0.5, 9), (60, 0, 200), (590, 300, 0), (0, 590, 1)])
@pytest.mark.parametrize("finer", [1, 2])
def test_offsets_either_way_whatever_the_lengths_and_the_hop(starts, finer):
    parts = map(cut, room(900), starts, (900, 700, 800))
    found = placed(*(part.repeat(finer) for part in parts), hop=HOP // finer)
    assert offsets(found) == [start - starts[0] for start in starts]
    assert not any(p.stranger or p.skips or p.assumed for p in found)


def test_an_offset_past_the_limit_is_no_match():
    a, b, _ = room(900)
    assert all("within 10 minutes" in p.note for p in placed(a, cut(b, 610)))


@pytest.mark.parametrize("seconds", [0.1, 1, 5, 20, 70, 700])
def test_microphones_that_began_together_stay_exactly_where_they_are(seconds):
    energies = room(seconds)
    for placement in placed(*energies):
        assert placement.group == 0 and not placement.stranger
        assert placement.positions(len(energies[0]), HOP).tolist() == [*range(len(energies[0]))]


@pytest.mark.parametrize("place", range(4))
def test_a_stranger_is_named_and_spoils_no_one(place):
    energies = list(map(cut, room(120), (5, 0, 20)))
    energies.insert(place, room(120, seed=1)[0])
    found = placed(*energies)
    stranger = found.pop(place)
    assert stranger.stranger and stranger.group == place and "does not seem" in stranger.note
    assert offsets(found) == [0, -5, 15] and not any(p.stranger for p in found)


def test_two_meetings_each_keep_their_own_clock():
    (a, c, e), (b, d, _) = room(120), room(120, seed=1)
    found = placed(a, b, cut(c, 8), cut(d, 16), e)
    assert [p.group for p in found] == [0, 1, 0, 1, 0] and offsets(found) == [0, 0, 8, 16, 0]
    assert found[3].note == "d: seems to be of another meeting, that of b and 1 more; " + (
        "began 16.00 s after b"
    )


def test_recordings_that_never_overlap_are_joined_by_one_that_spans_them():
    a, b, c = room(400)
    assert offsets(placed(cut(a, 250), cut(b, 0, 100), cut(c, 30))) == [0, -250, -220]


def test_the_same_hum_does_not_make_strangers_a_meeting():
    hum = 4 * np.sin(np.arange(round(120 / STEP)) * 0.4 * np.pi)
    assert all(p.stranger for p in placed(room(120)[0] + hum, room(120, seed=1)[0] + hum))


@pytest.mark.parametrize(("start", "seconds"), [(0, 15), (0, 36), (48, 36)])
def test_nor_does_the_same_opening_music(start, seconds):
    a, b, music = (room(280, seed=seed)[0] for seed in range(3))
    cut(a, 0, seconds)[:] = cut(b, start, start + seconds)[:] = cut(music, 0, seconds)
    assert all(p.stranger for p in placed(a, b))


@pytest.mark.parametrize("level", [-150, -70])
def test_a_microphone_may_be_off_for_most_of_the_time_or_all_of_it(level):
    a, b, c = room(900)
    cut(b, 0, 500)[:] = cut(b, 600)[:] = level
    found = placed(np.full_like(a, -150), a, cut(b, 40), cut(c, 8))
    assert offsets(found) == [0, 0, 40, 8] and not any(p.stranger for p in found)


@pytest.mark.parametrize("drift", [50e-6, -200e-6])
@pytest.mark.parametrize("start", [0, 2000])
def test_drifting_clocks_are_followed_for_an_hour(drift, start):
    a, b, _ = room(3700)
    true = start + np.rint(np.arange(3600 / STEP) * (1 + drift)).astype(int)
    found = placed(a, b[true])[1]
    assert np.abs(found.positions(len(true), HOP) - true).max() <= 2 and not found.skips


def test_a_paused_recorder_is_reported():
    a, b, _ = room(900)
    found = placed(a, np.concatenate([cut(b, 8, 650), cut(b, 700)]))[1]
    assert found.offset == 8 and "falls out of step" in found.note
    assert found.note.endswith(("it lacks 50.0 s at 10:41", "it lacks 50.0 s at 10:42"))


@pytest.mark.parametrize("edited", range(3))
@pytest.mark.parametrize(
    "cuts", [[(15, 8)], [(70, 8)], [(70, 0.4)], [(125, 8)], [(40, 3), (90, 20)]]
)
def test_a_cut_is_followed_in_whichever_recording_has_it(cuts, edited):
    energies = room(150)
    kept = [np.arange(energies.shape[1]) for _ in energies]
    lost = np.concatenate([cut(kept[0], start, start + seconds) for start, seconds in cuts])
    kept[edited] = np.delete(kept[0], lost)
    found = placed(*(energy[frames] for energy, frames in zip(energies, kept, strict=True)))
    assert offsets(found) == [0, 0, 0]
    assert [bool(p.note) for p in found] == [number == edited for number in range(3)]
    assert [by for _, by in found[edited].skips] == pytest.approx([s for _, s in cuts], abs=0.07)
    for placement, true in zip(found, kept, strict=True):
        assert (np.abs(placement.positions(len(true), HOP) - true) > 1).sum() * STEP < 2


@cache
def microphones():
    """Ann laughs at 20 s, Bob at 40 s and both at 60 s, over the room's uneven noise."""
    rng = np.random.default_rng(0)
    noise = scene(80) * rng.uniform(0.5, 2, 800).astype(np.float32).repeat(RATE // 10)
    ann, bob = (scene(80, [(at, at + 1, 0.9), (60, 61, 0.9)], seed=at) for at in (20, 40))
    return ann + bob / 14 + noise, bob + ann / 14 + noise


def detected(*audio):
    recordings = [Recording.from_samples(str(n), x, meeting="") for n, x in enumerate(audio)]
    return list(laughtorch.detect_files(recordings, Options(meeting=True), model=toy_detector()))


def times(found):
    return pytest.approx([time for laugh in found.laughs for time in laugh.interval], abs=0.1)


def test_a_laugh_goes_to_who_laughed_in_each_files_own_time():
    ann, bob = microphones()
    first, second = detected(ann[9 * RATE :], bob[: 70 * RATE])
    assert times(first) == [11, 12, 51, 52] and times(second) == [40, 41, 60, 61]
    assert offsets([first, second]) == [0, -9] and second.note.endswith(" s before 0")


@pytest.mark.parametrize("order", [1, -1])
def test_laughs_on_both_sides_of_a_cut_go_to_who_laughed(order):
    ann, bob = microphones()
    ann, bob = detected(*(ann, np.delete(bob, slice(28 * RATE, 36 * RATE)))[::order])[::order]
    assert times(ann) == [20, 21, 60, 61] and times(bob) == [32, 33, 52, 53]
    assert not ann.note and "it lacks 8.0 s" in bob.note and "began" not in bob.note


@pytest.mark.parametrize("mixes", [[[1, 1, 1]], [[1, 0.3, 0.1], [0.1, 0.3, 1]]])
def test_a_mix_beside_the_tracks_changes_no_ones_count(mixes):
    tracks = np.stack([open_recording(path).read() for path in sorted(MEETING.glob("*.opus"))])
    mixed = (np.float32(mixes) / 3 @ tracks).T
    found = laughtorch.detect_files([*tracks, mixed], Options(meeting=True), sample_rate=RATE)
    assert [len(own.laughs) for own in found] == [5, 6, 6, 0]


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("one_file", [False, True])
def test_the_ends_of_a_call_keep_the_laugh_that_they_share(one_file, gated):
    loud = scene(20, [(2, 4, 0.1), (10, 13, 0.9)], seed=1)
    quiet = scene(20, [(5, 8, 0.9), (11, 12, 0.05)], seed=2)
    if gated:  # to digital silence, soon after each sound
        loud[14 * RATE :] = quiet[: 4 * RATE] = quiet[13 * RATE :] = 0
    call = [np.stack([loud, quiet])] if one_file else [loud, quiet]
    settings = {"model": toy_detector(), "sample_rate": RATE}
    together, alone = (
        [
            s.interval
            for own in laughtorch.detect_files(call, options, **settings)
            for s in own.laughs
        ]
        for options in (Options(meeting=True), Options(channels="each"))
    )
    assert together == alone and together[-1] == pytest.approx((11, 12), abs=0.1)


def test_a_stranger_keeps_the_laugh_that_falls_under_anothers():
    stranger = scene(80, [(20, 21, 0.9 / 14), (30, 31, 0.9), (50, 58, 0.9)], seed=5)
    with pytest.warns(UserWarning, match="^2: does not seem to be of this meeting"):
        ann, _, other = detected(*microphones(), stranger)
    assert times(ann) == [20, 21, 60, 61] and times(other) == [20, 21, 30, 31, 50, 58]
    assert other.stranger and not ann.stranger


def test_moved_channels_are_suppressed_as_if_they_had_begun_together(device):
    detector = toy_detector().for_inference(torch.device(device))
    ann, bob = map(torch.from_numpy, microphones())
    both = detector.observe(torch.stack([ann, bob]), meeting=True)
    frames = both.energy.shape[1]
    both.energy[1, :500] = -150
    expected = detector.suppress_crosstalk(both).log_likelihood
    for part in (both.log_likelihood, both.energy):
        part[1] = part[1].roll(-500, 0)
    groups = [{0: np.arange(frames) - 77, 1: np.arange(500, frames) - 77}]
    found = detector.suppress_crosstalk(both, groups).log_likelihood
    assert torch.equal(found[0], expected[0]) and torch.equal(found[1, :-500], expected[1, 500:])


def test_offsets_need_no_model():
    ann, bob = microphones()
    audio = bob[3 * RATE :], ann, ann[:0], ann[:100], bob[12 * RATE :]
    found = meeting_offsets([Recording.from_samples("", samples) for samples in audio])
    assert found == pytest.approx([0, -3, 0, 0, 9], abs=0.02)


def test_evaluate_aligns_and_says_so(tmp_path):
    ann, bob = microphones()
    for name, audio, laughs in ("ann", ann, (20, 60)), ("bob", bob[8 * RATE :], (32, 52)):
        save(tmp_path / f"{name}.wav", audio)
        rows = "".join(f"{at},{at + 1},laughter\n" for at in laughs)
        (tmp_path / f"{name}.csv").write_text("start,end,label\n" + rows)
    result = laughtorch.evaluate(tmp_path, toy_detector(), meeting=True)
    assert result.figures["f1"] > 0.9 and result.notes == ["bob.wav: began 8.00 s after ann.wav"]
