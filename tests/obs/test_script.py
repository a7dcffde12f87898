"""The script for Tools > Scripts, loaded by the real OBS and worked through its hotkeys."""

import ast
import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from liveau_obs import SCRIPT

from tests.conftest import run_liveau
from tests.live.counterparts import eventually
from tests.obs.studio import PASSWORD
from tests.obs.test_overlay import has_none, has_overlay


@pytest.fixture
def program(tmp_path):
    """liveau, which first notes its process number."""
    path = tmp_path / "my environment" / "bin" / "liveau"
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\necho $$ > "$0.pid"\nexec {shlex.quote(sys.executable)} -m liveau "$@" --rate 10\n')
    path.chmod(0o755)
    return path


def command_line(program):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{int(program.with_suffix('.pid').read_text())}/cmdline").read_text()
    except OSError:
        return ""


def with_script(script=SCRIPT, **settings):
    return {"scripts-tool": [{"path": str(script), "settings": settings}]}


def test_the_script_starts_and_stops_liveau(start_studio, program, photos):
    name = "--my $(camera)"
    studio = start_studio(
        modules=with_script(program=str(program), source=name, mirrored=True, password=PASSWORD, autostart=True)
    )
    studio.log.saying("Waiting: OBS has no video source")
    studio.add(name, "image_source", file=photos["rest"])
    studio.log.saying("Measuring")
    eventually(lambda: has_overlay(studio))
    assert f"--source={name}" in command_line(program)
    assert "--mirrored" in command_line(program)
    assert PASSWORD not in command_line(program)

    studio.TriggerHotkeyByName(hotkeyName="liveau.set_neutral")
    studio.log.saying("Neutral face set")
    studio.TriggerHotkeyByName(hotkeyName="liveau.clear_neutral")
    studio.log.saying("Neutral face cleared")
    studio.TriggerHotkeyByName(hotkeyName="liveau.stop")
    studio.log.saying("] Stopped")
    eventually(lambda: has_none(studio))
    studio.TriggerHotkeyByName(hotkeyName="liveau.start")
    studio.log.saying("Measuring", times=2)
    eventually(lambda: has_overlay(studio))

    studio.quit()
    assert studio.process.returncode == 0
    eventually(lambda: not command_line(program))
    saved = json.loads(studio.collection.read_text())["modules"]["scripts-tool"][0]["settings"]
    assert saved["source"] == name
    assert "password" not in saved
    assert not [line for line in studio.log if PASSWORD in line or "Traceback" in line]


def test_liveau_is_found_in_the_scripts_environment_and_ends_when_obs_is_killed(start_studio, program):
    installed = shutil.copytree(SCRIPT.parent, program.parents[1] / "lib" / "liveau_obs" / "script") / SCRIPT.name
    studio = start_studio(modules=with_script(installed, password=PASSWORD, autostart=True))
    studio.log.saying("has no cameras")
    assert command_line(program)
    studio.close()
    eventually(lambda: not command_line(program))


def test_the_script_reports_a_failure(start_studio, program):
    studio = start_studio(modules=with_script(program=str(program), password="wrong", autostart=True))
    assert "OBS refused the password" in studio.log.saying("Failed: ")
    program.unlink()
    studio.TriggerHotkeyByName(hotkeyName="liveau.start")
    assert "Choose its program" in studio.log.saying("could not be started")


def test_the_script_says_that_it_cannot_work_in_a_flatpak(start_studio, program):
    sandbox = {"FLATPAK_ID": "com.obsproject.Studio"}
    studio = start_studio(environment=sandbox, modules=with_script(program=str(program), autostart=True))
    assert "Run `liveau obs` in a terminal" in studio.log.saying("Failed: ")
    assert not command_line(program)


def test_the_script_needs_only_the_standard_library_of_an_older_python():
    assert Path(run_liveau("obs", "--script").stdout.strip()) == SCRIPT
    nodes = list(ast.walk(ast.parse(SCRIPT.read_text(), feature_version=(3, 7))))
    modules = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert modules - sys.stdlib_module_names == {"obspython"}
