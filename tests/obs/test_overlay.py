"""`liveau obs` against the real OBS, judged by screenshots of the scene."""

import shutil
import signal
import subprocess

import numpy as np

import liveau
from tests.conftest import require
from tests.live.counterparts import eventually
from tests.obs.studio import drawn, measuring, plug_webcam

OVERLAY = "liveau overlay"
OUTLINE = [10, 152, 234, 454, 127, 356, 162, 389]  # the mesh's outermost points


def has_overlay(studio, scene="Main"):
    return len(drawn(studio.screenshot(scene))) > 200


def has_none(studio):
    return not len(drawn(studio.screenshot()))


def sources(studio, scene="Main"):
    return [item.source for item in studio.items(scene)]


def panel_of(screenshot):
    """The bars' panel is the one dark blue-grey thing in the picture."""
    blue, _, red = screenshot.astype(np.int16).transpose(2, 0, 1)
    is_panel = (blue < 90) & (blue - red > 3)
    rows, columns = np.flatnonzero(is_panel.sum(1) > 20), np.flatnonzero(is_panel.sum(0) > 40)
    return (
        screenshot[rows[0] : rows[-1], columns[0] : columns[-1]] if len(rows) and len(columns) else screenshot[:1, :1]
    )


def test_the_scenes_webcam_gets_an_overlay_with_no_options(start_studio, tmp_path, demo_frames):
    require(shutil.which("cc"), "the fake camera needs a C compiler")
    studio = start_studio(environment=plug_webcam(tmp_path, demo_frames[:5], rate=10))
    studio.add("Unplugged", "v4l2_input", shown=False)
    studio.add("Webcam", "v4l2_input", device_id="/dev/video0")
    studio.add("Frame", "color_source_v3", width=20, height=20)
    with measuring() as process:
        assert process.said.saying("Measuring").startswith('Measuring "Webcam" in OBS ')
        eventually(lambda: has_overlay(studio))
    assert sources(studio) == ["Unplugged", "Webcam", OVERLAY, "Frame"]


def test_the_overlay_changes_with_the_face_and_is_never_stale(studio, photos):
    units = sorted(unit for unit in liveau.load_model().units if "_" not in unit)  # sides share a row

    def smile_bar():
        """The share of the panel's width that is green in AU12's row."""
        panel = panel_of(studio.screenshot())
        row = panel[int((units.index("AU12") + 0.7) / (len(units) + 0.5) * len(panel))]
        return len(drawn(row[None])) / len(row)

    bare = studio.screenshot()
    with measuring("--source", "Camera", "--neutral", photos["rest"]) as process:
        eventually(lambda: has_overlay(studio))
        assert smile_bar() < 0.1
        assert (studio.screenshot() == bare).all(2).mean() > 0.7  # the rest is transparent
        studio.set("Camera", file=photos["smile"])
        eventually(lambda: smile_bar() > 0.2)
        for vanish, come_back in [
            (lambda: studio.set("Camera", file=photos["nobody"]), lambda: studio.set("Camera", file=photos["rest"])),
            (lambda: studio.set("Camera", file=""), lambda: studio.set("Camera", file=photos["rest"])),
            (lambda: studio.show("Camera", False), lambda: studio.show("Camera", True)),
            (lambda: process.send_signal(signal.SIGSTOP), lambda: process.send_signal(signal.SIGCONT)),
        ]:
            vanish()
            eventually(lambda: has_none(studio))
            come_back()
            eventually(lambda: has_overlay(studio))
        process.kill()
        eventually(lambda: (studio.screenshot() == bare).all())


def test_the_mesh_follows_the_camera(studio, photos):
    model = liveau.load_model()

    def fits(expected):
        mesh = drawn(studio.screenshot())
        return len(mesh) > 100 and np.allclose([mesh.min(0), mesh.max(0)], expected, atol=8)

    def check():
        """The mesh is where the face is found in a screenshot without it."""
        studio.show(OVERLAY, False)
        (face,) = eventually(lambda: liveau.Analyzer(model=model).process(studio.screenshot()).faces)
        outline = face.landmarks.points[OUTLINE, :2]
        studio.show(OVERLAY, True)
        assert eventually(lambda: fits(np.array([outline.min(0), outline.max(0)])))

    def resize(change, width):
        change()
        eventually(lambda: studio.item("Camera").transform["sourceWidth"] == width)

    with measuring("--source", "Camera", "--overlay", "mesh"):
        eventually(lambda: has_overlay(studio))
        studio.move("Camera", positionX=90, positionY=50, scaleX=0.8, scaleY=0.8)
        check()
        studio.move("Camera", positionX=520, scaleX=-0.9, scaleY=0.9, cropLeft=40, cropTop=50, cropRight=120)
        check()
        crop = {"filterKind": "crop_filter", "filterSettings": {"left": 20, "top": 10}}
        resize(lambda: studio.CreateSourceFilter(sourceName="Camera", filterName="Crop", **crop), 620)
        check()
        studio.RemoveSourceFilter(sourceName="Camera", filterName="Crop")
        resize(lambda: studio.set("Camera", file=photos["sideways"]), 480)
        uncropped = {"cropLeft": 0, "cropTop": 0, "cropRight": 0}
        studio.move("Camera", positionX=0, positionY=0, rotation=90, scaleX=1, scaleY=-1, **uncropped)
        check()


