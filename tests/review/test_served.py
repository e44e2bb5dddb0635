"""The served page in real browsers."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from laughtorch.corpora.folder import folder
from laughtorch.placement import Placement
from laughtorch.review.takes import Take
from tests.io.media import save_wav
from tests.review.conftest import LAUGHS, Page, rows, save_video, wait
from tests.toy import scene, spans

webdriver = pytest.importorskip("selenium.webdriver")
# How bright the picture is, which `save_video` makes 10 times the second.
SHOWN_SECOND = """video.readyState > 1 && !video.seeking && (() => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.drawImage(video, 0, 0, 4, 4);
  return Math.round(pen.getImageData(1, 1, 1, 1).data[1] / 10);
})()"""


def test_a_folder_is_reviewed_least_sure_first_and_trained_on(serve, browser):
    save_wav(Path("in/a.wav"), scene(20, [(2, 3), (6, 7, 0.06)]))
    save_wav(Path("in/b/b.wav"), scene(20, [(4, 5, 0.045), (8, 9)]))
    save_wav(Path("in/c.wav"), scene(20, [(12, 13, 0.1)]))
    save_wav(Path("in/d.wav"), scene(20, [(1, 2)]))
    page = Page(browser, serve("in").url)
    assert list(Path("in").rglob("*.csv")) == []
    page.run("order.value = 'everywhere'; order.dispatchEvent(new Event('change'))")
    for name, key in [("b/b.wav", "r"), ("a.wav", "a"), ("c.wav", "a")]:
        assert page.text("h1") == name
        page.press(key)
    page.find("#recordings button:nth-child(3)").click()
    page.press("d")
    page.reopen()
    assert page.text("h1") == "d.wav"
    assert page.text("#overall") == "3 of 6 laughs decided"
    assert page.text("#recordings button:nth-child(3) .note") == "1 of 1 laugh · all checked"
    wait(Path("in/d.reviewed.csv").exists)
    a, b, c, d = folder("in", test_share=0).train
    assert [[s.label for s in r.labels] for r in (a, b, d)] == [["laughter"], ["other"], []]
    assert spans(a.labels + b.labels) == pytest.approx([6, 7, 4, 5], abs=0.06)
    assert (c.unscored, d.unscored) == ([], [(0, 20)])


def test_each_microphone_has_a_lane_and_its_own_labels(serve, browser):
    save_wav(Path("in/ann.wav"), scene(20, [(2, 3)]))
    pair = [scene(20, [(6, 7)], seed=1), scene(20, [(10, 11)], seed=2)]
    save_wav(Path("in/pair.wav"), np.stack(pair))
    page = Page(browser, serve("in", "--meeting").url)
    names = page.run("return listed.map((laugh) => laugh.lane.name)")
    assert names == ["ann", "pair, channel 0", "pair, channel 1"]
    page.press("ar")
    page.until("player.src.endsWith('sound/0/1/1') && player.currentTime > 10")
    page.drag(15, 16, height=0.45)
    page.saved()
    found = [
        [(round(s.start), s.label) for s in r.labels] for r in folder("in", test_share=0).train
    ]
    assert found == [[(2, "laughter")], [(6, "other"), (15, "laughter")], []]


def test_lanes_line_up_and_files_keep_their_own_times(serve, browser, monkeypatch):
    propose, placed = Take.propose, {"ann": Placement.at(0.0), "ben": Placement.at(-5.0)}
    monkeypatch.setattr(
        Take,
        "propose",
        lambda t, found: propose(t, replace(found, placement=placed[t.path.stem])),
    )
    save_wav(Path("in/ann.wav"), scene(10, [(2, 3)]))
    save_wav(Path("in/ben.wav"), scene(12, [(4, 5)], seed=1))
    page = Page(browser, serve("in", "--meeting").url)
    assert page.laughs() == ["4", "7"]
    page.press("r")
    page.until("!player.paused && player.currentTime > 2 && playhead() > 7")
    assert page.run("return player.currentTime") < 4
    page.drag(8, 9, height=0.2)
    page.drag(1, 3, height=0.2)  # before her recorder began
    assert page.laughs() == ["4 rejected", "7 accepted"]
    page.drag(3, 6, height=0.2)
    page.press("d")
    page.saved()
    assert rows("in/ann.reviewed.csv") == [(0, 1), (2, 4)]
    assert rows("in/ben.reviewed.csv") == [(4, 5)]


def test_tabs_and_servers_do_not_overwrite_each_other(serve, browser):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    page, other = Page(browser, serve("in").url), serve("in")
    assert other.put([[0, 17, "unsure", 0], [17, 18, "laughter", 0]]).status == 200
    page.press("a")
    page.saved()
    assert rows("in/a.reviewed.csv", "laughter") == [(2, 3), (17, 18)]
    page.press("u")
    page.saved()
    assert rows("in/a.reviewed.csv") == [(0, 17), (17, 18)]


def test_a_file_edited_meanwhile_is_left_alone_and_takes_no_decisions(serve, browser):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    page = Page(browser, serve("in").url)
    (path := Path("in/a.reviewed.csv")).write_text("mine")
    page.press("a")
    page.until("saving.textContent === 'Decisions cannot be saved'")
    page.press("r")
    page.saved()
    assert "was left alone" in page.text("#problems")
    assert (page.laughs(), path.read_text()) == (["2", "6", "10", "14"], "mine")
    path.unlink()
    page.until("!group.takes[0].obstacle")
    page.drag(10.5)
    page.press("a")
    page.saved()
    assert rows(path) == [(0, 10), (10, 11), (11, 20)]


def test_a_killed_server_has_what_was_saved_and_the_page_takes_no_more(serve, browser, toy_model):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    line = [
        sys.executable,
        "-m",
        "laughtorch",
        "review",
        "in",
        "--no-browser",
        "--model",
        toy_model,
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:  # laughs can be added while torch is still loading
            page = Page(browser, process.stdout.readline().strip(), "lane?.waveform")
            page.drag(17, 18)
            page.saved()
        finally:
            process.kill()
    assert rows("in/a.reviewed.csv", "laughter") == [(17, 18)]
    page.drag(4, 5)
    page.until("problems.textContent.includes('The server is gone')")
    page.press("u")
    page.saved()
    assert page.text("#saving") == "Decisions cannot be saved"
    assert [laugh for laugh in page.laughs() if " " in laugh] == ["17 accepted"]
    Page(browser, serve("in", "--pad", 0.3).url).saved()
    assert rows("in/a.reviewed.csv", "laughter") == [(17, 18)]


def watch(page):
    """Go through a video that browsers play, and one that the server has to convert."""
    for converted in (False, True):
        page.until(f"{SHOWN_SECOND} === 2")
        assert page.run("return Boolean(picture.take.converted)") == converted
        page.press("r")
        page.until(f"player.paused && playhead() > 9.5 && {SHOWN_SECOND} === 9")
        page.press("a]")


@pytest.fixture
def videos(serve):
    for name, codecs in [("a.webm", ("libvpx", "libopus")), ("b.mpg", ("mpeg2video", "mp2"))]:
        save_video(Path("in", name), scene(12, [(2.2, 2.5), (9.2, 9.5)], rate=48_000), *codecs)
    return serve("in")


def test_the_picture_follows_the_sound(videos, browser):
    page = Page(browser, videos.url)
    watch(page)


def test_firefox_reviews_and_is_killed(videos, command, toy_model):
    binary, driver = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver"),
    )
    if not (binary and driver):
        pytest.skip("firefox and geckodriver are not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("--headless")
    # It looks up no names, and so reaches nothing but the server. A test machine has no speaker.
    for name, value in {
        "network.dns.disabled": True,
        "media.cubeb.force_null_context": True,
        "browser.download.folderList": 2,
        "browser.download.dir": str(Path.cwd()),
    }.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        made = command("review", save_wav(Path("c.wav"), scene(20, LAUGHS)), "--model", toy_model)
        page = Page(firefox, made.out.split()[-1])
        page.act().double_click(page.find(".reject")).perform()
        page.drag(15, 16)
        page.reopen()
        page.press("s")
        wait(lambda: Path("c.csv").exists() and rows("c.csv", "laughter") == [(14, 16)])
        assert rows("c.csv", "rejected") == [(2, 3)]
        watch(page := Page(firefox, videos.url))
        page.saved()
        os.kill(firefox.capabilities["moz:processID"], signal.SIGKILL)
    for name in ("in/a.reviewed.csv", "in/b.reviewed.csv"):
        assert [len(rows(name, label)) for label in ("laughter", "rejected")] == [1, 1]
