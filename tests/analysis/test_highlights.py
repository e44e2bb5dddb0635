import math
from dataclasses import replace

import numpy as np
import pytest

from laughtorch.analysis.captions import captions_of
from laughtorch.analysis.highlights import Choice, Show, best_of
from laughtorch.analysis.lead_in import Sentences, lead_in_start
from laughtorch.analysis.level import Meter, frame_powers, mixed_power
from laughtorch.analysis.reactions import overview_of
from laughtorch.analysis.together import together
from laughtorch.formats.subtitles import Cue
from laughtorch.io.media import Media
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import Segment, overlay
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.reading import read_transcript

FRAMES = 25  # a second


def powers(seconds, *levels):
    """Frames at 0 dB, but for each (start, end, dB)."""
    decibels = np.zeros(seconds * FRAMES)
    for start, end, level in levels:
        decibels[round(start * FRAMES) : round(end * FRAMES)] = level
    return 1e-3 * 10 ** (decibels / 10)


def rows_of(best):
    return [moment.to_dict() for moment in best.ranked]


def show(laughs, seconds=300, top=10, before=15.0, after=1.0, others=(), gain=1.0, most=math.inf):
    """Speech at 0 dB throughout, with a laugh at each (start, end, dB)."""
    segments = [Segment(start, end, "laughter") for start, end, _ in laughs]
    segments = [Segment(0, seconds, "speech"), *segments, *others]
    found = Detection(Recording("a.wav", duration=seconds), segments)
    return Show.of(found, gain * powers(seconds, *laughs)[None]).choose(
        Choice(top, before, after, most)
    )


def spoken(*sentences, pace=0.4):
    """Words that each take `pace`, from (start, text) or (start, text, speaker)."""
    return Transcript.of(
        Cue(word, start + n * pace, start + (n + 1) * pace, *speaker)
        for start, text, *speaker in sentences
        for n, word in enumerate(text.split())
    )


@pytest.mark.parametrize("gain", [1, 1e-4])
def test_size_is_seconds_doubled_for_every_ten_decibels_over_speech(gain):
    laughs = [(20, 21, 0), (60, 61, 20), (100, 103, 0), (140, 144, -10)]
    best = show(laughs, gain=gain)
    assert [r.size for r in best.reactions] == pytest.approx([1, 4, 3, 2])
    assert [row["laugh_start"] for row in rows_of(best)] == [60, 100, 140, 20]
    assert [row["rank"] for row in rows_of(best)] == [1, 2, 3, 4]


def test_bursts_of_one_reaction_count_together():
    best = show([(20, 22, 0), (23, 24, 10), (25.6, 26.6, 0), (60, 64, 0), (67, 68, 0)])
    assert np.array(best.reactions) == pytest.approx(
        np.array([(20, 26.6, 5), (60, 64, 4), (67, 68, 1)])
    )


def test_a_laugh_goes_on_through_sounds_that_may_be_laughter_but_not_through_music():
    others = [
        Segment(22, 25, "other", 0.3),
        Segment(25, 60, "other", 0.01),
        Segment(100, 110, "other", 0.3),  # beside no laugh
    ]
    assert [r[:2] for r in show([(20, 22, 0)], others=others).reactions] == [(20, 25)]


def talk_with(*sounds):
    """Frames of syllables at 0 dB and gaps at -30, for 100 s, with steady (start, end, dB)."""
    syllables = np.resize([1e-3] * 5 + [1e-6] * 2, 100 * FRAMES)
    return (syllables + powers(100, (0, 100, -math.inf), *sounds))[None]


def by_model(*segments):
    timeline = overlay([Segment(*s) for s in segments], [Segment(0, 100, "speech", 0.001)])
    return Detection(Recording("", duration=100), timeline, hop=0.032)


@pytest.mark.parametrize("sure", [(20, 28), (20, 21), (23, 24), (26.5, 28)])
def test_size_does_not_depend_on_where_the_model_is_sure(sure):
    (reaction,) = Show.of(by_model((*sure, "laughter")), talk_with((20, 28, 20))).reactions
    assert reaction == pytest.approx((20, 28, 32), rel=0.05)


