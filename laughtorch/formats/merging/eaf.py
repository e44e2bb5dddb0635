"""Replacing, removing and adding tiers in an ELAN file, whose other XML stays as it is."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from lxml import etree

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import SIGNED, Tier, read_eaf, time_origin

TIER_TYPE = "laughtorch"  # one of the user's might tie our labels to a vocabulary or a parent

_PLAIN = {"ANNOTATION_ID", "TIME_SLOT_REF1", "TIME_SLOT_REF2"}
_LINKS = ("ANNOTATION_REF", "REF1", "REF2", "REFS")


class EafFile:
    """The `tiers` of the file at `path`, timed by `medium`, which it has from `origin` ms on.

    Those `built_on` have a parent or dependent tier, or annotations with links.
    """

    def __init__(self, path: Path, medium: str) -> None:
        self.tiers, content = read_eaf(path, medium), path.read_bytes()
        try:
            parser = etree.XMLParser(resolve_entities=False, strip_cdata=False)
            self.root = etree.fromstring(content, parser)
            (self.order,) = self.root.findall("TIME_ORDER")
        except (etree.XMLSyntaxError, ValueError) as error:
            raise InputError(f"{path}: is laid out unusually; save it again in ELAN") from error
        self.newline = "\r\n" if b"\r" in content[:200] else "\n"
        self.origin, self.nodes = (
            time_origin(path, self.root, Path(medium)),
            self.root.findall("TIER"),
        )
        parents = {node.get("PARENT_REF") for node in self.nodes}
        linked = {
            name
            for n in self.root.iter(etree.Element)
            for key in _LINKS
            for name in n.get(key, "").split()
        }
        self.built_on = {
            number
            for number, tier in enumerate(self.nodes)
            if tier.get("PARENT_REF")
            or tier.get("TIER_ID") in parents
            or any(
                set(node.attrib) != _PLAIN or node.get("ANNOTATION_ID") in linked
                for node in tier.iterfind("ANNOTATION/*")
            )
        }

    def save(self, path: Path, old: Mapping[str, int], new: Mapping[str, Tier]) -> None:
        """Save at `path` with the `new` tiers, and without those whose numbers are in `old`.

        A tier that is in both keeps its place and its attributes, such as the participant.
        """
        root, nodes = self.root, {name: self.nodes[number] for name, number in old.items()}
        counter = root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        last = _highest(
            [*root.xpath("//@ANNOTATION_ID | //@REF_LINK_ID"), getattr(counter, "text", "") or ""]
        )
        slots = count(1 + _highest(self.order.xpath("*/@TIME_SLOT_ID")))
        own, used = _slot_uses(nodes.values()), _slot_uses(self.nodes)
        self.order[:] = [
            s
            for s in self.order
            if not 0 < own[s.get("TIME_SLOT_ID")] == used[s.get("TIME_SLOT_ID")]
        ]
        latest = [self.order, *self.nodes][-1]  # new tiers go after it, and types after those
        for name, tier in new.items():
            if name not in nodes:
                nodes[name] = latest = _after(
                    latest, "TIER", LINGUISTIC_TYPE_REF=TIER_TYPE, TIER_ID=name
                )
            node = nodes[name]
            node[:] = []
            person = node.attrib.pop("ANNOTATOR", "").partition(SIGNED)[0].strip()
            if annotator := f"{person} {SIGNED}{tier.signature}" if tier.signature else person:
                node.set("ANNOTATOR", annotator.strip())
            for start, end, label in tier.entries:
                last, edges = last + 1, {}
                for number, time in enumerate((start, end), 1):
                    edges[f"TIME_SLOT_REF{number}"] = slot = f"ts{next(slots)}"
                    value = str(round(1000 * time) - self.origin)
                    etree.SubElement(self.order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=value)
                outer = etree.SubElement(node, "ANNOTATION")
                inner = etree.SubElement(
                    outer, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{last}", **edges
                )
                etree.SubElement(inner, "ANNOTATION_VALUE").text = label
            etree.indent(node, "    ", level=1)
        etree.indent(self.order, "    ", level=1)
        if new.keys() - old.keys() and not root.xpath(f"*[@LINGUISTIC_TYPE_ID='{TIER_TYPE}']"):
            kind = {"LINGUISTIC_TYPE_ID": TIER_TYPE, "TIME_ALIGNABLE": "true"}
            _after(latest, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", **kind)
        for name in old.keys() - new.keys():
            root.remove(nodes[name])
        if counter is not None and counter.text:  # ELAN numbers its next annotation from it
            counter.text = str(last)
        codec = (tree := root.getroottree()).docinfo.encoding
        body = etree.tostring(tree, encoding="unicode")
        text = f'<?xml version="1.0" encoding="{codec}"?>\n{body}\n'
        path.write_text(text, codec, "xmlcharrefreplace", self.newline)


def _after(node: etree._Element, tag: str, **attributes: str) -> etree._Element:
    """Add an element on a line of its own after `node`, and return it."""
    added = etree.Element(tag, attributes)
    added.tail, node.tail = node.tail, "\n    "
    node.addnext(added)
    return added


def _slot_uses(tiers: Iterable[etree._Element]) -> Counter[str]:
    nodes = (node for tier in tiers for node in tier.iter("ALIGNABLE_ANNOTATION"))
    return Counter(node.attrib[f"TIME_SLOT_REF{n}"] for node in nodes for n in (1, 2))


def _highest(names: Iterable[str]) -> int:
    """Return the highest number with which one of `names` ends, as in `a12`; 0 if none has one."""
    return max(
        (int(found[0]) for name in names if (found := re.search(r"\d+\s*$", name))), default=0
    )
