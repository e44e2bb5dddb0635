"""The list, the picture and the saved file are three views of one timeline of decisions."""

import csv
import json
import random
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from laughtorch.io.media import Media
from laughtorch.review.media import Outline
from tests.io.media import save_wav
from tests.review.conftest import LAUGHS, REAL, Page, rows, touch
from tests.toy import scene, spans

Keys = pytest.importorskip("selenium.webdriver").Keys
EXAMPLE = Path(__file__).parents[2] / "examples/meeting/ann.opus"
FILE = Path("in/a.reviewed.csv")
UNDECIDED = ["2", "6", "10", "14"]
# The colour of each pixel along the top of the waveform, by which of red and green it has more of.
PICTURE = """drawDetail(-1);
const pixels = detail.getContext("2d").getImageData(0, 1, detail.width, 1).data;
return arguments[0].map((time) => {
  const [r, g, b] = pixels.slice(4 * Math.floor((time / view.span) * detail.width));
  if (r > b + 8) return g > b + 11 ? "undecided" : "rejected";
  return g > r + 8 ? (r < 222 ? "laughter" : "checked") : "unsure";
})"""


@pytest.fixture
def talk(serve):
    return save_wav(Path("in/a.wav"), scene(20, LAUGHS))


@pytest.fixture
def page(talk, serve, browser):
    return Page(browser, serve("in").url)


def table(path=FILE):
    """Read a label file's rows; a missing file says that nothing was reviewed."""
    if not path.exists():
        return [(0.0, 20.0, "unsure")]
    return [(float(a), float(b), c) for a, b, c in list(csv.reader(path.open()))[1:]]


def pairs(edges):
    return list(zip(edges[::2], edges[1::2], strict=True))


def marks():
    return [row for row in table() if row[2] != "unsure"]


def assert_views_agree(page):
    """Compare the list and the picture of a 20 s recording with its file."""
    page.saved()
    saved = table()
    assert all(a[1] <= b[0] for a, b in pairwise(saved))
    labels = {"accepted": "laughter", "rejected": "rejected", "": "undecided"}
    shown = page.run("return listed.map((laugh) => [laugh.start, laugh.end, laugh.verdict])")
    listed = [(start, end, labels[verdict]) for start, end, verdict in shown]
    assert [row for row in listed if row[2] != "undecided"] == marks()
    for start, end, _ in (row for row in listed if row[2] == "undecided"):
        assert any(a <= start and end <= b and label == "unsure" for a, b, label in saved)
    edges = [edge for row in listed + saved for edge in row[:2]]
    times = [n + 0.5 for n in range(20) if all(abs(n + 0.5 - edge) > 0.1 for edge in edges)]
    expected = [next((c for a, b, c in listed + saved if a < t < b), "checked") for t in times]
    assert page.run(PICTURE, times) == expected
    assert page.text("#saving").startswith("✓ Saved") == FILE.exists()


def act_at_random(page, chance):
    """Do one thing that a reviewer might, and return the time of the laugh that it may change."""
    kind = chance.choice(["keys"] * 5 + ["choose", "draw", "draw", "edge", "edge", "slide"])
    laughs = page.spans()
    if kind == "keys":
        key = chance.choice([*"aaarrrjkmiod", "N", Keys.DELETE, Keys.RIGHT * 7])
        page.run("current || select(listed[0], false)")
        chosen = page.run("pause(); return current && [current.start, current.end]")
        page.press(key)
        return chosen
    if kind == "slide":
        page.slide(chance.choice([0.02, 0.5, 0.95]))
    elif kind == "choose":
        page.drag(chance.uniform(0.2, 19.6), slip=chance.randrange(6))
    else:
        start = chance.choice(laughs) if kind == "edge" and laughs else chance.uniform(0, 20)
        page.drag(*np.clip([start, start + chance.uniform(-4, 4)], 0.05, 19.9).tolist())
        return start - 0.2, start + 0.2
    return None


@pytest.mark.parametrize("seed", [0])
def test_random_decisions_reloads_and_restarts_keep_the_page_equal_to_the_file(
    talk, serve, browser, seed
):
    chance, served, first = random.Random(seed), serve("in"), browser.current_window_handle
    port, seen = served.server.server_address[1], set()
    page = Page(browser, served.url)
    for step in range(1, 46):
        before = table()
        if step % 15 == 0:
            old = browser.current_window_handle
            served.stop()
            page.drag(17, 18)
            page.press("arujd")
            served = serve("in", *["--port", port] * (step != 30))
            browser.switch_to.new_window()
            Page(browser, served.url)
            new = browser.current_window_handle
            browser.switch_to.window(old)
            page.press("uakr")
            page.saved()
            assert "The server is gone" in page.text("#problems")
            browser.switch_to.window(new)
            assert table() == before
        elif step % 7 == 0:
            page.reopen()
            assert table() == before
        else:
            decided, chosen = marks(), act_at_random(page, chance)
            page.saved()
            changed = set(decided) - set(marks())
            assert len(changed) <= 1 and len(set(marks()) - set(decided)) <= 1
            assert all(chosen and a < chosen[1] and chosen[0] < b for a, b, _ in changed)
            if table() != before and chance.random() < 0.25:
                assert_views_agree(page)
                page.press("u")
                page.saved()
                assert table() == before
        assert_views_agree(page)
        seen.add(tuple(table()))
    assert len(seen) > 5
    for window in set(browser.window_handles) - {first}:
        browser.switch_to.window(window)
        browser.close()
    browser.switch_to.window(first)


