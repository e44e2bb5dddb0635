"""`detect_batch`: detection over many files, saved as it goes, resumable, and shared by ranks."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, TextIO

from laughtorch.errors import InputError
from laughtorch.formats.detections import records_of
from laughtorch.formats.labels.timelines import STATES
from laughtorch.formats.manifest import Listed, open_manifest
from laughtorch.inference.options import Options
from laughtorch.io.paths import Inputs
from laughtorch.placement import Placement
from laughtorch.progress import Log
from laughtorch.recording import Detection
from laughtorch.tasks.batch.ranks import under_torchrun
from laughtorch.tasks.batch.run import Batch
from laughtorch.tasks.batch.tagging import TAGGED, Tagger, tagged_text, text_of
from laughtorch.tasks.destination import Destination
from laughtorch.tasks.finder import (
    Device,
    Finder,
    Labels,
    Model,
    Outcome,
    drop_twins,
    inputs_of,
    label_reader,
)
from laughtorch.tasks.outputs import Name, is_folder
from laughtorch.tasks.transcripts import Transcribing, with_transcripts
from laughtorch.tasks.views import View
from laughtorch.timeline import Seconds

JSON_LINES = (".jsonl", ".json", ".ndjson")


def detect_batch(
    paths: Name | Iterable[Name] | None,
    output: Name | TextIO,
    *,
    manifest: Name | None = None,
    format: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    all_segments: bool = False,
    summary: bool = False,
    probabilities: bool = False,
    states: bool = False,
    describe: bool = False,
    transcript: Name | None = None,
    tag: str | None = None,
    whisper: Name | None = None,
    language: str | None = None,
    meeting: bool = False,
    channels: Literal["mix", "each"] | None = None,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    labels: Labels = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    log: Log | None = None,
) -> list[Path]:
    """Do what `laughtorch detect` does, and return the files that were written.

    The recordings are those among `paths`, or else the rows of a `manifest`. `output` is a file, a
    folder or a stream of text. The other keywords are the command's options.
    """
    options = Options(
        threshold, min_gap, min_duration, pad, channels, meeting, probabilities, states
    )
    asked = describe, meeting, bool(labels), bool(manifest), bool(transcript)
    view, log = View(all_segments, summary, probabilities, states, *asked, tag), log or Log()
    tagger = Tagger(whisper, language, device) if manifest and tag else None
    if not tagger:
        Transcribing(whisper, language, None, device).refuse("goes with `manifest=` and `tag=`")
    with ExitStack() as opened:
        if manifest:
            name = _manifest_output(os.fspath(manifest), paths, output, format)
            added = {"laughs", "error", *["segments"] * all_segments, *[STATES] * states}
            added |= {TAGGED} if tag else set()
            rows = opened.enter_context(open_manifest(os.fspath(manifest), encoding, added))
            if tag and all(text_of(listed) is None for listed in rows.first):
                raise InputError(f"{rows.name}: its rows have no `text` for `tag=` to go into")
            for note in rows.notes:
                log.note(note)
            inputs, parts, count = Inputs([r.recording for r in rows.first]), rows.parts, rows.count
        else:
            inputs, name = inputs_of(paths or (), log), ""
            if labels is True or (labels and Path(labels).is_dir()):
                drop_twins(inputs, log)
            listed = [Listed(recording, "") for recording in inputs.recordings]
            parts, count = lambda: iter([listed]), len(listed)
        if not count:
            return []
        view, texts = with_transcripts(view, transcript, inputs.recordings, encoding)
        if view.turns and summary:
            log.note("`turn_of` is who was talking, and `speaker` who laughed, if that is known")
        if view.transcripts and not Path(transcript or "").is_dir():
            name = texts[0].name
        destination = Destination(view, output, "json" if manifest else format, inputs, name)
        reader = label_reader(laugh, label_column, encoding)
        finder = Finder(options, model, device, labels, reader, log, describe, view.turns)
        finder.aligned, finder.named = destination.needs_offsets, not manifest
        heard = (whisper, language) if tagger else ()
        batch = Batch.planned(
            finder, destination, inputs, texts, manifest, overwrite, resume, *heard
        )
        batch.amend = tagger
        batch.run(parts, count, partial(_row, view) if manifest else None)
    return batch.plan.written


def _manifest_output(manifest: str, paths: object, output: Name | TextIO, form: str | None) -> str:
    """Return the name of a manifest's results in a folder, and refuse what does not go with one."""
    if paths:
        raise InputError("`manifest=`: lists the recordings, so give no paths beside it")
    if manifest == "-" and under_torchrun():
        raise InputError("`manifest=-`: ranks cannot share stdin; give a file")
    file = Path(output) if isinstance(output, Name) and not is_folder(output) else None
    if (form or "json").lower() != "json" or (file and file.suffix.lower() not in JSON_LINES):
        raise InputError("`manifest=`: its results are JSON Lines; write them to a .jsonl file")
    return f"{'stdin' if manifest == '-' else Path(manifest).stem}.laughs.jsonl"


def _row(view: View, listed: Listed, outcome: Outcome) -> str:
    """Return a manifest's row as a line of JSON, with its `outcome` added."""
    added: dict[str, object] = {}
    if isinstance(outcome, Detection):
        segments = outcome.segments if view.all_segments else None
        lists = {"laughs": outcome.laughs, "segments": segments, STATES: outcome.states}
        for name, own in lists.items():
            if own is not None:
                in_file = Placement.at(listed.offset).moved(own)
                added[name] = records_of(replace(outcome, meeting=""), in_file)
        if view.tag and (text := tagged_text(listed, outcome, view.tag)) is not None:
            added[TAGGED] = text
    if error := "; ".join(outcome.problems) if isinstance(outcome, Detection) else str(outcome):
        added["error"] = error
    # Joined as text, since parsing and printing the row would respell its numbers.
    opening = listed.text[:-1].rstrip()
    rest = json.dumps(added, ensure_ascii=opening.isascii()).encode(errors="backslashreplace")
    return f"{opening}{', ' * (opening != '{')}{rest.decode()[1:]}\n"
