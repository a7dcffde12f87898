"""The node in real ROS 1 and ROS 2 systems, as another process sees it."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from functools import partial
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from liveau_ros.parameters import Parameters
from scipy.spatial.transform import Rotation

import liveau
from tests.live.counterparts import eventually, running
from tests.ros.counterparts import FRAME, PACKAGE

SUBTOPICS = ["facs", "landmarks", "roi", "cropped", "aligned"]
PATIENT = {"image_timeout": 600}  # a busy machine is not a dead camera
BLANK = np.full((120, 160, 3), 90, np.uint8)


def topics_of(*faces):
    return {"/humans/faces/tracked", *(f"/humans/faces/{face}/{name}" for face in faces for name in SUBTOPICS)}


def smile_in(peer, image, face="face0"):
    return peer.show_until(image, f"{face}/facs")[0]["intensity"][12]


def assert_one_line(ended, status, text):
    assert ended.returncode == status, ended.stderr
    assert len(ended.stderr.splitlines()) == 1, ended.stderr
    assert text in ended.stderr


def test_a_real_smile_comes_out_on_every_topic(ros, real_smile):
    with ros.node_and_peer(crop_width=96, **PATIENT) as (node, peer):
        (face,) = peer.show_until(peer.raw(real_smile[0]), "tracked")[0]["ids"]
        assert re.fullmatch("[a-z]{4}0", face)
        smiles = [smile_in(peer, peer.raw(picture), face) for picture in real_smile]
        assert max(smiles[:10]) < 1
        assert min(smiles[-5:]) > 2.5

        messages = peer.show_until(peer.raw(real_smile[-1]), "tracked", *(f"{face}/{name}" for name in SUBTOPICS))
        assert {(message["stamp"], message["frame_id"]) for message in messages} == {(peer.stamp, "eye")}
        _, facs, landmarks, roi, cropped, aligned = messages
        assert len(facs["intensity"]) == len(facs["confidence"]) == 99
        assert facs["confidence"][12] > 0.5
        assert facs["intensity"][3] == facs["confidence"][3] == 0

        height, width = real_smile[-1].shape[:2]
        assert (landmarks["width"], landmarks["height"], len(landmarks["landmarks"])) == (width, height, 70)
        box = liveau.Analyzer().process(real_smile[-1]).faces[0].landmarks.box
        edges = [roi["xmin"] * width, roi["ymin"] * height, roi["xmax"] * width, roi["ymax"] * height]
        assert edges == pytest.approx([box.x, box.y, box.x + box.width, box.y + box.height], abs=5)
        nose = landmarks["landmarks"][30]
        assert roi["xmin"] < nose["x"] < roi["xmax"]
        assert roi["ymin"] < nose["y"] < roi["ymax"]
        assert min(nose["c"], roi["c"]) > 0.5

        assert (cropped["encoding"], cropped["width"], cropped["height"], cropped["step"]) == ("bgr8", 96, 128, 288)
        middle = np.frombuffer(bytes.fromhex(cropped["data"]), np.uint8).reshape(128, 96, 3)[44:84, 28:68]
        blue, _, red = middle.mean((0, 1))
        assert red > blue + 15  # skin
        assert (aligned["width"], aligned["height"], len(aligned["data"])) == (96, 128, len(cropped["data"]))

        node.send_signal(signal.SIGINT)
        assert node.wait(60) == 0
        eventually(lambda: peer.heard("tracked")[-1]["ids"] == [])
        node.said.reader.join()
        assert not [line for line in node.said if "[INFO]" not in line]


def test_the_face_and_gaze_frames_follow_rep_155(ros, demo_frames):
    def frames():
        heard = peer.show_until(image, "tf")[0]["frames"]
        assert {child: parent for child, (parent, _) in heard.items()} == {"face_a0": "eye", "gaze_a0": "face_a0"}
        parts = [transform[part] for _, transform in heard.values() for part in ("translation", "rotation")]
        return [np.array(list(part.values())) for part in parts]

    # The head tilts 20 degrees clockwise, in the middle of the picture.
    picture = cv2.warpAffine(demo_frames[0], cv2.getRotationMatrix2D((320, 210), -20, 1), (640, 480))
    points = liveau.Analyzer().process(picture).faces[0].landmarks.points
    with ros.node_and_peer(id_prefix="a", **PATIENT) as (_, peer):
        peer.ask("watch_frames")
        image = peer.raw(picture)
        place, turn, offset, gaze_turn = frames()
        forward, left, up = Rotation.from_quat(turn).as_matrix().T
        assert forward[2] < -0.95  # at the camera
        assert left[:2] == pytest.approx([0.94, 0.34], abs=0.06)
        assert up[:2] == pytest.approx([0.34, -0.94], abs=0.1)
        assert not offset.any()
        right, down, along = Rotation.from_quat(gaze_turn).as_matrix().T
        assert min(along[0], -right[1], -down[2]) > 0.9
        assert 0.3 < place[2] < 0.6

        matrix = [1500.0, 0.0, 200.0, 0.0, 1500.0, 300.0, 0.0, 0.0, 1.0]
        eventually(lambda: peer.ask("calibrate", width=640, height=480, matrix=matrix) or frames()[0][2] > 0.8)
        place = frames()[0]
    assert (np.reshape(matrix, (3, 3)) @ place / place[2])[:2] == pytest.approx(points[168, :2], abs=3)
    assert place[2] == pytest.approx(0.09 * 1500 / np.linalg.norm(points[33] - points[263]), rel=0.04)


def test_topics_come_and_go_with_faces(ros, real_smile, demo_frames):
    def tracked(image):
        return peer.show_until(image, "tracked")[0]["ids"]

    both = np.full((360, 720, 3), 90, np.uint8)
    both[:, :360] = real_smile[0][:, 140:500]
    one = both.copy()
    both[60:300, 380:700] = demo_frames[0][::2, ::2]
    with ros.node_and_peer(id_prefix="face", face_timeout=2, **PATIENT) as (_, peer):
        one, both = peer.raw(one), peer.raw(both)
        peer.show_until(one, "face0/facs")
        eventually(lambda: tracked(both) == ["face0", "face1"])
        first, second = peer.show_until(both, "face0/roi", "face1/roi")
        assert first["xmax"] < 0.5 < second["xmin"]
        eventually(lambda: peer.ask("published").keys() == topics_of("face0", "face1"))

        assert tracked(one) == ["face0", "face1"]  # missed for a moment
        assert not peer.heard("face1/facs", stamp=peer.stamp)
        peer.stamp += 2 * 10**9
        assert tracked(one) == ["face0"]
        eventually(lambda: peer.ask("published").keys() == topics_of("face0"))

        eventually(lambda: tracked(both) == ["face0", "face1"])  # back, under the same id
        peer.show_until(both, "face1/facs")
        peer.stamp += 2 * 10**9
        assert tracked(peer.raw(BLANK)) == []
        eventually(lambda: peer.ask("published").keys() == topics_of())


def test_compressed_images_and_the_neutral_service(ros, real_smile):
    topic = "/camera/image_raw/compressed"
    with ros.node_and_peer(topic, id_prefix="face", **PATIENT) as (_, peer):
        refusal = peer.ask("set_neutral")
        assert refusal == {"success": False, "message": "Neutral not set: no face was in clear view"}
        rest, held = peer.jpeg(real_smile[0]), peer.jpeg(real_smile[-1])
        assert [smile_in(peer, rest) for _ in range(10)][-1] < 1
        peer.stamp += 10**9  # the last second holds nothing but the smile
        before = [peer.show_until(held, "face0/facs")[0]["intensity"] for _ in range(10)][-1]
        assert before[12] > 2.5
        assert peer.ask("set_neutral") == {"success": True, "message": "Neutral set for face0"}
        after = [peer.show_until(held, "face0/facs")[0]["intensity"] for _ in range(3)][-1]
        assert sum(after) < 0.9 * sum(before)
        assert peer.ask("clear_neutral")["success"]
        assert [smile_in(peer, held) for _ in range(3)][-1] > after[12] + 0.5


def test_bad_images_and_bad_stamps_do_not_stop_it(ros, real_smile):
    def complains(fault, complaint):
        peer.show(rest | fault)
        time.sleep(0.1)  # or the next image would replace it
        return any(complaint in line for line in node.said)

    with ros.node_and_peer(id_prefix="face", **PATIENT) as (node, peer):
        rest, smile = peer.raw(real_smile[0]), peer.raw(real_smile[-1])
        for _ in range(15):
            smile_in(peer, rest)
        for fault, complaint in ({"encoding": "32FC1"}, "'32FC1' is not one of"), ({"height": 999}, "came with fewer"):
            for _ in range(3):
                eventually(partial(complains, fault, complaint))
                smile_in(peer, rest)
            assert sum(complaint in line for line in node.said) == 1

        peer.stamp -= 3600 * 10**9  # a bag of an hour begins again
        assert [smile_in(peer, smile) for _ in range(5)][-1] > 2.5

        def unstamped():
            peer.stamp = -FRAME
            peer.show(rest)
            return any(facs["intensity"][12] < 1 for facs in peer.heard("face0/facs", stamp=0))

        eventually(unstamped)
        assert {tuple(tracked["ids"]) for tracked in peer.heard("tracked")} == {("face0",)}


def test_a_node_that_fell_behind_skips_to_the_newest_image(ros, demo_frames):
    with ros.node_and_peer(id_prefix="face", **PATIENT) as (node, peer):
        image = peer.raw(demo_frames[0][::4, ::4])
        eventually(lambda: ros.version == 1 or peer.ask("reliabilities") == ["RELIABLE"])
        peer.show_until(image, "face0/facs")
        start = peer.stamp
        node.send_signal(signal.SIGSTOP)
        try:
            for _ in range(80):
                peer.show(image)
            peer.ask("viewers")
        finally:
            node.send_signal(signal.SIGCONT)
        eventually(lambda: peer.heard("tracked", stamp=peer.stamp))
        assert sum(tracked["stamp"] > start for tracked in peer.heard("tracked")) < 60


def test_faces_are_dropped_when_the_camera_dies(ros, demo_frames):
    with ros.node_and_peer(id_prefix="face", image_timeout=0.5) as (node, peer):
        image = peer.raw(demo_frames[0])
        assert peer.show_until(image, "tracked")[0]["ids"] == ["face0"]
        eventually(lambda: peer.heard("tracked")[-1]["ids"] == [] and peer.ask("published").keys() == topics_of())
        node.said.saying("No usable Image is arriving on /camera/image_raw")
        assert not peer.ask("set_neutral")["success"]
        assert peer.show_until(image, "tracked")[0]["ids"] == ["face0"]


@pytest.mark.parametrize(
    ("parameters", "status", "text"),
    [({"crop_width": 0}, 2, "crop_width must be between"), ({"model": "/absent.liveau"}, 1, "absent.liveau")],
)
def test_a_wrong_parameter_is_one_line(ros, parameters, status, text):
    assert_one_line(ros.attempt(ros.command("image", parameters)), status, text)


@pytest.fixture(scope="class")
def peer(ros2):
    with ros2.node_and_peer(id_prefix="face", **PATIENT) as (_, peer):
        yield peer


class TestOnTheWireOfRos2:
    def test_types_have_the_hashes_of_hri_msgs(self, peer, demo_frames):
        peer.show_until(peer.raw(demo_frames[0][::2, ::2]), *(f"face0/{name}" for name in SUBTOPICS))
        eventually(lambda: peer.ask("published").keys() == topics_of("face0"))
        hashes = {kind.removeprefix("hri_msgs/msg/"): digest for kind, digest in peer.ask("hashes").items()}
        assert hashes["IdsList"] == "RIHS01_7e0812d1ac945c98fd3e393568d581ad0ab567f37b24eff633eab778c1bfe62d"
        assert hashes["FacialActionUnits"] == "RIHS01_43f431104624b6ff7f84350f1faa3747efc8a9330dee942b717a08830a267ed3"
        assert hashes["FacialLandmarks"] == "RIHS01_f1d6b0ba159f4d6be1632e5dfc9cb79ce5e35da73888da2a4789bd9b35112a63"
        assert hashes.keys() >= {"NormalizedRegionOfInterest2D", "sensor_msgs/msg/Image"}

    def test_the_node_is_as_reliable_as_its_camera(self, peer, demo_frames):
        eventually(lambda: peer.ask("reliabilities") == ["RELIABLE"])
        peer.ask("switch_to_best_effort")
        assert peer.show_until(peer.raw(demo_frames[0][::2, ::2]), "tracked")[0]["ids"] == ["face0"]
        eventually(lambda: peer.ask("reliabilities") == ["BEST_EFFORT"])


def test_ros2_keeps_its_old_numpy_while_the_node_has_a_new_one(ros2):
    version = "import numpy, rclpy; print(numpy.__version__)"
    assert ros2.attempt([ros2.python, "-c", version]).stdout.startswith("1.26")
    in_node = f"from liveau_ros.client import find_client; find_client(2); {version}"
    assert ros2.attempt([sys.executable, "-c", in_node]).stdout.strip() == np.__version__


def test_the_launch_file_names_what_colcon_installs(ros2):
    share = ros2.workspace / "share" / "liveau_ros"
    launch = ElementTree.parse(share / "launch" / "liveau.launch.xml").getroot()
    node = launch.find("node")
    assert (ros2.workspace / "share" / "ament_index" / "resource_index" / "packages" / node.get("pkg")).exists()
    assert os.access(ros2.workspace / "lib" / node.get("pkg") / node.get("exec"), os.X_OK)
    defaults = launch.find("arg[@name='parameters']").get("default").replace("$(find-pkg-share liveau_ros)", str(share))
    read = "import sys, yaml; print(yaml.safe_load(open(sys.argv[1]))['/**']['ros__parameters'])"
    assert ros2.attempt([ros2.python, "-c", read, defaults]).stdout.strip() == str(asdict(Parameters()))
    assert ElementTree.parse(PACKAGE / "package.xml").findtext("version") == liveau.__version__


def test_the_executable_finds_python_beside_the_liveau_command(ros2, tmp_path):
    command = [ros2.command("image", {})[0], "stray"]
    assert_one_line(ros2.attempt(command, LIVEAU_PYTHON="", PATH="/usr/bin"), 1, "set LIVEAU_PYTHON")

    (environment := tmp_path / "an environment").mkdir()
    (environment / "liveau").touch(0o755)
    (environment / "python").touch(0o755)
    (environment / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "liveau").symlink_to(environment / "liveau")  # as pipx and uv do
    assert_one_line(ros2.attempt(command, LIVEAU_PYTHON="", PATH=f"{tmp_path}:/usr/bin"), 2, "stray is not an argument")


def test_a_missing_part_of_ros_is_one_line(ros1, ros2):
    assert_one_line(ros2.attempt(ros2.command("image", {}), PYTHONPATH=""), 1, "Source the setup.bash of ROS")
    assert_one_line(ros1.attempt(ros1.command("image", {}), PYTHONPATH=""), 1, "No module named 'hri_msgs'. Install it")
    no_master = ros1.attempt(ros1.command("image", {}), ROS_MASTER_URI="http://127.0.0.1:1")
    assert_one_line(no_master, 1, "no ROS master answers")


def test_rostopic_and_rosservice_reach_the_ros1_node(ros1, real_smile):
    def echoed(topic, image):
        command = ["rostopic", "echo", "-n", 1, f"/humans/faces/{topic}"]
        with running(*command, env=ros1.environment, stdout=subprocess.PIPE, text=True) as echo, echo.stdout:
            eventually(lambda: peer.show_until(image, "tracked") and echo.poll() is not None)
            return echo.stdout.read().splitlines()[0]

    globals_ = "import rospy; rospy.set_param('/humans/faces', {'width': 64, 'height': 80})"
    assert ros1.attempt([ros1.python, "-c", globals_]).returncode == 0
    with ros1.node_and_peer(id_prefix="face", **PATIENT) as (_, peer):
        rest, smile = peer.raw(real_smile[0]), peer.raw(real_smile[-1])
        for _ in range(15):
            smile_in(peer, rest)
        assert ros1.attempt(["rosservice", "call", "/liveau/set_neutral"]).stdout.startswith("success: True")
        assert float(echoed("face0/facs/intensity[12]", rest)) < 1
        for _ in range(5):
            smile_in(peer, smile)
        assert float(echoed("face0/facs/intensity[12]", smile)) > 2.5
        assert echoed("face0/cropped/height", smile) == "80"

    # ROS 1 also hashes constants, so only the types that have none can match without upstream's text.
    sums = "from hri_msgs.msg import *; print(IdsList._md5sum, NormalizedRegionOfInterest2D._md5sum)"
    upstream = ["84a63f55b5676f78b625e8a8bb809fe5", "33eb96af02d4b1dd1457132b5c2149c2"]
    assert ros1.attempt([ros1.python, "-c", sums]).stdout.split() == upstream
