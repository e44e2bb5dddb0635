"""Sharing a batch among the processes that `torchrun` starts. One process alone is rank 0 of 1."""

import heapq
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from laughtorch.io.paths import size_of
from laughtorch.recording import Recording

Item = TypeVar("Item")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    def share(self, units: Sequence[list[Recording]]) -> list[list[Recording]]:
        """Return this rank's units, in order. The largest go first, to the least busy rank."""
        if self.count == 1:
            return list(units)
        # One rank measures for all, so that they agree even about a file that is still growing.
        measured = [] if self.rank else [sum(map(size_of, unit)) for unit in units]
        costs = self.gather(measured, to_all=True)[0]
        loads, mine = [(0, rank) for rank in range(self.count)], []
        for index in sorted(range(len(units)), key=lambda index: -costs[index]):
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + costs[index], rank))
            mine += [index] if rank == self.rank else []
        return [units[index] for index in sorted(mine)]

    def gather(self, item: Item, to_all: bool = False) -> list[Item]:
        """Wait for every rank's item. Only rank 0 gets them, unless `to_all`."""
        if self.count == 1:
            return [item]
        from torch import distributed

        items: list[Any] = [None] * self.count
        if to_all:
            distributed.all_gather_object(items, item)
            return items
        distributed.gather_object(item, None if self.rank else items)
        return [] if self.rank else items


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    """Yield this process's place among those that torchrun started, if it did."""
    if not under_torchrun():
        yield Ranks()
        return
    from torch import distributed

    # A rank with short files may wait hours for one with a long file.
    distributed.init_process_group("gloo", timeout=timedelta(days=7))
    try:
        yield Ranks(int(os.environ["RANK"]), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
