"""Loading Whisper from the model hub or from a folder."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from safetensors import SafetensorError

from laughtorch.errors import InputError
from laughtorch.models.whisper_passes import Whisper

FILES = ("config.json", "generation_config.json", "model.safetensors", "tokenizer.json")
ENGLISH_VOCABULARY = 51_864  # tokens; a multilingual model has more
OFFLINE = "without a network, set LAUGHTORCH_WHISPER to a folder holding it"

_LOADING = Lock()


def open_whisper(source: str, revision: str, device: torch.device, *failing: str) -> Whisper:
    """Load the hub id or folder `source` onto `device`. `failing` is `from_hub`'s task and advice.

    The last two stay in memory, so that detection and transcription share one copy.
    """
    task, *advice = failing
    with _LOADING, from_hub(task, source, *advice):
        folder = _downloaded(source, revision)
        return _opened(folder or source, "main" if folder else revision, device)


@lru_cache(maxsize=2)
@torch.inference_mode(False)
def _opened(source: str, revision: str, device: torch.device) -> Whisper:
    from transformers import WhisperForConditionalGeneration, WhisperTokenizer

    model = load_whisper(WhisperForConditionalGeneration, source, revision, quickest_dtype(device))
    tokenizer = WhisperTokenizer.from_pretrained(source, revision=revision).backend_tokenizer
    settings = model.generation_config
    if not 0 < getattr(settings, "no_timestamps_token_id", 0) < tokenizer.get_vocab_size():
        raise InputError(f"{source}: lacks Whisper's tokenizer or its generation_config.json")
    _complete(settings, tokenizer, model.config.vocab_size)
    return Whisper(model.requires_grad_(False).to(device), tokenizer)


def offline_or(source: str) -> str:
    """Return the folder that the user has named in place of a model file's `source`, or else it."""
    return os.environ.get("LAUGHTORCH_WHISPER") or source


def quickest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where `device` computes in it natively, which is several times quicker."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def from_hub(task: str, source: str, advice: str, otherwise: str = "") -> Iterator[Any]:
    """Yield the transformers package, to load `source` for a `task` without any log.

    A failure to load becomes one line with `advice`. Without the package, the line says how to get
    it, and what can be done `otherwise`.
    """
    try:
        import huggingface_hub
        import transformers
    except ImportError as error:
        cause = "needs a package: run `pip install transformers` to add the [whisper] extra"
        raise InputError(f"{task}: {cause}{otherwise}") from error
    levels = {log: log.level for log in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    try:
        with warnings.catch_warnings(action="ignore"):
            transformers.logging.disable_progress_bar()
            if sys.stderr.isatty():  # a person wants to see the download, and a log does not
                huggingface_hub.utils.enable_progress_bars()
            for log in levels:
                log.setLevel(logging.CRITICAL)
            yield transformers
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{source}: cannot be loaded; {advice}") from error
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def load_whisper(
    kind: Any,
    source: str,
    revision: str = "main",
    dtype: torch.dtype = torch.float32,
    part: str = "model",
) -> Any:
    """Load `source` as transformers' class `kind`, and raise if its `part` lacks any weight."""
    whole, loading = kind.from_pretrained(
        source,
        revision=revision,
        dtype=dtype,
        # A model file may choose `source`, so nothing there may be code: no pickle, no kernel.
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="sdpa",
        output_loading_info=True,
    )
    # transformers fills whatever a checkpoint lacks with random weights.
    if missing := sorted(key for key in loading["missing_keys"] if key.startswith(f"{part}.")):
        raise InputError(f"{source}: lacks weights of Whisper's {part}, such as {missing[0]}")
    return whole


def _downloaded(source: str, revision: str) -> str | None:
    """Find the folder of `source` on this machine. Offline, asking the hub takes a minute."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_dir():
        return source
    files = [try_to_load_from_cache(source, name, revision=revision) for name in FILES]
    return str(Path(str(files[0])).parent) if all(isinstance(f, str) for f in files) else None


def _complete(settings: Any, tokenizer: Any, vocabulary: int) -> None:
    """Take special tokens from `tokenizer`, since generation `settings` omit them or vary in form.

    `vocabulary` is the model's number of tokens.
    """
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    find = tokenizer.token_to_id
    settings.eos_token_id = find("<|endoftext|>")
    settings.decoder_start_token_id = find("<|startoftranscript|>")
    settings.task_to_id = {"transcribe": find("<|transcribe|>")}
    stated = getattr(settings, "is_multilingual", None)
    multilingual = vocabulary > ENGLISH_VOCABULARY if stated is None else stated
    tokens = {f"<|{code}|>": find(f"<|{code}|>") for code in LANGUAGES if multilingual}
    settings.lang_to_id = {name: token for name, token in tokens.items() if token is not None}
