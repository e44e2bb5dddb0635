import json
import shutil
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from threading import Thread

import av
import numpy as np
import pytest

from laughtorch.cli import main
from laughtorch.review.server import ReviewServer
from tests.cli.conftest import command, toy_model  # noqa: F401
from tests.io.media import save_wav
from tests.toy import scene

LAUGHS = [(2, 3), (6, 7, 0.05), (10, 11), (14, 15)]  # the second is faint
REAL = Path(__file__).parents[1] / "stored/meeting.wav"


def wait(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def rows(path, label=None):
    """The start and end of a label file's rows, to a tenth of a second, perhaps of one `label`."""
    table = [line.split(",") for line in Path(path).read_text().splitlines()[1:]]
    return [(round(float(r[0]), 1), round(float(r[1]), 1)) for r in table if label in (None, r[2])]


def save_video(path, sound, picture_codec, sound_codec):
    """48 kHz `sound` with a grey picture, whose brightness is 10 times the second."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        picture = container.add_stream(picture_codec, 25, width=64, height=48, thread_count=1)
        picture.options = {"g": "250", "sc_threshold": "1000000000", "x264-params": "scenecut=0"}
        voice = container.add_stream(sound_codec, 48_000, layout="mono")
        for number, samples in enumerate(sound.reshape(-1, 1, 48_000 // 25)):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), number // 25 * 10, "u1"))
            audio = av.AudioFrame.from_ndarray(samples, "flt", "mono")
            frame.pts, audio.pts, audio.sample_rate = number, number * samples.size, 48_000
            container.mux(picture.encode(frame) + voice.encode(audio))
        container.mux(picture.encode(None) + voice.encode(None))


class Served:
    """A `laughtorch review` that is running in a thread."""

    def __init__(self, server, thread, status):
        self.server, self.thread, self.status, self.url = server, thread, status, server.address()

    def request(self, address, method="GET", body=None, **headers):
        address = address if address.startswith("/") else f"/{self.server.token}/{address}"
        with closing(HTTPConnection(*self.server.server_address)) as connection:
            connection.request(method, address, body and json.dumps(body), headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def takes(self):
        groups = json.loads(self.request("changes/0/0").body)["groups"].values()
        return [take for group in groups for take in group["takes"]]

    def put(self, rows, version="", take="0/0"):
        return self.request(f"labels/{take}", "PUT", {"version": version, "rows": rows})

    def stop(self):
        self.server.session.stop.set()
        self.thread.join()
        return self.status[0]


@pytest.fixture
def serve(toy_model, tmp_path, monkeypatch):  # noqa: F811
    """Starts `review` in an empty folder, and waits until every recording is `ready`."""
    monkeypatch.chdir(tmp_path)
    servers, running, listen = Queue(), [], ReviewServer.server_activate
    monkeypatch.setattr(ReviewServer, "server_activate", lambda s: (listen(s), servers.put(s)))

    def start(*words, ready=True):
        line, status = ["review", "--no-browser", "--model", str(toy_model), *map(str, words)], []
        (thread := Thread(target=lambda: status.append(main(line)))).start()
        running.append(served := Served(servers.get(timeout=60), thread, status))
        groups = served.server.session.groups
        wait(lambda: not ready or all(s.audible and s.detected for s in groups))
        return served

    yield start
    for served in running:
        served.stop()


@pytest.fixture(scope="session")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in [
        "--headless=new",
        "--no-sandbox",
        "--disable-gpu",
        "--mute-audio",
        "--window-size=1100,760",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def browser(chromium):
    """The shared Chromium, in which no script may fail."""
    yield chromium
    chromium.execute_script("poll = () => {}; clearTimeout(link.timer); localStorage.clear()")
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []


class Page:
    """The review page at an address or a path, once it has chosen its first laugh."""

    def __init__(self, browser, where, ready="landed"):
        self.browser, self.ready = browser, ready
        browser.get(where if "://" in where else Path(where).absolute().as_uri())
        self.until(ready)

    def run(self, script, *arguments):
        """As one of the page's own scripts, whose variables Firefox hides from the driver."""
        return self.browser.execute_script(
            """const script = document.createElement("script");
            script.textContent = `window.run = function () { ${arguments[0]} }`;
            document.head.appendChild(script).remove();
            return window.run(...arguments[1])""",
            script,
            arguments,
        )

    def until(self, condition):
        wait(lambda: self.run(f"return Boolean({condition})"))

    def reopen(self):
        self.saved()
        self.browser.refresh()
        self.until(self.ready)

    def saved(self):
        self.until("!served || allTakes().every((take) => !take.atRisk)")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def act(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0)

    def press(self, *keys):
        self.act().send_keys(*keys).perform()

    def point(self, time, canvas="detail", height=0.3):
        """Where a `time` is on the screen."""
        return self.run(
            """const [time, canvas, height] = arguments;
            const box = element(canvas).getBoundingClientRect();
            const shown = canvas === "detail" ? view : { start: 0, span: group.duration };
            const share = (time - shown.start) / shown.span;
            return [box.left + share * box.width, box.top + height * box.height].map(Math.round)""",
            *(time, canvas, height),
        )

    def drag(self, start, end=None, slip=0, **place):
        """Drag from one time to another; without an `end`, click, and `slip` so many pixels."""
        actions = self.act()
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(*self.point(start, **place)).pointer_down()
        x, y = self.point(end or start, **place)
        mouse.move_to_location(x + slip, y).pointer_up()
        actions.perform()

    def slide(self, threshold):
        script = "threshold.value = arguments[0]; threshold.dispatchEvent(new Event('input'))"
        self.run(script, threshold)

    def laughs(self):
        """The list's laughs: each one's start to the second, and its verdict if it has one."""
        return self.run("return listed.map((l) => `${Math.round(l.start)} ${l.verdict}`.trim())")

    def spans(self):
        return self.run("return listed.flatMap((laugh) => [laugh.start, laugh.end])")

    def download(self, path, button="#export"):
        """Press a `button` in Chromium, with the folder of `path` for downloads."""
        where = {"behavior": "allow", "downloadPath": str(Path(path).parent.absolute())}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)
        self.find(button).click()
        wait(lambda: Path(path).exists() and Path(path).stat().st_size)
        return path


@pytest.fixture
def review(command, toy_model):  # noqa: F811
    return lambda *words: command("review", "--model", toy_model, *words)


@pytest.fixture
def open_page(browser, review):
    def made(*options, name="talk.wav", audio=None):
        ran = review(save_wav(Path(name), scene(20, LAUGHS) if audio is None else audio), *options)
        assert ran.status == 0
        return Page(browser, ran.out.strip())

    return made


@pytest.fixture
def phone(browser):
    screen = {"width": 390, "height": 720, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    yield
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def touch(page, *fingers):
    """Each finger goes from one time on the waveform to another."""
    ends = [[page.point(time) for time in finger] for finger in fingers]
    for kind, share in [
        ("touchStart", 0),
        ("touchMove", 0.5),
        ("touchMove", 1),
        ("touchEnd", None),
    ]:
        points = [
            {"id": n, "x": x + share * (to - x), "y": y}
            for n, ((x, y), (to, _)) in enumerate(ends if share is not None else [])
        ]
        event = {"type": kind, "touchPoints": points}
        page.browser.execute_cdp_cmd("Input.dispatchTouchEvent", event)
    page.until("!pointers.size")
