"""The dashboard: who may reach it, and the page in real Chromium and Firefox."""

import http.client
import json
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import quote, quote_plus, urlsplit

import cv2
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

import liveau
from liveau.live.controls import Controls
from liveau.live.dashboard import Dashboard
from tests.live.conftest import UNITS, made_face, made_result, program
from tests.live.counterparts import Tunnel, eventually, firefox, live_command, second_device

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
PATHS = "/", "/overlay", "/ws", "/control"
WELCOME, REFUSED = [200, 200, 101, 101], [403] * 4
expect.set_options(timeout=30_000)


@pytest.fixture
def serve(analyzer):
    def start(host="127.0.0.1", port=0, token=None):
        return closing(Dashboard(Controls(analyzer, None), analyzer.units, host, port, token))

    return start


def statuses(dashboard, query="", **headers):
    found = []
    for path in PATHS:
        with closing(http.client.HTTPConnection("127.0.0.1", dashboard.port, timeout=60)) as connection:
            connection.request("GET", path + query, headers=headers | (UPGRADE if path in PATHS[2:] else {}))
            found.append(connection.getresponse().status)
    return found


def test_a_foreign_host_or_origin_is_refused(serve):
    with serve() as dashboard:
        assert statuses(dashboard) == WELCOME
        assert statuses(dashboard, Host="localhost:1234", Origin="http://localhost:1234") == WELCOME  # an SSH tunnel
        for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
            assert statuses(dashboard, Origin=origin) == REFUSED
        for host in (f"other.example:{dashboard.port}", "127.0.0.1.other.example", "[", ""):
            assert statuses(dashboard, Host=host, Origin=f"http://{host}") == REFUSED


def test_another_interface_needs_the_token(loopback_only, serve):
    with serve("0.0.0.0") as dashboard, serve("0.0.0.0") as another:
        token = "?" + urlsplit(dashboard.url("http")).query
        assert statuses(dashboard, token, Host="robot.example") == WELCOME
        for query in ("", "?token=", "?token=%C3%A9", token[:-1], "?" + urlsplit(another.url("http")).query):
            assert statuses(dashboard, query) == REFUSED
        assert statuses(dashboard, token, Origin="https://other.example") == REFUSED


@pytest.mark.parametrize("token", ["a+b/c==", "a&b", "50%25", "sésame ouvre#toi"])
def test_a_token_works_encoded_or_as_typed(serve, token):
    with serve(token=token) as dashboard:
        typed = quote(token, safe="+/=&%")  # as a browser passes on what is typed
        for form in quote(token, safe=""), quote_plus(token), typed:
            assert statuses(dashboard, f"?units=12&token={form}&face=0") == WELCOME
            assert statuses(dashboard, f"?token={form}x") == REFUSED
        assert dashboard.invitation("http") == f"http://127.0.0.1:{dashboard.port}/ (it asks for your token)"


def test_a_second_device_gets_in_with_the_printed_address_alone(loopback_only, clip, analyzer):
    script = """
import json, sys, urllib.request
from websockets.sync.client import connect
url, fetch = sys.argv[1], urllib.request.build_opener(urllib.request.ProxyHandler({})).open
with connect(url.replace("http", "ws").replace("/?", "/ws?"), proxy=None) as results:
    print(fetch(url).status, json.loads(results.recv(60))["version"])
fetch(url.partition("?")[0])
"""
    with second_device() as there, live_command(clip, "--loop", "--host", "0.0.0.0") as process:
        assert process.url.startswith("http://10.9.0.1:")
        visit = subprocess.run([*there, sys.executable, "-c", script, process.url], capture_output=True, text=True)
    assert visit.stdout == "200 1\n"
    assert "HTTP Error 403" in visit.stderr


def test_the_usual_port_gives_way_but_a_chosen_one_does_not(loopback_only, serve):
    with serve(port=None) as first, serve(port=None) as second:
        assert first.port == 8420 != second.port
        with pytest.raises(liveau.OutputError, match="port 8420: Address already in use"):
            serve(port=8420)


