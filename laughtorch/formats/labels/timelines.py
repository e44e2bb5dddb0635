"""Which tiers of a TextGrid or ELAN file are read, and which are a meeting's microphones."""

import re
from collections import defaultdict
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels.classes import NAMES, Classes
from laughtorch.formats.labels.tiers import Tier, usual_name
from laughtorch.formats.matching import match_names, stem_of
from laughtorch.io.media import Media
from laughtorch.timeline import LAUGHTER

STATES = "states"  # the name of the tier or field that holds the decoder's path


def without_channel(name: str) -> tuple[str, int]:
    """Split `laughter, channel 2`, as we write it in formats that have no field for the channel."""
    found = re.fullmatch(r"(.+), channel (\d{1,3})", name)
    return (found[1], int(found[2])) if found else (name, 0)


def without_speaker(name: str) -> tuple[str, str]:
    """Split `laughter by Anna`, as we write it in formats that have no field for the speaker."""
    found = re.fullmatch(f"(.+, )?({LAUGHTER}) by (.+)", name)
    return ((found[1] or "")[:-2] or found[2], found[3]) if found else (name, "")


def owner_of(tier: Tier) -> tuple[str, str, int]:
    """Split the name of one of our tiers, such as `mic1, laughter by Anna, channel 2`."""
    name, channel = without_channel(usual_name(tier.name))
    return *without_speaker(name), channel


def tiers_to_read(path: str | Path, tiers: list[Tier], names: Classes) -> list[Tier]:
    """Drop those of the `tiers` at `path` that would bring back laughs which a user deleted.

    Those are the decoded states, and a tier that we had to put beside the user's of the same name.
    """
    versions = defaultdict(list)
    for tier in tiers:
        versions[usual_name(tier.name)].append(tier)
    timelines = set(map(without_channel, versions))
    for name in list(versions):
        plain, channel = without_channel(name)
        owner = LAUGHTER if plain == STATES else plain.removeprefix(f"{STATES}, ")
        if owner != plain and (owner, channel) in timelines:
            del versions[name]
    for name, same in versions.items():
        if all(tier.name == name for tier in same):
            continue
        # An empty tier is a template's, unless the user may have rejected all of a model's laughs.
        rivals = [t for t in same if _lists_laughs(t, names) and (t.entries or t.signature != "")]
        theirs = [tier for tier in rivals if not tier.guessed] or rivals
        unclear = any(not t.entries and t.signature is None for t in theirs)
        if len({tier.digest for tier in (rivals if unclear else theirs)}) > 1:
            both = " and ".join(repr(tier.name) for tier in (rivals if unclear else theirs))
            raise InputError(f"{path}: the tiers {both} differ; keep just the right one")
        versions[name] = [tier for tier in same if tier not in rivals or tier in theirs]
    kept = {id(tier) for same in versions.values() for tier in same}
    return [tier for tier in tiers if id(tier) in kept]


def microphones(path: str | Path, tiers: list[Tier], medium: str, names: Classes) -> list[Tier]:
    """Return the tiers of laughs, if `path` is a meeting's file with a tier for `medium`."""
    if stem_of(path).name == stem_of(medium).name:
        return []
    lists = [(owner_of(t)[0], t) for t in tiers if _lists_laughs(t, names)]
    owners = {name for name, _ in lists} - {LAUGHTER}
    (own,) = match_names([Media(medium).recording()], owners, path)
    if len(owners) < 2 or not own:
        return []
    # Beside a tier named for laughs, an empty one named for a speaker is a template's.
    used = any(t.entries or t.signature for name, t in lists if name == own)
    if not used and any(t.entries and names.find(name) == LAUGHTER for name, t in lists):
        return []
    return [tier for name, tier in lists if name in owners]


def _lists_laughs(tier: Tier, names: Classes) -> bool:
    """Tell whether `tier` is like those that we write, rather than a transcript."""
    if names.find(owner_of(tier)[0]) == LAUGHTER:
        return True
    classes = [text in NAMES or names.find(text) == LAUGHTER for *_, text in tier.entries]
    return 2 * sum(classes) >= len(classes)