def test_a_laugh_is_not_followed_into_music_or_beyond_its_labels():
    sting = by_model((20, 22, "laughter"), (22, 28, "other", 0.001))
    labelled = replace(by_model((20, 22, "laughter")), hop=math.nan)
    for found, end in (sting, 28), (labelled, 28), (by_model((20, 22, "laughter")), 50):
        (reaction,) = Show.of(found, talk_with((20, end, 5))).reactions
        assert reaction[:2] == pytest.approx((20, 22), abs=0.2)


def test_on_a_meetings_microphone_a_laugh_is_not_followed_into_another_sound():
    recording = Recording("ann.wav", duration=100)
    found = replace(by_model((20, 21, "laughter")), recording=recording)
    meeting = together([(found, talk_with((20, 28, 20)))], Media("ann.wav"), print)
    assert [reaction[:2] for reaction in meeting.reactions] == [(20, 21)]


def test_power_is_that_of_a_mono_copy_unless_channels_cancel():
    voice, *crowd = np.random.default_rng(0).normal(size=(3, 64_000)).astype(np.float32)
    mixes = [[voice, voice], crowd, [voice, -voice]]
    assert [mixed_power(np.array(m)).mean() for m in mixes] == pytest.approx([4, 2, 2], rel=0.03)


def test_without_speech_laughs_still_rank_by_level_and_a_silent_one_comes_last():
    laughs = [(10, 12, 0), (40, 42, 10), (70, 79, -math.inf)]
    found = Detection(Recording("", duration=90), [Segment(a, b, "laughter") for a, b, _ in laughs])
    best = Show.of(found, powers(90, (0, 90, -math.inf), *laughs)[None])
    quiet, loud, silent = (reaction.size for reaction in best.reactions)
    assert loud == pytest.approx(2 * quiet) and 0 < silent < quiet


def test_moments_that_overlap_are_joined_and_the_freed_place_goes_to_one_that_stands_alone():
    laughs = [(10, 15, 0), (100, 103, 0), (110, 114, 0), (120, 122, 0), (298, 299.6, 0)]
    rows = rows_of(show(laughs, top=3))
    assert [[row[key] for key in ("start", "end", "laugh_start")] for row in rows] == [
        [0, 16, 10],
        [85, 115, 110],
        [283, 300, 298],
    ]


def test_no_moment_is_added_whose_lead_in_holds_a_bigger_laugh():
    laughs = [(100, 105, 0), (110, 114, 0), (125, 128, 0), (135, 137, 0), (200, 201, 0)]
    assert [row["laugh_start"] for row in rows_of(show(laughs, top=2))] == [100, 200]


@pytest.mark.parametrize("seed", range(20))
def test_moments_are_disjoint_and_hold_the_biggest_laughs(seed):
    rng = np.random.default_rng(seed)
    laughs = [(t, t + rng.uniform(0.3, 3), rng.uniform(-9, 9)) for t in range(4, 290, 6)]
    laughs = [laugh for laugh in laughs if rng.random() < 0.6]
    top, before, after = rng.integers(1, 15), rng.choice([0, 2, 15, 60]), rng.choice([0, 1, 9])
    plain = show(laughs, 300, top, float(before), float(after))
    words = spoken(*((t + rng.random(), "So it goes.") for t in range(0, 295, 3)))
    for best in (plain, plain.with_words(words)):
        edges = [time for moment in best.moments for time in moment.interval]
        assert edges == sorted(edges) and edges[0] >= 0 and edges[-1] <= 300
        assert 1 <= len(best.moments) <= top
        for laugh in sorted(best.reactions, key=lambda r: r.size)[-top:]:
            assert any(m.start <= laugh.start and laugh.end <= m.end for m in best.moments)
        assert all(r.size <= m.laugh.size for m in plain.moments for r in plain.laughs_in(m))
        sizes = [row["size"] for row in rows_of(best)]
        assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("seed", range(10))
