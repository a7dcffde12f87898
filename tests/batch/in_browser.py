"""Run inside a network namespace: go through a batch's reports as a user would."""

import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

chromium, good, doubtful = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=chromium).new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
    page.goto(Path("liveau-output/index.html").absolute().as_uri())
    looks = page.locator("table").first.locator("tbody tr")
    expect(looks.locator("td:first-child")).to_have_text(["gone.mp4", doubtful])
    expect(looks.last).to_contain_text("no face in 75% of frames")

    looks.last.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(doubtful)
    assert page.locator("img").count() == 0
    absent, plot = (page.locator(selector).first.bounding_box() for selector in ("path.absent", "svg"))
    assert abs(absent["width"] / plot["width"] - 0.75) < 0.01
    page.evaluate("() => { const video = document.querySelector('video'); video.muted = true; video.play() }")
    page.wait_for_function("document.querySelector('video').ended")

    page.go_back()
    page.get_by_role("link", name=good).click()
    page.wait_for_function("document.querySelector('video').readyState > 1")
    page.locator("tr", has_text="AU12").locator("path.event").click()
    assert 1 < page.evaluate("document.querySelector('video').currentTime") < 1.8

    page.go_back()
    page.get_by_role("link", name="photo.png").click()
    page.wait_for_function("document.querySelector('img').naturalWidth == 160")
    assert not trouble, trouble
