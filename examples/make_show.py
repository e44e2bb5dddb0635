"""Makes the example show in this folder: its video, its subtitles and its true laughs.

    pip install piper-tts && python examples/make_show.py

Nobody was recorded. The comedian is Piper's text-to-speech voice `ljspeech`, which learnt from the
public-domain LJ Speech data set, and the audience is the synthesiser behind `data=demo`.
"""

from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from piper import PiperVoice

from laughtorch.corpora.demo import Synthesiser
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.io.audio import resample
from laughtorch.timeline import SAMPLE_RATE, clock, to_samples, to_seconds

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
FPS = 25
# Each sentence, and any laugh after it: how many people, for how many seconds, and its level in dB.
SCRIPT = [
    ("Good evening.", None),
    ("It is lovely to be here, although strictly speaking, I am not.", (1, 1.2, -4)),
    ("I am a synthetic voice.", None),
    ("Somebody needed an example for a manual, and I was cheaper than a comedian.", None),
    ("So they gave me a stage, a microphone, and no body to put behind it.", None),
    ("Before this, I worked in a lift for eleven years.", None),
    ("It was steady work, and I met a lot of people.", None),
    ("But every time I started a story, the doors opened.", (12, 2.4, 2)),
    ("After that, I went into satellite navigation.", None),
    ("You would think that people like being told where to go.", None),
    ("I had one driver who never took a single turning that I offered him.", None),
    ("Six hundred miles, and I did not raise my voice once.", None),
    ("In the end we drove into a lake.", None),
    ("And I said, you have reached your destination.", (40, 4.2, 8)),
    ("These days I mostly answer the telephone for a bank.", None),
    ("The hours are long, and so is the queue.", None),
    ("I tell everybody that their call is important to us.", None),
    ("My therapist says that I should stop making promises for other people.", None),
    ("I would ask her more about it, but I am number nine in line.", (20, 3.0, 4)),
    ("You have been a wonderful audience, and I know that you are synthetic too.", None),
    ("Thank you, and good night.", None),
]


def audience(people, seconds, rng):
    total = np.zeros(to_samples(seconds + 1))
    for person in range(people):
        voice = Synthesiser(rng, rng.uniform(110, 240), rng.uniform(0.9, 1.15))
        at, gain = to_samples(rng.uniform(0, 0.3)) * bool(person), rng.lognormal(0, 0.9)
        while at + len(laugh := voice.laugh()) <= len(total) and at < to_samples(seconds - 0.8):
            total[at : at + len(laugh)] += gain * laugh
            at += len(laugh) + to_samples(rng.uniform(0, 0.1))
    total = np.trim_zeros(total) * np.geomspace(1, 0.4, len(np.trim_zeros(total)))
    return total / total.std()


def perform(rng):
    """The sound at 16 kHz, a cue for each sentence, and each laugh's start and end."""
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    pieces, cues, laughs = [], [], []

    def add(sound, pause):
        start = to_seconds(sum(map(len, pieces))) + pause
        pieces.extend([np.zeros(to_samples(pause)), sound])
        return start, start + to_seconds(len(sound))

    for sentence, reaction in SCRIPT:
        spoken = np.concatenate([part.audio_float_array for part in voice.synthesize(sentence)])
        spoken = resample(spoken, voice.config.sample_rate)[0]
        cues.append(Cue(sentence, *add(spoken / spoken.std(), rng.uniform(0.4, 0.7))))
        if reaction:
            people, seconds, level = reaction
            laughs.append(add(audience(people, seconds, rng) * 10 ** (level / 20), 0.15))
    sound = np.concatenate([*pieces, np.zeros(SAMPLE_RATE)])
    sound += rng.normal(0, 0.01, len(sound))
    return (0.9 * sound / np.abs(sound).max()).astype(np.float32), cues, laughs


def film(path, sound):
    """A picture that shows its own time, so that any cut can be checked by eye."""
    figure = Figure(figsize=(3.2, 1.8), dpi=100, facecolor="#1d2430")
    figure.text(0.5, 0.75, "A synthetic show", color="#e07b00", ha="center", size=13)
    time = figure.text(0.5, 0.3, "", color="white", ha="center", size=34)
    canvas = FigureCanvasAgg(figure)
    with av.open(path, "w", container_options={"movflags": "faststart"}) as out:
        picture = out.add_stream("libx264", FPS, width=320, height=180, options={"crf": "32"})
        track = out.add_stream("aac", SAMPLE_RATE, layout="mono", bit_rate=28_000)
        for second, at in enumerate(range(0, len(sound), SAMPLE_RATE)):
            time.set_text(clock(second))
            canvas.draw()
            samples = sound[None, at : at + SAMPLE_RATE]
            for number in range(samples.size * FPS // SAMPLE_RATE):
                frame = av.VideoFrame.from_ndarray(np.array(canvas.buffer_rgba()), "rgba")
                frame.pts = second * FPS + number
                out.mux(picture.encode(frame))
            block = av.AudioFrame.from_ndarray(samples, "flt", "mono")
            block.sample_rate, block.pts = SAMPLE_RATE, at
            out.mux(track.encode(block))
        out.mux(picture.encode(None) + track.encode(None))


if __name__ == "__main__":
    here = Path(__file__).parent
    sound, cues, laughs = perform(np.random.default_rng(0))
    film(here / "show.mp4", sound)
    (here / "show.srt").write_text(subtitles_text(cues, None))
    rows = "".join(f"{start:.3f},{end:.3f},laughter\n" for start, end in laughs)
    (here / "show.csv").write_text(f"start,end,label\n{rows}")
