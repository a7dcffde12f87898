"""The dashboard: who may reach it, and the page in real Chromium."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

import liveau
from liveau.live.controls import Controls
from liveau.live.dashboard.server import Dashboard
from tests.live.conftest import program
from tests.live.counterparts import eventually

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
        page.goto(stream.url)
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator(".unit b")).to_have_text(list(stream.units))
        expect(page.locator("#source")).to_have_text(str(pair))
        expect(smile.locator(".name")).to_have_text("lip corner puller")
        expect(smile).to_contain_class("active")
        assert smile.locator(".level").inner_text() in "ABCDE"
        assert smile.locator(".fill").bounding_box()["width"] > 10
        eventually(lambda: page.inner_text("#rate").isdigit() and page.inner_text("#yaw").endswith("°"))
        eventually(lambda: np.ptp(pixels(page.locator("#timeline"))[..., :3], axis=2).max() > 80)  # a coloured trace

        eventually(lambda: corner_is_dark(page))
        page.get_by_role("button", name="Mirror").click()
        eventually(lambda: corner_is_dark(page) is False)

        page.get_by_role("button", name="Record").click()
        expect(page.locator("#notice")).to_contain_text("Recording to")
        page.get_by_role("button", name="Set neutral").click()
        expect(page.locator("#notice")).to_have_text("Neutral set for face 0")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#notice")).to_contain_text("Wrote")

        expect(smile).not_to_contain_class("inferred")
        page.get_by_role("button", name="Face 1").click()
        expect(smile).to_contain_class("inferred")
        expect(page.locator("[data-unit=AU01]")).not_to_contain_class("inferred")

        page.set_viewport_size({"width": 375, "height": 667})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        expect(page.get_by_role("button", name="Record")).to_be_in_viewport()
    expect(page.locator("#state")).to_have_text("Offline")
    (recording,) = tmp_path.glob("liveau-output/*")
    assert set(pd.read_csv(recording).face) == {0, 1}


def test_the_overlay_is_bars_on_nothing_and_outlives_a_restart(page, pair, analyzer):
    with playing(pair) as stream:
        page.goto(f"{stream.url}overlay?units=AU06,au12&face=0")
        expect(page.locator(".unit:visible b")).to_have_text(["AU06", "AU12"])
        alpha = pixels(page, omit_background=True)[..., 3]
        assert alpha[:80, :400].max() == 255
        assert not alpha[100:].any()
    expect(page.locator(".unit:visible")).to_have_count(0)
    with playing(pair, port=urlsplit(stream.url).port):
        expect(page.locator(".unit:visible")).to_have_count(2)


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
