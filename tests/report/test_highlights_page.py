from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from tests.cli.test_highlights import highlights, label, video  # noqa: F401
from tests.review.conftest import wait
from tests.toy import save, scene

PLAYERS = "[...document.querySelectorAll('audio, video')]"
BOXES = "return [...document.querySelectorAll(arguments[0])].map((e) => e.getBoundingClientRect())"


@pytest.fixture(params=["chromium", "firefox"])
def page(request):
    browser = request.getfixturevalue(request.param)

    def opened(path):
        browser.get(Path(path).absolute().as_uri())
        wait(lambda: all(each("readyState || player.error")))
        assert not any(each("error"))
        return browser

    def each(attribute):
        return browser.execute_script(f"return {PLAYERS}.map((player) => player.{attribute})")

    opened.each = each
    yield opened
    assert request.param == "firefox" or browser.get_log("browser") == []


def texts(element, selector):
    return [found.text for found in element.find_elements("css selector", selector)]


def test_the_page_stands_alone_gives_the_figures_and_plays_each_moment(video, page):  # noqa: F811
    assert video("-o", "p.html").status == 0
    Path("a.mp4").unlink()
    browser = page("p.html")
    figures = [cell.text for cell in browser.find_elements("css selector", ".figures b")]
    assert figures == ["3", "9.0", "17.5%", "0:05"]
    assert page.each("duration") == pytest.approx([1.5, 1.5, 2], abs=0.1)
    assert page.each("videoWidth") == [64] * 3
    browser.find_elements("css selector", ".show a[*|href='#moment-3']")[-1].click()
    assert page.each("paused") == [True, True, False]
    browser.find_element("id", "all").click()
    wait(lambda: page.each("ended") == [True] * 3)


def test_play_all_ends_when_another_moment_is_played(highlights, page):  # noqa: F811
    highlights("-o", "p.html")
    browser = page("p.html")
    browser.execute_script(f"{PLAYERS}[0].loop = true")  # or a slow machine would get past it
    browser.find_element("id", "all").click()
    browser.execute_script(f"{PLAYERS}[0].pause(); {PLAYERS}[1].play()")
    browser.execute_script(
        f"{PLAYERS}[1].addEventListener('ended', () => (document.title = 'end'))"
    )
    wait(lambda: browser.title == "end")
    assert page.each("paused") == [True] * 3 and page.each("currentTime")[2] == 0


def test_each_laugh_of_a_moment_has_its_line_and_a_bar_that_plays_it(highlights, page):  # noqa: F811
    lines = ["Here is one.", "That makes two.", "Now for three."]
    rows = [f"{start},{start + 1},{line}\n" for start, line in zip((2, 8, 14), lines, strict=True)]
    Path("w.csv").write_text("start,end,word\n" + "".join(rows))
    highlights("--transcript", "w.csv", "--before", 2, "--after", 5, "-o", "p.html")
    browser = page("p.html")
    assert texts(browser, "#moment-1 blockquote") == lines and texts(browser, ".disc") == ["1"]
    bars = sorted(browser.find_elements("css selector", "a.bar"), key=lambda bar: bar.rect["x"])
    browser.execute_script(f"{PLAYERS}[0].playbackRate = 0.1")
    # The moment runs to the end of the 20 s, and each laugh is played from 2 s before it.
    for bar, line, start in zip(bars, lines, (2, 8, 14), strict=True):
        bar.click()
        assert texts(browser, ".chosen blockquote") == [line] and page.each("paused") == [False]
        assert page.each("duration - player.currentTime") == pytest.approx([20 - start], abs=0.5)


def test_a_phone_shows_the_bars_where_the_laughs_are_and_hides_no_number(highlights, phone):  # noqa: F811
    highlights("--top", 2, "-o", "p.html")
    browser = phone("p.html")
    plot = browser.find_element("class name", "plot").rect
    for selector, times in (
        ("a.bar", [10.5, 4.5]),
        ("div.bar", [16.75]),
        (".time", [0, 5, 10, 15, 20]),
    ):
        boxes = browser.execute_script(BOXES, selector)
        shares = [(box["x"] + box["width"] / 2 - plot["x"]) / plot["width"] for box in boxes]
        assert shares == pytest.approx(np.divide(times, 20), abs=0.01)

    save(Path("a.wav"), scene(200, laughs := [(4, 5, 0.1), (8, 9, 0.1), (12, 13, 0.1)]))
    label("a.txt", laughs)
    highlights("-o", "near.html")
    tops = sorted(disc.rect["y"] for disc in phone("near.html").find_elements("class name", "disc"))
    assert len(tops) == 3 and min(np.diff(tops)) >= 20


def test_a_page_without_laughs_says_so_first(highlights, page):  # noqa: F811
    Path("a.txt").write_text("1\t2\tspeech\n")
    assert highlights("-o", "p.html").status == highlights("-o", "p.png").status == 0
    (text,) = texts(page("p.html"), "body")
    assert text.splitlines()[:2] == ["a.wav", "No laughs were found."]
    assert "Click" not in text and "size" not in text and len(imread("p.png")) < 250


def test_names_and_lines_stay_text(highlights, page):  # noqa: F811
    name, line = "<b>$x^$ & co", "It costs $\\frac$ &amp; more<!-- still."
    Path("w.csv").write_text(f"start,end,word\n8.0,9.5,{line}\n")
    for suffix in ".wav", ".txt":
        Path(f"a{suffix}").rename(name + suffix)
    for output in "p.html", "p.png":
        ran = highlights("--transcript", "w.csv", "-o", output, source=f"{name}.wav")
        assert ran.status == 0
    browser = page("p.html")
    assert browser.find_element("tag name", "h1").text == f"{name}.wav"
    assert browser.find_element("tag name", "blockquote").text == line
    assert page.each("tagName") == ["AUDIO"] * 3


def test_the_pictures_bars_stand_where_the_laughs_are(highlights):  # noqa: F811
    highlights("-o", "p.png")
    orange = np.abs(imread("p.png")[..., :3] - np.array([0xE0, 0x7B, 0]) / 255).max(axis=2) < 0.02
    heights = orange.sum(axis=0)
    bars = np.split(columns := np.flatnonzero(heights), np.flatnonzero(np.diff(columns) > 20) + 1)
    first, second, third = (bar.mean() for bar in bars)
    assert (third - second) / (second - first) == pytest.approx(6.25 / 6, rel=0.02)
    assert np.argsort([heights[bar].max() for bar in bars]).tolist() == [2, 0, 1]
