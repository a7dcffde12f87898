"""The COR paper's figures: the graph of units (Fig. 3), joint level tables and thresholds (Fig. 4)."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.special import ndtr

from liveau.engine import cor
from liveau.engine.model import Model
from liveau.records import Floats
from liveau.training.figures.facts import highest_levels, kendall_tau, short_names, strongest_first
from liveau.training.figures.page import BLUE, FAINT, INK, RED, SOFT, page, panels
from liveau.units import LEVEL_LETTERS

_MOST_TABLES = 24
_FACE_COUNT = 4000
_LARGEST_RATIO = 4.0
_LEVEL_NAMES = ["0", *LEVEL_LETTERS[1:]]
_NO_EDGES = "This model has no pair terms: COR estimates each AU on its own."


def graph_figure(model: Model) -> Figure:
    caption = (
        "A copula ties together what the features leave unexplained of two AUs. Blue: when one is higher than the "
        "features suggest, so is the other. Red: the other is lower. Width and shade are Kendall's τ, and the numbers "
        "are the Frank copula's θ. After Walecki et al. 2016, Fig. 3."
    )
    edges, theta, side = model.cor.edges, model.cor.theta, max(5.0, 0.33 * len(short_names(model)))
    figure = page(
        "COR: dependence between AUs", caption if len(edges) else _NO_EDGES, side * (2 if len(edges) else 1), side
    )
    ring = figure.add_subplot(1, 2 if len(edges) else 1, 1)
    angles = np.linspace(0, 2 * np.pi, len(short_names(model)), endpoint=False)
    places, taus = np.column_stack([np.sin(angles), np.cos(angles)]), np.array([kendall_tau(value) for value in theta])
    for edge in strongest_first(theta)[::-1]:
        colour, width = BLUE if theta[edge] > 0 else RED, 0.3 + 9 * abs(taus[edge])
        ring.plot(*_bowed(*places[edges[edge]]).T, color=colour, linewidth=width, alpha=0.75)
    for unit, (x, y) in zip(short_names(model), places, strict=True):
        disc = {"boxstyle": "circle,pad=0.35", "facecolor": "white", "edgecolor": INK}
        ring.text(x, y, unit, ha="center", va="center", size=9, color=INK, bbox=disc)
    ring.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    ring.set_axis_off()
    if len(edges):
        _draw_matrix(figure.add_subplot(1, 2, 2), model, taus)
    return figure


def _bowed(start: Floats, end: Floats) -> Floats:
    """A curve that bends towards the ring's centre. A straight line would run through the units between its ends."""
    along = np.linspace(0, 1, 40)[:, None]
    return (1 - along) ** 2 * start + 0.55 * along * (1 - along) * (start + end) + along**2 * end


def _draw_matrix(axes: Axes, model: Model, taus: Floats) -> None:
    count = len(short_names(model))
    shades = np.full((count, count), np.nan)
    for (first, second), theta, tau in zip(model.cor.edges, model.cor.theta, taus, strict=True):
        for row, column in (first, second), (second, first):
            shades[row, column] = tau
            colour = "white" if abs(tau) > 0.6 else INK
            axes.text(
                column,
                row,
                f"{theta:.{1 if abs(theta) < 9.95 else 0}f}",
                ha="center",
                va="center",
                size=7,
                color=colour,
            )
    image = axes.imshow(shades, cmap="RdBu", vmin=-1, vmax=1)
    axes.set_xticks(range(count), short_names(model), rotation=90, size=8)
    axes.set_yticks(range(count), short_names(model), size=8)
    axes.hlines(np.arange(count) + 0.5, -0.5, count - 0.5, FAINT, linewidth=0.4)
    axes.vlines(np.arange(count) + 0.5, -0.5, count - 0.5, FAINT, linewidth=0.4)
    axes.figure.colorbar(image, ax=axes, shrink=0.6, label="Kendall's τ")


def mean_tables(parameters: cor.CorParameters) -> tuple[Floats, Floats]:
    """Each edge's table (E, L, L) with its copula and without, averaged over the model's Gaussian of features."""
    covariance = np.linalg.inv(parameters.feature_precision)
    random = np.random.default_rng(0)
    features = random.multivariate_normal(parameters.feature_mean, covariance, _FACE_COUNT, method="cholesky")
    marginals = cor.distributions(cor.without_edges(parameters), features, np.zeros_like(features))
    first, second = (marginals[:, units] for units in parameters.edges.T)
    return cor.joint_tables(parameters, marginals).mean(axis=0), np.einsum("nea,neb->eab", first, second) / _FACE_COUNT


