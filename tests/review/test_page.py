"""The single-file page in headless Chromium. The served page runs the same scripts."""

from pathlib import Path

import numpy as np
import pytest

from laughtorch.corpora.folder import folder
from tests.io.media import save_wav
from tests.review.conftest import LAUGHS, REAL, Page, rows, touch
from tests.toy import scene, spans

Keys = pytest.importorskip("selenium.webdriver").Keys


def test_only_what_was_reviewed_is_trained_on(open_page):
    page = open_page(name="data/talk.wav")
    page.press("arru")
    page.drag(15, 16)
    page.drag(19, 18)
    page.reopen()
    assert page.text("#tally") == "4 laughs: 3 accepted, 1 undecided · 1 rejected"
    promise = "talk.csv: 3 laughs, 1 rejected; undecided laughs and unchecked time as unsure"
    assert page.text("#saving") == f"Save writes {promise}"
    page.download("data/talk.csv")
    assert page.text("#saving") == f"✓ Saved {promise}"
    labels = folder("data").train[0].labels
    assert [s.label for s in labels] == ["laughter", "other", "laughter", "laughter"]
    assert spans(labels) == pytest.approx([2, 3, 6, 7, 14, 16, 18, 19], abs=0.06)
    page.press("d")
    assert rows(page.download("checked/talk.csv"), "unsure") == [(10, 11)]
    page.find("#accept-rest").click()
    assert page.text("#progress") == "That was the last laugh. All of the time is checked."


@pytest.mark.parametrize("shaping", [[], ["--pad", 0.2, "--min-gap", 0.5, "--min-duration", 0.3]])
def test_the_slider_gives_the_laughs_of_detect(browser, command, shaping):
    page = Page(browser, command("review", REAL, *shaping).out.strip())
    for threshold in (0.9, 0.1, 0.02):
        page.slide(threshold)
        expected = command("detect", REAL, "--threshold", threshold, *shaping).rows
        assert page.spans() == pytest.approx(spans(expected), abs=0.0011)
    assert page.run("return lane.contents.segments.length") > len(expected) > 0


def test_the_edges_of_a_rejected_laugh_stay_out_but_its_neighbour_is_listed(open_page):
    scores = [(1, 2, 0.2), (2, 3, 0.9), (3, 4, 0.3), (4, 5, 0.15), (5, 6, 0.8)]
    lines = "".join(f"{start},{end},laughter,{score}\n" for start, end, score in scores)
    Path("found.csv").write_text(f"start,end,label,score\n{lines}")
    page = open_page("--labels", "found.csv", "-o", "page.html")
    page.press("r")
    page.slide(0.1)
    assert (page.laughs(), page.spans()) == (["2 rejected", "5"], [2, 3, 5, 6])


def test_a_drawn_laugh_is_deleted_and_those_under_it_stay(open_page):
    page = open_page()
    for reopened in (False, True):
        page.drag(5, 12)
        assert page.laughs() == ["2", "5 accepted", "14"]
        if reopened:
            page.reopen()
            page.drag(8)
        page.press("r")
        page.reopen()
        assert page.laughs() == ["2", "6", "10", "14"]


def test_every_reload_finds_the_stored_decisions(open_page):
    """Whether Chromium hands a page its storage is a race, so one reload proves little."""
    page = open_page()
    page.press("a")
    for _ in range(30):
        page.reopen()
        assert page.laughs() == ["2 accepted", "6", "10", "14"]


def test_two_tabs_keep_each_others_decisions(open_page, browser):
    page, first = open_page(), browser.current_window_handle
    address = browser.current_url
    browser.switch_to.new_window()
    Page(browser, address)
    second = browser.current_window_handle
    browser.switch_to.window(first)
    page.press("ar")
    browser.switch_to.window(second)
    page.slide(0.6)
    page.drag(18, 19)
    browser.close()
    browser.switch_to.window(first)
    page.until("listed.length === 5")
    page.reopen()
    assert page.laughs() == ["2 accepted", "6 rejected", "10", "14", "18 accepted"]


