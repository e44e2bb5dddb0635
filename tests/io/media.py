"""Audio and video files for tests, made without the code under test."""

import wave
from fractions import Fraction

import av
import numpy as np


def tone(seconds, rate=16_000, hertz=440.0):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def noise(seconds, rate=16_000, channels=1, seed=0):
    shape = (channels, round(seconds * rate))
    return np.random.default_rng(seed).uniform(-0.3, 0.3, shape).astype("f4")


def save_wav(path, audio, rate=16_000):
    audio = np.atleast_2d(audio)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(audio), 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(audio.T * 32768).astype("<i2").tobytes())
    return path


def load_wav(path):
    with wave.open(str(path)) as file:
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return pcm.reshape(-1, file.getnchannels()).T / 32768, file.getframerate()


def save(path, codec, *tracks, rate=48_000, delay=0.0, lost=(0, 0), video=0, muxer=None):
    """Tracks that start `delay` late and lack the packets in `lost`; `video` is in seconds."""
    with av.open(str(path), "w", muxer) as container:
        picture = container.add_stream("mpeg4", 5, width=16, height=16) if video else None
        tracks = [np.atleast_2d(track) for track in tracks]
        layouts = [{1: "mono", 2: "stereo"}.get(len(t), f"{len(t)} channels") for t in tracks]
        streams = [
            container.add_stream(codec, rate, layout=layout, options={"strict": "-2"})
            for layout in layouts
        ]
        if picture:
            for number in range(5 * video):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))
                frame.pts = number
                container.mux(picture.encode(frame))
            container.mux(picture.encode(None))
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            frame = av.AudioFrame.from_ndarray(track.T.reshape(1, -1).copy(), "flt", layout)
            frame.sample_rate, frame.time_base, frame.pts = (
                rate,
                Fraction(1, rate),
                round(delay * rate),
            )
            for packet in stream.encode(frame) + stream.encode(None):
                if not lost[0] < packet.pts * packet.time_base < lost[1]:
                    container.mux(packet)
    return path
