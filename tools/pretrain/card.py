"""Write the figures into the model card, between its two markers."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from liveau.units import DESCRIPTIONS, unit_name
from tools.faces.actor import UNITS
from tools.pretrain import figures
from tools.pretrain.figures import INTENSITY, Figure, Sitter

_BEGIN, _END = "<!-- figures: written by tools.pretrain -->", "<!-- end of figures -->"
_WAYS = {"cor": "COR", "lt": "LT", "sor": "SOR", "ridge": "Ridge", "unseen_rig": "Rig left out"}


def write_card(path: Path, sitters: Sequence[Sitter], speech: list[Figure], shipped: Sequence[int]) -> None:
    before, rest = path.read_text(encoding="utf-8").split(_BEGIN)
    trials = "events", "unseen_rig", "mouth_covered", "held_smile"
    everyone, without_rig, covered, smiling = (len(figures.having(sitters, name)) for name in trials)
    sections = [
        "### Rendered clips",
        f"{everyone} people perform events. {without_rig} of them are also read with their rig left out, "
        f"{covered} are covered and turn their heads, and {smiling} hold a smile.",
        _targets(figures.rendered_figures(sitters)),
        "### Single photos and real speech",
        _targets(figures.photo_figures(sitters) + speech),
        "### By Action Unit",
        _by_unit(sitters, shipped),
        "### By group",
        _by_group(sitters),
    ]
    path.write_text("\n\n".join([before + _BEGIN, *sections, _END + rest.split(_END)[1]]), encoding="utf-8")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _targets(measured: list[Figure]) -> str:
    rows = []
    for name, value, low, high, share in measured:
        show = ("{:.0%}" if share else "{:g}").format
        bounds = [show(bound) for bound in (low, high) if np.isfinite(bound)]
        target = " to ".join(bounds) + ("" if len(bounds) != 1 else " or more" if np.isfinite(low) else " or less")
        verdict = "" if not bounds else "met" if low <= value <= high else "**missed**"
        rows.append([name, f"{value:.1%}" if share else f"{value:.3f}", target, verdict])
    return _table(["Measure", "Result", "Target", ""], rows)


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.2f} ({low:.2f} to {high:.2f})"


def _by_unit(sitters: Sequence[Sitter], shipped: Sequence[int]) -> str:
    scores, intervals = figures.iccs(sitters, units=UNITS), figures.icc_interval(sitters, UNITS, lambda each: each)
    ways = np.array([figures.iccs(sitters, way, UNITS) for way in _WAYS])
    active = (figures.pooled(sitters, "truth", INTENSITY, UNITS) >= 1).sum(0)
    at_rest = figures.active_at_rest(sitters, UNITS)
    rows = []
    for i, unit in enumerate(UNITS):
        name = f"{unit_name(unit)} {DESCRIPTIONS[unit_name(unit)]}" + ("" if unit in shipped else " (not shipped)")
        shares = f"{figures.coverage(sitters, 'events', [unit]):.0%}", f"{at_rest[i]:.1%}"
        rows.append(
            [name, active[i], _with_interval(scores[i], *intervals[:, i]), *map("{:.2f}".format, ways[:, i]), *shares]
        )
    means = [f"{figures.iccs(sitters, way).mean():.3f}" for way in ("events", *_WAYS)]
    rows.append(["Mean of the papers' 15", "", *means, "", ""])
    header = [
        "AU",
        "Active frames",
        "ICC (95% interval)",
        *_WAYS.values(),
        "Interval holds",
        "Real neutrals at 1 or more",
    ]
    return _table(header, rows)


def _by_group(sitters: Sequence[Sitter]) -> str:
    rows = []
    for field in ("gender", "ethnic_group"):
        for group in sorted({getattr(sitter.person, field) for sitter in sitters}):
            members = [sitter for sitter in sitters if getattr(sitter.person, field) == group]
            score = figures.iccs(members).mean()
            interval = figures.icc_interval(members, figures.PAPER_UNITS, np.mean)
            shares = figures.active_at_rest(members).mean(), figures.unseen_share(members, "events", "real_neutral")
            shown = _with_interval(score, *interval) if len(members) > 1 else "too few"
            rows.append([group.replace("_", " "), len(members), shown, *map("{:.1%}".format, shares)])
    header = [
        "Group",
        "People",
        "Mean ICC (95% interval)",
        "Real neutrals at 1 or more",
        "`_seen` under 0.5, uncovered",
    ]
    return _table(header, rows)