def test_moments_fit_their_length_and_all_gives_each_laugh_its_own(seed):
    rng = np.random.default_rng(seed)
    laughs = [(t, t + rng.uniform(0.3, 3.9), rng.uniform(-9, 9)) for t in range(4, 290, 6)]
    laughs = [laugh for laugh in laughs if rng.random() < 0.6]
    most, after = rng.choice([2, 9, 20, 45]), rng.choice([0, 1, 9])
    words = spoken(*((t + rng.random(), "So it goes.") for t in range(0, 295, 3)))
    fitted, each = show(laughs, after=after, most=most), show(laughs, top=None, after=after)
    for best in (fitted, fitted.with_words(words)):
        assert max(m.end - m.start for m in best.moments) <= most + 1e-9
        for laugh in sorted(best.reactions, key=lambda r: r.size)[-10:]:
            assert sum(m.start <= laugh.start < m.end for m in best.moments) == 1
    for best in (each, each.with_words(words)):
        assert [best.laughs_in(m) for m in best.moments] == [[laugh] for laugh in best.reactions]


def test_a_long_moment_parts_at_its_widest_gap_and_starts_at_a_later_sentence():
    laughs = [(100, 101, 0), (105, 106, 0), (118, 120, 0), (124, 125, 0)]
    assert [m.interval for m in show(laughs).moments] == [(85, 126)]
    parted = [m.interval for m in show(laughs, most=30).moments]
    np.testing.assert_allclose(parted, [(85, 107), (106, 126)], atol=0.3)
    words = spoken((86, "One " * 20 + "more."), (97, "Then the punch line."))
    (moment,) = show(laughs[:1], most=12).with_words(words).moments
    assert moment.interval == pytest.approx((96.8, 102))
    assert show([(100, 130, 0)], most=12).moments[0].interval == (96, 108)


def test_a_best_of_ranks_each_laugh_against_its_own_show():
    loud = show([(50, 52, 20), (100, 103, 20), (150, 154, 20)], top=2)  # sizes 8, 12 and 16
    quiet = show([(50, 51, -10), (100, 102, -10), (150, 156, -10)], top=2)  # 0.5, 1 and 3
    kept = [[(m.rank, m.laugh_start) for m in own.moments] for own in best_of([loud, quiet])]
    assert kept == [[(2, 150)], [(1, 150)]]


def test_captions_are_a_few_words_that_end_with_a_clause_and_stay_inside_their_moment():
    words = spoken((0, "Cut off here, and then a rather long clause goes on for ever. Bye now."))
    captions = captions_of(Sentences(words), 0.5, 5.1)
    assert [text for _, text in captions] == [
        "off here,",
        "and then a rather",
        "long clause",
        "goes on for ever.",
    ]
    times = [(0.5, 1.2), (1.2, 2.8), (2.8, 3.6), (3.6, 5.1)]
    np.testing.assert_allclose([span for span, _ in captions], times)


@pytest.mark.parametrize("silence", [-30, -math.inf])
def test_a_lead_in_starts_just_before_speech_resumes_after_the_clearest_pause(silence):
    power = powers(60, (24.8, 24.92, silence), (27, 28, silence), (34, 36, silence))
    assert lead_in_start(40, 15, power, []) == pytest.approx(27.8)
    assert lead_in_start(40, 0, power, []) == 40
    assert lead_in_start(10, 15, power, []) == 0


def test_in_talk_without_a_near_pause_a_lead_in_goes_back_further_but_not_twice_as_far():
    assert lead_in_start(40, 3, powers(60, (34, 35, -30), (37, 37.04, -30)), []) == 34.8
    assert lead_in_start(40, 3, powers(60, (32, 33, -30), (37, 37.08, -30)), []) == 37.04


def test_a_breath_within_an_earlier_laugh_is_no_place_to_start():
    power = powers(60, (23, 27, 25), (24.6, 25.4, -30), (28, 28.4, -30))
    assert lead_in_start(40, 15, power, [(23, 27)]) == pytest.approx(28.2)


