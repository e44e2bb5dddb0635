"""Bootstrap intervals of figures, and of the difference between two systems' figures.

The draws depend on the reference alone. Systems that were measured against the same one have
therefore had the same draws, and subtracting their replicates is a paired bootstrap.
"""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from laughtorch.errors import InputError

REPLICATES = 1000
FEWEST_LAUGHING = 4  # units with laughter; resampling fewer gives intervals that are far too narrow


class Difference(NamedTuple):
    """One system's figure less another's, with its 95% interval if there can be one."""

    value: float
    interval: tuple[float, float] | None

    @property
    def significant(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Figures:
    """Figures by name, and the headline ones in each bootstrap replicate, (replicates,)."""

    figures: dict[str, float]
    replicates: dict[str, np.ndarray] = field(repr=False, compare=False)
    reference_checksum: int = field(repr=False)
    draws_checksum: int = field(repr=False)

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each headline figure."""
        found = {name: _interval(values) for name, values in self.replicates.items()}
        return {name: interval for name, interval in found.items() if interval}

    def differences(self, baseline: "Figures") -> dict[str, Difference]:
        """Subtract a `baseline`'s headline figures. Refuse one with another reference."""
        if self.reference_checksum != baseline.reference_checksum:
            raise InputError("baseline: was measured against another reference")
        paired = self.draws_checksum == baseline.draws_checksum  # numpy's generator may change
        return {
            name: Difference(value, _interval(own - baseline.replicates[name]) if paired else None)
            for name, own in self.replicates.items()
            if not math.isnan(value := self.figures[name] - baseline.figures[name])
        }

    def as_json(self) -> dict[str, Any]:
        """Return the figures and, under `intervals`, their intervals; NaN becomes None."""
        figures = {name: None if math.isnan(x) else x for name, x in self.figures.items()}
        return figures | {"intervals": {name: list(pair) for name, pair in self.intervals.items()}}


def draw_units(scored: np.ndarray, laughing: int, replicates: int) -> np.ndarray:
    """Draw the `scored` units with a fixed seed, and return the (replicates, units) counts.

    There are no replicates if too few units are `laughing`.
    """
    count = int(scored.sum())
    draws = np.zeros((replicates if laughing >= FEWEST_LAUGHING else 0, len(scored)), np.uint8)
    generator = np.random.default_rng(0)
    for draw in draws:
        draw[scored] = np.bincount(generator.integers(count, size=count), minlength=count)
    return draws


def checksum(parts: Iterable[Any]) -> int:
    """Return the CRC of `parts` in their order, each an array rounded to three decimals."""
    total = 0
    for part in parts:
        thousandths = np.rint(np.ravel(part) * 1000.0).astype("<i8")
        total = zlib.crc32(thousandths.tobytes() + b";", total)
    return total


def _interval(values: np.ndarray) -> tuple[float, float] | None:
    if not len(defined := values[~np.isnan(values)]):
        return None
    low, high = np.percentile(defined, [2.5, 97.5]).tolist()
    return low, high
