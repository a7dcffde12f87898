"""Each publisher against its real counterpart, healthy, stalled and dead."""

import gc
import json
import logging
import signal
import socket
import weakref
from contextlib import ExitStack, closing, contextmanager
from queue import SimpleQueue

import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from pythonosc.osc_bundle import OscBundle
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from liveau import OutputError
from liveau.live.publishers import open_publisher, parse_address
from liveau.outputs.schema import number_columns
from tests.live.conftest import UNITS, made_face, made_result, program
from tests.live.counterparts import eventually, free_port, running


@pytest.fixture
def publisher(analyzer):
    return lambda url, units=analyzer.units: closing(open_publisher(parse_address(url), units))


def subscribed(server, count):
    eventually(lambda: len(server._subscribers) == count)


def test_websocket_subscribers_get_every_message_to_the_last(publisher, make_result):
    with ExitStack() as longer:
        with publisher("ws://127.0.0.1:0") as server:
            client = longer.enter_context(connect(server.url(), proxy=None))
            subscribed(server, 1)
            for frame, faces in enumerate([1, 0, 2]):
                server.write(make_result(frame, faces))
        messages = [json.loads(text) for text in client]
    assert [[face["face"] for face in message["faces"]] for message in messages] == [[5], [], [5, 6]]
    assert list(messages[0]) == ["version", "source", "frame", "time", "captured", "delay", "size", "faces"]
    assert (messages[2]["version"], messages[2]["frame"], messages[2]["size"]) == (1, 2, [640, 480])
    assert type(messages[0]["faces"][0]["AU12_level"]) is int


def test_stalled_and_dead_subscribers_cost_no_frames_and_no_memory(publisher, make_result):
    alive = []
    with (
        publisher("ws://127.0.0.1:0") as server,
        connect(server.url(), proxy=None) as healthy,
        connect(server.url(), proxy=None, max_queue=1, close_timeout=0) as stalled,
        connect(server.url(), proxy=None, close_timeout=0) as dead,
    ):
        subscribed(server, 3)
        dead.socket.shutdown(socket.SHUT_RDWR)
        for frame in range(600):
            server.write(result := make_result(frame, faces=4))
            alive.append(weakref.ref(result))
            assert json.loads(healthy.recv(60))["frame"] == frame
        subscribed(server, 2)
        gc.collect()
        assert sum(reference() is not None for reference in alive) < 10
        caught_up = list(iter(lambda: json.loads(stalled.recv(60))["frame"], 599))
        assert len(caught_up) < 300  # the rest were dropped, not stored


def test_a_web_page_subscribes_only_if_it_is_named(publisher):
    with publisher("ws://127.0.0.1:0?origin=http://localhost:5173") as server:
        with connect(server.url(), origin="http://localhost:5173", proxy=None):
            subscribed(server, 1)
        with pytest.raises(InvalidStatus, match="403"), connect(server.url(), origin="http://localhost:80", proxy=None):
            pass


def test_a_chosen_token_is_asked_for_and_never_logged(publisher, caplog):
    caplog.set_level(logging.INFO, "liveau")
    with publisher("ws://127.0.0.1:0?token=s3+cret") as server:
        bare = f"ws://127.0.0.1:{server.port}/"
        with connect(f"{bare}?token=s3%2Bcret", proxy=None):
            subscribed(server, 1)
        with pytest.raises(InvalidStatus, match="403"), connect(bare, proxy=None):
            pass
    assert caplog.messages == [f"Publishing to {bare} (add ?token= and your token)"]


def test_osc_has_sides_and_gaze_in_packets_that_a_network_keeps_whole(publisher):
    faces = made_face(5), made_face(6, pose=(1, 2, 3), gaze=(-4, 5), AU12=3.2, AU12_right=0.5)
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        with publisher(f"osc://localhost:{listener.getsockname()[1]}/stage", UNITS) as osc:
            osc.write(made_result(7 / 30, *faces))
        bundles = []
        while not bundles or "/stage/frame" not in bundles[-1]:
            bundles.append({message.address: message.params for message in OscBundle(listener.recv(1452))})
    got = {address: values for bundle in bundles for address, values in bundle.items()}
    assert got["/stage/1/AU12"] == got["/stage/1/AU12_left"] == pytest.approx([3.2, 3, 0.3, 1])
    assert got["/stage/1/AU12_right"] == pytest.approx([0.5, 0, 0.3, 1])
    assert [got[f"/stage/1/{name}"] for name in ("yaw", "gaze_pitch", "gaze_yaw")] == [[2], [-4], [5]]
    assert "/stage/0/gaze_yaw" not in got
    assert [got[f"/stage/{name}"] for name in ("0/face", "1/face", "faces", "frame")] == [[5], [6], [2], [7]]
    assert {"/stage/0/face", *(f"/stage/0/{unit}" for unit in UNITS if "_" not in unit)} <= bundles[0].keys()


