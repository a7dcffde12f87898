"""The rules file. Every mistake in it is reported with its rule and key."""

import re
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from liveau import SEEN_THRESHOLD, Face
from liveau_obs.errors import RulesError, choices, quoted

_TOP = 5.0  # of the intensity scale
_CONDITION = re.compile(r"AU\s*(\d{1,3})\s*(>=|<=|>|<|≥|≤)\s*(\d+\.?\d*|\.\d+)", re.IGNORECASE)
_AND = re.compile(r"\s+and\s+", re.IGNORECASE)
_SWITCHES = "show", "hide", "enable", "disable"
_ACTIONS = *_SWITCHES, "scene"
_KEYS = "name", "when", "for", "margin", "linger", "keep", *_ACTIONS
_DEFAULT_HOLD, _DEFAULT_MARGIN, _DEFAULT_LINGER = 0.25, 0.5, 0.25


class Condition(NamedTuple):
    unit: str
    direction: int  # 1 for above the level, -1 for below it
    inclusive: bool
    level: float
    margin: float

    def holds(self, face: Face, *, active: bool) -> bool:
        """An active rule holds until the intensity has gone `margin` back past the level."""
        excess = self.direction * (face.intensities[self.unit] - self.level) + self.margin * active
        return face.seen[self.unit] >= SEEN_THRESHOLD and (excess >= 0 if self.inclusive else excess > 0)


class Switch(NamedTuple):
    """A source to show or hide, or a source's filter to enable or disable."""

    key: str
    source: str
    filter: str | None

    @property
    def on(self) -> bool:
        return self.key in ("show", "enable")


@dataclass(frozen=True, eq=False)
class Rule:
    label: str
    conditions: list[Condition]
    hold: float
    linger: float
    keep: bool
    scene: str | None
    switches: list[Switch]
    path: Path

    def mistake(self, key: str, problem: str) -> RulesError:
        return _mistake(self.path, self.label, key, problem)


def read_rules(path: Path, units: Sequence[str]) -> list[Rule]:
    """`units` are the model's."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise RulesError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RulesError(f"{path} is not UTF-8 text: save it again with that encoding") from None
    except (ValueError, RecursionError) as error:
        raise RulesError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("rule", [])
    if document:
        raise RulesError(f"{path}: {next(iter(document))}: unknown here; each rule begins with a line [[rule]]")
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise RulesError(f"{path} has no rules: each begins with a line [[rule]], in double brackets")
    return [_RuleReader(path, number, table, units).read() for number, table in enumerate(tables, 1)]


def _mistake(path: Path, label: str, key: str, problem: str) -> RulesError:
    return RulesError(f"{path}: {label}: {key}: {problem}")


class _RuleReader:
    def __init__(self, path: Path, number: int, table: dict[str, Any], units: Sequence[str]) -> None:
        self._path, self._table, self._units = path, table, units
        self._label = f"rule {number}"
        if name := self._text("name"):
            self._label += f" ({name})"

    def read(self) -> Rule:
        for key in self._table:
            if key not in _KEYS:
                raise self._mistake(key, f"unknown key; {choices(key, _KEYS)}")
        if not (when := self._text("when")):
            raise self._mistake("when", 'missing; write for example when = "AU12 >= 3"')
        conditions = [self._condition(text) for text in _AND.split(when.strip())]
        switches = [switch for key in _SWITCHES for switch in self._switches(key)]
        if not (scene := self._text("scene")) and not switches:
            raise self._mistake(", ".join(_ACTIONS), "the rule does nothing without one of these")
        if not isinstance(keep := self._table.get("keep", False), bool):
            raise self._mistake("keep", "must be true or false, without quotes")
        hold, linger = self._number("for", _DEFAULT_HOLD), self._number("linger", _DEFAULT_LINGER)
        return Rule(self._label, conditions, hold, linger, keep, scene, switches, self._path)

    def _condition(self, text: str) -> Condition:
        if not (found := _CONDITION.fullmatch(text)):
            raise self._mistake("when", f'{quoted(text)} is not a condition such as "AU12 >= 2.5"; join two with "and"')
        unit, sign, level = f"AU{int(found[1]):02}", found[2], float(found[3])
        if unit not in self._units:
            raise self._mistake("when", f"the model has no {unit}, only {' '.join(self._units)}")
        if not 0 < level < _TOP:
            raise self._mistake("when", f"the level in {quoted(text)} must lie above 0 and below {_TOP:g}")
        direction = 1 if sign[0] in ">≥" else -1
        room = level if direction > 0 else _TOP - level
        if (margin := self._number("margin", min(_DEFAULT_MARGIN, room / 2))) >= room:
            raise self._mistake("margin", f"must be below {room:g}, or {quoted(text)} would never end")
        return Condition(unit, direction, sign not in ("<", ">"), level, margin)

    def _switches(self, key: str) -> list[Switch]:
        given = self._table.get(key, [])
        return [self._switch(key, target) for target in (given if isinstance(given, list) else [given])]

    def _switch(self, key: str, target: object) -> Switch:
        if key in ("show", "hide"):
            if isinstance(target, str) and target:
                return Switch(key, target, None)
            raise self._mistake(key, "must be a source's name in quotes, or a list of names")
        match target:
            case {"source": str(source), "filter": str(name), **rest} if source and name and not rest:
                return Switch(key, source, name)
        raise self._mistake(key, 'must be like { source = "Camera", filter = "Blur" }, or a list of such')

    def _text(self, key: str) -> str | None:
        value = self._table.get(key)
        if value is None or (isinstance(value, str) and value):
            return value
        raise self._mistake(key, "must be text in quotes")

    def _number(self, key: str, default: float) -> float:
        value = self._table.get(key, default)
        if type(value) not in (int, float) or not 0 <= value <= sys.float_info.max:
            raise self._mistake(key, "must be a number from 0 up, such as 0.5, without quotes")
        return float(value)

    def _mistake(self, key: str, problem: str) -> RulesError:
        return _mistake(self._path, self._label, key, problem)
