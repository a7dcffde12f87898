"""The levels for which a face is generated, as a user writes them."""

import re

from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.training.figures.facts import highest_levels
from liveau.units import LEVEL_LETTERS, Unit

Expression = dict[int, int]  # the level of some units, by their place among the model's `fitted_units`

_TERM = re.compile(r"(.*?)(?:=?([A-E])|=([0-9]))?", re.DOTALL)  # matches anything


def parse_expression(text: str, model: Model) -> Expression:
    """Read the levels of a face to generate, from "AU06=3,AU12=5" or "6C+12E".

    A unit without a level takes the highest that the model has learned.
    """
    expression: Expression = {}
    top = model.tree.label_tables.shape[2] - 1
    for term in re.split(r"[,+]", text.upper()):
        try:
            name, letter, digit = _TERM.fullmatch(term.strip()).groups()  # type: ignore[union-attr]
            unit = Unit.parse(name.lower()).name
        except ValueError:
            raise InputError(f"{text!r} is not a face such as AU06=3,AU12=5 or 6C+12E") from None
        if unit not in model.units:
            raise InputError(f"the model has no {unit}, only {' '.join(model.units)}")
        for place in set(model.sources[model.units.index(unit)].tolist()):
            if place in expression:
                raise InputError(f"{text!r} names {unit} twice")
            level = LEVEL_LETTERS.index(letter) if letter else int(digit or highest_levels(model.tree)[place])
            if level > top:
                raise InputError(
                    f"the model's levels end at {top} ({LEVEL_LETTERS[top]}), so it cannot show {term.strip()}"
                )
            expression[place] = level
    return expression
