from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.svm import SVR

import liveau
from liveau.batch.workers import ThisProcess
from liveau.training import trainer
from liveau.training.data.coding import Coding
from liveau.training.data.dataset import DataSet, Recording
from liveau.training.data.disfa import DISFA_SUBJECTS
from liveau.training.evaluation import baselines, running
from liveau.training.evaluation.binary_tree import fit_binary_tree
from liveau.training.evaluation.conditions import CLEAN, Condition, conditions_for, spoiled
from liveau.training.evaluation.methods import Fitting
from liveau.training.evaluation.protocols import PROTOCOLS, fold_count, verdicts
from liveau.training.evaluation.published import published_figures
from liveau.training.evaluation.report import score_tables
from liveau.training.evaluation.scores import Scores
from liveau.training.featuring import fit_paper_features
from liveau.training.metrics import moments, pearson
from tests.training.drawn import DISFA_AUS, drawn_rows

ROWS = drawn_rows()
DISFA_UNITS = tuple(f"AU{unit:02}" for unit in DISFA_AUS)


def experiment(protocol, **changes):
    chosen = PROTOCOLS[protocol]
    plan = trainer.Plan(liveau.load_model(), chosen.features, structure_rows=120)
    return replace(running.Experiment(chosen.methods, Fitting(plan, chosen.level_count, True), 2), **changes)


def scores_of(estimates, truth, pooled):
    """`truth` is (groups, rows, units)."""
    sums = {key: np.stack(list(map(moments, truth, estimate)), axis=1) for key, estimate in estimates.items()}
    return Scores(DISFA_UNITS[: truth.shape[2]], sums, pooled)


def test_scores_and_paired_tests_match_numpy_and_scipy():
    random = np.random.default_rng(0)
    truth = random.integers(0, 6, (5, 40, 2)).astype(float)
    good, poor = (truth + random.normal(0, spread, truth.shape) for spread in (1, 1.5))
    truth[:, :7, 0] = np.nan
    pooled, averaged = (scores_of({("a", CLEAN): good, ("b", CLEAN): poor}, truth, flag) for flag in (True, False))

    by_fold = [np.nanmean((estimate - truth) ** 2, axis=1) for estimate in (good, poor)]
    np.testing.assert_allclose(averaged.overall("mse", "b"), [*by_fold[1].mean(0), by_fold[1].mean()])
    np.testing.assert_allclose(averaged.p_values("mse", "b")[:2], ttest_rel(*by_fold).pvalue)
    assert pooled.overall("r", "a")[0] == pytest.approx(np.corrcoef(truth[:, 7:, 0].flat, good[:, 7:, 0].flat)[0, 1])


def test_a_verdict_follows_the_scores_and_their_significance():
    random = np.random.default_rng(0)
    truth = random.integers(0, 6, (6, 200, 1)).astype(float)
    spreads = {"lt-all": (1, 5), "lt-sep": (0.5, 5), "lt-single": (2, 5), "svr": (1, 2)}
    estimates = {
        (method, condition): truth + random.normal(0, spread, truth.shape)
        for method, pair in spreads.items()
        for condition, spread in zip((CLEAN, Condition("noise", 50)), pair, strict=True)
    }
    said = verdicts(PROTOCOLS["lt"], scores_of(estimates, truth, False))
    assert [line.split(": ")[1].split(" (")[0] for line in said] == [
        "the opposite holds",
        "holds",
        "the opposite holds",
    ]
    tied = scores_of(dict.fromkeys([("cor-lit", CLEAN), ("sor", CLEAN)], estimates["svr", CLEAN]), truth, False)
    assert "no clear difference" in verdicts(PROTOCOLS["cor"], tied)[0]


def test_nothing_is_fitted_on_a_test_subject(monkeypatch, listener):
    fitted, tested = [], []

    def fit_features(kind, rows):
        fitted.append(set(rows.subjects))
        return fit_paper_features(kind, rows)

    def fit_method(name, rows, features, evidence, fitting):
        assert set(rows.subjects) == fitted[-1]
        return lambda new: np.zeros((len(new.features), 3))

    def spoil(condition, features, rows, training, seed):
        assert len(training) == len(ROWS) - len(rows)
        tested.append(set(rows.subjects))
        return features.read(rows)

    monkeypatch.setattr(trainer, "fit_paper_features", fit_features)
    monkeypatch.setattr(running, "fit_method", fit_method)
    monkeypatch.setattr(running, "spoiled", spoil)
    running.cross_validate(ROWS, experiment("lt", methods=("svr",), folds=3), ThisProcess(), listener)

    assert sorted(subject for fold in tested for subject in fold) == [0, 1, 2, 3]
    assert fitted == [{0, 1, 2, 3} - fold for fold in tested]


