import os

import pytest

from laughtorch.kernels import choice


@pytest.fixture
def with_kernels(device, monkeypatch):
    """Runs a function with the kernels on `device`: compiled on a GPU, interpreted on a CPU.

    Outside it, the torch modules run.
    """
    pytest.importorskip("triton")
    interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    if interpreted != (device.type == "cpu"):
        pytest.skip("the kernels are interpreted or compiled, not both in one process")
    assert interpreted or choice._runs_on(device)
    monkeypatch.setattr(choice, "_runs_on", lambda _: False)

    def run(function, *arguments):
        asked = []
        with monkeypatch.context() as patch:
            patch.setattr(choice, "_runs_on", lambda device: asked.append(device) or True)
            result = function(*arguments)
        assert asked, "no kernel was chosen"
        return result

    return run
