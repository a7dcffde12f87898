"""The rules file, as TOML or as a table. Every mistake in it is reported with its rule and key."""

import logging
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from liveau import InputError
from liveau.sources.tables import WORKBOOK_SUFFIXES, meaning_among, read_table, read_text
from liveau_obs.conditions import Condition, ConditionParser, MarginError, is_momentary
from liveau_obs.errors import RulesError, choices

_log = logging.getLogger("liveau")

_SWITCHES = "show", "hide", "enable", "disable"
_ACTIONS = *_SWITCHES, "scene"
_NUMBERS = "for", "margin", "linger"
_KEYS = "name", "when", *_NUMBERS, "keep", *_ACTIONS
_DEFAULT_HOLD, _DEFAULT_LINGER = 0.25, 0.25
_TABLE_SUFFIXES = {".csv", ".tsv", *WORKBOOK_SUFFIXES}
_TRUTHS = {"true": True, "yes": True, "1": True, "x": True, "false": False, "no": False, "0": False}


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
    condition: Condition
    hold: float
    linger: float
    keep: bool
    scene: str | None
    switches: list[Switch]
    path: Path

    def mistake(self, key: str, problem: str) -> RulesError:
        return _mistake(self.path, self.label, key, problem)


def read_rules(path: Path, units: tuple[str, ...]) -> list[Rule]:
    """Read and check the rules. `units` are the model's."""
    try:
        tables = _rows(path) if path.suffix.lower() in _TABLE_SUFFIXES else _toml_tables(path)
    except InputError as error:
        raise RulesError(str(error)) from None
    return [_RuleReader(path, number, table, units).read() for number, table in enumerate(tables, 1)]


def _toml_tables(path: Path) -> list[dict[str, Any]]:
    try:
        document = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RulesError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("rule", [])
    if document:
        raise RulesError(f"{path}: {next(iter(document))}: unknown here; each rule begins with a line [[rule]]")
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise RulesError(f"{path} has no rules: each begins with a line [[rule]], in double brackets")
    return tables


def _rows(path: Path) -> list[dict[str, Any]]:
    """A table's rows, with the values that the same rules have in TOML."""
    table = read_table(path, meaning_among(dict.fromkeys(_KEYS, ())), lambda names: "when" in names, "a column when")
    table.warn_of_others(_log.warning)
    rows = [{key: _cell_value(key, row[key]) for key in _KEYS if row[key]} for row in table]
    if not rows:
        raise RulesError(f"{path} has no rules below its header")
    for row in rows:
        for key in "for", "linger":
            if isinstance(row.get(key), float):
                row[key] *= table.seconds_per_unit(key)
    return rows


def _cell_value(key: str, cell: str) -> Any:
    """A cell's value as TOML would give it. A cell that cannot be read stays text, and is reported with its rule."""
    if key in _NUMBERS:
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    if key in _SWITCHES:
        names = [name.strip() for name in cell.split(";") if name.strip()]
        filters = (map(str.strip, name.split(":", 1)) for name in names)
        return (
            names if key in ("show", "hide") else [dict(zip(("source", "filter"), it, strict=False)) for it in filters]
        )
    return _TRUTHS.get(cell.lower(), cell) if key == "keep" else cell


def _mistake(path: Path, label: str, key: str, problem: str) -> RulesError:
    return RulesError(f"{path}: {label}: {key}: {problem}")


class _RuleReader:
    def __init__(self, path: Path, number: int, table: dict[str, Any], units: tuple[str, ...]) -> None:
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
        condition = self._condition(when)
        switches = [switch for key in _SWITCHES for switch in self._switches(key)]
        if not (scene := self._text("scene")) and not switches:
            raise self._mistake(", ".join(_ACTIONS), "the rule does nothing without one of these")
        if not isinstance(keep := self._table.get("keep", False), bool):
            raise self._mistake("keep", "must be true or false, without quotes")
        hold = self._number("for", 0 if is_momentary(condition) else _DEFAULT_HOLD)
        return Rule(
            self._label, condition, hold, self._number("linger", _DEFAULT_LINGER), keep, scene, switches, self._path
        )

    def _condition(self, text: str) -> Condition:
        margin = self._number("margin", 0) if "margin" in self._table else None
        try:
            return ConditionParser(self._units, margin).parse(text)
        except ValueError as error:
            raise self._mistake("margin" if isinstance(error, MarginError) else "when", str(error)) from None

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
        in_table = self._path.suffix.lower() in _TABLE_SUFFIXES
        example = "Camera: Blur" if in_table else '{ source = "Camera", filter = "Blur" }'
        raise self._mistake(key, f"must be like {example}, or a list of such")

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
