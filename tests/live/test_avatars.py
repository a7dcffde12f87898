"""VMC as the vmcp package receives it, and flat OSC."""

import socket
from contextlib import closing, contextmanager
from functools import cache

import numpy as np
import pytest
from pythonosc.osc_message import OscMessage
from scipy.spatial.transform import Rotation
from vmcp.events import BlendShapeApplyEvent, BlendShapeEvent, BoneTransformEvent, RelativeTimeEvent, StateEvent
from vmcp.facades import on_receive
from vmcp.osc import OSC
from vmcp.osc.backend.osc4py3 import as_eventloop

from liveau.live.avatars import Easing
from liveau.live.publishers import open_publisher, parse_address
from liveau.records import Pose, quaternion_of
from tests.live.conftest import UNITS, made_face, made_result
from tests.live.counterparts import eventually, free_port

RIGHT, UP, FORWARD = np.eye(3)  # Unity's axes, for an avatar at rest


@cache
def osc_system():
    """vmcp's backend starts only once in a process."""
    return OSC(as_eventloop).open()


def marionette(port):
    """A function that gives the next whole update: shapes, bones and the state."""
    events, osc = [], osc_system()

    def has_update():
        for _ in range(5):
            osc.run()
        return any(isinstance(event, BlendShapeApplyEvent) for event in events)

    def receive():
        eventually(has_update)
        update = {}
        while not isinstance(event := events.pop(0), BlendShapeApplyEvent):
            if isinstance(event, BlendShapeEvent):
                update[event.key] = event.value
            elif isinstance(event, BoneTransformEvent):
                update[event.joint.value] = Rotation.from_quat([getattr(event.rotation, part) for part in "xyzw"])
            elif isinstance(event, StateEvent):
                update["tracking"] = event.tracking_state.value
        return update

    receiver = osc.create_receiver("127.0.0.1", port, f"marionette{port}").open()
    for kind in BlendShapeEvent, BlendShapeApplyEvent, BoneTransformEvent, StateEvent, RelativeTimeEvent:
        on_receive(receiver, kind, lambda event: event.channel == receiver.name and events.append(event))
    return receive


@contextmanager
def performing(*faces, query="", **options):
    """The receiver of one result."""
    address = parse_address(f"vmc://127.0.0.1:{free_port()}{query}")
    receive = marionette(address.port)
    with closing(open_publisher(address, UNITS, **options)) as publisher:
        publisher.write(made_result(0, *faces))
        yield receive


def avatar_of(*faces, **options):
    with performing(*faces, **options) as receive:
        return receive()


def moved(update):
    return {name: round(value, 2) for name, value in update.items() if isinstance(value, float) and value > 1e-6}


def test_each_side_moves_the_same_side_of_the_avatar():
    update = avatar_of(made_face(AU12=5, AU12_right=0.1, AU43_right=4.8, AU01=2.375))
    assert moved(update) == {"MouthSmileLeft": 1, "EyeBlinkRight": 1, "Blink_R": 1, "BrowInnerUp": 0.5}
    assert update["tracking"] == 1


def test_a_model_without_sides_or_a_hidden_side_moves_both_together():
    both = {"EyeBlinkLeft": 1, "EyeBlinkRight": 1}
    assert moved(avatar_of(made_face(units=("AU43",), AU43=5), query="?shapes=arkit")) == both
    assert moved(avatar_of(made_face(AU43=5, AU43_left=0, hidden=["AU43_left"]), query="?shapes=arkit")) == both
    assert moved(avatar_of(made_face(AU43=5, hidden=["AU43"]))) == {}


@pytest.mark.parametrize(
    ("vowel", "units"),
    [("A", [25, 26]), ("I", [20]), ("U", [18]), ("E", [20, 25, 26]), ("O", [18, 25, 26])],
)
def test_the_mouth_presets(vowel, units):
    assert moved(avatar_of(made_face(**{f"AU{unit}": 5 for unit in units}), query="?shapes=vrm")) == {vowel: 1}