@pytest.fixture(scope="module")
def browser(loopback_only):
    chromium = program("chromium")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails on a script error, a breach of the page's security policy, or a request to anywhere else."""
    faults = []
    with closing(browser.new_page(viewport={"width": 1280, "height": 720})) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def pair(tmp_path_factory, demo_frames):
    """Face 0 smiles. Face 1 has its mouth behind a card. A dark patch marks the top left corner."""
    picture = np.hstack([demo_frames[42][:, 120:520], demo_frames[0][:, 120:520]])
    picture[255:400, 490:720] = 150, 90, 40
    picture[:40, :40] = 0
    path = tmp_path_factory.mktemp("pair") / "<img src=x onerror=alert(1)>.png"
    cv2.imwrite(str(path), picture)
    return path


@contextmanager
def playing(source, **options):
    with liveau.stream(source, loop=True, dashboard=True, **{"port": 0} | options) as stream:
        loop = threading.Thread(target=lambda: all(stream))
        loop.start()
        try:
            yield stream
        finally:
            stream.stop()
            loop.join()


def pixels(target, **options):
    return cv2.imdecode(np.frombuffer(target.screenshot(**options), np.uint8), cv2.IMREAD_UNCHANGED)


def corner_is_dark(page):
    return page.evaluate("""() => {
        const pen = new OffscreenCanvas(9, 9).getContext("2d");
        pen.drawImage(document.getElementById("picture"), 0, 0);
        const [red, , , alpha] = pen.getImageData(5, 5, 1, 1).data;
        return alpha ? red < 60 : null;
    }""")


def test_the_page_shows_the_faces_and_its_buttons_work(page, pair, tmp_path, monkeypatch, analyzer):
    monkeypatch.chdir(tmp_path)
    smile = page.locator("[data-unit=AU12]")
    with playing(pair, token="a b&c") as stream:
        page.goto(stream.invitation.split()[0])
        page.get_by_label("Token").fill("a b&c")
        page.keyboard.press("Enter")
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator(".unit b")).to_have_text(sorted(unit for unit in stream.units if "_" not in unit))
        expect(page.locator("#source")).to_have_text(str(pair))
        expect(smile.locator(".name")).to_have_text("lip corner puller")
        expect(smile).to_contain_class("active")
        assert smile.locator(".level").inner_text() in "ABCDE"
        assert smile.locator(".fill").first.bounding_box()["width"] > 10
        eventually(lambda: page.inner_text("#rate").isdigit() and page.inner_text("#yaw").endswith("°"))
        eventually(lambda: np.ptp(pixels(page.locator("#timeline"))[..., :3], axis=2).max() > 80)  # a coloured trace

        eventually(lambda: corner_is_dark(page))
        page.get_by_role("button", name="Mirror").click()
        eventually(lambda: corner_is_dark(page) is False)

        page.get_by_role("button", name="Record").click()
        expect(page.locator("#notice")).to_contain_text("Recording to")
        page.get_by_role("button", name="Set neutral").click()
        expect(page.locator("#notice")).to_have_text("Neutral set for face 0")
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#notice")).to_have_text("Neutral cleared for face 0")
        expect(page.locator("#clear")).to_be_hidden()
        page.wait_for_timeout(700)
        page.get_by_role("button", name="Stop").dblclick(delay=300)
        expect(page.locator("#notice")).to_contain_text("Wrote")

        expect(smile).not_to_contain_class("inferred")
        page.get_by_role("button", name="Face 1").click()
        expect(smile).to_contain_class("inferred")
        expect(page.locator("[data-unit=AU01]")).not_to_contain_class("inferred")
    expect(page.locator("#state")).to_have_text("Offline")
    (recording,) = tmp_path.glob("liveau-output/*")
    assert set(pd.read_csv(recording).face) == {0, 1}


def test_the_overlay_is_bars_on_nothing_and_outlives_a_restart(page, pair, analyzer):
    with playing(pair) as stream:
        page.goto(f"{stream.url}overlay?units=AU6, 12&face=0")
        expect(page.locator(".unit:visible b")).to_have_text(["AU06", "AU12"])
        alpha = pixels(page, omit_background=True)[..., 3]
        assert alpha[:80, :400].max() == 255
        assert not alpha[100:].any()
    expect(page.locator(".unit:visible")).to_have_count(0)
    with playing(pair, port=urlsplit(stream.url).port):
        expect(page.locator(".unit:visible")).to_have_count(2)


