"""Rules at work in the real OBS."""

import subprocess

import pytest
from liveau_obs.actions import Actions, check_names
from liveau_obs.errors import RulesError
from liveau_obs.rules import read_rules
from liveau_obs.scenes import current_scene

from tests.live.counterparts import eventually
from tests.obs.studio import obs_command
from tests.obs.test_rules import UNITS, face


@pytest.fixture
def stage(studio):
    """The camera has a filter, "Glow", which is off. "Confetti" is hidden in both scenes."""
    studio.add("Confetti", "color_source_v3", shown=False, width=20, height=20)
    studio.CreateSourceFilter(sourceName="Camera", filterName="Glow", filterKind="sharpness_filter")
    studio.SetSourceFilterEnabled(sourceName="Camera", filterName="Glow", filterEnabled=False)
    studio.CreateScene(sceneName="Party")
    studio.CreateSceneItem(sceneName="Party", sourceName="Confetti", sceneItemEnabled=False)
    return studio


def confetti(studio, scene="Main"):
    return studio.item("Confetti", scene).enabled


def glows(studio):
    return studio.GetSourceFilter(sourceName="Camera", filterName="Glow")["filterEnabled"]


def test_a_rule_fires_on_a_real_smile(stage, data, write_rules):
    clip = data / "clips" / "pyfeat_smile.mp4"
    stage.add("Clip", "ffmpeg_source", local_file=str(clip), looping=True, speed_percent=50)
    rules = write_rules('[[rule]]\nname = "smile"\nwhen = "AU12 >= 1.5"\nshow = "Confetti"\nlinger = 0')
    with obs_command("--source", "Clip", "--rate", 15, "--rules", rules, "--overlay", "none") as process:
        eventually(lambda: confetti(stage), 120)
        eventually(lambda: not confetti(stage), 120)
        process.said.saying("Ended")
    assert process.said[1:3] == ["Began rule 1 (smile)", "Ended rule 1 (smile)"]
    assert [item.source for item in stage.items()] == ["Camera", "Confetti", "Clip"]


def test_rules_work_off_the_scene_and_end_with_liveau(stage, photos, write_rules):
    rules = write_rules("""
        [[rule]]
        when = "AU12 >= 1.5"
        scene = "Party"
        show = "Confetti"
        enable = { source = "Camera", filter = "Glow" }
    """)
    arguments = "--source", "Camera", "--rate", 10, "--rules", rules, "--neutral", photos["rest"], "--managed"
    with obs_command(*arguments, stdin=subprocess.PIPE) as process:
        process.said.saying("Added")
        for photo, active in ("smile", True), ("rest", False), ("smile", True):
            stage.set("Camera", file=photos[photo])
            eventually(lambda active=active: confetti(stage, "Party") == glows(stage) == active)
            eventually(lambda: current_scene(stage.client) == "Party")  # which has no camera
        assert not confetti(stage, "Main")
        print(file=process.stdin, flush=True)
        process.said.saying("Neutral face set")
        process.stdin.close()
        assert process.wait(60) == 0
    assert not confetti(stage, "Party")
    assert not glows(stage)


def test_what_rules_change_is_undone_once_none_needs_it(stage, write_rules):
    path = write_rules("""
        [[rule]]
        when = "AU12 >= 3"
        for = 0
        show = "Confetti"
        [[rule]]
        when = "AU25 >= 3"
        for = 0
        show = ["Confetti"]
        hide = "Camera"
        [[rule]]
        when = "AU25 >= 3"
        for = 0
        keep = true
        enable = [{ source = "Camera", filter = "Glow" }]
    """)
    actions, seconds = Actions(read_rules(path, UNITS)), iter(range(100))

    def after(faces):
        actions.update(stage.client, faces, next(seconds))
        return confetti(stage), stage.item("Camera").enabled, glows(stage)

    actions.enter(stage.client)
    assert after([face(4)]) == (True, True, False)
    assert after([face(4, lips=4)]) == (True, False, True)
    assert after([face(0, lips=4)]) == (True, False, True)
    assert after([]) == (False, True, True)

    assert after([face(4)])[0]
    stage.quit()
    assert confetti(stage.start())  # OBS has saved what the rule did
    actions.enter(stage.client)
    assert not confetti(stage)

    stage.RemoveSourceFilter(sourceName="Camera", filterName="Glow")
    actions.update(stage.client, [face(0, lips=4)], next(seconds))
    assert confetti(stage)  # one action that fails holds up no other


def test_a_name_that_obs_lacks_is_reported_with_its_key(stage, write_rules):
    for action, message in {
        'show = "confeti"': 'rule 1: show: no scene has a source "confeti"; did you mean "Confetti"?',
        'scene = "Away"': 'rule 1: scene: OBS has no scene "Away"; the choices are "Main", "Party"',
        'enable = { source = "Webcam", filter = "Glow" }': 'rule 1: enable: OBS has no source "Webcam"',
        'disable = { source = "Confetti", filter = "Glow" }': 'rule 1: disable: "Confetti" has no filter "Glow"',
    }.items():
        with pytest.raises(RulesError) as raised:
            check_names(stage.client, read_rules(write_rules(f'[[rule]]\nwhen = "AU12 > 1"\n{action}'), UNITS))
        assert message in str(raised.value)
