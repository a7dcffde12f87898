"""Passwords, and the one line that each mistake gives."""

import json
import os
import select
import threading

import pytest
from liveau_obs.camera import choose_camera
from liveau_obs.client import Server, connect
from liveau_obs.errors import MissingError, ObsError, UnavailableError
from typer.testing import CliRunner
from websockets.sync.server import serve

from liveau.cli.commands import app
from tests.live.counterparts import eventually
from tests.obs.studio import PASSWORD, obs_command


def failure(*arguments, **options):
    with obs_command(*arguments, **options) as process:
        assert process.wait(120) == 1
        process.said.reader.join()
    (line,) = process.said
    return line


def test_a_closed_obs(loopback_only):
    assert failure().startswith("liveau: no OBS at 127.0.0.1:4455: start it")


def test_a_wrong_or_missing_password(studio):
    line = failure("--wait", password="hunter2")
    assert line.startswith("liveau: OBS refused the password")
    assert "hunter2" not in line
    assert "set LIVEAU_OBS_PASSWORD" in failure(password="")


def test_a_mistake_in_the_rules_changes_nothing(studio, write_rules):
    rules = write_rules('[[rule]]\nwhen = "AU12 >= 3"\nshow = "Line\\nbreak"')
    line = failure("--source", "Camera", "--rules", rules)
    assert line.startswith(f'liveau: {rules}: rule 1: show: no scene has a source "Line\\nbreak"')
    assert [item.source for item in studio.items()] == ["Camera"]


def test_a_terminal_is_asked_for_the_password_unseen(studio):
    termios = pytest.importorskip("termios")
    keyboard, terminal = os.openpty()
    with obs_command("--source", "Camera", password="", stdin=terminal, start_new_session=True) as process:
        eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
        os.write(keyboard, f"{PASSWORD}\n".encode())
        process.said.saying("Added")
        assert not select.select([keyboard], [], [], 0)[0]
        os.write(keyboard, b"\n")
        process.said.saying("Neutral face")
    assert PASSWORD not in "".join(process.said)
    os.close(keyboard)
    os.close(terminal)


def test_an_unclear_camera_is_never_guessed(studio):
    with pytest.raises(MissingError, match='"Main" has no cameras: choose one of "Camera" with --source'):
        choose_camera(studio.client, None)
    studio.add("Webcam", "v4l2_input")
    studio.add("Console", "v4l2_input")
    with pytest.raises(MissingError, match='"Main" has 2 cameras: choose one of "Console", "Webcam"'):
        choose_camera(studio.client, None)
    with pytest.raises(MissingError, match='no video source "webcam": did you mean "Webcam"'):
        choose_camera(studio.client, "webcam")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--overlay", "none"], "nothing to do"),
        (["--host", "studio.invalid"], "add --overlay none"),
        (["--rate", "0"], "not a positive number"),
        (["--password", "x"], "No such option"),
    ],
)
def test_a_wrong_call_has_status_2(arguments, cause):
    run = CliRunner().invoke(app, ["obs", *arguments])
    assert run.exit_code == 2
    assert cause in run.output


def kick(connection):
    connection.send(json.dumps({"op": 0, "d": {"rpcVersion": 1}}))
    connection.recv()
    connection.close(4011)


@pytest.mark.parametrize(
    ("handler", "cause"),
    [(kick, "has ended liveau's session"), (lambda connection: connection.send("[]"), "is not obs-websocket 5")],
)
def test_a_kick_or_another_program_is_not_tried_again(handler, cause):
    with serve(handler, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(ObsError, match=cause) as raised, connect(Server(port=server.socket.getsockname()[1])):
            pass
    assert not isinstance(raised.value, UnavailableError)
