"""From whatever a Python caller gives as audio to a `Recording`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from io import TextIOBase
from numbers import Real
from typing import Any

import numpy as np
import torch

from laughtorch.errors import InputError
from laughtorch.io.audio import resample
from laughtorch.io.media import Media
from laughtorch.io.source import MemoryFile, reading
from laughtorch.recording import Recording

Waveform = np.ndarray | torch.Tensor
Bytes = bytes | bytearray | memoryview


def is_one_input(given: object) -> bool:
    """Whether `given` is one piece of audio, and not a collection of them."""
    if isinstance(given, np.ndarray):
        return given.dtype.kind not in "OUT"  # as a column of paths has
    if isinstance(given, Mapping):  # or else its keys are paths
        return not given.keys().isdisjoint(["array", "audio", "bytes", "path"])
    single = isinstance(given, str | Bytes | torch.Tensor) or hasattr(given, "read")
    return single or _is_pair(given) or not _is_iterable(given)


def as_recording(
    audio: Any, rate: float | None, place: int | None = None, copy: bool = False
) -> Recording:
    """Open `audio` in any form that `detect` takes. If it is unusable, reading it says why.

    `rate` is in Hz, for a waveform that has none of its own. Audio without a name is named after
    its `place` in a list. With `copy`, the caller may change a waveform before it has been read.
    """
    if isinstance(audio, Recording):
        return audio
    if isinstance(audio, str | os.PathLike):
        return Media(os.fsdecode(audio)).recording(meeting="")
    kind = "waveform" if isinstance(audio, Waveform | list | tuple) else "audio"
    name = _own_name(audio) or (kind if place is None else f"{kind} {place}")
    try:
        with reading(name):
            return replace(_opened(audio, rate, name, copy), meeting="")
    except InputError as error:
        return Recording.unusable(name, str(error))


def _opened(audio: Any, rate: float | None, name: str, copy: bool) -> Recording:
    if hasattr(audio, "get_all_samples"):  # torchcodec's decoder, which `datasets` gives
        decoded = audio.get_all_samples()
        return _waveform(decoded.data, decoded.sample_rate, name, copy=True)
    if isinstance(audio, Mapping):
        if audio.get("array") is not None:
            return _waveform(audio["array"], audio.get("sampling_rate") or rate, name, copy)
        if audio.get("bytes") is None and audio.get("path") and audio.keys() <= {"bytes", "path"}:
            return Media(audio["path"]).recording()
        if audio.get("bytes") is None:
            cause = f"a dict with no audio in `array`, `bytes` or `path` alone, but {list(audio)}"
            raise InputError(f"{name}: {cause}; of a data set, give the audio column")
        audio = audio["bytes"]
    if isinstance(audio, TextIOBase):
        raise InputError(f"{name}: is open as text; open it with mode 'rb'")
    if hasattr(audio, "read"):
        if hasattr(audio, "seekable") and audio.seekable():
            audio.seek(0)
        audio = audio.read()  # now, since a generator may close the file as soon as it goes on
    if isinstance(audio, Bytes):
        return Media(MemoryFile(name, bytes(audio))).recording()
    if not _is_iterable(audio) and not hasattr(audio, "__array__"):
        raise InputError(f"{name}: {repr(audio)[:40]} is not audio")
    samples, rate = audio if _is_pair(audio) else (audio, rate)
    return _waveform(samples, rate, name, copy)


def _own_name(audio: Any) -> str | None:
    if isinstance(audio, Mapping):
        name = audio.get("path")
    elif hasattr(audio, "get_all_samples"):
        name = getattr(getattr(audio, "metadata", None), "path", None)
    else:
        name = getattr(audio, "name", None) if hasattr(audio, "read") else None
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


def _waveform(samples: Any, rate: float | None, name: str, copy: bool) -> Recording:
    """Wrap `samples`, whose longer axis is time, to be resampled when they are read."""
    if rate is None:
        raise InputError(f"{name}: its rate is needed too, as in sample_rate=44100")
    if isinstance(samples, torch.Tensor):
        samples = (samples.float() if samples.dtype == torch.bfloat16 else samples).numpy(
            force=True
        )
    array = np.atleast_2d(samples)
    if array.ndim == 2 and (len(array) > array.shape[1] > 0 or not len(array)):
        array = array.T
    duration = array.shape[-1] / rate if rate > 0 else 0.0
    blocks = partial(_resampled, array.copy() if copy else array, rate, name)
    # Copies count in full, so that reading ahead holds no more of them than of files.
    return Recording(name, blocks, duration, channels=len(array), size=array.nbytes if copy else 0)


def _resampled(array: np.ndarray, rate: float, name: str) -> list[np.ndarray]:
    return [resample(array, rate, name)]


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Real)


def _is_iterable(given: object) -> bool:
    """A map-style data set has only `__getitem__` and `__len__`; a decoder has only the first."""
    return isinstance(given, Iterable) or (
        hasattr(given, "__getitem__") and hasattr(given, "__len__")
    )
