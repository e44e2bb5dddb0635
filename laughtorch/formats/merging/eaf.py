"""Replacing, removing and adding tiers in the text of an ELAN file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, parse
from xml.sax.saxutils import escape, quoteattr

from laughtorch.errors import InputError
from laughtorch.formats.detections import Intervals
from laughtorch.formats.labels.tiers import read_eaf, time_origin
from laughtorch.formats.merging.splicing import Edit, spliced, utf16_of

TIER_TYPE = "laughtorch"  # one of the user's might tie our labels to a vocabulary or a parent

# In well-formed XML, whatever starts with "<". The group is a tag.
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|(<(?!!)(?:[^"'>]+|"[^"]*"|'[^']*')*+>)""", re.DOTALL
)
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_PLAIN = {"ANNOTATION_ID", "TIME_SLOT_REF1", "TIME_SLOT_REF2"}
_LINKS = ("ANNOTATION_REF", "REF1", "REF2", "REFS")


class EafFile:
    """The `tiers` of the file at `path`, timed by `medium`, which it has from `origin` ms on.

    Those `built_on` have a parent or dependent tier, or annotations with links.
    """

    def __init__(self, path: Path, medium: str) -> None:
        self.tiers, content = read_eaf(path, medium), path.read_bytes()
        self.root = parse(path).getroot()
        self.origin = time_origin(path, self.root, Path(medium))
        declared = _DECLARED.match(content)
        self.codec = utf16_of(content) or (declared[1].decode() if declared else "utf-8")
        self.nodes = list(self.root.iter("TIER"))
        try:
            self.text = content.decode(self.codec)
            self.tags = dict(zip(self.root.iter(), _tags(self.text), strict=True))
            (self.order,) = self.root.findall("TIME_ORDER")
        except (LookupError, ValueError) as error:
            raise InputError(f"{path}: is laid out unusually; save it again in ELAN") from error
        parents = {node.get("PARENT_REF") for node in self.nodes}
        linked = {name for n in self.tags for key in _LINKS for name in n.get(key, "").split()}
        self.built_on = {
            number
            for number, tier in enumerate(self.nodes)
            if tier.get("PARENT_REF")
            or tier.get("TIER_ID") in parents
            or any(
                node.attrib.keys() != _PLAIN or node.get("ANNOTATION_ID") in linked
                for node in tier.iterfind("ANNOTATION/*")
            )
        }

    def save(self, path: Path, old: Mapping[str, int], new: Mapping[str, Intervals]) -> None:
        """Save at `path` with the `new` tiers, and without those whose numbers are in `old`.

        A tier that is in both keeps its place and its attributes, such as the participant.
        """
        counter = self.root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        names = [
            node.get(key, "") for node in self.tags for key in ("ANNOTATION_ID", "REF_LINK_ID")
        ]
        last = _highest([*names, "" if counter is None else counter.text or ""])
        slot = count(1 + _highest(node.get("TIME_SLOT_ID", "") for node in self.order))
        edits, slots, added = list(self._without([self.nodes[n] for n in old.values()])), [], []
        for name, spans in new.items():
            annotations = []
            for *times, label in spans:
                last, ids = last + 1, [next(slot), next(slot)]
                for n, time in zip(ids, times, strict=True):
                    value = time - self.origin
                    slots.append(
                        _line(2, f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{value}"/>')
                    )
                annotations.append(_annotation(last, ids, label))
            if name in old:
                edits.append(self._append(self.nodes[old[name]], "".join(annotations)))
            else:
                tag = f'<TIER LINGUISTIC_TYPE_REF="{TIER_TYPE}" TIER_ID={quoteattr(name)}>'
                added += [_line(1, tag), *annotations, _line(1, "</TIER>")]
        if added and self.root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{TIER_TYPE}']") is None:
            attributes = f'LINGUISTIC_TYPE_ID="{TIER_TYPE}" TIME_ALIGNABLE="true"'
            added.append(_line(1, f'<LINGUISTIC_TYPE GRAPHIC_REFERENCES="false" {attributes}/>'))
        after = self.tags[[self.order, *self.nodes][-1]][1].end()  # types come next in the schema
        edits += [self._append(self.order, "".join(slots)), (after, after, "".join(added))]
        if counter is not None and counter.text and slots:  # ELAN numbers its next one from it
            opening, closing = self.tags[counter]
            edits.append((opening.end(), closing.start(), str(last)))
        for gone in (self.nodes[number] for name, number in old.items() if name not in new):
            opening, closing = self.tags[gone]
            edits = [e for e in edits if not opening.start() < e[0] < closing.end()]
            edits.append(self._remove(gone))
        path.write_bytes(spliced(self.text, edits).encode(self.codec, "xmlcharrefreplace"))

    def _without(self, tiers: list[Element]) -> Iterator[Edit]:
        """Remove the annotations of `tiers`, and the time slots that only they use."""
        yield from (self._remove(node) for tier in tiers for node in tier)
        own, used = _slot_uses(tiers), _slot_uses(self.nodes)
        for node in self.order:
            if 0 < own[name := node.get("TIME_SLOT_ID", "")] == used[name]:
                yield self._remove(node)

    def _remove(self, node: Element) -> Edit:
        opening, closing = self.tags[node]
        return self._before_space(opening.start()), closing.end(), ""

    def _append(self, node: Element, lines: str) -> Edit:
        opening, closing = self.tags[node]
        if opening is closing and lines:  # <TAG/>
            return opening.end() - 2, opening.end(), f">{lines}{_line(1, f'</{node.tag}>')}"
        at = self._before_space(closing.start())
        return at, at, lines

    def _before_space(self, at: int) -> int:
        while self.text[at - 1].isspace():
            at -= 1
        return at


def _tags(text: str) -> list[list[re.Match[str]]]:
    """Each element's opening and closing tag, in the order of `Element.iter`."""
    elements, unclosed = [], list[list[re.Match[str]]]()
    for tag in (found for found in _MARKUP.finditer(text) if found[1]):
        if tag[0].startswith("</"):
            unclosed.pop()[1] = tag
        else:
            elements.append([tag, tag])
            unclosed += [] if tag[0].endswith("/>") else elements[-1:]
    return elements


def _slot_uses(tiers: Iterable[Element]) -> Counter[str]:
    nodes = (node for tier in tiers for node in tier.iter("ALIGNABLE_ANNOTATION"))
    return Counter(node.attrib[f"TIME_SLOT_REF{n}"] for node in nodes for n in (1, 2))


def _highest(names: Iterable[str]) -> int:
    """The highest number with which one of `names` ends, as in `a12`; 0 if none has one."""
    return max(
        (int(found[0]) for name in names if (found := re.search(r"\d+\s*$", name))), default=0
    )


def _annotation(number: int, slots: list[int], label: str) -> str:
    times = f'TIME_SLOT_REF1="ts{slots[0]}" TIME_SLOT_REF2="ts{slots[1]}"'
    return (
        _line(2, "<ANNOTATION>")
        + _line(3, f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="a{number}" {times}>')
        + _line(4, f"<ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE>")
        + _line(3, "</ALIGNABLE_ANNOTATION>")
        + _line(2, "</ANNOTATION>")
    )


def _line(depth: int, text: str) -> str:
    return f"\n{'    ' * depth}{text}"
