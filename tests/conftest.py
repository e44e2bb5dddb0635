import os
import shutil
from pathlib import Path

import pytest

# Several workers on few cores: more threads only fight. Commands that tests start inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Without a GPU the kernels are tested under Triton's interpreter, which is chosen before import.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and annotations, which is not part of the repository."""
    folder = os.environ.get("LAUGHTORCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LAUGHTORCH_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def small_whisper(tmp_path_factory):
    """The folder of an untrained Whisper model with two narrow layers."""
    transformers = pytest.importorskip("transformers")
    import torch

    sizes = {
        "d_model": 16,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 8,
        "max_source_positions": 500,
    }
    layers = {"encoder_layers": 2, "decoder_layers": 1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    folder = tmp_path_factory.mktemp("whisper")
    torch.manual_seed(0)
    config = transformers.WhisperConfig(**sizes, **layers, **heads, init_std=0.2)
    transformers.WhisperModel(config).save_pretrained(folder)
    return str(folder)