def test_a_sentences_start_beats_a_longer_pause_and_goes_where_the_sound_has_it():
    words = spoken((19, "One two three four five six seven eight."), (22.2, "Nine " * 20 + "ten."))
    power = powers(60, (22.4, 22.8, -30), (25, 26, -30))
    assert lead_in_start(40, 15, power, []) == pytest.approx(25.8)
    assert lead_in_start(40, 15, power, [], Sentences(words)) == pytest.approx(22.6)
    under_music = powers(60)
    assert lead_in_start(40, 15, under_music, [], Sentences(words)) == pytest.approx(22.2)


def test_no_lead_in_starts_inside_a_word_of_real_speech(data):
    talk = data / "formats/aligned/acoustic_corpus"
    words = read_transcript(talk.with_suffix(".TextGrid"))
    power = frame_powers(Media(talk.with_suffix(".wav")).read())[0]
    starts = np.array([[lead_in_start(time + 9, 9, power, [])] for time in np.arange(1, 20, 0.5)])
    assert not ((words.start < starts) & (starts < words.end)).any()


@pytest.mark.parametrize(
    ("sentences", "line"),
    [
        ([(5, "Good evening all."), (8, "I hit a lake."), (13, "Next.")], "I hit a lake."),
        ([(9, "They laugh before I end.")], "They laugh before I end."),
        ([(7, "I was married once."), (9.2, "Twice.")], "I was married once. Twice."),
        ([(7.5, "So I asked Dr. Hill why.")], "So I asked Dr. Hill why."),
        ([(6, "And then came"), (9, "a duck.")], "And then came a duck."),
        ([(5, "no full stops here"), (8, "only pauses that long")], "only pauses that long"),
        ([(7, "what did you", "ann"), (8.2, "I ate the lot", "bob")], "I ate the lot"),
        ([(7, "That was it. (audience laughing) Hahaha!")], "That was it."),
        ([(7, "That was it. (soft laughter)")], "That was it."),
        ([(6.5, "That was it. (audience laughs loudly)")], "That was it."),
        ([(7, "Go home (or to hell)")], "Go home (or to hell)"),
        ([(8, "That was it."), (9.9, "Moving on now.")], "That was it."),
        ([(0, "Long ago.")], ""),
        ([(11, "Only afterwards.")], ""),
        ([], ""),
    ],
)  # fmt: skip
def test_the_line_is_the_last_sentence_before_the_laugh(sentences, line):
    assert Sentences(spoken(*sentences)).line_before(10.0) == line


def test_an_endless_sentence_gives_its_last_words():
    words = spoken((0, " ".join(map(str, range(100)))))
    assert Sentences(words).line_before(40.0) == "… " + " ".join(map(str, range(60, 100)))


def test_the_words_of_the_lead_ins_alone_give_what_the_whole_transcript_does():
    best = show([(50, 52, 0), (200, 203, 0), (210, 215, 0)])
    words = spoken(*((t, f"This is sentence {t} of many.") for t in range(0, 295, 3)))
    needed = best.lead_ins()
    part = words[np.any([(a <= words.start) & (words.start < b) for a, b in needed], axis=0)]
    assert len(part) < len(words) / 4
    assert rows_of(best.with_words(part)) == rows_of(best.with_words(words))
    lines = {
        t: f"This is sentence {said} of many." for t, said in ((50, 48), (200, 198), (210, 207))
    }
    assert best.with_words(part).lines == lines


def test_the_overview_counts_reactions_and_leaves_out_unsure_time():
    laughs = [(20, 22, 0), (23, 24, 0), (100, 103, 0)]
    best = show(laughs)
    assert overview_of(best.detection, best.reactions) == (0.4, 0.02, (103, 300), 0)
    best = show(laughs, others=[Segment(120, 300, "unsure")])
    assert overview_of(best.detection, best.reactions) == (1.0, 0.05, (24, 100), 180)


def test_a_meter_reads_its_audio_once():
    audio, reads = np.random.default_rng(0).normal(size=(2, 400_000)).astype("f4"), []
    meter = Meter(lambda: reads.append(1) or np.array_split(audio, 7, axis=1))
    assert np.array_equal(np.concatenate(list(meter()), axis=1), audio)
    assert meter.powers() == pytest.approx(audio.reshape(2, -1, 640).var(axis=2)) and reads == [1]