def test_a_tab_that_is_behind_changes_only_what_it_has_seen(page):
    page.press("a")
    page.saved()
    page.run("poll = () => {}; clearTimeout(link.timer)")
    theirs = "start,end,label\n0.000,2.000,unsure\n2.000,2.500,rejected\n6.000,6.500,laughter\n"
    FILE.write_text(theirs)
    page.press("r")
    page.saved()
    assert "was not saved" in page.text("#problems")
    page.press("uu")
    assert_views_agree(page)
    assert FILE.read_text() == theirs


def test_decisions_are_taken_again_once_the_server_is_back_in_reach(page, browser):
    browser.set_network_conditions(offline=True, latency=0, throughput=0)
    try:
        page.press("a")
        page.until("problems.textContent.includes('The server is gone')")
        page.press("r")
    finally:
        browser.delete_network_conditions()
    page.until("!link.trouble")
    assert (page.laughs(), FILE.exists()) == (UNDECIDED, False)
    page.drag(10.5)
    page.press("r")
    assert_views_agree(page)
    assert (rows(FILE), page.text("#problems")) == ([(0, 10), (10, 11), (11, 20)], "")


def test_a_slip_of_the_mouse_and_add_leave_a_laugh_as_it_is(open_page):
    page = open_page()
    before = page.spans()
    page.find("#autoplay").click()
    for at, slip in [(6.5, 3), (10, 3), (11, -6), (17, 5), (14.3, 20)]:
        page.drag(at, slip=slip)
    assert page.text(".current .time") == "0:14.0"
    page.until("player.paused && playhead() > 15")
    page.find("#add").click()
    page.press("k")
    page.find("#add").click()
    assert (page.laughs(), page.spans()) == (UNDECIDED, before)
    page.drag(5.5)
    page.press("m")
    assert page.spans()[2:6] == pytest.approx([5.5, 6, 6, 7], abs=0.04)


def test_a_swipe_from_the_edge_of_a_laugh_that_is_not_chosen_scrolls(open_page, phone):
    page = open_page()
    touch(page, (7.1, 4.1))
    assert page.laughs() == UNDECIDED
    assert page.run("return view.start") == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("reload", [False, True])
def test_checked_time_lists_no_laughs(page, reload):
    page.slide(0.95)
    page.press("d")
    page.reopen() if reload else page.slide(0.02)
    assert page.laughs() == ["2", "10", "14"]
    assert_views_agree(page)
    assert rows(FILE) == [(2, 3), (10, 11), (14, 15)]
    page.press("N")
    assert page.laughs() == UNDECIDED


def test_taking_back_a_trimmed_laugh_makes_all_of_it_unsure(page):
    before = page.spans()
    page.drag(3, 2.4)
    page.saved()
    assert rows(FILE) == [(0, 2), (2, 2.4), (3, 20)]
    page.press(Keys.DELETE)
    page.saved()
    assert (page.spans(), table()) == (before, [(0, 20, "unsure")])


@pytest.mark.parametrize(("key", "unsure"), [("d", []), ("n", [(30, 70)])])
def test_a_second_press_does_not_check_what_was_never_seen(serve, browser, key, unsure):
    for name in "ab":
        save_wav(Path(f"in/{name}.wav"), scene(70))
    page = Page(browser, (served := serve("in")).url)
    page.press(key * 2)
    page.saved()
    assert (rows(FILE), served.takes()[1]["saved"]["rows"]) == (unsure, [[0, 70, "unsure", 0]])
    time.sleep(1)
    page.press(key)
    page.saved()
    assert rows("in/b.reviewed.csv" if key == "d" else FILE) == [(60, 70)] * (key == "n")