def test_a_key_decides_on_the_laugh_that_was_heard(open_page):
    page = open_page("--threshold", 0.9)
    page.drag(14.5, canvas="overview")
    page.press("r")
    assert page.laughs() == ["2", "10", "14 rejected"]
    page.drag(17, canvas="overview")
    page.press("r")
    assert page.text("#toast") == "Choose a laugh first."
    page.run("pause()")
    page.drag(9.7)
    page.press(" ")
    page.until("current")
    page.slide(0.5)
    page.press("r")
    assert page.laughs() == ["2", "6", "10 rejected", "14 rejected"]
    page.drag(6.5)
    page.slide(0.9)
    assert page.laughs() == ["2", "10 rejected", "14 rejected"]
    page.press("a")
    assert page.text("#toast") == "Choose a laugh first."
    page.slide(0.5)
    page.press("a")
    assert page.laughs() == ["2", "6 accepted", "10 rejected", "14 rejected"]


def test_a_rejected_laugh_stays_out_of_a_page_made_with_other_options(open_page):
    audio = scene(20, [(2, 3), (4, 5), (6, 7)])
    open_page(audio=audio).press("jr")
    page = open_page("--pad", 0.5, "--min-gap", 3.5, "--overwrite", audio=audio)
    page.find("#accept-rest").click()
    assert rows(page.download("talk.csv"), "laughter") == [(1.5, 4), (5, 7.5)]
    assert rows("talk.csv", "rejected") == [(4, 5)]


def test_on_a_phone_rows_can_be_pressed_and_fingers_pan_zoom_and_move_edges(open_page, phone):
    page = open_page()
    assert page.run(
        """return document.documentElement.scrollWidth <= 390 &&
        [...document.querySelectorAll(".accept, .reject")].filter((button) => {
          const { x, y, width, height } = button.getBoundingClientRect();
          return document.elementFromPoint(x + width / 2, y + height / 2) === button;
        }).length"""
    ) == 2 * len(LAUGHS)
    touch(page, (8.5, 4.5))
    assert page.run("return [view.start, view.span]") == pytest.approx([4, 10], abs=0.1)
    touch(page, (8, 7), (9, 10))
    assert page.run("return view.span") == pytest.approx(10 / 3, abs=0.3)
    assert page.laughs() == ["2", "6", "10", "14"]
    page.run("view.wanted = 10; view.moveTo(0)")
    touch(page, (3.3, 4.5))  # 11 pixels from the edge
    assert page.laughs() == ["2 accepted", "6", "10", "14"]
    assert page.spans()[:2] == pytest.approx([2, 4.5], abs=0.06)


def test_a_button_advances_and_a_double_click_is_one_decision(open_page):
    page = open_page(audio=scene(60, [(t, t + 0.6) for t in range(1, 60, 2)]))
    # The list scrolls between these two clicks, which puts the next row under the pointer.
    last = page.run("return Math.floor(list.clientHeight / ROW_HEIGHT)")
    page.act().double_click(page.find(f".row:nth-child({last}) .reject")).perform()
    assert [laugh for laugh in page.laughs() if " " in laugh] == [f"{2 * last - 1} rejected"]
    assert page.text(".current .time") == f"0:{2 * last + 1:02}.0"


def test_everything_can_be_done_by_keyboard(open_page):
    page = open_page()
    controls = "button, input, select"
    page.run(
        f"""window.unreached = new Set([...document.querySelectorAll("#work :is({controls})")]
          .filter((c) => c.offsetParent && !c.disabled && !c.closest(".row:not(.current)")));
        document.addEventListener("focusin", (event) => unreached.delete(event.target))"""
    )
    page.press(Keys.TAB * (page.run("return unreached.size") + 1))
    assert page.run("return unreached.size") == 0
    page.find("#autoplay").send_keys(" ")
    page.find("#threshold").send_keys(Keys.END)
    assert page.laughs() == []
    page.press(Keys.LEFT * 50)
    page.find(".current .accept").send_keys(" ", Keys.ENTER)
    assert page.laughs() == ["2 accepted", "6 accepted", "10", "14"]
    page.run("document.activeElement.blur()")
    page.press(Keys.UP, Keys.DELETE, Keys.LEFT * 5, "i", Keys.LEFT * 15, "m", Keys.RIGHT * 5, "o")
    assert page.spans()[:6] == pytest.approx([2, 3, 4, 4.5, 5.5, 7], abs=0.06)
    page.press(Keys.DELETE, "uuuu")
    assert page.laughs() == ["2 accepted", "6", "10", "14"]
    assert page.run("return group.percentChecked") == 5


