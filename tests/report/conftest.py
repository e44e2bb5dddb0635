import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import command  # noqa: F401
from tests.review.conftest import chromium  # noqa: F401


@pytest.fixture(scope="module")
def firefox():
    """Without the system's decoders, which a Linux machine may lack."""
    webdriver = pytest.importorskip("selenium.webdriver")
    options, driver = webdriver.FirefoxOptions(), shutil.which("geckodriver")
    if not (driver and (binary := shutil.which("firefox-esr") or shutil.which("firefox"))):
        pytest.skip("firefox and geckodriver are not installed")
    options.binary_location = binary
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("media.cubeb.force_null_context", True)
    options.set_preference("media.ffmpeg.enabled", False)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as session:
        yield session


@pytest.fixture
def phone(chromium):  # noqa: F811
    """Opens a page 390 px wide, and checks that it is all in view, with no text under 12 px."""
    screen = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def opened(path):
        chromium.get(Path(path).absolute().as_uri())
        faults = """return [...document.body.querySelectorAll("*")].filter((each) =>
            each.getBoundingClientRect().right > 390 ||
            parseFloat(getComputedStyle(each).fontSize) < 12).map((each) => each.outerHTML)"""
        assert chromium.execute_script(faults) == []
        return chromium

    yield opened
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
