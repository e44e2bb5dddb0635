"""Makes the example meeting: three microphones that hear each other, and their true labels.

    python examples/make_meeting.py

The voices are those of `data=demo`, and say no words.
"""

from pathlib import Path

from laughtorch.corpora.demo import demo
from laughtorch.io.muxing import Encoding, encode_audio
from laughtorch.timeline import SAMPLE_RATE, SILENCE

folder = Path(__file__).with_name("meeting")
folder.mkdir(exist_ok=True)
microphones = demo(1, 0, channels=3, seconds=40, meetings=True).train
for name, recording in zip(("ann", "ben", "cy"), microphones, strict=True):
    sound = 0.8 * recording.read()[None] / abs(recording.read()).max()
    opus = Encoding("ogg", "libopus", options={"libopus": {"b": "16000"}})
    encode_audio(folder / f"{name}.opus", opus, [sound], SAMPLE_RATE)
    rows = (
        f"{s.start:.3f},{s.end:.3f},{s.label}\n" for s in recording.labels if s.label != SILENCE
    )
    (folder / f"{name}.csv").write_text("start,end,label\n" + "".join(rows))
