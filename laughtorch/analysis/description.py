"""The columns that describe a laugh, and their sums in a summary."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from laughtorch.analysis.acoustics import Acoustics, measure_laughs
from laughtorch.analysis.company import Turns, shared_laughs
from laughtorch.recording import Detection

ACOUSTIC, SHARED, TURN = Acoustics._fields, ("shared_with", "begun_by"), ("turn_of", "in_turn")
ACOUSTIC_SUMS = ("mean_level_db", "mean_voiced", "mean_f0_hz", "mean_pulses", "mean_pulse_rate")
SHARED_SUMS = ("shared", "began", "joined")
TURN_SUMS = ("turn_of", "during_turn", "after_turn")
COLUMNS, SUMS = (ACOUSTIC, SHARED, TURN), (ACOUSTIC_SUMS, SHARED_SUMS, TURN_SUMS)
DECIMALS = (1, 3, 1, None, 2)  # of each acoustic column

Description = Mapping[str, Any]


def describe(detections: Sequence[Detection], turns: Mapping[str, Turns]) -> list[Detection]:
    """Add a description of each laugh to `detections`, which may be one meeting's.

    `turns` has each file's, if any, by the first microphone's clock. What is unknown is None.
    """
    described = []
    for found, shared in zip(detections, shared_laughs(detections), strict=True):
        rows: list[Description] = []
        placement = found.placement.on(detections[0].placement)
        for laugh, company, sound in zip(found.laughs, shared, measure_laughs(found), strict=True):
            row: dict[str, Any] = dict(zip(ACOUSTIC, map(_rounded, sound, DECIMALS), strict=True))
            row |= company
            if found.file in turns:
                turn = turns[found.file].at(placement(laugh.start))
                row |= {name: value or None for name, value in zip(TURN, turn, strict=True)}
            rows.append(row)
        described.append(replace(found, descriptions=rows))
    return described


def add_up(rows: Sequence[Description]) -> dict[str, Any]:
    """Add up the descriptions `rows` of one person's laughs. A mean counts each laugh once."""
    sums: dict[str, Any] = {}
    for column, name, decimals in zip(ACOUSTIC, ACOUSTIC_SUMS, DECIMALS, strict=True):
        values = [row[column] for row in rows if row[column] is not None]
        sums[name] = round(sum(values) / len(values), decimals or 1) if values else None
    shared = [row for row in rows if row.get("shared_with")]
    begun = [row["begun_by"] not in row["shared_with"] for row in shared if row["begun_by"]]
    sums |= {"shared": len(shared), "began": sum(begun), "joined": len(begun) - sum(begun)}
    places = [row.get("in_turn") for row in rows]
    return sums | {"during_turn": places.count("during"), "after_turn": places.count("after")}


def _rounded(value: float, decimals: int | None) -> float | None:
    return None if math.isnan(value) else round(value, decimals) + 0  # + 0 makes -0.0 plain
