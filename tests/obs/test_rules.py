"""The rules file, and when a rule begins and ends. No OBS is needed."""

import re
from pathlib import Path

import openpyxl
import pytest
from liveau_obs.conditions import Observer, Trigger
from liveau_obs.errors import RulesError
from liveau_obs.rules import read_rules

import liveau
from tests.garbling import garbled
from tests.live.conftest import UNITS as SIDED_UNITS
from tests.live.conftest import made_face

UNITS = "AU01", "AU12", "AU25"
SMILE = '[[rule]]\nwhen = "AU12 >= 3"\nshow = "Confetti"\n'


def face(smile, lips=0.0, seen=1.0, track=0):
    made = made_face(track, units=UNITS, AU12=smile, AU25=lips)
    made.values[3, 1] = seen
    return made


def course(rule, frames, step):
    """A rule's state in each frame, as # or a dot. A frame is its faces, None, or the intensity of a smile."""
    observer, trigger, states = Observer(), Trigger(rule.condition, rule.hold, rule.linger), ""
    for number, faces in enumerate(frames):
        readings = observer.read([face(faces)] if isinstance(faces, int | float) else faces, number * step)
        trigger.update(readings, number * step)
        states += "#" if trigger.active else "."
    return states


@pytest.fixture
def activity(write_rules):
    def follow(settings, frames, when="AU12 >= 3", step=0.25):
        (rule,) = read_rules(write_rules(f'[[rule]]\nwhen = "{when}"\nshow = "x"\n{settings}'), SIDED_UNITS)
        return course(rule, frames, step)

    return follow


def test_an_expression_must_last_without_a_break(activity):
    assert activity("for = 0.5\nlinger = 0", [3, 3, 2.9, 3, 3, 3, 3, 0]) == ".....##."


def test_wavering_around_the_level_does_not_flicker(activity):
    frames = [3.1, 2.9, 3.1, 2.6, 2.4, 2.9, 3]
    assert activity("for = 0\nlinger = 0", frames) == "####..#"
    assert activity("for = 0\nlinger = 0\nmargin = 0", frames) == "#.#...#"


def test_a_rule_lingers_through_a_gap(activity):
    assert activity("for = 0\nlinger = 0.75", [4, [], 0, 4, 0, 0, 0]) == "######."


def test_the_default_margin_lets_a_low_level_end(activity):
    assert activity("for = 0\nlinger = 0", [0.4, 0.3, 0.1], when="AU12 >= 0.4") == "##."


@pytest.mark.parametrize("when", ["AU12 >= 3", "AU12 < 4.5"])
def test_an_unseen_unit_neither_begins_nor_holds_a_rule(activity, when):
    hidden, seen = [face(4, seen=0.49)], [face(4, seen=0.5)]
    assert activity("for = 0\nlinger = 0", [hidden, hidden, seen, hidden, []], when) == "..#.."


def test_all_conditions_hold_on_one_face(activity):
    frames = [[face(4, lips=2), face(0, track=1)], [face(4, lips=1)], [face(4, lips=0.9)], [face(4, lips=1.4)]]
    assert activity("for = 0\nlinger = 0", [*frames, [face(4, lips=1.5)]], "AU12 >= 3 and AU25 < 1") == "..##."


def test_two_people_do_not_add_up_their_time(activity):
    first, second = [face(4), face(0, track=1)], [face(0), face(4, track=1)]
    assert activity("for = 0.5", [first, first, second, second, second]) == "....#"


AT_ONCE = "for = 0\nlinger = 0\nmargin = 0"


