"""Run inside a network namespace: go through a study's pages as a user would, in Chromium or Firefox."""
# ruff: noqa: E501 - the scripts for the browser are long lines

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.live.counterparts import firefox

# What a user does, as events on the page. `shown` reads the frame's number from the stripes in the video.
HELPERS = """
  const $ = (selector) => document.querySelector(selector), all = (selector) => [...document.querySelectorAll(selector)];
  const until = async (done) => { for (let n = 0; !done(); n++) { if (n > 3000) throw Error(`never ${done}`); await pause(20); } };
  const pause = (ms) => new Promise((go) => setTimeout(go, ms));
  const view = () => [+$("#plot").dataset.from, +$("#plot").dataset.to];
  const choose = (id, value) => { $(id).value = value; $(id).dispatchEvent(new Event("change")); };
  const mouse = (type, share, more = {}) => {
    const over = $("#plot .u-over"), box = over.getBoundingClientRect(), Kind = type == "wheel" ? WheelEvent : MouseEvent;
    const place = { clientX: box.left + share * box.width, clientY: box.top + 20, movementX: 1 };
    over.dispatchEvent(new Kind(type, { bubbles: type != "mouseenter", cancelable: true, ...place, ...more }));
  };
  const shown = async () => {
    const video = $("video"), canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    await until(() => !video.seeking && video.readyState > 1), await pause(120);
    canvas.drawImage(video, 0, 0);
    return [0, 1, 2, 3, 4, 5, 6].reduce((sum, bit) => sum + (canvas.getImageData(8 + 16 * bit, 216, 1, 1).data[0] > 128) * 2 ** bit, 0);
  };
  // The stretches of a unit's row in which some pixel is not the page's own colours, nor the curve's.
  const gaps = (unit, isGap) => {
    const canvas = $("#plot canvas"), row = all("#units > div").findIndex((cell) => cell.textContent.startsWith(unit));
    const y = ((row + 0.04) * canvas.height) / $("#units").children.length;
    const pixels = canvas.getContext("2d").getImageData(0, y, canvas.width, 1).data;
    return Array.from({ length: canvas.width }, (_, x) => +isGap(...pixels.slice(4 * x, 4 * x + 4))).join("").match(/1+/g) ?? [];
  };
  if ($("#plot")) await until(() => document.body.dataset.ready);
"""


@contextmanager
def chromium(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--allow-file-access-from-files"]).new_page()
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        yield page.goto, page.evaluate
        check_real_pointer(page)
        assert not trouble, trouble


def check_real_pointer(page):
    """On the long report: a drag zooms, a drag of the axis pans, and a click that slips is still a click."""

    def drag(selector, start, end):
        box = page.locator(selector).bounding_box()
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=2)
        page.mouse.up()
        return [round(float(page.get_attribute("#plot", f"data-{edge}")), -1) for edge in ("from", "to")]

    assert [drag("#plot", 0.25, 0.5), drag("#axis", 0.6, 0.4), drag("#plot", 0.5, 0.502)] == [
        [150, 300],
        *[[180, 330]] * 2,
    ]
    assert abs(page.evaluate("parseFloat(document.querySelector('.playhead').style.left)") - 50) < 1


@contextmanager
def opened(program):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        Path(profile, "user.js").write_text('user_pref("security.fileuri.strict_origin_policy", false);')
        with chromium(program) if "chromium" in program else firefox(program, Path(profile)) as (visit, evaluate):

            def do(script):
                return json.loads(evaluate(f"(async () => {{ {HELPERS} {script} }})().then(JSON.stringify)"))

            yield lambda address: visit(address if "://" in address else Path(address).absolute().as_uri()), do


def check_index(visit, do, facts):
    visit("out/index.html")
    text, links = do("return [$('main').innerText, Object.fromEntries(all('a').map((a) => [a.textContent, a.href]))]")
    for part in (
        "gone.mp4",
        "no face in 75% of frames",
        "empty holds no videos",
        "notes.docx",
        "no recording absent.mp4 of Di",
    ):
        assert part in text, part
    visit(links[facts["hostile"]])
    assert do("return [$('h1').textContent, all('img').length]") == [facts["hostile"], 0]
    visit(links["study/photo.png"])
    assert do(
        "await until(() => $('img').naturalWidth); return [all('#plot, #axis').length, all('meter').length > 9]"
    ) == [0, True]
    visit(links["study/acted #1.mp4"])
    assert do("return all('nav a').map((a) => a.href)")[0] == Path("out/index.html").absolute().as_uri()


