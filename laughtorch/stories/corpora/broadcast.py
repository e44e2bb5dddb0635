"""A small synthetic news broadcast in Mandarin words, with hummed audio: a demonstration only.

It has the cues that Levow describes, each of them unreliable. A story keeps to one subject, tends
to open high and loud, to close low and slow, and to be followed by a longer pause.
"""

from dataclasses import replace

import numpy as np

from laughtorch.formats.subtitles import Cue
from laughtorch.stories.corpora.corpus import Programme, StoryCorpus
from laughtorch.stories.features.tones import first_tone
from laughtorch.stories.features.voice import Contours
from laughtorch.timeline import SAMPLE_RATE, to_samples
from laughtorch.transcripts import Transcript

SUBJECTS = (
    "天气 下雨 温度 台风 北方 降雪 气象 寒冷",
    "比赛 球队 冠军 教练 进球 体育 决赛 选手",
    "经济 市场 银行 价格 贸易 股票 增长 投资",
    "学校 学生 考试 老师 教育 课程 毕业 大学",
    "医院 医生 健康 疫苗 病人 治疗 药品 手术",
    "铁路 火车 机场 旅客 交通 航班 公路 车站",
)
COMMON = "的 了 在 和 是 今天 表示 已经 一个 我们 目前 有 将 也 很多 人民"
OPENING, CLOSING = "听众", "报道"
# Each tone's pitch at the start, middle and end of a word, as a ratio to the voice's own.
CONTOURS = {1: (1.1, 1.1, 1.1), 2: (0.95, 1, 1.1), 3: (0.95, 0.85, 0.9), 4: (1.15, 1, 0.85)}


def synthetic_broadcast(seed: int = 0, train: int = 8, test: int = 3) -> StoryCorpus:
    """Synthesise a corpus of `train` and `test` bulletins from `seed`."""
    programmes = []
    for number in range(train + test):
        rng = np.random.default_rng([seed, number])
        programme, sound = synthesise(f"bulletin {number + 1}", rng)
        programmes.append(replace(programme, voice=Contours.of([sound])))
    description = (
        "a synthetic Mandarin broadcast with audio; its figures say nothing of real speech"
    )
    return StoryCorpus(description, programmes[:train], programmes[train:])


def synthesise(
    name: str, rng: np.random.Generator, stories: int = 9
) -> tuple[Programme, np.ndarray]:
    """Draw a bulletin of `stories` stories, and return it with its (samples,) at 16 kHz."""
    words: list[Cue] = []
    sounds, firsts, clock, own_pitch = [], [], 0.3, rng.uniform(120, 220)
    for subject in rng.integers(1, len(SUBJECTS), stories).cumsum() % len(SUBJECTS):
        firsts.append(len(words))
        texts = [
            str(rng.choice((SUBJECTS[subject] if rng.random() < 0.5 else COMMON).split()))
            for _ in range(rng.integers(30, 70))
        ]
        texts[0] = OPENING if rng.random() < 0.4 else texts[0]
        texts[-1] = CLOSING if rng.random() < 0.4 else texts[-1]
        for position, text in enumerate(texts):
            left = len(texts) - 1 - position
            energy = 0.25 * np.exp(-position / 3) - 0.25 * np.exp(-left / 2) + rng.normal(0, 0.08)
            seconds = (0.08 + 0.08 * len(text)) * rng.lognormal(0.35 * (left == 0), 0.15)
            words.append(Cue(text, round(clock, 2), round(clock + seconds, 2)))
            sounds.append(_hum(words[-1], own_pitch * np.exp(energy), 0.1 * np.exp(3 * energy)))
            pause = rng.lognormal(-0.2 if left == 0 else -1.2, 0.6)
            clock += seconds + pause * (left == 0 or rng.random() < 0.12)
    sound = rng.standard_normal(to_samples(clock), np.float32) * np.float32(1e-3)
    for word, hum in zip(words, sounds, strict=True):
        sound[to_samples(word.start) :][: len(hum)] += hum
    return Programme(name, Transcript.of(words), np.array(firsts[1:]), name), sound


def _hum(word: Cue, hertz: float, amplitude: float) -> np.ndarray:
    time = np.linspace(0, 1, to_samples(word.end - word.start))
    contour = np.interp(time, (0, 0.5, 1), CONTOURS.get(first_tone(word.text) or 0, (1, 1, 1)))
    phase = (2 * np.pi * np.cumsum(hertz * contour) / SAMPLE_RATE).astype(np.float32)
    envelope = np.minimum(1, 10 * np.minimum(time, 1 - time))
    return amplitude * envelope * (np.sin(phase) + 0.5 * np.sin(2 * phase))
