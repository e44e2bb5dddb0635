"""Putting our tiers into a TextGrid or ELAN file that holds the user's, and keeping all else."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import Tier, spare_name

if TYPE_CHECKING:
    from laughtorch.formats.merging.eaf import EafFile
    from laughtorch.formats.merging.textgrid import TextGridFile

TIERED_SUFFIXES = (".textgrid", ".eaf")


class Merge:
    """A plan to put `tiers`, timed by the recording `medium`, in the file at `path`.

    The tiers there that `we_wrote` are replaced or removed, unless something of the user's hangs on
    them. `placed` are the new tiers under their final names, and `notes` says what may surprise.
    """

    def __init__(
        self,
        path: Path,
        suffix: str,
        medium: str,
        tiers: Sequence[Tier],
        we_wrote: Callable[[Tier], bool],
    ) -> None:
        self.path, self.suffix, self.medium = path, suffix, medium
        try:
            self.file = file = self._open(path)
        except InputError as error:
            raise InputError(f"{error}; it was left alone") from None
        self.ours: dict[str, int] = {}
        for number, tier in enumerate(file.tiers):
            if number not in file.built_on and we_wrote(tier):
                self.ours.setdefault(tier.name, number)  # a copy of it is theirs
        self.theirs = [t for number, t in enumerate(file.tiers) if number not in self.ours.values()]
        taken, origin = {tier.name: tier.digest for tier in self.theirs}, file.origin / 1000
        self.placed, self.notes = list[Tier](), list[str]()
        for tier in tiers:
            entries = [(max(a, origin), b, label) for a, b, label in tier.entries if b > origin]
            if entries != tier.entries:
                self.notes.append(f"begins {origin:g} s into {medium}; what is before is left out")
            digest = Tier(tier.name, entries).digest
            names = (spare_name(tier.name, attempt) for attempt in count())
            name = next(name for name in names if taken.get(name, digest) == digest)
            if name not in taken:  # or else they have these very intervals already
                self.placed.append(Tier.of(name, entries, bool(tier.signature)))
                if name != tier.name:
                    self.notes.append(
                        f"the tier {tier.name!r} is yours and was kept; ours is {name!r}"
                    )

    @property
    def changes(self) -> bool:
        """Whether the file would be any different."""
        return _digests(self.placed) != _digests([self.file.tiers[n] for n in self.ours.values()])

    def save(self, draft: Path) -> None:
        """Write the merged file at `draft`, and read it back to be sure that nothing was harmed."""
        self.file.save(draft, self.ours, {tier.name: tier for tier in self.placed})
        saved, wanted = self._open(draft).tiers, _digests(self.placed)
        added = _digests([tier for tier in saved if tier.name in wanted])
        if added != wanted or [tier for tier in saved if tier.name not in wanted] != self.theirs:
            raise InputError(f"{self.path}: cannot take our tiers unharmed; it was left alone")

    def _open(self, path: Path) -> "TextGridFile | EafFile":
        from laughtorch.formats.merging.eaf import EafFile
        from laughtorch.formats.merging.textgrid import TextGridFile

        return EafFile(path, self.medium) if self.suffix == ".eaf" else TextGridFile(path)


def _digests(tiers: Sequence[Tier]) -> dict[str, str]:
    return {tier.name: tier.digest for tier in tiers}
