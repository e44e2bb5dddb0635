"""The options that several commands share. Each is a keyword of the command's function."""

import sys
from argparse import ArgumentParser
from typing import Any

Keywords = dict[str, Any]  # only those that were given: the defaults are the function's


def add_model_options(parser: ArgumentParser) -> None:
    """Give `parser` the choice of model, threshold and device."""
    add = parser.add_argument_group("model").add_argument
    text = "tcn (default), whisper, a model file or a training run's folder"
    add("--model", metavar="FILE|NAME", help=text)
    text = "the probability from which a segment is laughter (default: the model's own)"
    add("--threshold", type=float, metavar="P", help=text)
    add("--device", metavar="D", help="cpu, cuda or cuda:1 (default: a GPU for large jobs)")


def add_detection_options(parser: ArgumentParser, channels: bool = True) -> None:
    """Give `parser` the model's options, those that shape laughs, and perhaps `channels`."""
    add_model_options(parser)
    add = parser.add_argument_group("laughs").add_argument
    add("--min-gap", type=float, metavar="S", help="join laughs that are at most S seconds apart")
    add("--min-duration", type=float, metavar="S", help="then drop laughs shorter than S seconds")
    add("--pad", type=float, metavar="S", help="then add S seconds at both ends of each")
    if channels:
        text = "mix: one timeline for a file, with every channel's laughs (default); each: one each"
        add("--channels", choices=("mix", "each"), help=text)


def add_labels_option(parser: ArgumentParser) -> None:
    """Give `parser` the `--labels` that stand in for a model."""
    parser.add_argument(
        "--labels",
        nargs="?",
        const=True,
        metavar="PATH",
        help="take the laughs from this label file or folder instead of a model; "
        "without PATH, from the file beside each recording, such as the one that review saved",
    )


def add_reading_options(parser: ArgumentParser, texts: str = "the label files") -> None:
    """Give `parser` the options that say how to read label files, or all of its `texts`."""
    add = parser.add_argument_group("label files").add_argument
    add("--laugh", action="append", metavar="NAME", help="one more label for laughter")
    text = "the column or JSON key that holds the labels; none: every row is a laugh"
    add("--label-column", metavar="NAME", help=text)
    add("--encoding", help=f"of {texts}, if they are not UTF-8")


def add_transcription_options(
    parser: ArgumentParser, saving: bool = True, job: str = "transcribing", size: str = "small"
) -> None:
    """Give `parser` a Whisper model for its `job`, the language, and an option for `saving`."""
    add = parser.add_argument_group(f"{job}, with the whisper extra").add_argument
    text = (
        f"tiny, base, small, medium, large-v3-turbo, a model hub id or a folder (default: {size})"
    )
    add("--whisper", metavar="NAME|FOLDER", help=text)
    add("--language", help="the one spoken, such as de or German (default: detected)")
    if saving:
        add("--save-transcript", metavar="FILE", help="keep the words: .json, .srt or .vtt")


def add_batch_options(parser: ArgumentParser, formats: str) -> Any:
    """Give `parser` a batch's outputs, in one of these `formats`, and return that group."""
    group = parser.add_argument_group("output")
    add, existing = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="OUT", help="a file, or a folder for a file a recording")
    add("--format", metavar="NAME", help=formats)
    add("--tag", metavar="TEXT", help="what stands for a laugh among words (default: [laughter])")
    text = "replace files that exist; in a TextGrid or ELAN file, only our own tiers"
    existing("--overwrite", action="store_true", help=text)
    text = "keep the outputs that are up to date, and redo the rest"
    existing("--resume", action="store_true", help=text)
    return group


def add_report_options(parser: ArgumentParser) -> None:
    """Give `parser` the options that say where figures go."""
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON instead of a table")
    add("-o", "--output", metavar="DIR", help="a folder for metrics.json, det.png and report.html")
    add("--overwrite", action="store_true", help="replace those files if they exist")


def or_stdout(keywords: Keywords) -> Keywords:
    """Make stdout the output, unless `keywords` name a file or a folder."""
    return keywords | {"output": sys.stdout} if keywords.get("output", "-") == "-" else keywords