@pytest.mark.parametrize("shaping", [[], ["--pad", 0.2, "--min-gap", 0.5]])
def test_the_edges_of_decided_stereo_laughs_are_not_new_laughs(browser, command, shaping):
    left = np.concatenate(list(Media(EXAMPLE).blocks()), axis=1)[0]
    right = np.roll(left, 1200) + np.random.default_rng(0).normal(0, left.std() / 4, len(left))
    path = save_wav(Path("two.wav"), np.stack([left, right]))
    page = Page(browser, command("review", path, *shaping).out.strip())
    page.find("#accept-rest").click()
    accepted = pairs(page.spans())
    assert accepted
    for threshold in (0.2, 0.02):
        page.slide(threshold)
        found = command("detect", path, "--threshold", threshold, *shaping).rows
        times = pairs(spans(found))
        new = [(s, e) for s, e in times if not any(s < b and a < e for a, b in accepted)]
        assert len(page.laughs()) == len(accepted) + len(new)


def test_what_is_trimmed_off_a_joined_laugh_stays_out(open_page):
    page = open_page("--min-gap", 2, audio=scene(20, [(2, 3), (4, 5), (10, 11)]))
    page.drag(5, 3)
    assert page.laughs() == ["2 accepted", "10"]
    page.find("#accept-rest").click()
    assert rows(page.download("talk.csv"), "laughter") == [(2, 3), (10, 11)]


def test_the_rest_of_a_laugh_that_earlier_labels_cover_in_part_is_offered(open_page):
    Path("hers.csv").write_text("start,end\n2,3\n10.1,10.9\n")
    page = open_page("--labels", "hers.csv", "-o", "a.html", audio=scene(20, [(2, 6), (10, 11)]))
    assert page.laughs() == ["2 accepted", "3", "10 accepted"]
    assert page.spans()[2:4] == pytest.approx([3, 6], abs=0.04)


def test_a_page_with_other_labels_starts_from_them_and_offers_the_old_decisions(open_page):
    open_page().press("rr")
    Path("hers.csv").write_text("start,end\n2,3\n")
    page = open_page("--labels", "hers.csv", "-o", "hers.html")
    assert page.laughs() == ["2 accepted", "6", "10", "14"]
    page.find("#use-others").click()
    page.reopen()
    assert page.laughs() == ["2 rejected", "6 rejected", "10", "14"]
    assert not page.find("#others").is_displayed()
    page.find("#restart").click()
    assert page.laughs() == ["2 accepted", "6", "10", "14"]
    page.press("u")
    assert page.laughs() == ["2 rejected", "6 rejected", "10", "14"]


def test_decisions_outlive_a_rename_and_a_page_with_other_channels_offers_them(open_page):
    audio = np.stack([scene(20, LAUGHS), scene(20, seed=1)])
    open_page(audio=audio).press("r")
    assert open_page(name="new.wav", audio=audio).laughs() == ["2 rejected", *UNDECIDED[1:]]
    assert open_page(name="other.wav", audio=audio[:, ::-1]).laughs() == ["5", "9", "13", "17"]
    page = open_page("--channels", "each", "--overwrite", audio=audio)
    assert page.laughs() == UNDECIDED and not page.find("#use-others").is_displayed()
    assert rows(page.download("earlier talk.csv", "#save-others"), "rejected") == [(2, 3)]
    page.find("#forget-others").click()
    page.reopen()
    assert not page.find("#others").is_displayed()


@pytest.mark.parametrize("labels", [False, True])
def test_the_journal_of_an_earlier_version_is_taken_over(browser, review, labels, monkeypatch):
    def as_then(outline, to_json=Outline.to_json):
        """The journal's key holds every digit of the gain, as the numpy of that day gave it."""
        assert (drawn := to_json(outline))["gain"] == pytest.approx(6.944883, rel=1e-5)
        return drawn | {"gain": 6.9448831250867995}

    monkeypatch.setattr(Outline, "to_json", as_then)
    stored = json.loads(Path(__file__).with_name("journal.json").read_text())
    Path("hers.csv").write_text("start,end\n0.1,0.3\n")
    made = review(REAL, "-o", "a.html", *["--labels", "hers.csv"] * labels)
    page = Page(browser, made.out.strip())
    page.run("Object.assign(localStorage, arguments[0])", stored["storage"])
    page.reopen()
    if labels:
        assert [laugh for laugh in page.laughs() if " " in laugh] == ["0 accepted"]
        earlier = page.download("earlier meeting.csv", "#save-others")
        assert rows(earlier, "laughter") == [(0.1, 0.3), (0.5, 1), (2, 3.4)]
    else:
        assert page.download(Path("meeting.csv")).read_text() == stored["download"]
        page.find("#restart").click()
        page.reopen()
        assert page.text("#tally").count(" 0 accepted") == 1


def test_r_deletes_an_added_laugh_and_rejects_the_models_whatever_came_between(serve, browser):
    save_wav(Path("in/a.wav"), scene(20))
    scores = "2,3,laughter,0.9\n3,3.5,laughter,0.6\n3.5,4,laughter,0.9\n6,7,laughter,0.3\n"
    Path("a.csv").write_text(f"start,end,label,score\n{scores}")
    page = Page(browser, serve("in", "--labels", "a.csv").url)
    page.slide(0.2)
    page.press("aa")
    page.drag(17, 18)
    page.reopen()
    page.slide(0.8)
    for at in (17.5, 2.5, 6.5):
        page.drag(at)
        page.press("r")
    page.saved()
    assert marks() == [(2, 4, "rejected"), (6, 7, "rejected")]


