"""Laughter detection in PyTorch. Names load on first use, so that `--help` need not wait."""

from importlib import import_module
from typing import Any

_HOMES = {
    "detect": "inference.api",
    "detect_files": "inference.api",
    "Detector": "detector",
    "DETMetric": "metrics.det_metric",
    "DiagonalGMM": "models.gmm",
    "evaluate": "evaluation.api",
    "find_stories": "stories.api",
    "InputError": "errors",
    "mmi_loss": "hmm.mmi",
    "Options": "inference.options",
    "PLP": "features.plp",
    "Segment": "timeline",
    "Stream": "inference.stream",
    "TimeWeightedDET": "metrics.det",
    "Viterbi": "hmm.viterbi",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