def test_running_twice_adds_nothing_twice_and_touches_no_other_source(studio):
    def others():
        kept = [item for item in studio.items() if item.source in ("Camera", OVERLAY)]
        return [(it.source, it.enabled, it.transform, studio.GetInputSettings(inputName=it.source)) for it in kept]

    studio.add(OVERLAY, "ffmpeg_source", shown=False, looping=True)  # the user's own, under our name
    before = others()
    with measuring("--source", "Camera") as first:
        eventually(lambda: has_overlay(studio))
        studio.SetInputName(inputName=f"{OVERLAY} 2", newInputName="Mine <b>now</b>")
        first.said.saying("Measuring", times=2)
        eventually(lambda: has_overlay(studio))
        with measuring("--source", "Camera") as second:
            assert first.wait(60) == 1
            assert "another liveau has taken over" in first.said.saying("liveau: ")
            eventually(lambda: has_overlay(studio))
            second.terminate()
            assert second.wait(60) == 0
    eventually(lambda: has_none(studio))
    assert sources(studio) == ["Camera", "Mine <b>now</b>", OVERLAY]
    assert others() == before
    assert studio.GetInputSettings(inputName="Mine <b>now</b>")["inputSettings"]["input"] == ""


def test_it_outlasts_restarts_and_changes_of_scene(studio):
    studio.CreateScene(sceneName="Other")
    studio.CreateSceneItem(sceneName="Other", sourceName="Camera")
    with measuring("--source", "Camera") as process:
        eventually(lambda: has_overlay(studio))
        studio.SetCurrentProgramScene(sceneName="Other")
        studio.quit()
        assert studio.process.returncode == 0
        process.said.saying("Waiting: no OBS at 127.0.0.1:4455")
        studio.start()
        process.said.saying("Measuring", times=2)
        studio.SetCurrentProgramScene(sceneName="Main")
        eventually(lambda: has_overlay(studio))
        assert (sources(studio), sources(studio, "Other")) == (["Camera", OVERLAY], ["Camera"])

        studio.SetInputName(inputName="Camera", newInputName="Camera 1")
        assert 'did you mean "Camera 1"?' in process.said.saying("no video source")
        eventually(lambda: has_none(studio))
        studio.SetInputName(inputName="Camera 1", newInputName="Camera")
        eventually(lambda: has_overlay(studio))

        studio.change_collection("CreateSceneCollection", "Empty")
        eventually(lambda: "there are none" in process.said[-1])
        studio.change_collection("SetCurrentSceneCollection", "test")
        eventually(lambda: has_overlay(studio))
        assert sources(studio) == ["Camera", OVERLAY]


def test_a_flipped_cameras_text_is_readable_and_served_on_loopback_only(studio):
    def labels_lead():
        """They are white, and to the left of their bars."""
        panel = panel_of(studio.screenshot())
        letters = np.argwhere(panel.min(2) > 150)[:, 1]
        return len(letters) > 50 and np.median(letters) < 0.4 * panel.shape[1]

    studio.move("Camera", positionX=640, scaleX=-1)
    with measuring("--source", "Camera", "--overlay", "bars") as process:
        assert eventually(labels_lead)
        studio.move("Camera", positionX=420, cropLeft=110, cropRight=110)  # where the panel was
        eventually(lambda: studio.item(OVERLAY).transform["positionX"] == 530)
        assert eventually(lambda: labels_lead() and not studio.screenshot()[:, 421:].any())
        listening = subprocess.check_output(["ss", "-Hlnptu"], text=True).splitlines()
        (address,) = [line.split()[4] for line in listening if f"pid={process.pid}," in line]
        assert address.startswith("127.0.0.1:")
