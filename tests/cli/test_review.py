"""The command, and its page in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from laughtorch.corpora.folder import folder
from tests.io.media import save_wav
from tests.toy import FAINT, scene

LAUGHS = [(2, 3), (6, 7, FAINT), (10, 11), (14, 15)]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in [
        "--headless=new",
        "--no-sandbox",
        "--mute-audio",
        "--window-size=1200,900",
        *offline,
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


class Page:
    def __init__(self, browser, path):
        self.browser, self.run = browser, browser.execute_script
        browser.get(Path(path).absolute().as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def act(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0)

    def press(self, keys):
        self.act().send_keys(keys).perform()

    def drag(self, start, end):
        """Between two times on the waveform, which shows the whole of a 20 s recording."""
        canvas = self.find("#detail")
        first, last = (round((time / 20 - 0.5) * canvas.size["width"]) for time in (start, end))
        moved = self.act().move_to_element_with_offset(canvas, first, 0).click_and_hold()
        moved.move_by_offset(last - first, 0).release().perform()

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def times(self):
        return self.run("return [...document.querySelectorAll('.time')].map(t => t.textContent)")


@pytest.fixture
def review(command, toy_model):
    return lambda *words: command("review", "--model", toy_model, *words)


@pytest.fixture
def open_page(browser, review):
    def made(name, audio, *options):
        ran = review(save_wav(Path(name), audio), *options)
        assert ran.status == 0
        return Page(browser, ran.out.strip())

    yield made
    browser.execute_script("localStorage.clear()")
    assert browser.get_log("browser") == []


def test_corrected_labels_can_be_trained_on(open_page, browser):
    page = open_page("data/talk.wav", scene(20, LAUGHS))
    page.press("arru")
    assert page.find("#tally").text == "3 laughs: 1 accepted, 2 undecided · 1 rejected"
    page.drag(15, 16)
    page.drag(19, 18)
    browser.refresh()
    assert page.find("#tally").text == "4 laughs: 3 accepted, 1 undecided · 1 rejected"
    downloads = {"behavior": "allow", "downloadPath": str(Path("data").absolute())}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    page.find("#export").click()
    page.wait(
        lambda: [path.name for path in sorted(Path("data").iterdir())] == ["talk.csv", "talk.wav"]
    )
    laughs = [s for s in folder("data").train[0].labels if s.label == "laughter"]
    times = [time for s in laughs for time in (s.start, s.end)]
    assert times == pytest.approx([2, 3, 10, 11, 14, 16, 18, 19], abs=0.06)


def test_the_slider_hides_only_undecided_laughs(open_page):
    page = open_page("talk.wav", scene(20, LAUGHS), "--threshold", 0.9)
    slide = "threshold.value = arguments[0]; threshold.dispatchEvent(new Event('input'))"
    assert page.times() == ["0:02.0", "0:10.0", "0:14.0"]
    page.run(slide, 0.5)
    assert page.times() == ["0:02.0", "0:06.0", "0:10.0", "0:14.0"]
    page.find(".row:nth-child(2) .accept").click()
    page.run(slide, 1)
    assert page.times() == ["0:06.0"]


def test_a_laugh_plays_and_the_audio_is_on_time(open_page):
    page = open_page("talk.wav", scene(20, LAUGHS) / 30)
    page.find(".row:nth-child(3) .play").click()
    page.wait(lambda: page.run("return player.paused && player.currentTime > 11"))
    assert page.run("return player.played.start(0)") == pytest.approx(9.9, abs=0.05)
    assert not page.run("return player.ended")
    onset = page.browser.execute_async_script(
        """fetch(player.src).then(r => r.arrayBuffer()).then(b => mixer.decodeAudioData(b))
        .then(b => b.getChannelData(0).findIndex(x => x * data.gain > 0.25) / b.sampleRate)
        .then(arguments[0])"""
    )
    assert onset == pytest.approx(2, abs=0.016)


def test_a_name_stays_text_and_nothing_is_fetched(open_page):
    name = "<img src=x> <!--<script> \"é' {{ 1 }} &amp;.wav"
    page = open_page(name, scene(1))
    assert page.find("h1").text == name
    assert page.find("#empty").is_displayed()
    assert (
        page.run("return document.images.length + performance.getEntriesByType('resource').length")
        == 0
    )
    page.press("ar jkcu+-")


def test_channels_apart(open_page):
    stereo = np.stack([scene(5, [(1, 2)]), scene(5, [(3, 4)], seed=1)])
    rows = open_page("talk.wav", stereo, "--channels", "each").run("return labels.csv()").split()
    assert [row.split(",")[3] for row in rows] == ["channel", "0", "1"]


def test_only_the_rows_in_sight_are_built(open_page):
    page = open_page("talk.wav", scene(200, [(t, t + 0.4) for t in range(1, 200)]))
    assert page.find("#tally").text.startswith("199 laughs")
    assert len(page.times()) < 40
    page.run("list.scrollTop = 1e6")
    page.wait(lambda: page.times()[-1] == "3:19.0")


@pytest.mark.parametrize("seconds", [0, 0.01])
def test_next_to_no_audio_makes_a_page(review, seconds):
    assert review(save_wav(Path("a.wav"), np.zeros(round(seconds * 16_000)))).status == 0
    assert Path("a.review.html").stat().st_size


def test_nothing_is_replaced_unasked_and_damage_is_shown(review):
    path = save_wav(Path("a.wav"), scene(4))
    Path("a.review.html").write_text("mine")
    assert "--overwrite" in review(path).err
    assert "itself" in review(path, "-o", path, "--overwrite").err
    assert Path("a.review.html").read_text() == "mine"
    path.write_bytes(path.read_bytes()[:64_044])
    assert review(path, "--overwrite").status == 1
    assert "ends early, after 2.0 s" in Path("a.review.html").read_text("utf-8")
