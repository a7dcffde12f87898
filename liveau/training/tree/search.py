"""The greedy search for a forest's structure (Sec. 4.2)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from liveau.engine.tree.parameters import TreeParameters
from liveau.records import Floats, Integers
from liveau.training.tree import edits, scoring
from liveau.training.tree.edits import Branch
from liveau.training.tree.em import run_em
from liveau.training.tree.scoring import Fitted, Link

_EM_TOLERANCE = 1e-3
_EM_STEPS = 30

# A child that its best parent refused may settle for this share of that gain. Otherwise it waits for a later edit.
_SECOND_BEST_SHARE = 0.5

# A rare label has less than `min_gain` of entropy to explain, so explaining this share of it is enough.
_LABEL_ENTROPY_SHARE = 0.1

# An edge may worsen a label's log-loss by this share at most.
_LABEL_TOLERANCE = 0.01


class Settings(NamedTuple):
    """The search's options, as `fit_tree` describes them."""

    level_count: int
    state_count: int
    min_variance: float
    min_gain: float
    sibling_tolerance: float


def learn_structure(features: Floats, codes: Integers, settings: Settings) -> TreeParameters:
    """Grow a forest over standardised `features` (N, D) and `codes` (N, Q)."""
    search = _Search(features, codes, settings)
    while search.add_edge() or search.add_parent():
        pass
    return edits.in_column_order(edits.side_by_side([fitted.branch for fitted in search.forest]))


class _Edge(NamedTuple):
    parent: Fitted
    child: Fitted
    link: Link


class _Candidates:
    """The possible edges of one kind. Each is scored once, and forgotten when either of its trees changes."""

    def __init__(
        self,
        may_move: Callable[[Branch], bool],
        score: Callable[[Fitted, Fitted], Link],
        adopt: Callable[..., Branch],
        min_gain: float,
    ) -> None:
        self.may_move, self.score, self.adopt, self.min_gain = may_move, score, adopt, min_gain
        self.links: dict[Fitted, dict[Fitted, Link]] = {}  # by child, then by parent
        self.refused: dict[Fitted, set[Fitted]] = {}

    def best(self, forest: list[Fitted], *, despite_refusal: bool = False) -> _Edge | None:
        """The edge that gains most, if any gains enough."""
        edges = []
        for child in forest:
            if not self.may_move(child.branch):
                continue
            links = self.links.setdefault(child, {})
            for parent in forest:
                if parent not in links and parent is not child:
                    links[parent] = self.score(parent, child)
            refused = set() if despite_refusal else self.refused.get(child, set())
            offers = [(parent, link) for parent, link in links.items() if parent not in refused]
            if offers:
                parent, link = max(offers, key=lambda offer: offer[1].gain)
                highest = max(link.gain for link in links.values())
                if link.gain > max(self._needed_gain(child), _SECOND_BEST_SHARE * highest):
                    edges.append(_Edge(parent, child, link))
        return max(edges, key=lambda edge: edge.link.gain, default=None)

    def oriented(self, edge: _Edge) -> _Edge:
        """An edge between roots fits alike either way round. Keep on top the root with more to offer to third trees."""

        def best_offer(parent: Fitted, partner: Fitted) -> float:
            others = (links for child, links in self.links.items() if child not in (parent, partner))
            return max((links[parent].gain for links in others), default=0.0)

        parent, child, _ = edge
        if child in self.refused.get(parent, ()) or best_offer(parent, child) >= best_offer(child, parent):
            return edge
        return _Edge(child, parent, self.links[parent][child])

    def refuse(self, edge: _Edge) -> None:
        self.refused.setdefault(edge.child, set()).add(edge.parent)

    def forget(self, fitted: Fitted) -> None:
        self.links.pop(fitted, None)
        self.refused.pop(fitted, None)
        for links in self.links.values():
            links.pop(fitted, None)
        for parents in self.refused.values():
            parents.discard(fitted)

    def _needed_gain(self, child: Fitted) -> float:
        if not child.branch.is_lone_label:
            return self.min_gain
        entropy = -child.likelihood / child.observed_rows
        return min(self.min_gain, max(_LABEL_ENTROPY_SHARE * entropy, 1 / child.observed_rows))


class _Search:
    """The forest, and the two edits that join its trees."""

    def __init__(self, features: Floats, codes: Integers, settings: Settings) -> None:
        self.features, self.codes, self.settings = features, codes, settings
        sizes = settings.state_count, settings.level_count
        leaves = [edits.lone_feature(column, values, *sizes) for column, values in enumerate(features.T)]
        leaves += [edits.lone_label(column, *sizes) for column in range(codes.shape[1])]
        self.forest = [self._fit(leaf) for leaf in leaves]

        link_feature = partial(scoring.link_feature, min_variance=settings.min_variance)
        self.root_edges = _Candidates(lambda _: True, scoring.link_root, edits.adopt_root, settings.min_gain)
        # Labels move first, so that each sits beside the feature that predicts it best and guards that node's states.
        self.kinds = (
            _Candidates(lambda child: child.is_lone_label, scoring.link_label, edits.adopt_label, settings.min_gain),
            _Candidates(lambda child: child.is_lone_feature, link_feature, edits.adopt_feature, settings.min_gain),
            self.root_edges,
        )

    def add_edge(self) -> bool:
        """Edit 1: add the best edge that the siblings accept. False if there is none."""
        for candidates in self.kinds:
            while edge := candidates.best(self.forest):
                if candidates is self.root_edges:
                    edge = candidates.oriented(edge)
                joined = self._fit(candidates.adopt(edge.parent.branch, edge.child.branch, *edge.link.parameters))
                if self._siblings_accept(edge.parent, joined):
                    self._replace(edge, joined)
                    return True
                candidates.refuse(edge)
        return False

    def add_parent(self) -> bool:
        """Edit 2: put a new parent over the two roots that gain most. False if no pair gains enough."""
        edge = self.root_edges.best(self.forest, despite_refusal=True)
        if edge:
            joined = self._fit(edits.add_parent(edge.parent.branch, edge.child.branch, *edge.link.parameters))
            self._replace(edge, joined)
        return edge is not None

    def _siblings_accept(self, before: Fitted, after: Fitted) -> bool:
        """Whether an edit costs the parent's earlier children little enough.

        An edit appends, so the old labels and children come first among the new ones.
        """
        old_labels = before.label_scores
        if np.any(after.label_scores[: len(old_labels)] < old_labels * (1 + _LABEL_TOLERANCE)):
            return False
        return all(
            np.all(new[: len(old)] >= old - self.settings.sibling_tolerance)
            for old, new in zip(before.sibling_scores, after.sibling_scores, strict=True)
        )

    def _fit(self, branch: Branch) -> Fitted:
        features = np.ascontiguousarray(self.features[:, branch.feature_columns])
        codes = np.ascontiguousarray(self.codes[:, branch.label_columns])
        floor = self.settings.min_variance
        tree = run_em(branch.tree, features, codes, min_variance=floor, tolerance=_EM_TOLERANCE, max_steps=_EM_STEPS)
        return Fitted(branch._replace(tree=tree), features, codes)

    def _replace(self, edge: _Edge, joined: Fitted) -> None:
        for fitted in edge.parent, edge.child:
            self.forest.remove(fitted)
            for candidates in self.kinds:
                candidates.forget(fitted)
        self.forest.append(joined)
