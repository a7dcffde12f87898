"""The levels for which a face is generated, as a user writes them."""

import re

from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.training.figures.facts import highest_levels
from liveau.units import LEVEL_LETTERS, unit_name

Expression = dict[int, int]  # the level of some units, by their place in the model

_TERM = re.compile(r"(?:AU)?([0-9]{1,3})(?:=?([A-E])|=([0-9]))?")


def parse_expression(text: str, model: Model) -> Expression:
    """From "AU06=3,AU12=5" or "6C+12E". A unit without a level takes the highest that the model has learned."""
    numbers = [int(unit[2:]) for unit in model.units]
    expression: Expression = {}
    for term in re.split(r"[,+]", text.upper()):
        if not (found := _TERM.fullmatch(term.strip())):
            raise InputError(f"{text!r} is not a face such as AU06=3,AU12=5 or 6C+12E")
        number, letter, digit = found.groups()
        if int(number) not in numbers:
            raise InputError(f"the model has no {unit_name(int(number))}, only {' '.join(model.units)}")
        unit, top = numbers.index(int(number)), model.tree.label_tables.shape[2] - 1
        if unit in expression:
            raise InputError(f"{text!r} names {model.units[unit]} twice")
        level = LEVEL_LETTERS.index(letter) if letter else int(digit or highest_levels(model.tree)[unit])
        if level > top:
            raise InputError(
                f"the model's levels end at {top} ({LEVEL_LETTERS[top]}), so it cannot show {term.strip()}"
            )
        expression[unit] = level
    return expression
