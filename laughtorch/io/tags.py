"""Which of a recording's tags an edited copy may carry."""

import re
from collections.abc import Mapping

# Tags that say what a work is. Any other may be private, such as the place where it was filmed.
HARMLESS = frozenset(
    "title artist album album_artist composer performer genre date track disc copyright publisher "  # noqa: SIM905
    "language show episode_id season_number network filename mimetype".split()
)
# Tags about the original's coding, whose loss needs no mention.
TECHNICAL = re.compile(
    "encode[dr].*|tlen|itunsmpb|cuesheet|chapter.*|time_reference|coding_history|waveformat.*"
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
