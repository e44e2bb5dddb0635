"""Laughter detection in PyTorch. Names load on first use, so that the command starts fast."""

from importlib import import_module
from typing import Any

_HOMES = {
    "compare": "tasks.compare",
    "Comparison": "tasks.compare",
    "cut": "tasks.cut",
    "detect": "tasks.detect",
    "detect_batch": "tasks.batch",
    "detect_files": "tasks.detect",
    "Detection": "recording",
    "Detector": "detector",
    "DETMetric": "metrics.det_metric",
    "DiagonalGMM": "models.gmm",
    "evaluate": "tasks.evaluate",
    "export": "tasks.export",
    "find_stories": "stories.api",
    "highlights": "tasks.highlights",
    "Highlights": "tasks.highlights",
    "InputError": "errors",
    "Log": "progress",
    "Measurement": "tasks.evaluate",
    "mmi_loss": "hmm.mmi",
    "Moment": "analysis.highlights",
    "Options": "inference.options",
    "PLP": "features.plp",
    "Result": "tasks.detect",
    "review_laughs": "tasks.review",
    "Segment": "timeline",
    "Stories": "stories.api",
    "Story": "stories.chapters",
    "Stream": "inference.stream",
    "TimeWeightedDET": "metrics.det",
    "transcribe": "tasks.transcribe",
    "Transcription": "tasks.transcribe",
    "Viterbi": "hmm.viterbi",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
