"""A record of the files that a batch has finished, from which the same command carries on."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from laughtorch.errors import InputError
from laughtorch.placement import Placement
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import Segment


class Journal:
    """A hidden file of JSON lines for each rank, under a `name` that stands for the command.

    An entry's key is made from its recording, so it counts only while the audio is unchanged.
    Each `part` of a long batch has files of its own, so that only its entries are in memory.
    """

    def __init__(self, folder: Path, name: str, rank: int, part: int = 0) -> None:
        self.prefix = f".laughtorch-{name}-"
        self.path = folder / f"{self.prefix}{part}-{rank}.progress"
        self.entries: dict[str, bytes] = {}
        for path in self._files(f"{part}-*"):
            # Each entry has its own line breaks, so one that was cut short spoils no other.
            for line in path.read_bytes().split(b"\n"):
                key, _, entry = line.partition(b" ")
                if entry.endswith(b"}"):
                    self.entries[key.decode(errors="replace")] = entry

    def recall(self, keys: Iterable[str]) -> list[Detection] | None:
        """Return the detections under `keys`, or None unless all of them were recorded."""
        try:
            records = [json.loads(self.entries[key]) for key in keys]
        except (KeyError, ValueError):
            return None
        for record in records:
            record["recording"] = Recording(**record["recording"])
            record["placement"] = Placement(**record["placement"])
            record["segments"] = [Segment(*row) for row in record["segments"]]
            if record["states"] is not None:
                record["states"] = [Segment(*row) for row in record["states"]]
            if record["probabilities"] is not None:
                record["probabilities"] = np.array(record["probabilities"], dtype=np.float32)
        return [Detection(**record) for record in records]

    def record(self, key: str, found: Detection) -> None:
        """Append what was `found` under `key`."""
        recording = {"name": found.file, "duration": found.duration, "problems": found.problems}
        fields = {field.name: getattr(found, field.name) for field in dataclasses.fields(Detection)}
        fields |= {"recording": recording, "segments": _rows(found.segments)}
        fields["placement"] = vars(found.placement)
        fields["states"] = None if found.states is None else _rows(found.states)
        entry = json.dumps(fields, default=np.ndarray.tolist)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(f"\n{key} {entry}\n".encode())
        except OSError as error:
            raise InputError(f"{self.path.parent}: cannot be written: {error.strerror}") from error

    def remove(self) -> None:
        """Delete the files of every part and rank, once the batch is complete."""
        for path in self._files("*"):
            path.unlink(missing_ok=True)

    def _files(self, pattern: str) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.prefix}{pattern}.progress"))


def _rows(segments: Iterable[Segment]) -> list[tuple[object, ...]]:
    return [(s.start, s.end, s.label, s.score, s.llr, s.channel, s.speaker) for s in segments]