def test_osc_reaches_a_broadcast_address(loopback_only, publisher, make_result):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.255.255.255", 9000))
        listener.settimeout(10)
        with publisher("osc://127.255.255.255") as osc:
            osc.write(make_result(7, faces=0))
        got = {message.address: message.params for message in OscBundle(listener.recv(1500))}
    assert got["/liveau/frame"] == [7]


def test_lsl_has_labelled_channels_and_the_moment_of_capture(loopback_only, publisher, make_result, analyzer):
    import pylsl

    with publisher("lsl://Face%20A?faces=2") as lsl:
        first, second = (
            pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=60)[0], recover=False)
            for name in ("Face A", "Face A-1")
        )
        about = first.info(60)
        labels = about.get_channel_labels()
        kinds = dict(zip(labels, zip(about.get_channel_types(), about.get_channel_units(), strict=True), strict=True))
        first.open_stream(60)
        second.open_stream(60)
        earliest, result, latest = pylsl.local_clock(), make_result(3, age=100), pylsl.local_clock()
        lsl.write(result)
        (sample, stamp), (nobody, _) = first.pull_sample(60), second.pull_sample(60)
    assert labels == number_columns(analyzer.units)
    assert sample[labels.index("AU12")] == pytest.approx(result.faces[0].intensities["AU12"], abs=1e-3)
    assert (kinds["AU12"], kinds["AU12_seen"]) == (("Intensity", "FACS levels"), ("Visibility", "normalized"))
    assert {name for name, (_, unit) in kinds.items() if unit == "degrees"} >= {"yaw", "gaze_yaw"}
    assert all(name.startswith("AU") for name, (kind, _) in kinds.items() if kind == "Intensity")
    assert earliest - 101 < stamp < latest - 99
    assert nobody[:2] == [3, 0.1]
    assert np.isnan(nobody[2:]).all()


@pytest.fixture
def broker(loopback_only):
    port = free_port()
    return port, lambda: running(program("mosquitto"), "-p", port, port=port)


@contextmanager
def mqtt_subscriber(port, topic):
    frames, client = SimpleQueue(), Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: frames.put(json.loads(message.payload)["frame"])
    client.on_subscribe = lambda *_: frames.put("ready")
    client.connect("127.0.0.1", port)
    client.subscribe(topic)
    client.loop_start()
    assert frames.get(timeout=60) == "ready"
    yield frames
    client.disconnect()
    client.loop_stop()


def test_mqtt_outlives_a_restart_of_the_broker_and_sends_nothing_stale(broker, publisher, make_result, caplog):
    caplog.set_level(logging.INFO, "liveau")
    port, start = broker
    with start() as first, publisher(f"mqtt://ann:s3cret@127.0.0.1:{port}/lab/face") as mqtt:
        with mqtt_subscriber(port, "lab/face") as frames:
            for frame in range(20):
                mqtt.write(make_result(frame))
                assert frames.get(timeout=60) == frame
        first.kill()
        eventually(lambda: "Lost the broker" in caplog.text)
        for frame in range(20, 100):
            mqtt.write(make_result(frame))
        with start(), mqtt_subscriber(port, "lab/face") as frames:
            eventually(lambda: "is back" in caplog.text)
            mqtt.write(make_result(100))
            assert frames.get(timeout=60) == 100
    assert "s3cret" not in caplog.text


def test_a_frozen_broker_costs_no_memory(broker, publisher, make_result):
    port, start = broker
    with start() as process, publisher(f"mqtt://127.0.0.1:{port}") as mqtt:
        process.send_signal(signal.SIGSTOP)
        result = make_result(0)
        result.json = "x" * 2**20  # soon fills the system's buffers
        for _ in range(100):
            mqtt.write(result)
            eventually(lambda: not mqtt._backlog or mqtt._sink._client._out_packet)
        assert len(mqtt._sink._client._out_packet) <= 1
        assert len(mqtt._backlog) in range(1, 5)
        process.kill()


def test_a_publisher_that_cannot_start_says_why(loopback_only, publisher, tmp_path):
    port = free_port()
    with pytest.raises(OutputError, match=r"ann:\*\*\*@.*Connection refused"):
        publisher(f"mqtt://ann:s3cret@127.0.0.1:{port}")
    (tmp_path / "closed.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous false\n")
    with running(program("mosquitto"), "-c", tmp_path / "closed.conf", port=port):
        with pytest.raises(OutputError, match="Not authorized"):
            publisher(f"mqtt://127.0.0.1:{port}")
        with pytest.raises(OutputError, match="already in use"):
            publisher(f"ws://127.0.0.1:{port}")