@pytest.mark.parametrize(
    ("when", "states"),
    [
        *((when, "...###") for when in ["AU12>=2.5", " au 12 ≥ 2,50 ", "AU12 >= C", "12 > b", "AU12>2 AND AU25<=.5"]),
        ("AU12 > 0", "..####"),
        ("AU12 >= 5", ".....#"),
        ("AU12 = E", ".....#"),
        ("AU12 == 0", "##...."),
        ("AU12 = C", "...#.."),
        ("AU12 <= C", "####.."),
        ("AU12 < 0.3 or AU12 > 4 and AU25 > 1", "#....."),
        ("(AU12 < 0.3 Or AU12 > 4) and AU12 > 1", "....##"),
    ],
)
def test_conditions_as_people_type_them(activity, when, states):
    assert activity(AT_ONCE, [0.1, 0.4, 0.6, 2.6, 4.4, 4.6], when) == states


def test_sides_pose_and_gaze(activity):
    frames = [[made_face(AU12_left=4, pose=(0, yaw, 0))] for yaw in (0, -21, -16, -14)]
    assert activity(AT_ONCE, frames, "AU12 left >= 3 and R12 < 1") == "####"
    assert activity(AT_ONCE, frames, "yaw < -20°") == ".##."
    down, shut = [made_face(gaze=(-20, 0))], [made_face()]
    assert activity("for = 0.5\nlinger = 0", [down, shut, down, shut, shut, shut], "gaze pitch < -15") == "..###."


def test_a_wink_and_a_blink_are_told_apart(activity):
    rest, wink, blink = [made_face()], [made_face(AU43_left=5)], [made_face(AU43=5)]
    frames = [rest] * 6 + [wink] * 8 + [rest] * 12 + [blink] * 4 + [rest] * 6
    states = {
        when: activity("linger = 0", frames, when, 1 / 30) for when in ("wink", "wink left", "wink_right", "blink")
    }
    assert states["wink"] == states["wink left"]
    assert re.fullmatch(r"\.{6,10}#+\.{22}", states["wink"])
    assert re.fullmatch(r"\.{26,27}#+\.{6}", states["blink"])
    assert "#" not in states["wink_right"]


def test_be_right_back_waits_for_an_empty_chair():
    *_, rule = read_rules(Path(__file__).parents[2] / "plugins" / "obs" / "rules.toml", SIDED_UNITS)
    assert rule.scene == "Be right back"
    reading_chat = [made_face(pose=(-25, 0, 0), gaze=(-40, 0), AU43=4.5)]
    assert "#" not in course(rule, [[]] * 5 + [reading_chat] * 20 + [None] * 5, step=5)
    assert course(rule, [reading_chat, [], [], [], reading_chat], step=5) == "...#."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_notepad(tmp_path, encoding):
    path = tmp_path / "rules.toml"
    path.write_text(SMILE.replace("Confetti", "Konfetti für dich"), encoding, newline="\r\n")
    assert read_rules(path, UNITS)[0].switches[0].source == "Konfetti für dich"


def test_a_table_gives_the_same_rules_as_toml(tmp_path, write_rules):
    text = SMILE.replace('"Confetti"', '["Confetti", "Hat"]') + "for = 0.5\nkeep = true\n"
    (expected,) = read_rules(write_rules(text + 'enable = { source = "Caméra", filter = "Glow" }'), UNITS)
    titles = ["When", "For (ms)", "Show", "Keep", "Enable", "Scene"]
    book = openpyxl.Workbook()
    for row in titles, ["AU12 >= 3", 500, "Confetti; Hat", True, "Caméra: Glow"]:
        book.active.append(row)
    book.save(tmp_path / "rules.xlsx")
    (tmp_path / "rules.csv").write_text(
        ";".join(titles) + '\nAU12 >= 3;500,0;"Confetti;Hat";yes;Caméra:Glow;', "cp1252"
    )
    for name in "rules.xlsx", "rules.csv":
        (rule,) = read_rules(tmp_path / name, UNITS)
        assert vars(rule) == vars(expected) | {"path": tmp_path / name}
    (tmp_path / "rules.csv").write_text("when,enable\nAU12 > 1,Glow")
    with pytest.raises(RulesError, match="rule 1: enable: must be like Camera: Blur"):
        read_rules(tmp_path / "rules.csv", UNITS)