class Scene:
    """A dashboard whose results are made up: `faces`, `rate` times a second. Its clock can be moved on."""

    def __init__(self, *faces, rate=15, panel=None, port=0, token=None):
        self.faces, self.skipped, self._rate, self._over = faces, 0, rate, threading.Event()
        self.panel = panel or Controls(SimpleNamespace(units=UNITS, neutral_tracks=[]), None)
        self.dashboard = Dashboard(self.panel, UNITS, "127.0.0.1", port, token)
        self.url, self._thread = f"http://127.0.0.1:{self.dashboard.port}/", threading.Thread(target=self._play)

    def _play(self):
        start = time.monotonic()
        while not self._over.wait(1 / self._rate):
            if (faces := self.faces) is not None:
                result = made_result(time.monotonic() - start + self.skipped, *faces)
                self.dashboard.write(result)
                self.panel.write(result)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        self.dashboard.close()


SMILE = "[data-unit=AU12] .value"


def test_a_silent_link_or_source_shows_nothing_stale_and_the_page_recovers(browser, page):
    with (
        Scene(made_face(AU12=3)) as scene,
        closing(Tunnel(scene.dashboard.port)) as tunnel,
        closing(browser.new_page()) as overlay,
    ):
        page.goto(f"http://127.0.0.1:{tunnel.port}/")
        overlay.goto(f"http://127.0.0.1:{tunnel.port}/overlay")

        def expect_state(state, smile):
            expect(page.locator("#state")).to_have_text(state)
            expect(page.locator(SMILE)).to_have_text(smile)
            expect(overlay.locator(SMILE)).to_be_visible(visible=bool(smile))

        expect_state("Live", "3.0")
        tunnel.cut()
        expect_state("Offline", "")
        expect(page.locator("#rate")).not_to_contain_text(re.compile(r"\d"))
        tunnel.is_up = True
        expect_state("Live", "3.0")
        scene.faces = None
        expect_state("Waiting", "")


def test_a_restart_with_a_new_token_is_told_apart_from_no_liveau(page):
    with Scene(made_face(), token="old") as scene:
        page.goto(scene.dashboard.url("http"))
        expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#hint")).to_contain_text("not running")
    with Scene(port=scene.dashboard.port, token="new"):
        expect(page.locator("#hint")).to_contain_text("This address has expired")


@pytest.mark.parametrize("query", ["", "?face=0"])
def test_the_overlay_stays_with_the_streamer(page, query):
    streamer, guest, returned = made_face(0, AU12=3), made_face(1, AU12=1), made_face(2, AU12=4)
    with Scene(streamer, guest) as scene:
        page.goto(f"{scene.url}overlay{query}")
        for faces, skipped, smile in [
            ((streamer, guest), 0, "3.0"),
            ((guest,), 0, ""),
            ((streamer, guest), 0, "3.0"),
            ((guest,), 0, ""),
            ((guest, returned), 64, "4.0"),
        ]:
            scene.faces, scene.skipped = faces, skipped
            expect(page.locator(SMILE)).to_have_text(smile)
        page.reload()
        expect(page.locator(SMILE)).to_have_text("4.0")


def test_set_neutral_is_refused_while_the_chosen_face_is_away(page, demo_frames):
    controls = Controls(liveau.Analyzer(), None)
    with Scene(made_face(0, AU12=3), made_face(1), panel=controls) as scene:
        page.goto(scene.url)
        page.get_by_role("button", name="Face 1").click()
        scene.faces = [made_face(0, AU12=3)]
        expect(page.locator("#hint")).to_have_text("Face 1 is out of view")
        expect(page.locator(SMILE)).to_have_text("")
        assert controls.measure(demo_frames[42], 0)[0].landmarks.track == 0
        page.keyboard.press("n")
        expect(page.locator("#notice.failed")).to_have_text("Neutral not set: face 1 is not in clear view")
    assert controls.status()["neutral"] == []


