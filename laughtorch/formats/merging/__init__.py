"""Saving our tiers in a TextGrid or ELAN file that may hold the user's.

A tier is *ours* if the ledger has its name with its present intervals, and nothing of the user's
hangs on it. Its name alone proves nothing: once they correct it, it is theirs. Ours are replaced or
removed. All else keeps its bytes, since the file is edited as text and never written out anew.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.detections import Intervals
from laughtorch.formats.labels.tiers import Tier, spare_name
from laughtorch.formats.merging.eaf import EafFile
from laughtorch.formats.merging.textgrid import TextGridFile
from laughtorch.io.atomic import atomic_write
from laughtorch.io.ledger import Fingerprint, fingerprint, recipe_of, record_tiers, tier_digest

EDITORS: dict[str, type[TextGridFile | EafFile]] = {".TextGrid": TextGridFile, ".eaf": EafFile}


def holds_users_work(path: Path) -> bool:
    """Whether there is a file at `path` that is neither empty nor wholly as we wrote it."""
    return path.is_file() and path.stat().st_size > 0 and recipe_of(path) is None


def save_tiers(
    path: Path,
    suffix: str,
    medium: str,
    tiers: Mapping[str, Intervals],
    text: Iterable[str],
    overwrite: bool | Fingerprint,
    recipe: str | None,
    report: Callable[[str], object],
) -> None:
    """Save `tiers`, timed by the recording `medium`, at `path` in the format of `suffix`.

    `text` is the content for a new file. `overwrite` and `recipe` are as for `atomic_write`, but a
    file that is shared with the user gets no recipe. `report` is told of what may surprise them.
    """
    if overwrite is True:  # but not whatever is saved while we edit
        overwrite = fingerprint(path)
    if overwrite and holds_users_work(path):
        _merge(path, suffix, medium, tiers, overwrite, report)
        return
    with atomic_write(path, overwrite, recipe) as draft:
        draft.write_bytes("".join(text).encode(errors="surrogateescape"))
    if recipe is not None:
        record_tiers(path, {name: _tier(name, spans).digest for name, spans in tiers.items()})


def _merge(
    path: Path,
    suffix: str,
    medium: str,
    tiers: Mapping[str, Intervals],
    version: Fingerprint,
    report: Callable[[str], object],
) -> None:
    try:
        file = EDITORS[suffix](path, medium)
    except InputError as error:
        raise InputError(f"{error}; it was left alone") from None
    ours: dict[str, int] = {}
    for number, tier in enumerate(file.tiers):
        if number not in file.built_on and tier_digest(path, tier.name) == tier.digest:
            ours.setdefault(tier.name, number)  # a copy of it is theirs
    theirs = [tier for number, tier in enumerate(file.tiers) if number not in ours.values()]
    taken, placed, notes = {tier.name: tier.digest for tier in theirs}, {}, []
    for name, spans in tiers.items():
        if spans and spans[0][0] < file.origin:
            notes.append(
                f"begins {file.origin / 1000:g} s into {medium}; what is before is left out"
            )
            spans = [(max(a, file.origin), b, label) for a, b, label in spans if b > file.origin]
        digest = _tier(name, spans).digest
        spare = next(n for k in count() if taken.get(n := spare_name(name, k), digest) == digest)
        if spare not in taken:  # or else they have these very intervals already
            placed[spare] = spans
            if spare != name:
                notes.append(f"the tier {name!r} is yours and was kept; ours is {spare!r}")
    digests = {name: _tier(name, spans).digest for name, spans in placed.items()}
    if digests != {name: file.tiers[number].digest for name, number in ours.items()}:
        with atomic_write(path, version) as draft:
            file.save(draft, ours, placed)
            saved = EDITORS[suffix](draft, medium).tiers
            added = {tier.name: tier.digest for tier in saved if tier.name in placed}
            if added != digests or [t for t in saved if t.name not in placed] != theirs:
                raise InputError(f"{path}: cannot take our tiers unharmed; it was left alone")
        record_tiers(path, digests)
    for note in dict.fromkeys(notes):
        report(f"{path}: {note}")


def _tier(name: str, spans: Intervals) -> Tier:
    return Tier(name, [(start / 1000, end / 1000, label) for start, end, label in spans])
