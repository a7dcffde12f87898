"""For OBS's Tools > Scripts: starts and stops `liveau obs`, and shows its settings and status.

This runs in OBS's own Python, which may be older than liveau's and has only the standard library. OBS drops frames
while a callback runs, so everything that can wait is on a thread, and those threads never call OBS.
"""

from __future__ import annotations

import html
import os
import queue
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import obspython as obs

STOP_PATIENCE = 10  # seconds before liveau is killed
DRAWINGS = {"full": "Mesh and bars", "bars": "Bars", "mesh": "Mesh", "none": "None"}


class Run:
    """One liveau process. Lines on its standard input set or clear the neutral face, and that input's end stops it."""

    def __init__(self, program: str, arguments: list[str], password: str, previous: Run | None) -> None:
        self.status, self.wanted = "Starting", True
        self._orders: queue.Queue[bytes] = queue.Queue()
        self._thread = threading.Thread(target=self._run, args=(program, arguments, password, previous), daemon=True)
        self._thread.start()

    def order(self, line: bytes) -> None:
        self._orders.put(line)

    def stop(self) -> None:
        if self.wanted:
            self.status, self.wanted = "Stopping", False
        self._orders.put(b"")

    def _run(self, program: str, arguments: list[str], password: str, previous: Run | None) -> None:
        if previous:
            previous._thread.join()
        if "FLATPAK_ID" in os.environ:
            self._fail(
                "OBS is a Flatpak, and liveau cannot run in its sandbox. Run `liveau obs` in a terminal instead."
            )
            return
        try:
            process = launch(program or find_liveau(), arguments, password)
        except (OSError, ValueError) as error:
            self._fail(f"liveau could not be started ({error}). Choose its program in the script's settings.")
            return
        threading.Thread(target=self._pass_orders, args=(process,), daemon=True).start()
        assert process.stderr
        last_words = "liveau has ended"
        with process.stderr as lines:
            for line in lines:
                last_words = line.decode(errors="replace").strip() or last_words
                self._tell(last_words)
        if process.wait() and self.wanted:
            self._fail(last_words)
        else:
            self.stop()
            self._tell("Stopped")

    def _pass_orders(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        with suppress(OSError), process.stdin as orders:
            for order in iter(self._orders.get, b""):
                orders.write(order)
                orders.flush()
        try:
            process.wait(STOP_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()

    def _tell(self, text: str, level: int = obs.LOG_INFO) -> None:
        self.status = text
        news.put((level, text))

    def _fail(self, reason: str) -> None:
        self.stop()
        self._tell(f"Failed: {reason}", obs.LOG_WARNING)  # OBS opens the script log for a warning


def find_liveau() -> str:
    """The liveau program in the environment where this file was installed, or else on the PATH."""
    beside = [str(folder / name) for folder in Path(__file__).parents for name in ("bin", "Scripts")]
    return shutil.which("liveau", path=os.pathsep.join(beside)) or "liveau"


def launch(program: str, arguments: list[str], password: str) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    environment["PYTHONIOENCODING"] = "utf-8:backslashreplace"
    if password:
        environment["LIVEAU_OBS_PASSWORD"] = password
    no_window = 0
    if sys.platform == "win32":
        no_window = subprocess.CREATE_NO_WINDOW
    return subprocess.Popen(
        [program, "obs", "--wait", "--managed", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=environment,
        creationflags=no_window,
    )


news: queue.Queue[tuple[int, str]] = queue.Queue()
run: Run | None = None
chosen: dict[str, Any] = {}
hotkeys: dict[str, int] = {}


def start() -> None:
    """Start liveau with the present settings, in place of any earlier run."""
    global run
    stop()
    arguments = [
        f"--{name}={chosen[name]}" for name in ("port", "source", "overlay", "rules", "neutral") if chosen[name]
    ]
    if chosen["mirrored"]:
        arguments.append("--mirrored")
    run = Run(chosen["program"], arguments, chosen.get("password", ""), run)


def stop() -> None:
    if run:
        run.stop()


def set_neutral() -> None:
    if run:
        run.order(b"\n")


def clear_neutral() -> None:
    if run:
        run.order(b"clear\n")


COMMANDS = {
    "start": ("Start", start),
    "stop": ("Stop", stop),
    "set_neutral": ("Set neutral face", set_neutral),
    "clear_neutral": ("Clear neutral face", clear_neutral),
}


def status() -> str:
    """The status line, escaped. OBS shows it as rich text, and it may quote the name of a source."""
    return f"<b>Status:</b> {html.escape(run.status if run else 'Stopped')}"


def log_news() -> None:
    while not news.empty():
        obs.script_log(*news.get())


def on_button(properties: Any, button: Any) -> bool:
    name = obs.obs_property_name(button)
    if name in COMMANDS:
        COMMANDS[name][1]()
    obs.obs_property_set_description(obs.obs_properties_get(properties, "status"), status())
    return True  # redraw, which a script can ask for only here


def video_sources() -> list[str]:
    sources = obs.obs_enum_sources() or []
    names = [
        obs.obs_source_get_name(it) for it in sources if obs.obs_source_get_output_flags(it) & obs.OBS_SOURCE_VIDEO
    ]
    obs.source_list_release(sources)
    return sorted(names)


# What follows is called by OBS, by name.


def script_description() -> str:
    return (
        "<b>liveau</b> draws facial Action Units over your camera, and turns expressions into actions."
        " The port and password are those in Tools &gt; WebSocket Server Settings."
    )


def script_defaults(settings: Any) -> None:
    obs.obs_data_set_default_int(settings, "port", 4455)
    obs.obs_data_set_default_string(settings, "overlay", "full")


def script_properties() -> Any:
    properties = obs.obs_properties_create()
    line = obs.obs_properties_add_text(properties, "status", status(), obs.OBS_TEXT_INFO)
    obs.obs_property_text_set_info_word_wrap(line, True)
    obs.obs_properties_add_button(properties, "refresh", "Refresh status", on_button)
    for name, (label, _) in COMMANDS.items():
        obs.obs_properties_add_button(properties, name, label, on_button)
    cameras = {"": "The scene's camera", **{name: name for name in video_sources()}}
    for name, label, entries in ("source", "Source", cameras), ("overlay", "Overlay", DRAWINGS):
        menu = obs.obs_properties_add_list(
            properties, name, label, obs.OBS_COMBO_TYPE_LIST, obs.OBS_COMBO_FORMAT_STRING
        )
        for value, text in entries.items():
            obs.obs_property_list_add_string(menu, text, value)
    obs.obs_properties_add_path(properties, "rules", "Rules", obs.OBS_PATH_FILE, "Rules (*.toml *.csv *.xlsx)", None)
    obs.obs_properties_add_path(properties, "neutral", "Neutral", obs.OBS_PATH_FILE, "", None)
    obs.obs_properties_add_bool(properties, "mirrored", "The camera itself mirrors its picture")
    obs.obs_properties_add_int(properties, "port", "Port", 1, 65535, 1)
    obs.obs_properties_add_text(properties, "password", "Password", obs.OBS_TEXT_PASSWORD)
    obs.obs_properties_add_bool(properties, "remember", "Save it, unencrypted")
    obs.obs_properties_add_bool(properties, "autostart", "Start with OBS")
    obs.obs_properties_add_path(properties, "program", "Program", obs.OBS_PATH_FILE, "", None)
    return properties


def script_update(settings: Any) -> None:
    for name in "source", "overlay", "rules", "neutral", "program":
        chosen[name] = obs.obs_data_get_string(settings, name)
    chosen["mirrored"] = obs.obs_data_get_bool(settings, "mirrored")
    chosen["port"] = str(obs.obs_data_get_int(settings, "port"))
    if obs.obs_data_has_user_value(settings, "password"):  # otherwise script_save has erased it
        chosen["password"] = obs.obs_data_get_string(settings, "password")


def script_load(settings: Any) -> None:
    script_update(settings)
    for name, (label, command) in COMMANDS.items():
        hotkeys[name] = obs.obs_hotkey_register_frontend(
            f"liveau.{name}", f"liveau: {label}", lambda pressed, command=command: pressed and command()
        )
        keys = obs.obs_data_get_array(settings, f"{name}_keys")
        obs.obs_hotkey_load(hotkeys[name], keys)
        obs.obs_data_array_release(keys)
    obs.timer_add(log_news, 250)
    if obs.obs_data_get_bool(settings, "autostart"):
        start()


def script_save(settings: Any) -> None:
    for name, hotkey in hotkeys.items():
        keys = obs.obs_hotkey_save(hotkey)
        obs.obs_data_set_array(settings, f"{name}_keys", keys)
        obs.obs_data_array_release(keys)
    # People share their scene collections.
    if obs.obs_data_get_bool(settings, "remember"):
        obs.obs_data_set_string(settings, "password", chosen.get("password", ""))
    else:
        obs.obs_data_erase(settings, "password")


def script_unload() -> None:
    stop()
