"""The rules file, and when a rule begins and ends. No OBS is needed."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from liveau_obs.errors import RulesError
from liveau_obs.rules import read_rules
from liveau_obs.trigger import Trigger

import liveau
from tests.garbling import garbled

UNITS = "AU01", "AU12", "AU25"
SMILE = '[[rule]]\nwhen = "AU12 >= 3"\nshow = "Confetti"\n'


def face(smile, lips=0.0, seen=1.0, track=0):
    values = np.array([[0, smile, lips], [0, 0, 0], [0, 0, 0], [1, seen, 1]], float)
    return liveau.Face(UNITS, values, SimpleNamespace(track=track))


@pytest.fixture
def activity(write_rules):
    """A rule's state in each frame, as # or a dot. Frames are a quarter of a second apart."""

    def follow(settings, frames, when="AU12 >= 3"):
        (rule,) = read_rules(write_rules(f'[[rule]]\nwhen = "{when}"\nshow = "x"\n{settings}'), UNITS)
        trigger, states = Trigger(rule), ""
        for number, faces in enumerate(frames):
            trigger.update(faces if isinstance(faces, list) else [face(faces)], number / 4)
            states += "#" if trigger.active else "."
        return states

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


@pytest.mark.parametrize("when", ["AU01>=2.5", " au1 ≥ 2.50 ", "AU 1 >= 2.5 AND AU25 <= .5"])
def test_conditions_as_people_type_them(write_rules, when):
    (rule,) = read_rules(write_rules(SMILE.replace("AU12 >= 3", when)), UNITS)
    assert rule.conditions[0][:4] == ("AU01", 1, True, 2.5)


def test_a_file_from_notepad(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(SMILE.replace("Confetti", "Konfetti für 🎉"), "utf-8-sig", newline="\r\n")
    assert read_rules(path, UNITS)[0].switches[0].source == "Konfetti für 🎉"
    path.write_text(SMILE, "utf-16")
    with pytest.raises(RulesError, match="is not UTF-8"):
        read_rules(path, UNITS)


def test_the_example_and_the_guide_fit_the_pretrained_model(write_rules):
    repository, units = Path(__file__).parents[2], liveau.load_model().units
    assert len(read_rules(repository / "plugins" / "obs" / "rules.toml", units)) == 3
    guide = (repository / "docs" / "obs.md").read_text("utf-8")
    assert read_rules(write_rules(guide.split("```toml")[1].split("```")[0]), units)[0].hold == 0.5


@pytest.mark.parametrize(
    ("second_rule", "message"),
    [
        ('show = "x"', "rule 2: when: missing"),
        ('name = "grin"\nwhen = "AU12 >= 3"', "rule 2 (grin): show, hide, enable, disable, scene: the rule does"),
        ('when = 3\nshow = "x"', "rule 2: when: must be text"),
        ('when = "AU12 >= 2,5"\nshow = "x"', 'rule 2: when: "AU12 >= 2,5" is not a condition'),
        ('when = "AU12 > 1 or AU25 > 1"\nshow = "x"', "rule 2: when: "),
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
                assert not any(condition.holds(face(5, seen=0), active=True) for condition in rule.conditions)
            outcomes.add("read")
        except RulesError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