def tables_figure(model: Model) -> Figure:
    title, chosen = "COR: joint levels of pairs of AUs", strongest_first(model.cor.theta)[:_MOST_TABLES]
    if len(chosen) == 0:
        return page(title, _NO_EDGES, 0, 0.1)
    parameters = model.cor._replace(edges=model.cor.edges[chosen], theta=model.cor.theta[chosen])
    caption = (
        f"{len(chosen)} of {len(model.cor.edges)} pairs, strongest first. Numbers are percentages over {_FACE_COUNT:,} "
        "faces drawn from COR's Gaussian of features: the model's beliefs, not counts of labels. Colour compares each "
        "with the same model without the copula. Cells under 0.01% are blank. After Walecki et al. 2016, Fig. 4a."
    )
    figure, grid = panels(title, caption, len(chosen), 6, (2.6, 2.6))
    scale, names = LogNorm(1 / _LARGEST_RATIO, _LARGEST_RATIO), _LEVEL_NAMES[: parameters.thresholds.shape[1] + 1]
    for axes, pair, theta, joint, apart in zip(
        grid, parameters.edges, parameters.theta, *mean_tables(parameters), strict=True
    ):
        shown = joint >= 1e-4
        ratios = np.divide(joint, apart, out=np.full_like(joint, np.nan), where=shown)
        image = axes.imshow(ratios, cmap="RdBu", norm=scale, origin="lower")
        for row, column in np.argwhere(shown):
            percent, dark = 100 * joint[row, column], abs(np.log(ratios[row, column])) > 0.6 * np.log(_LARGEST_RATIO)
            text = f"{percent:.{0 if percent >= 10 else 1 if percent >= 0.1 else 2}f}"
            axes.text(column, row, text, ha="center", va="center", size=7, color="white" if dark else INK)
        axes.set_xticks(range(len(names)), names, size=8)
        axes.set_yticks(range(len(names)), names, size=8)
        axes.set(ylabel=short_names(model)[pair[0]], xlabel=short_names(model)[pair[1]])
        axes.set_title(f"θ = {theta:+.1f}", size=10)
    bar = figure.colorbar(image, ax=grid, shrink=0.6, aspect=30, extend="both", label="times as likely with the copula")
    bar.set_ticks([1 / _LARGEST_RATIO, 1, _LARGEST_RATIO], labels=[f"1/{_LARGEST_RATIO:g}", "1", f"{_LARGEST_RATIO:g}"])
    bar.minorticks_off()
    return figure


def thresholds_figure(model: Model) -> Figure:
    caption = (
        "Each level's probability along the AU's own projection of the features, in standard deviations of the noise. "
        "Dotted lines are the thresholds. A level whose curve is never on top is never the AU's likeliest on its own. "
        "After Walecki et al. 2016, Fig. 4b."
    )
    figure, grid = panels("COR: thresholds between levels", caption, len(short_names(model)), 6, (2.6, 1.7))
    colours = [SOFT, *colormaps["viridis"](np.linspace(0.85, 0, len(_LEVEL_NAMES) - 1))]
    for axes, unit, thresholds, highest in zip(
        grid, short_names(model), model.cor.thresholds, highest_levels(model.tree), strict=True
    ):
        axis = np.linspace(thresholds[0] - 3, thresholds[max(highest, 1) - 1] + 3, 300)
        curves = np.diff(ndtr(thresholds - axis[:, None]), prepend=0, append=1).T
        for name, colour, curve in zip(_LEVEL_NAMES, colours, curves, strict=False):
            axes.plot(axis, curve, color=colour, label=name)
        axes.vlines(thresholds, 0, 1, FAINT, ":", linewidth=1)
        axes.set(xlim=(axis[0], axis[-1]), ylim=(0, 1.03), yticks=[0, 1])
        axes.set_title(unit, size=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        handles=grid[0].lines,
        loc="upper right",
        ncols=len(_LEVEL_NAMES),
        frameon=False,
        handlelength=1,
        columnspacing=1,
    )
    return figure
