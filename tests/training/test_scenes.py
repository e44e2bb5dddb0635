"""Scenes mixed from pure tones, one pitch a class, so that labels can be checked by listening."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import scipy.signal
import torch

from laughtorch.errors import InputError
from laughtorch.recording import Recording
from laughtorch.timeline import Segment
from laughtorch.training.scenes.bank import CLASSES, HOP, PASSAGES, Bank
from laughtorch.training.scenes.crowds import crowd
from laughtorch.training.scenes.events import BANDS, SECOND, SceneEvents, Voice
from laughtorch.training.scenes.mixer import Mixer
from laughtorch.training.scenes.plan import ScenePlan
from laughtorch.training.scenes.render import analyse, frequencies, render_voices, synthesise
from laughtorch.training.scenes.talkers import Mix, Talkers

HERTZ = {"laughter": 500, "speech": 2000, "other": 5000}
PLAIN = dict.fromkeys(vars(Mix()), 0) | {"laughter": 0.2, "other": 0.3}


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * 16000)) / 16000).astype("f4")


def recording(*labels, seconds=2.0, kind=""):
    audio = np.concatenate([tone(HERTZ[label], seconds) for label in labels])
    segments = [Segment(n * seconds, (n + 1) * seconds, label) for n, label in enumerate(labels)]
    return Recording(
        "tones", lambda: [audio[None]], seconds * len(labels), segments, "one", kind=kind
    )


def rendered(stage, bank, device="cpu"):
    table, targets = np.array(stage.events), np.zeros((1, stage.length))
    colours = table[:, -BANDS:].astype("f4")
    plan = ScenePlan(table[:, :-BANDS], colours, targets, np.array([stage.length]), np.zeros(1))
    return [bus[0].cpu() for bus in render_voices(plan, torch.as_tensor(bank, device=device))]


def played(bank, device, **changes):
    stage = SceneEvents(0, 80, Random(0))
    stage.play(2000, 10, 60, Voice(0)._replace(**changes))
    return rendered(stage, bank, device)


def test_an_unchanged_event_is_its_source_in_its_place(device):
    bank = torch.randn(40_000, generator=torch.Generator().manual_seed(0))
    dry, wet = played(bank, device, level=-20, wet=0.64)
    source = bank[2000 + HOP : 2000 + 59 * HOP]
    torch.testing.assert_close(dry[11 * HOP : 69 * HOP], 0.06 * source, atol=1e-4, rtol=0)
    torch.testing.assert_close(wet[11 * HOP : 69 * HOP], 0.08 * source, atol=1e-4, rtol=0)
    assert not dry[: 9 * HOP].any()
    assert not dry[71 * HOP :].any()


@pytest.mark.parametrize(("tempo", "pitch"), [(1.25, 1.25), (0.8, 1.25), (1.25, 0.8)])
def test_pitch_and_tempo_move_apart(tempo, pitch, device):
    bank = np.concatenate([tone(1000, 0.625), np.zeros(30_000, "f4")])  # 0.5 s after the source
    dry, _ = played(bank, device, tempo=tempo, pitch=pitch)
    peak = frequencies(dry.device)[analyse(dry[None])[0].abs().sum(dim=0).argmax()]
    end = (dry.abs() > 0.3).nonzero().max() - 10 * HOP
    assert abs(peak - 1000 * pitch) < 63
    assert abs(end - 8000 / tempo) < HOP


def test_a_whisper_has_no_pitch(device):
    pulses = (torch.arange(40_000) % 100 == 0).float()

    def periodicity(breath):
        dry = played(pulses, device, breath=breath)[0]
        return (dry[100:] @ dry[:-100]) / (dry @ dry)

    assert periodicity(0) > 0.95
    assert abs(periodicity(1)) < 0.1


def test_synthesis_undoes_analysis():
    audio = torch.randn(2, 10 * HOP)
    torch.testing.assert_close(synthesise(analyse(audio))[:, HOP:-HOP], audio[:, HOP:-HOP])


@pytest.mark.parametrize("whole", [False, True])
def test_frames_are_labelled_as_what_sounds_in_them(whole):
    recordings = [recording(*HERTZ, *HERTZ)] if whole else [recording(label) for label in HERTZ]
    mixer = Mixer(recordings, 0, seconds=4, **PLAIN | {"as_recorded": 1, "inside": 0.5})
    ((_, plan),) = mixer.plans([0], 24)
    spectra = analyse(render_voices(plan, mixer.samples)[0]).abs()
    for label, hertz in HERTZ.items():
        labelled = torch.from_numpy(plan.targets == CLASSES.index(label))
        loudest = spectra[labelled].argmax(dim=1) * 16000 / (2 * HOP)
        assert ((loudest / hertz - 1).abs() < 0.1).float().mean() > 0.85  # some speech is raised
    silent = torch.from_numpy(plan.targets == CLASSES.index("silence"))
    assert (spectra[silent].amax(dim=1) > 0).sum() <= 0.1 * silent.sum()


def test_a_batch_depends_on_its_number_alone():
    mixer = Mixer([recording(label) for label in HERTZ], 0, [tone(300, 0.1)], seconds=2, channel=3)
    first, other, again = (mixer.render(*batch)[0] for batch in mixer.plans([4, 5, 4], 16))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert first.abs().max() <= 1


def test_the_bank_keeps_to_its_hours_and_favours_rare_kinds():
    bank = Bank([recording(*["speech"] * 40)], hours=20 / 3600)
    assert [len(bank.sounds[name]) for name in ("speech", *PASSAGES)] == [10, 0, 1]
    kinds = ["sigh"] * 16 + ["cough"]
    bank, random = (
        Bank([recording("other", kind=k) for k in kinds], emphasis={"cough": 4}),
        Random(0),
    )
    coughs = sum(bank.draw("other", random).kind == "cough" for _ in range(2000))
    assert coughs / 2000 == pytest.approx(4 / (4 + 16**0.5), abs=0.04)


def test_no_laughter_is_refused():
    with pytest.raises(InputError, match="no audible laugh"):
        Mixer([recording("speech")], 0)


def test_rendered_scenes_become_recordings_with_the_same_labels():
    mixer = Mixer([recording(label) for label in HERTZ], 0, seconds=4)
    (batch,) = mixer.plans([0], 8)
    _, lengths, targets = mixer.render(*batch)
    for scene, length, row in zip(mixer.recordings(*batch), lengths, targets, strict=True):
        frames = np.full(int(length) // 256, -100)
        for s in scene.labels:
            frames[round(s.start / 0.016) : round(s.end / 0.016)] = CLASSES.index(s.label)
        assert frames.tolist() == row[: len(frames)].tolist() and len(scene.read()) == length
        assert sum(end - start for start, end in scene.scored) == pytest.approx(
            0.016 * sum(frames >= 0)
        )


def test_a_glide_sweeps_the_pitch_evenly(device):
    dry, _ = played(tone(2000, 3), device, glide=0.4)
    peaks = frequencies(dry.device)[analyse(dry[None])[0].abs().argmax(dim=1)]
    assert peaks[[25, 40, 55]].tolist() == pytest.approx([1800, 2000, 2200], abs=32)
    assert dry[12 * HOP : 68 * HOP].std() == pytest.approx(0.5**0.5, rel=0.07)  # grains in phase


def test_compression_wind_and_cutoff_do_what_they_say(device):
    def band(dry, low, high):
        spectrum = np.abs(np.fft.rfft(dry[12 * HOP : 68 * HOP].numpy(), 16000)) ** 2
        return spectrum[low:high].sum()

    bank = torch.randn(40_000, generator=torch.Generator().manual_seed(0))
    assert played(0.1 * bank, device, compression=0.5)[0].std() == pytest.approx(
        0.1**0.5 * played(bank, device)[0].std().item(), rel=0.05
    )
    plain, cut, windy = (played(bank, device, **c)[0] for c in ({}, {"cutoff": 4000}, {"wind": 10}))
    assert band(cut, 4500, 8000) < 1e-3 * band(plain, 4500, 8000)
    assert band(cut, 0, 3500) == pytest.approx(band(plain, 0, 3500), rel=0.01)
    assert band(windy, 0, 300) > 3 * band(plain, 0, 8000)
    assert band(windy, 2000, 8000) == pytest.approx(band(plain, 2000, 8000), rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_laughs_made_from_speech_pulse_and_a_breath_does_not(seed):
    hiss = np.random.default_rng(0).normal(size=32_000).astype("f4")
    bank = Bank([recording("speech").with_samples(hiss), recording("other")])

    def dips_a_second(act):
        stage = Talkers(bank, Mix(), 0, 400, Random(seed))
        end = act(stage, Voice(0, wet=0.2))
        assert stage.power.any(axis=0).sum() == end
        level = (
            10
            * analyse(rendered(stage, bank.samples)[0][None])[0, :end].abs().square().sum(1).log10()
        )
        dips = scipy.signal.find_peaks(-level, prominence=5)[0]
        return len(dips) / end * SECOND

    assert 1.5 < dips_a_second(lambda s, voice: s.pulses(bank.sounds["speech"][0], 0, voice)) < 10
    assert 1.5 < dips_a_second(lambda s, voice: s.exhale("laughter", 0, voice)) < 10
    assert dips_a_second(lambda s, voice: s.exhale("other", 0, voice)) < 1.5


def test_an_audience_is_many_voices_and_applause_is_none():
    def share_near_500(samples):
        power = np.abs(np.fft.rfft(samples)) ** 2
        hertz = np.fft.rfftfreq(len(samples), 1 / 16000)
        return [power[abs(hertz - 500) < within].sum() / power.sum() for within in (5, 250)]

    random = np.random.default_rng(0)
    exact, near = share_near_500(crowd(lambda: tone(500, 1), False, random))
    assert exact < 0.5 < 0.95 < near
    assert share_near_500(crowd(None, True, random))[1] < 0.2


def test_a_laugh_that_only_leaks_in_is_no_target():
    odds = PLAIN | {"leak": 1, "laughter": 0.5}
    mixer = Mixer([recording(label) for label in HERTZ], 0, seconds=4, **odds)
    ((_, plan),) = mixer.plans([0], 24)
    level = analyse(render_voices(plan, mixer.samples)[0]).abs()[..., 14:19].amax(dim=2)  # 500 Hz
    own, unlabelled = (level[torch.from_numpy(plan.targets == c)] for c in (0, -100))
    assert len(unlabelled) > 200
    assert unlabelled.median() < 0.1 * own.median()


def test_passages_have_every_label_and_half_of_them_laughter():
    whole = recording(*["speech"] * 80, "laughter", *["speech"] * 79)
    sample = replace(whole, labels=whole.labels[79:81], all_labels=whole.labels)
    mixer = Mixer([sample], 0, seconds=16, **PLAIN | {"as_recorded": 1})
    ((_, plan),) = mixer.plans([0], 100)
    assert (plan.targets >= 0).all()
    assert (plan.targets == 0).any(axis=1).mean() == pytest.approx(0.5, abs=0.15)
