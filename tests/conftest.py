import gc
import os
import shutil
from pathlib import Path

import pytest

# Several workers on few cores: more threads only fight. Commands that tests start inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Without a GPU the kernels are tested under Triton's interpreter, which is chosen before import.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")


def pytest_addoption(parser):
    text = "run only the CUDA tests, on the pretend device of tests/gpu/pretend.py"
    parser.addoption("--pretend-cuda", action="store_true", help=text)


def pytest_configure(config):
    if config.getoption("pretend_cuda"):
        from tests.gpu.pretend import install

        install()


@pytest.hookimpl(hookwrapper=True)
def pytest_collection():
    """Keep the garbage collector from searching the imports' million objects, now and later."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def mentions_device(path):
    return "device" in path.read_text(encoding="utf-8")


def pytest_ignore_collect(collection_path, config):
    """Spare the pretend run from importing the files that hold no CUDA test."""
    if config.getoption("pretend_cuda") and collection_path.match("test_*.py"):
        return not mentions_device(collection_path) or None
    return None


def pytest_collection_modifyitems(config, items):
    """Without a GPU, leave the CUDA tests to the `--pretend-cuda` run that tests/gpu starts."""
    import torch

    pretending = config.getoption("pretend_cuda")
    if torch.cuda.is_available() and not pretending:
        return
    kept, dropped = [], []
    for item in items:
        cuda = hasattr(item, "callspec") and item.callspec.params.get("device") == "cuda"
        if cuda and (real := item.get_closest_marker("real_gpu")):
            item.add_marker(pytest.mark.skip(f"no GPU, and the pretend one {real.args[0]}"))
            cuda = False
        assert not cuda or mentions_device(item.path), f"{item.nodeid}: must ask for `device`"
        (kept if cuda == pretending else dropped).append(item)
    items[:] = kept
    config.hook.pytest_deselected(items=dropped)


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