def test_a_recording_without_a_picture_or_a_disk_says_so(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Scene() as scene:
        scene.faces, scene.panel.feed = None, SimpleNamespace(name="Webcam", trouble="it is unplugged")
        page.goto(scene.url)
        page.get_by_role("button", name="Record").click()
        expect(page.locator("#notice")).to_contain_text("once there is a picture again")
        page.wait_for_timeout(700)
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#notice.failed")).to_contain_text("Nothing was recorded")

        def refuse(*_):
            raise liveau.OutputError("No space left on device")

        scene.faces = []
        monkeypatch.setattr("liveau.outputs.table.Table.write", refuse)
        scene.panel.record(True)
        expect(page.locator("#failure")).to_contain_text("No space left on device")
        page.reload()
        expect(page.locator("#failure")).to_contain_text("The recording has stopped")


def luminance(bgr):
    channels = np.asarray(bgr, float)[..., :3] / 255
    return np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ [
        0.0722,
        0.7152,
        0.2126,
    ]


def test_the_overlay_names_mistakes_and_hidden_units_stay_readable_over_white(page):
    with Scene(made_face(hidden=["AU12"])) as scene:
        page.goto(f"{scene.url}overlay?units=au 6 right;AU12 99,smile&face=me")
        expect(page.locator(".unit:visible .name")).to_have_text(["cheek raiser, right", "lip corner puller"])
        assert re.search(r"no AU99.*'smile' is not.*face: give", page.inner_text("#mistakes"), re.DOTALL)
        text = luminance(pixels(page.locator("[data-unit=AU12] b")))
    assert (text.max() + 0.05) / (text.min() + 0.05) > 4.5


def test_sides_gaze_and_a_slow_stream_are_readable_on_every_screen(page):
    face = made_face(gaze=(-12, 7), AU12=3.9, AU12_right=1, AU10=4.3, AU06=2, hidden=["AU06_left"])
    with Scene(face, rate=1.5) as scene:
        page.goto(scene.url)
        expect(page.locator(".side:not(:empty)")).to_have_text(["L"])
        expect(page.locator(".level:not(:empty)")).to_have_text(["B", "D", "D"])
        expect(page.locator("#gaze_pitch")).to_have_text("-12°")
        left, right = (lane.bounding_box()["width"] for lane in page.locator("[data-unit=AU12] .fill").all())
        assert left / right == pytest.approx(3.9, rel=0.01)
        assert page.locator(".fill.inferred").count() == 1
        tenth, twelfth = (
            pixels(page.locator(f"[data-unit={unit}] .fill").first)[1, 5, :3] for unit in ("AU10", "AU12")
        )
        assert np.abs(tenth.astype(int) - twelfth).max() > 80
        eventually(lambda: (np.ptp(pixels(page.locator("#timeline"))[..., :3], axis=2) > 80).sum(1).max() > 60)
        expect(page.locator("#state")).to_have_text("Live")

        for width, height in (320, 568), (667, 375):
            page.set_viewport_size({"width": width, "height": height})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator("[data-unit=AU01] .track").bounding_box()["width"] > 70
            for part in "#stage", "[data-unit=AU06] .level", "#record", "#explain":
                expect(page.locator(part)).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Help").click()
        expect(page.locator("#help")).to_contain_text("Orange lines in the picture are covered")


def test_the_pages_in_firefox_through_a_suspension(loopback_only, pair, tmp_path, analyzer):
    def shows(selector, text):
        eventually(lambda: re.fullmatch(text, evaluate(f"document.querySelector('{selector}')?.textContent") or ""))

    with firefox(program("firefox-esr"), tmp_path) as (visit, evaluate), live_command(pair, "--loop") as process:
        visit(process.url)
        shows("#state", "Live")
        shows("#yaw", r"-?\d+°")
        eventually(lambda: evaluate("document.getElementById('picture').height") == 576)
        evaluate("document.getElementById('neutral').click()")
        shows("#notice", "Neutral set for face 0")
        for url in process.url, f"{process.url}overlay":
            visit(url)
            shows(SMILE, r"\d\.\d")
            process.send_signal(signal.SIGSTOP)
            shows(SMILE, "")
            process.send_signal(signal.SIGCONT)
            shows(SMILE, r"\d\.\d")
        assert evaluate("getComputedStyle(document.body).backgroundColor") == "rgba(0, 0, 0, 0)"


def test_odd_control_messages_leave_the_buttons_working(serve):
    random = np.random.default_rng(0)
    values = [None, True, -1, 10**30, 0.5, "", "picture", "neutral", [], {}]
    commands = [{"command": kind, key: value} for kind in values for key in ("face", "mirror") for value in values]
    texts = [json.dumps(command) for command in commands] + ["", "[" * 4000, "1" * 4000, '{"command": "record"}']
    with serve() as dashboard, connect(dashboard.url(path="/control"), proxy=None) as page:
        for text in [*texts, *(random.bytes(random.integers(40)) for _ in range(100))]:
            page.send(text)
        asked = []
        dashboard._panel.record = asked.append
        page.send('{"command": "record", "on": true}')
        eventually(lambda: asked == [True])