def test_bars_cross_the_threshold_line_just_where_laughs_are_listed(open_page):
    page = open_page()
    for threshold, expected in [(0.95, [2, 10, 14]), (0.3, [2, 6, 10, 14])]:
        page.slide(threshold)
        page.until("!framePending")
        crossing = page.run(
            """const band = detail.height - AXIS_HEIGHT, pen = detail.getContext("2d");
            const y = band - settings.threshold * (0.3 * band - 2);
            return [...Array(20).keys()].slice(1).filter((second) => {
              const x = (second + 0.8) / 20 * detail.width;
              const [red, , blue] = pen.getImageData(x, y + 2, 1, 1).data;
              return blue > red + 60;
            })"""
        )
        assert crossing == list(map(int, page.laughs())) == expected


def test_a_laugh_plays_and_the_audio_is_on_time(open_page):
    page = open_page(audio=scene(20, LAUGHS) / 30)
    page.run("player.onplaying = () => (window.began ??= player.currentTime)")
    page.find(".row:nth-child(3) .replay").click()
    page.until("player.paused && player.currentTime > 11")
    assert 9.85 < page.run("return began") < 11
    assert not page.run("return player.ended")
    onset = page.browser.execute_async_script(
        """fetch(player.src).then(r => r.arrayBuffer()).then(b => playing.mixer.decodeAudioData(b))
        .then(b => b.getChannelData(0).findIndex(x => x * lane.waveform.gain > 0.25) / b.sampleRate)
        .then(arguments[0])"""
    )
    assert onset == pytest.approx(2, abs=0.016)


def test_a_name_stays_text_and_nothing_is_fetched(open_page):
    name = "<img src=x> <!--<script> \"é' {{ 1 }} &amp;.wav"
    page = open_page(name=name, audio=scene(1))
    assert page.find("h1").text == name
    assert page.find("#empty").is_displayed()
    page.press("ar jkcu+-iol[]nd")
    fetched = "return document.images.length + performance.getEntriesByType('resource').length"
    assert page.run(fetched) == 0


def test_only_the_rows_in_sight_are_built(open_page):
    page = open_page(audio=scene(200, [(t, t + 0.4) for t in range(1, 200)]))
    assert page.text("#tally").startswith("199 laughs")
    assert page.run("return rows.children.length") < 40
    page.run("list.scrollTop = 1e6")
    page.until("rows.lastChild.textContent.includes('3:19.0')")


@pytest.mark.parametrize("seconds", [0, 0.01])
def test_next_to_no_audio_makes_a_page(review, seconds):
    assert review(save_wav(Path("a.wav"), np.zeros(round(seconds * 16_000)))).status == 0
    assert Path("a.review.html").stat().st_size


def test_nothing_is_replaced_unasked_and_damage_is_shown(review):
    path = save_wav(Path("a.wav"), scene(4))
    Path("a.review.html").write_text("mine")
    assert "--overwrite" in review(path).err
    assert "itself" in review(path, "-o", path, "--overwrite").err
    assert "one recording" in review(path, save_wav(Path("b.wav"), scene(1)), "-o", "x.html").err
    assert Path("a.review.html").read_text() == "mine"
    path.write_bytes(path.read_bytes()[:64_044])
    assert review(path, "--overwrite").status == 1
    assert "ends early, after 2.0 s" in Path("a.review.html").read_text("utf-8")
