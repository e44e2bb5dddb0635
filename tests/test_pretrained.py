"""The shipped networks. `benchmarks/shipped.py` holds them to their documented accuracy."""

import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

from laughtorch.detector.serialization import to_config
from laughtorch.formats.model_file import PRETRAINED, SHIPPED, read_model
from laughtorch.training.entry import CONF


@pytest.mark.parametrize(("name", "made_by"), [("tcn", "tcn_full"), ("whisper", "whisper")])
def test_a_shipped_network_is_small_and_is_what_its_recipe_builds(name, made_by):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        recipe = compose("config", [f"model={made_by}"]).model.detector
    assert to_config(instantiate(recipe, _convert_="all")) == read_model(name, "laughter")[0]
    assert (PRETRAINED / f"{name}.safetensors").stat().st_size <= 3_000_000


def test_every_model_in_the_package_is_known_by_name():
    files = sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
    assert sorted(name for names in SHIPPED.values() for name in names) == files