def test_the_cor_protocol_keeps_frames_with_two_active_units_and_five_levels():
    rows = replace(ROWS[np.arange(4)], labels=np.array([[5, 1, 0], [3, 0, 0], [0, 4, 5], [np.nan, 2, 0]]))
    dataset = DataSet(Path(), "UNBC-McMaster", rows.units, [], binary_units=("AU26",))
    assert PROTOCOLS["cor"].select(rows, dataset).labels.tolist() == [[4, 1, 0], [0, 4, 1]]
    assert len(PROTOCOLS["lt"].select(rows, dataset)) == 4
    assert [fold_count("cor", 27), fold_count("lt", 27), fold_count("lt", 25)] == [5, 9, 8]


def test_noise_replaces_a_share_of_features_and_missing_hides_whole_landmarks():
    features = fit_paper_features("points66", ROWS)
    clean = features.read(ROWS).features
    noisy = spoiled(Condition("noise", 25), features, ROWS, 3 * clean + 7, 0).features
    assert ((noisy != clean).sum(1) == 33).all()
    np.testing.assert_allclose([noisy[noisy != clean].mean(), noisy[noisy != clean].std()], [7, 3], atol=0.15)
    absent = np.isnan(spoiled(Condition("missing", 50), features, ROWS, clean, 0).features)
    assert (absent[:, ::2] == absent[:, 1::2]).all()
    assert (absent.sum(1) == 66).all()


def test_the_shared_kernel_gives_scikit_learns_own_svr(monkeypatch):
    monkeypatch.setitem(baselines.BASELINES, "svr", baselines.BASELINES["svr"]._replace(costs=(1.0,), widths=(1.0,)))
    features, labels = fit_paper_features("points66", ROWS).read(ROWS).features, ROWS.labels.copy()
    labels[::3, 0] = np.nan
    found = baselines.fit_baseline("svr", features, labels, ROWS.subjects, 0)(features[:20])
    for column, levels in enumerate(labels.T):
        reference = SVR(gamma=1 / 132).fit(features[~np.isnan(levels)], levels[~np.isnan(levels)])
        np.testing.assert_allclose(found[:, column], reference.predict(features[:20]), atol=0.01)


def test_the_binary_tree_joins_what_belongs_together():
    random = np.random.default_rng(0)
    causes = random.integers(0, 3, (1500, 2))
    features = np.repeat(causes, 2, axis=1) + random.normal(0, 0.15, (1500, 4))
    fitted = fit_binary_tree(features[:1000], causes[:1000].astype(float), 0)
    parents = [parent for parent in (*fitted.tree.parents, *fitted.tree.label_parents) if parent >= 0]
    assert set(np.bincount(parents)) == {2}
    assert (fitted.tree.parents < 0).sum() == 2
    features[1000:, 0] = np.nan
    assert pearson(causes[1000:], fitted.predict(features[1000:])).min() > 0.9


@pytest.mark.usefixtures("heights_only")
@pytest.mark.parametrize("protocol", ["cor", "lt"])
def test_every_method_of_a_protocol_learns(protocol):
    rows = PROTOCOLS[protocol].select(ROWS, DataSet(Path(), "DISFA", ROWS.units, []))
    training, test, plan = rows[rows.subjects > 0], rows[rows.subjects == 0], experiment(protocol)
    if protocol == "lt":  # a tree per unit takes long
        training, test = (part.with_units(["AU12", "AU26"]) for part in (training, test))
    plan = replace(plan, conditions=conditions_for((80,)))
    sums = {}
    for method in plan.methods:
        for condition, found in zip(plan.conditions, running.run_fold(method, training, test, plan), strict=True):
            sums[method, condition] = found[:, None]
    scores = Scores(test.units, sums, False)
    for method in plan.methods:
        clean, noisy, _ = (scores.overall("r", method, condition)[-1] for condition in plan.conditions)
        assert clean > max(0.5, noisy), method


def test_published_figures_are_shown_only_for_a_set_of_the_originals_size():
    def disfa(frames):
        coding = Coding.of_every_frame(Path(), np.zeros((frames, 12)))
        return DataSet(Path(), "DISFA", DISFA_UNITS, [Recording("", str(n), coding, None) for n in DISFA_SUBJECTS])

    assert published_figures("cor", disfa(400), "points49") == {}
    published = published_figures("cor", disfa(4845), "points49")
    truth = np.random.default_rng(0).integers(0, 6, (2, 30, 12)).astype(float)
    table = score_tables(scores_of({("cor-lit", CLEAN): truth}, truth, False), published).splitlines()
    assert table[1].split() == ["cor-lit", *["1.00"] * 13]
    # Table 1 of the COR paper.
    assert " ".join(table[2].split()) == "published 0.38 0.61 0.37 0.65 0.55 0.39 0.58 0.15 0.22 0.16 0.86 0.53 0.46"
