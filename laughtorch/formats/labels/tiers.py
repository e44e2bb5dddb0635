"""Praat TextGrids and ELAN files, as tiers of labelled intervals."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from xml.etree import ElementTree

from laughtorch.errors import InputError
from laughtorch.formats.labels.classes import bare
from laughtorch.formats.tables import check_size, read_text
from laughtorch.io.ledger import make_recipe
from laughtorch.timeline import Seconds

Annotation = tuple[Seconds, Seconds, str]


@dataclass(frozen=True)
class Tier:
    name: str
    entries: list[Annotation]  # in order of time; a point ends where it starts
    untimed: list[Annotation] = field(default_factory=list)  # each lies somewhere in its times

    @property
    def digest(self) -> str:
        """A checksum of its labels, which saving it again in Praat or ELAN does not change."""
        in_ms = [(round(a * 1000), round(b * 1000), text) for a, b, text in self.entries]
        return make_recipe(in_ms, self.untimed)


def spare_name(name: str, attempt: int) -> str:
    """What our tier `name` is called when the user has taken the names of earlier `attempt`s."""
    return f"{name} (laughtorch{f' {attempt}' * (attempt > 1)})" if attempt else name


def usual_name(name: str) -> str:
    """The inverse of `spare_name`."""
    return re.sub(r" \(laughtorch( \d+)?\)$", "", name)


def read_textgrid(path: str | Path, encoding: str | None = None) -> list[Tier]:
    """The tiers of the TextGrid at `path`, in any form that Praat saves, less empty intervals.

    Runs of white space in a label become one space. Praat tells the `encoding` unless it is given.
    """
    import parselmouth
    from parselmouth.praat import call

    check_size(path)
    with Path(path).open("rb") as file:
        if file.read(8).startswith((b"\xfe\xff", b"\xff\xfe", b"ooBinary")):
            encoding = None  # it states its own, and the option was meant for other files
    try:
        with TemporaryDirectory() if encoding else nullcontext() as folder:
            if folder:
                Path(folder, "grid").write_text(read_text(path, encoding), "utf-8")
            grid = parselmouth.read(str(Path(folder, "grid") if folder else Path(path).absolute()))
        if not isinstance(grid, parselmouth.TextGrid):
            raise InputError(f"{path}: not a TextGrid")
        tiers = []
        for number in range(1, call(grid, "Get number of tiers") + 1):
            # A call into Praat for each interval would take seconds on a long transcript.
            alone = call(grid, "Extract one tier", number)
            call(alone, "Set tier name", 1, "tier")
            listing = call(call(alone, "Down to Table", False, 9, True, False), "List", False)
            rows = re.findall(r"^([-\d.e+]+)\ttier\t(.*?)\t([-\d.e+]+)$", listing, re.M | re.S)
            entries = [(float(a), float(b), " ".join(text.split())) for a, text, b in rows]
            name = call(grid, "Get tier name", number)
            tiers.append(Tier(name, sorted(entry for entry in entries if entry[2])))
    except parselmouth.PraatError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: not a TextGrid that Praat can read: {cause}") from error
    return tiers


def read_eaf(path: str | Path, medium: str) -> list[Tier]:
    """The tiers of the ELAN file at `path`, timed from the start of the linked file `medium`."""
    check_size(path)
    try:
        document = ElementTree.parse(path).getroot()
        if document.findall("HEADER")[0].get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise InputError(f"{path}: its TIME_UNITS are not milliseconds")
        origin, spans, tiers = time_origin(path, document, Path(medium)), _spans(document), []
        for tier in document.iter("TIER"):
            timed: list[Annotation] = []
            untimed: list[Annotation] = []
            for node in tier.iterfind("ANNOTATION/*"):
                start, end, exact = spans[node.attrib["ANNOTATION_ID"]]
                text = " ".join(node.findtext("ANNOTATION_VALUE", "").split())
                times = (start + origin) / 1000, (end + origin) / 1000
                (timed if exact else untimed).append((*times, text))
            tiers.append(Tier(tier.attrib["TIER_ID"], sorted(timed), untimed))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not an ELAN file, or cut short") from error
    return tiers


def time_origin(path: str | Path, document: ElementTree.Element, medium: Path) -> int:
    """The millisecond of `medium` from which annotations count. Each linked file has its own."""
    media = [
        (PureWindowsPath(unquote(node.get("MEDIA_URL", ""))), int(node.get("TIME_ORIGIN") or 0))
        for node in document.iter("MEDIA_DESCRIPTOR")
    ]
    origins = (
        {origin for file, origin in media if file.parts[-2:] == medium.absolute().parts[-2:]}
        or {origin for file, origin in media if file.name == medium.name}
        or {origin for file, origin in media if bare(file.stem) == bare(medium.stem)}
        or {origin for _, origin in media}
    )
    if len(origins) > 1:
        names = " and ".join(file.name for file, _ in media)
        raise InputError(f"{path}: {names} have different offsets; which is {medium.name}?")
    return max(origins, default=0)


def _spans(document: ElementTree.Element) -> dict[str, tuple[int, int, bool]]:
    """Each annotation's milliseconds, and whether they are its own or only those around it."""
    slots = {n.attrib["TIME_SLOT_ID"]: n.get("TIME_VALUE") for n in document.iter("TIME_SLOT")}
    last = max(map(int, filter(None, slots.values())), default=0)
    spans, parents = {}, {}
    for tier in document.iter("TIER"):
        nodes = list(tier.iter("ALIGNABLE_ANNOTATION"))
        edges = [slots[node.attrib[f"TIME_SLOT_REF{n}"]] for node in nodes for n in (1, 2)]
        starts, ends = _filled(edges, 0)[::2], _filled(reversed(edges), last)[-2::-2]
        for n, node in enumerate(nodes):
            spans[node.attrib["ANNOTATION_ID"]] = starts[n], ends[n], all(edges[2 * n : 2 * n + 2])
        children = [node.attrib for node in tier.iter("REF_ANNOTATION")]
        parts = Counter(child["ANNOTATION_REF"] for child in children)
        for child in children:
            parent = child["ANNOTATION_REF"]
            parents[child["ANNOTATION_ID"]] = parent, parts[parent] == 1

    def span(name: str) -> tuple[int, int, bool]:
        parent, alone = parents.get(name, (name, True))
        start, end, exact = spans[name] if parent == name else span(parent)
        return start, end, exact and alone

    return spans | {name: span(name) for name in parents}


def _filled(times: Iterable[str | None], first: int) -> list[int]:
    """`times`, with each that is unaligned replaced by the one before."""
    return list(accumulate(times, lambda known, time: int(time or known), initial=first))[1:]