def test_the_head_and_eyes_turn_as_the_person_does():
    half, most = 0.5, 3**0.5 / 2
    # Someone who turns to the picture's right turns to their own left, and tilts clockwise to their left shoulder.
    assert avatar_of(made_face(pose=(30, 0, 0)))["Head"].apply(FORWARD) == pytest.approx([0, half, most], abs=1e-6)
    assert avatar_of(made_face(pose=(0, 0, 30)))["Head"].apply(UP) == pytest.approx([-half, most, 0], abs=1e-6)
    for mirrored, sign in (False, -1), (True, 1):
        turned = avatar_of(made_face(pose=(0, 30, 0), gaze=(0, 0)), mirrored=mirrored)
        assert turned["Head"].apply(FORWARD) == pytest.approx([sign * half, 0, most], abs=1e-6)
        assert sign * turned["LeftEye"].apply(FORWARD) @ RIGHT < -0.2  # the eyes stay on the camera
    assert moved(turned) == {"EyeLookOutLeft": 1, "EyeLookInRight": 1}
    down = avatar_of(made_face(pose=(-10, 0, 0), gaze=(-25, 0)))
    assert moved(down) == {"EyeLookDownLeft": 0.5, "EyeLookDownRight": 0.5}
    assert down["RightEye"].apply(FORWARD) @ UP == pytest.approx(np.sin(np.radians(-7.5)), abs=1e-6)


def test_the_names_are_those_of_the_ict_rig_and_its_sides_agree(data):
    """The rig has ARKit's shapes, with x to the picture's right, which is the person's left."""
    from tools.faces.head import Head

    head = Head(data)
    update = avatar_of(made_face(gaze=(5, 5), **dict.fromkeys(UNITS, 3)), query="?shapes=arkit")
    assert len(moved(update)) > 35
    for name in moved(update):
        shape = (name[0].lower() + name[1:]).replace("Left", "_L").replace("Right", "_R")
        movement = np.linalg.norm(head.shape(**{shape: 1}), axis=1)
        middle = movement @ head.neutral[:, 0] / movement.sum()
        assert np.sign(round(middle * 2)) == {"_L": 1, "_R": -1}.get(shape[-2:], 0), name


def test_an_avatar_comes_to_rest_when_results_stop():
    with performing(made_face(pose=(0, 30, 0), AU12=4.5)) as receive:
        updates = [receive()]
        while updates[-1]["tracking"]:
            updates.append(receive())
    steps = np.diff([update["MouthSmileLeft"] for update in updates])
    assert -0.15 < steps.min() <= steps.max() <= 0
    assert (moved(updates[-1]), updates[-1]["Head"].magnitude()) == ({}, 0)


def test_easing_bridges_a_blink_and_never_jumps_back():
    easing = Easing()
    course = [easing.step({"a": 1.0} if sign == "#" else {}, 0.05)["a"] for sign in "#....#" + "." * 16 + "####"]
    assert course[:10] == pytest.approx([1] * 10)
    assert course[20:] == pytest.approx([0, 0, 7 / 27, 20 / 27, 1, 1])


def test_quaternions_agree_with_scipy():
    for pitch, yaw, roll in [(0, 0, 180), (180, 0, 0), *np.random.default_rng(0).uniform(-180, 180, (200, 3))]:
        expected = Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True)
        assert Rotation.from_quat(quaternion_of(Pose(pitch, yaw, roll).rotation())).approx_equal(expected, 1e-9)


def test_flat_osc_is_one_float_an_address_and_ends_at_rest():
    face = made_face(1, pose=(0, 45, 0), gaze=(-18, 0), AU12=4, AU12_right=1, AU04=3, hidden=["AU04"])
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        address = parse_address(f"osc://127.0.0.1:{listener.getsockname()[1]}/avatar/parameters?style=flat")
        with closing(open_publisher(address, UNITS)) as flat:
            flat.write(made_result(0, face, made_face(2, AU01=5)))
        messages = [OscMessage(listener.recv(1500)) for _ in range(2 * (len(UNITS) + 6))]
    assert all([type(value) for value in message.params] == [float] for message in messages)
    first, last = (
        {message.address.removeprefix("/avatar/parameters/"): message.params[0] for message in part}
        for part in (messages[: len(messages) // 2], messages)
    )
    rest = dict.fromkeys([*UNITS, "present"], 0) | dict.fromkeys(
        ["pitch", "yaw", "roll", "gaze_pitch", "gaze_yaw"], 0.5
    )
    expected = {"AU12": 0.8, "AU12_left": 0.8, "AU12_right": 0.2, "yaw": 0.75, "gaze_pitch": 0.4, "present": 1}
    assert first == pytest.approx(rest | expected)
    assert last == rest