def test_a_drag_stops_at_a_decided_laugh(page):
    page.press("ar")
    page.drag(1, 4)
    page.drag(9, 5)
    page.drag(3, 8)
    page.drag(6.5, 12)
    assert_views_agree(page)
    assert rows(FILE, "laughter") == [(1, 2), (2, 6), (7, 9)]
    assert rows(FILE, "rejected") == [(6, 7)]


def test_overlapping_rows_of_an_earlier_version_stay_whole(talk, serve, browser):
    theirs = "1.000,8.000,rejected\n2.000,3.000,laughter\n2.500,4.000,laughter\n"
    FILE.write_text(f"start,end,label\n{theirs}8.000,20.000,unsure\n")
    page = Page(browser, serve("in").url)
    assert page.spans()[:6] == [1, 8, 2, 3, 2.5, 4]
    page.press("akkkk", Keys.DELETE)
    page.saved()
    assert rows(FILE, "laughter") == [(2, 3), (2.5, 4), (10, 11)] and not rows(FILE, "rejected")


@pytest.mark.parametrize("noticed", [False, True])
def test_deleting_the_file_starts_again(page, noticed):
    page.press("ar")
    page.saved()
    if not noticed:
        page.run("poll = () => {}; clearTimeout(link.timer)")
    FILE.unlink()
    if noticed:
        page.until("!saving.textContent.includes('✓')")
        assert page.laughs() == UNDECIDED
    page.press("a")
    assert_views_agree(page)
    assert page.laughs() == ["2", "6", "10 accepted", "14"]


def test_another_microphone_keeps_the_chosen_laugh(serve, browser):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    save_wav(Path("in/b.wav"), scene(20, seed=1))
    page = Page(browser, serve("in", "--meeting").url)
    page.press("l")
    assert page.run("return lane.name") == "b"
    page.press("r")
    page.saved()
    assert rows(FILE, "rejected") == [(2, 3)]


def test_redo_does_not_undo(open_page):
    page = open_page()
    page.press("aa")
    for held in ([Keys.CONTROL], [Keys.CONTROL, Keys.SHIFT]):
        page.find("body").send_keys(*held, "z")
        assert page.laughs() == ["2 accepted", *UNDECIDED[1:]]


def test_full_storage_is_said_and_the_decisions_can_still_be_saved(open_page):
    page = open_page()
    page.run(
        """for (let size = 1 << 23, n = 0; size; n++) {
          try { localStorage.setItem(n, "x".repeat(size)) } catch { size >>= 1 }
        }"""
    )
    page.press("ar")
    assert "storage is full" in page.find("#problems").text
    assert rows(page.download("talk.csv")) == [(0, 2), (2, 3), (3, 6), (6, 7), (7, 20)]


@pytest.mark.parametrize(("width", "height"), [(360, 640), (844, 340), (640, 320)])
def test_a_phone_shows_the_sliders_name_and_the_list(open_page, browser, phone, width, height):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page = open_page()
    for selector in ("#slider span", "#detail", "#add", ".row:nth-child(3) .reject"):
        assert page.run(
            """const node = document.querySelector(arguments[0]);
            const box = node.getBoundingClientRect();
            return document.elementFromPoint(box.x + box.width / 2, box.bottom - 3) === node""",
            selector,
        ), selector


def test_a_laugh_is_given_to_a_person_and_another_joins_in(page, command):
    def answer(key, name):
        page.press(key)
        page.browser.switch_to.alert.send_keys(name)
        page.browser.switch_to.alert.accept()

    def named():
        page.saved()
        found = command("detect", "in/a.wav", "--labels").rows
        return [
            (round(float(row["start"])), round(float(row["end"])), row["speaker"]) for row in found
        ]

    answer("p", " =Ann,  B ")
    answer("P", "Bo")
    page.drag(3, 4)
    page.press("j1jajr")
    assert named() == [(2, 3, "'=Ann, B"), (2, 4, "Bo"), (6, 7, "'=Ann, B"), (10, 11, "")]
    assert page.run("return csvOf(lane.take.rows, false)") == FILE.read_text()
    page.reopen()
    assert page.text(".row .where") == "=Ann, B"
    answer("p", "none")  # which a table reads as no value
    page.until("link.dropped.includes('cannot be a laugher')")
    page.drag(3.5)
    page.press("r")
    assert named() == [(2, 3, "'=Ann, B"), (6, 7, "'=Ann, B"), (10, 11, "")]
    page.press("u")
    assert named()[1] == (2, 4, "Bo")
