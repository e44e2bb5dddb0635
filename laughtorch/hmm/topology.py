"""Topologies: which states make up a class, and which may follow which.

A class's topology is plain data, as in this YAML. Every state may also repeat.

    states: [onset, voiced, unvoiced, inhalation]
    arcs: {onset: [voiced], voiced: [unvoiced], unvoiced: [voiced, inhalation]}
    entries: [onset, voiced]            # where the class may begin
    exits: [unvoiced, inhalation]       # where it may end

`arcs`, `entries` and `exits` allow everything when left out. Any exit leads to any entry of
another class.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from laughtorch.errors import InputError

MAX_STATES = 64


@dataclass(frozen=True)
class Topology:
    """The states of all classes, numbered in class order."""

    names: list[str]  # "class.state", or the class's own name if it was given no topology
    state_class: Tensor  # (states,) int64
    within: Tensor  # (from, to) bool: the arcs inside classes, with the repeats
    entries: Tensor  # (states,) bool
    exits: Tensor  # (states,) bool

    @property
    def between(self) -> Tensor:
        """(from, to) bool: the arcs from one class to another."""
        return self.exits[:, None] & self.entries & (self.state_class[:, None] != self.state_class)


def lay_out(classes: Sequence[str], topologies: Mapping[str, Mapping[str, Any]]) -> Topology:
    """Check and join the `topologies` of `classes`. A class without one has a single state."""
    if not classes or len(set(classes)) < len(classes):
        raise InputError(f"classes: {list(classes)} must be one or more different names")
    for name in topologies:
        if name not in classes:
            raise InputError(f"topology of {name}: not one of the classes {', '.join(classes)}")
    given = [topologies.get(name) or {"states": [name]} for name in classes]
    for name, data in zip(classes, given, strict=True):
        states = data.get("states") if isinstance(data, Mapping) else None
        if not states or not _is_list(states) or len(set(map(str, states))) < len(states):
            raise InputError(f"topology of {name}: must have states, a list of different names")
    if sum(len(data["states"]) for data in given) > MAX_STATES:
        raise InputError(f"topologies: more than the limit of {MAX_STATES} states")
    within, entries, exits = zip(*map(_one_class, classes, given), strict=True)
    names = [
        f"{name}.{state}" if topologies.get(name) else name
        for name, data in zip(classes, given, strict=True)
        for state in data["states"]
    ]
    state_class = torch.tensor([index for index, arcs in enumerate(within) for _ in arcs])
    return Topology(
        names, state_class, torch.block_diag(*within), torch.cat(entries), torch.cat(exits)
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _one_class(name: str, data: Mapping[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the arcs, entries and exits of one class, or raise if they make no usable topology."""

    def refusal(why: str) -> InputError:
        return InputError(f"topology of {name}: {why}")

    if unknown := set(data) - {"states", "arcs", "entries", "exits"}:
        raise refusal(f"{min(unknown)!r} is none of states, arcs, entries and exits")
    states = data["states"]

    def mask_of(chosen: Any) -> Tensor:
        chosen = chosen if _is_list(chosen) else [chosen]
        if unknown := [state for state in chosen if state not in states]:
            raise refusal(f"{unknown[0]!r} is not one of its states")
        return torch.tensor([state in chosen for state in states])

    arcs = data.get("arcs", dict.fromkeys(states, states))
    if not isinstance(arcs, Mapping):
        raise refusal("arcs must give, for a state, the list of states that may follow it")
    mask_of(list(arcs))
    within = torch.stack([mask_of(arcs.get(state, [])) | mask_of([state]) for state in states])
    entries, exits = mask_of(data.get("entries", states)), mask_of(data.get("exits", states))
    leads_to = torch.matrix_power(within.double(), len(states)) > 0
    useful = leads_to[entries].any(dim=0) & leads_to[:, exits].any(dim=1)
    if not useful.all():
        raise refusal(f"{states[int(useful.int().argmin())]!r} is on no path from entry to exit")
    return within, entries, exits
