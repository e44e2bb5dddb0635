"""Which of a recording's tags, and of its cover's, an edited copy may carry."""

import re
from collections.abc import Mapping

# Tags that say what a work is. Any other may be private, such as the place where it was filmed.
HARMLESS = frozenset(
    "title artist album album_artist composer performer genre date track disc copyright publisher "  # noqa: SIM905
    "language show episode_id season_number network filename mimetype".split()
)
# Tags about the original's coding, whose loss needs no mention.
TECHNICAL = re.compile(
    "encode[dr].*|tlen|itunsmpb|cuesheet|chapter.*|time_reference|handler_name|name|coding_history|waveformat.*"
    "|major_brand|minor_version|compatible_brands|timecode|vendor_id"
    "|(bps|duration|number_of_.*|_statistics_.*)(-...)?",
    re.IGNORECASE,
)


def harmless_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return the harmless ones of a file's or a stream's `tags`, under names in lower case."""
    # FFmpeg reads an MP4 track's title under another name.
    named = {"title" if key == "name" else key.lower(): value for key, value in tags.items()}
    return {key: value for key, value in named.items() if key in HARMLESS}


def withheld_tags(tags: Mapping[str, str]) -> list[str]:
    """Return the names of the `tags` that are not copied, and that a user might miss."""
    return [key for key in tags if key.lower() not in HARMLESS and not TECHNICAL.fullmatch(key)]


def without_tags(image: bytes) -> bytes:
    """Drop from a JPEG or PNG `image` its EXIF and other text, which may say where it was taken."""
    if image.startswith(b"\x89PNG"):
        kept, at = [image[:8]], 8
        while at < len(image):
            end = at + 12 + int.from_bytes(image[at : at + 4])
            if image[at + 4 : at + 8] not in (b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
                kept.append(image[at:end])
            at = end
        return b"".join(kept)
    kept, at = [image[:2]], 2
    while image[at : at + 1] == b"\xff" and (kind := image[at + 1 : at + 2]) != b"\xda":
        end = at + 2 + int.from_bytes(image[at + 2 : at + 4])
        if kind not in (b"\xe1", b"\xed", b"\xfe"):  # EXIF or XMP, IPTC, and a comment
            kept.append(image[at:end])
        at = end
    return b"".join([*kept, image[at:]])