def test_the_example_and_the_guide_fit_the_pretrained_model(write_rules):
    repository, units = Path(__file__).parents[2], liveau.load_model().units
    assert len(read_rules(repository / "plugins" / "obs" / "rules.toml", units)) == 4
    guide = (repository / "docs" / "obs.md").read_text("utf-8")
    assert read_rules(write_rules(guide.split("```toml")[1].split("```")[0]), units)[0].hold == 0.5


@pytest.mark.parametrize(
    ("second_rule", "message"),
    [
        ('show = "x"', "rule 2: when: missing"),
        ('name = "grin"\nwhen = "AU12 >= 3"', "rule 2 (grin): show, hide, enable, disable, scene: the rule does"),
        ('when = 3\nshow = "x"', "rule 2: when: must be text"),
        ('when = "AU12 >= 2, AU25 > 1"\nshow = "x"', 'rule 2: when: "AU12 >= 2, AU25 > 1" is not a condition'),
        ('when = "(AU12 > 1 or AU25 > 1"\nshow = "x"', "rule 2: when: a bracket is never closed"),
        ('when = "AU12 > 1 or"\nshow = "x"', "rule 2: when: it ends where a condition should be"),
        ('when = "AU12 >= 0"\nshow = "x"', "always or never true"),
        ('when = "yaw > C"\nshow = "x"', "must compare with degrees"),
        ('when = "wink"\nshow = "x"', "the model cannot see a wink"),
        ('when = "AU99 >= 3"\nshow = "x"', "rule 2: when: the model has no AU99, only AU01 AU12 AU25"),
        ('when = "AU12 >= 60"\nshow = "x"', "rule 2: when: the level in"),
        ('when = "AU12 >= 3"\nshwo = "x"', 'rule 2: shwo: unknown key; did you mean "show"?'),
        ('when = "AU12 >= 3"\nshow = [1]', "rule 2: show: must be a source's name"),
        ('when = "AU12 >= 3"\nscene = ["x"]', "rule 2: scene: must be text"),
        ('when = "AU12 >= 3"\nenable = "Blur"', "rule 2: enable: must be like {"),
        ('when = "AU12 >= 3"\ndisable = { source = "x", filtre = "y" }', "rule 2: disable: must be like {"),
        ('when = "AU12 >= 3"\nshow = "x"\nfor = "0.5s"', "rule 2: for: must be a number"),
        ('when = "AU12 >= 3"\nshow = "x"\nfor = true', "rule 2: for: must be a number"),
        ('when = "AU12 >= 3"\nshow = "x"\nlinger = nan', "rule 2: linger: must be a number"),
        ('when = "AU12 >= 3"\nshow = "x"\nmargin = 3', "rule 2: margin: must be below 3"),
        ('when = "AU12 >= 3"\nshow = "x"\nkeep = "no"', "rule 2: keep: must be true or false"),
        ("when = AU12 >= 3", "line 5"),
    ],
)
def test_a_mistake_is_reported_with_its_key(write_rules, second_rule, message):
    with pytest.raises(RulesError, match=r"rules\.toml") as raised:
        read_rules(write_rules(f"{SMILE}[[rule]]\n{second_rule}\n"), UNITS)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text", ["", "rule = 1", *(SMILE.replace("[[rule]]", it) for it in ("[rule]", "[[rules]]", ""))]
)
def test_a_file_without_rules_is_told_how_one_begins(write_rules, text):
    with pytest.raises(RulesError, match=r"begins with a line \[\[rule\]\]"):
        read_rules(write_rules(text), UNITS)


def test_a_garbled_file_is_refused_or_gives_rules_that_run(write_rules):
    outcomes = set()
    for version in garbled(SMILE + 'for = 0.5\nmargin = 1\nenable = { source = "Camera", filter = "Glow" }\n'):
        try:
            for rule in read_rules(write_rules(version), UNITS):
                assert not rule.condition.holds({}, active=True)
            outcomes.add("read")
        except RulesError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