def check_frames(do, facts):
    """A click on an event shows its apex, a click on its onset the first frame, and the keys step by one."""
    clicked = do("""const frames = [];
      for (const row of all('#events tbody tr')) for (const cell of [0, 2]) row.cells[cell].click(), frames.push(await shown());
      return frames""")
    assert clicked == facts["event_frames"], clicked
    stepped = do("""mouse('mouseenter', 0.5), mouse('mousemove', 40.5 / 94), await pause(100);
      const under = [$('#moment').value, $('#values').children[all('#units > div').findIndex((c) => /^AU12/.test(c.textContent))].textContent];
      mouse('click', 40.5 / 94);
      const frames = [await shown()];
      for (const key of ['Right', 'Right', 'Left']) dispatchEvent(new KeyboardEvent('keydown', { key: `Arrow${key}` })), frames.push(await shown());
      return [under, frames, parseFloat($('.playhead').style.left)]""")
    (moment, value), frames, playhead = stepped
    assert (moment, frames) == ("0:01.333, frame 40", [40, 41, 42, 41]), stepped
    assert abs(float(value) - facts["smile"]) < 0.0051
    assert abs(playhead - 100 * 41.5 / 94) < 0.1
    tops = do(
        "scrollTo(0, 9999); await pause(100); scrollTo(0, $('.check').offsetTop + 150); return $('.pinned').getBoundingClientRect().top"
    )
    assert tops == 0, tops


def check_long(visit, do, facts):
    visit("long.html")
    orange, grey = "(r, g, b, a) => a > 200 && r > b + 80", "(r, g, b, a) => a > 200 && r < 190 && b >= r && g < 200"
    hands, lost, clear = do(f"return [gaps('AU12', {orange}), gaps('AU12', {grey}), gaps('AU01', {orange})]")
    assert (len(hands), len(lost), len(clear)) == (facts["hands"], facts["lost"], 0), (len(hands), len(lost))
    listed = do("""const column = (n) => all('#events tbody tr').map((row) => row.cells[n].textContent), total = $('#count').textContent;
      choose('#kind', 'AU04');
      const frowns = column(0);
      all('#events th')[5].click(), all('#events th')[5].click();
      const peaks = column(5).map(parseFloat);
      choose('#kind', '');
      await until(() => (($('#events').parentElement.scrollTop = 1e9), column(0).length == parseInt(total)));
      return [total, frowns, peaks]""")
    assert listed[:2] == [f"{facts['events']} of {facts['events']}", ["AU04"] * 62]
    assert listed[2] == sorted(listed[2], reverse=True)
    assert listed[2][0] > listed[2][-1]
    views = do("""const views = [view()];
      mouse('mouseenter', 0.25), mouse('mousedown', 0.25), mouse('mousemove', 0.5), await pause(60), mouse('mouseup', 0.5), await pause(60);
      views.push(view()), mouse('wheel', 0.5, { deltaY: 100, shiftKey: true }), views.push(view());
      mouse('wheel', 0, { deltaY: -100, ctrlKey: true }), views.push(view());
      $('#whole').click(), $('#sides').click(), await pause(60);
      return [...views, view(), all('#values .left').length, all('#units > div').length]""")
    whole, dragged, panned, zoomed, again, sides, lanes = views
    assert [round(time) for time in whole] == [0, 600], views
    assert max(abs(dragged[0] - 150), abs(dragged[1] - 300)) < 3, views
    assert panned[0] > dragged[0] + 5
    assert abs(panned[1] - panned[0] - dragged[1] + dragged[0]) < 1e-6
    assert (abs(zoomed[0] - panned[0]) < 1, zoomed[1] < panned[1] - 20, again, sides, lanes) == (
        True,
        True,
        whole,
        12,
        20,
    )


if __name__ == "__main__":
    with opened(sys.argv[1]) as (visit, do):
        facts = json.loads(Path("facts.json").read_text())
        check_index(visit, do, facts)
        check_frames(do, facts)
        check_long(visit, do, facts)
