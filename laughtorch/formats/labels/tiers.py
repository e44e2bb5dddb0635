"""Praat TextGrids and ELAN files, as tiers of labelled intervals."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from xml.etree import ElementTree

from laughtorch.errors import InputError, import_praat
from laughtorch.formats.labels.classes import bare
from laughtorch.formats.tables import check_size, read_text
from laughtorch.io.atomic import digest_of
from laughtorch.timeline import Seconds

TierEntry = tuple[Seconds, Seconds, str]

# A model's tier is signed with this and its digest: in ELAN as its annotator, and in a TextGrid
# in a remark, which Praat drops when it saves the file.
SIGNED = "laughtorch "
_REMARK = rf"! {SIGNED}(\w+)"
_TIER_HEAD = re.compile(rf'(?:{_REMARK}\s+class = )?"(?:Interval|Text)Tier"(?: {_REMARK})?')


@dataclass(frozen=True)
class Tier:
    name: str
    entries: list[TierEntry]  # in order of time; a point ends where it starts
    untimed: list[TierEntry] = field(default_factory=list)  # each lies somewhere in its times
    signature: str | None = field(default=None, compare=False)  # None if it may have been dropped
    participant: str = field(default="", compare=False)  # ELAN's

    @staticmethod
    def of(name: str, entries: list[TierEntry], signed: bool) -> "Tier":
        """Make a tier to be written. A model's is `signed`."""
        return Tier(name, entries, signature=Tier(name, entries).digest if signed else None)

    @property
    def guessed(self) -> bool:
        """Whether a model wrote it, and nothing shows that anyone has changed it."""
        return (
            self.signature == self.digest if self.signature else usual_name(self.name) != self.name
        )

    @property
    def digest(self) -> str:
        """A checksum of its labels, which saving it again in Praat or ELAN does not change."""
        in_ms = [(round(a * 1000), round(b * 1000), text) for a, b, text in self.entries]
        return digest_of(in_ms, self.untimed)


def spare_name(name: str, attempt: int) -> str:
    """Name our tier `name` anew, when the user has taken the names of the earlier `attempt`s."""
    return f"{name} (laughtorch{f' {attempt}' * (attempt > 1)})" if attempt else name


def usual_name(name: str) -> str:
    """Undo `spare_name`."""
    return re.sub(r" \(laughtorch( \d+)?\)$", "", name)


def read_textgrid(path: str | Path, encoding: str | None = None) -> list[Tier]:
    """Read the TextGrid at `path`, in any form that Praat saves. Empty intervals are left out.

    Runs of white space in a label become one space. Praat tells the `encoding` unless it is given.
    """
    parselmouth = import_praat(path)
    call = parselmouth.praat.call
    check_size(path)
    content = Path(path).read_bytes()
    if content.startswith((b"\xfe\xff", b"\xff\xfe", b"ooBinary")):
        encoding = None  # it states its own, and the option was meant for other files
    heads = _TIER_HEAD.findall(content.replace(b"\0", b"").decode("latin-1"))
    signatures = {n: long or short or None for n, (long, short) in enumerate(heads, 1)}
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
            labelled = sorted(entry for entry in entries if entry[2])
            tiers.append(Tier(name, labelled, signature=signatures.get(number)))
    except parselmouth.PraatError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: not a TextGrid that Praat can read: {cause}") from error
    return tiers


def read_eaf(path: str | Path, medium: str) -> list[Tier]:
    """Read the ELAN file at `path`, timed from the start of the linked file `medium`."""
    check_size(path)
    try:
        document = ElementTree.parse(path).getroot()
        if document.findall("HEADER")[0].get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise InputError(f"{path}: its TIME_UNITS are not milliseconds")
        origin, spans, tiers = time_origin(path, document, Path(medium)), _spans(document), []
        for tier in document.iter("TIER"):
            timed: list[TierEntry] = []
            untimed: list[TierEntry] = []
            for node in tier.iterfind("ANNOTATION/*"):
                start, end, exact = spans[node.attrib["ANNOTATION_ID"]]
                text = " ".join(node.findtext("ANNOTATION_VALUE", "").split())
                times = (start + origin) / 1000, (end + origin) / 1000
                (timed if exact else untimed).append((*times, text))
            signature = tier.get("ANNOTATOR", "").partition(SIGNED)[2]
            name, participant = tier.attrib["TIER_ID"], tier.get("PARTICIPANT", "").strip()
            tiers.append(Tier(name, sorted(timed), untimed, signature, participant))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not an ELAN file, or cut short") from error
    return tiers


def linked_files(path: Path) -> list[str]:
    """List the addresses of the media that the ELAN file at `path` links, as paths."""
    with suppress(ElementTree.ParseError), path.open("rb") as file:
        for _, node in ElementTree.iterparse(file):
            if node.tag == "HEADER":
                urls = (m.get(key, "") for m in node for key in ("MEDIA_URL", "RELATIVE_MEDIA_URL"))
                return [unquote(re.sub(r"^file:(//)?(/(?=\w:))?", "", url)) for url in urls if url]
    return []


def time_origin(path: str | Path, document: ElementTree.Element, medium: Path) -> int:
    """Return the millisecond of `medium` from which annotations count. Each file has its own."""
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
    """Return each annotation's milliseconds, and whether they are its own or those around it."""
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
    """Replace each of `times` that is unaligned by the one before."""
    return list(accumulate(times, lambda known, time: int(time or known), initial=first))[1:]
