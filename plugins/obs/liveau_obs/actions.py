"""What rules do in OBS when they begin, and undo when they end."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from liveau import Face
from liveau_obs.client import Client
from liveau_obs.conditions import Observer, Trigger
from liveau_obs.errors import RefusedError, choices, quoted
from liveau_obs.rules import Rule
from liveau_obs.scenes import current_scene, input_kinds, items_of, scene_names

_log = logging.getLogger("liveau")


class _SceneItem(NamedTuple):
    container: str
    number: int

    def turn(self, client: Client, on: bool) -> None:
        address = {"sceneName": self.container, "sceneItemId": self.number}
        client.request("SetSceneItemEnabled", **address, sceneItemEnabled=on)


class _Filter(NamedTuple):
    source: str
    name: str

    def turn(self, client: Client, on: bool) -> None:
        client.request("SetSourceFilterEnabled", sourceName=self.source, filterName=self.name, filterEnabled=on)


_Changes = dict[_SceneItem | _Filter, bool]


class Actions:
    """Carries out the rules. It outlives a connection, so that a change made before OBS restarted is undone after."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._observer, self._triggers = Observer(), self._new_triggers()
        self._begun: dict[str, dict[Rule, _Changes]] = {}  # by scene collection, where alone the changes mean anything
        self._collection = ""

    def enter(self, client: Client) -> None:
        """Call at each connection. The time away counts towards no rule."""
        self._collection = client.request("GetSceneCollectionList")["currentSceneCollectionName"]
        self.undo(client)

    def update(self, client: Client, faces: Sequence[Face] | None, time: float) -> None:
        """Begin and end rules by one frame's faces, which are None while there is no picture."""
        begun, readings = self._begun.setdefault(self._collection, {}), self._observer.read(faces, time)
        for rule, trigger in self._triggers.items():
            trigger.update(readings, time)
            if trigger.active and rule not in begun:
                _begin(client, rule, begun)
            elif not trigger.active and rule in begun:
                _end(client, rule, begun)

    def undo(self, client: Client) -> None:
        """End every rule."""
        self._observer, self._triggers = Observer(), self._new_triggers()
        self.update(client, None, 0)

    def _new_triggers(self) -> dict[Rule, Trigger]:
        return {rule: Trigger(rule.condition, rule.hold, rule.linger) for rule in self.rules}


def check_names(client: Client, rules: Iterable[Rule]) -> None:
    """Raise RulesError for a scene, source or filter that OBS lacks, now and not when the expression first comes."""
    scenes = scene_names(client)
    placed = {item.source for scene in scenes for item in items_of(client, scene)}
    sources = {*scenes, *placed, *input_kinds(client)}
    for rule in rules:
        if rule.scene:
            _require(rule, "scene", "OBS has no scene", rule.scene, scenes)
        for key, source, filter_name in rule.switches:
            if filter_name is None:
                _require(rule, key, "no scene has a source", source, placed)
            else:
                _require(rule, key, "OBS has no source", source, sources)
                filters = client.request("GetSourceFilterList", sourceName=source)["filters"]
                names = [found["filterName"] for found in filters]
                _require(rule, key, f"{quoted(source)} has no filter", filter_name, names)


def _require(rule: Rule, key: str, absence: str, name: str, names: Iterable[str]) -> None:
    if name not in (known := sorted(names)):
        raise rule.mistake(key, f"{absence} {quoted(name)}; {choices(name, known)}")


def _begin(client: Client, rule: Rule, begun: dict[Rule, _Changes]) -> None:
    _log.info("Began %s", rule.label)
    changes = begun[rule] = {}
    try:
        if rule.scene and rule.scene != current_scene(client):
            client.request("SetCurrentProgramScene", sceneName=rule.scene)
        items = items_of(client, rule.scene or current_scene(client))
    except RefusedError as error:
        _log.warning("%s: %s", rule.label, error)
        return
    for switch in rule.switches:
        if switch.filter:
            changes[_Filter(switch.source, switch.filter)] = switch.on
        else:
            changes |= {_SceneItem(it.container, it.number): switch.on for it in items if it.source == switch.source}
    _apply(client, rule, changes)


def _end(client: Client, rule: Rule, begun: dict[Rule, _Changes]) -> None:
    """Undo a rule's changes. What another active rule has also changed stays as that rule wants it."""
    held = {target: on for other, changes in begun.items() if other is not rule for target, on in changes.items()}
    if not rule.keep:
        _apply(client, rule, {target: held.get(target, not on) for target, on in begun[rule].items()})
    del begun[rule]
    _log.info("Ended %s", rule.label)


def _apply(client: Client, rule: Rule, changes: _Changes) -> None:
    for target, on in changes.items():
        try:
            target.turn(client, on)
        except RefusedError as error:
            _log.warning("%s: %s", rule.label, error)
