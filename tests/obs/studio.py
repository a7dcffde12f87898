"""The real OBS Studio on a virtual screen, for the tests and the benchmark. Start it on a private network only."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from liveau_obs.client import PASSWORD_VARIABLE, Server, connect
from liveau_obs.errors import UnavailableError
from liveau_obs.scenes import current_scene, items_of

from tests.live import counterparts
from tests.live.counterparts import FakeCameras, Lines, eventually, running

PASSWORD = "s3cret pässword"
_SETTINGS = f"""
[General]
FirstRun=true
LastVersion=486539266
EnableAutoUpdates=false
ConfirmOnExit=false
[Basic]
Profile=test
ProfileDir=test
SceneCollection=test
SceneCollectionFile=test
[BasicWindow]
PreviewEnabled=false
SysTrayEnabled=false
[OBSWebSocket]
FirstLoad=false
ServerEnabled=true
ServerPort=4455
AuthRequired=true
ServerPassword={PASSWORD}
"""


@contextmanager
def virtual_screen():
    """It has an abstract socket only, which belongs to the private network and so meets no other screen."""
    command = "Xvfb", "-displayfd", 1, "-screen", 0, "1280x900x24", "-nolisten", "tcp", "-nolisten", "unix"
    with running(*command, stdout=subprocess.PIPE, text=True) as screen, screen.stdout:
        yield f":{screen.stdout.readline().strip()}"


def plug_webcam(folder, pictures, rate):
    """The environment in which OBS finds /dev/video0: the live tests' fake driver, under libv4l2's names."""
    FakeCameras(folder, pictures).plug(0, rate=rate)
    source, library = Path(counterparts.__file__).with_name("fake_camera.c"), folder / "fake_libv4l2.so"
    names = "-Wl,--defsym=v4l2_open=open64,--defsym=v4l2_ioctl=ioctl,--defsym=v4l2_close=close"
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", names, "-o", library, source, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library), "FAKE_CAMERAS": str(folder)}


class Studio:
    """OBS with its files in `home`, and by default one empty scene, "Main". Requests are methods: `GetVersion()`."""

    def __init__(self, home, display, canvas=(640, 480), rate=15, environment=None, **collection):
        self.home, self.display, self.canvas = home, display, canvas
        self._running, self._environment = ExitStack(), environment or {}
        folder = home / ".config" / "obs-studio"
        self.collection = folder / "basic" / "scenes" / "test.json"
        video = "BaseCX={0}\nBaseCY={1}\nOutputCX={0}\nOutputCY={1}\nFPSType=1\nFPSInt={2}".format(*canvas, rate)
        collection = {
            "name": "test",
            "current_scene": "Main",
            "current_program_scene": "Main",
            "current_transition": "Cut",
            "sources": [{"id": "scene", "name": "Main", "settings": {"items": []}}],
        } | collection
        for path, text in {
            folder / "global.ini": _SETTINGS,
            folder / "basic" / "profiles" / "test" / "basic.ini": f"[General]\nName=test\n[Video]\n{video}\n",
            self.collection: json.dumps(collection),
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")

    def start(self):
        environment = {
            "HOME": str(self.home),
            "DISPLAY": self.display,
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "LIBGL_ALWAYS_SOFTWARE": "1",
            "LP_NUM_THREADS": "1",
        } | self._environment
        command = "obs", "--multi", "--disable-updater", "--disable-missing-files-check"
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        self.process = self._running.enter_context(running(*command, env=environment, port=4455, **output))
        self.log = Lines(self.process.stdout)
        self.client = self._running.enter_context(connect(Server(password=PASSWORD)))
        eventually(self._has_loaded)
        return self

    def quit(self):
        """File > Exit, which saves the scenes. A signal often hangs or crashes OBS 29."""
        self.xdotool("search", "--sync", "--onlyvisible", "--name", "^OBS ", "windowfocus", "--sync")
        self.xdotool("key", "ctrl+q")
        self.process.wait(60)
        self.close()

    def close(self):
        self._running.close()

    def xdotool(self, *commands):
        subprocess.run(["xdotool", *map(str, commands)], env=os.environ | {"DISPLAY": self.display}, timeout=60)

    def change_collection(self, request, name):
        """A client is good for one scene collection."""
        self.client.request(request, sceneCollectionName=name)
        self.client = self._running.enter_context(connect(Server(password=PASSWORD)))

    def _has_loaded(self):
        with suppress(UnavailableError):
            return current_scene(self.client)

    def __getattr__(self, request):
        if not request[0].isupper():
            raise AttributeError(request)
        return lambda **fields: self.client.request(request, **fields)

    def add(self, name, kind, scene="Main", shown=True, **settings):
        self.CreateInput(
            sceneName=scene, inputName=name, inputKind=kind, inputSettings=settings, sceneItemEnabled=shown
        )

    def set(self, name, **settings):
        self.SetInputSettings(inputName=name, inputSettings=settings)

    def items(self, scene="Main"):
        return items_of(self.client, scene)

    def item(self, name, scene="Main"):
        return next(item for item in self.items(scene) if item.source == name)

    def move(self, name, scene="Main", **transform):
        self.SetSceneItemTransform(**self.item(name, scene).address, sceneItemTransform=transform)

    def show(self, name, shown, scene="Main"):
        self.SetSceneItemEnabled(**self.item(name, scene).address, sceneItemEnabled=shown)

    def screenshot(self, name="Main", kind="png", **options):
        data = self.GetSourceScreenshot(sourceName=name, imageFormat=kind, imageCompressionQuality=90, **options)
        return cv2.imdecode(np.frombuffer(b64decode(data["imageData"].partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)


@contextmanager
def obs_command(*arguments, password=PASSWORD, **options):
    """`liveau obs`, with its standard error in `said`."""
    command = sys.executable, "-m", "liveau", "obs", *arguments
    environment = os.environ | {PASSWORD_VARIABLE: password}
    with running(*command, stderr=subprocess.PIPE, encoding="utf-8", env=environment, **options) as process:
        process.said = Lines(process.stderr)
        yield process


@contextmanager
def measuring(*arguments, **options):
    """`liveau obs` once it measures. Screenshots taken before then would only slow its start."""
    with obs_command("--rate", 10, *arguments, **options) as process:
        process.said.saying("Measuring")
        yield process


def drawn(screenshot):
    """The x and y of the pixels in the green of the mesh and the bars, which no test picture has."""
    blue, green, red = cv2.split(screenshot)
    return np.argwhere((cv2.subtract(green, red) > 40) & (cv2.subtract(blue, red) > 20))[:, ::-1]
