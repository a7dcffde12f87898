"""The scikit-learn estimators: the library's own checks, scales and missing values, and a real survey."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_squared_error, r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from statsmodels.datasets import anes96
from statsmodels.miscmodels.ordinal_model import OrderedModel

from liveau.engine import cor, tree
from liveau.estimators import CopulaOrdinalRegressor, LatentTreeRegressor
from liveau.estimators.scale import Scale
from liveau.training.cor import fit_cor
from liveau.training.tree import fit_tree
from tests.references.tree import hide

pytestmark = pytest.mark.filterwarnings("ignore:the tree ties outputs")

SCALES = [0.0, 1.0], [1.0, 2.0, 3.0, 4.0, 5.0], [-10.0, 0.5, 100.0]


@pytest.fixture(params=[CopulaOrdinalRegressor, LatentTreeRegressor])
def estimator(request):
    return request.param()


def ratings(rows=600, seed=0):
    """Two noisy readings of each of three causes, and a rating of each on a scale of its own, with shared noise."""
    rng = np.random.default_rng(seed)
    causes = rng.standard_normal((rows, 3))
    latent = causes + 0.3 * rng.standard_normal((rows, 1)) + 0.1 * rng.standard_normal((rows, 3))
    columns = [
        np.take(scale, np.digitize(column, np.linspace(-1.5, 1.5, len(scale) + 1)[1:-1]))
        for scale, column in zip(SCALES, latent.T, strict=True)
    ]
    return np.tile(causes, 2) + 0.2 * rng.standard_normal((rows, 6)), np.column_stack(columns)


@parametrize_with_checks([CopulaOrdinalRegressor(), LatentTreeRegressor()])
def test_scikit_learn_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check of array dispatch skips itself
    check(estimator)


def test_column_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_both_beat_the_marginal_distribution_on_a_real_survey(estimator, missing):
    """The 1996 American National Election Study: four answers on seven-point scales, from 944 voters."""
    survey, rng = anes96.load_pandas().data, np.random.default_rng(0)
    features = hide(survey[["logpopul", "TVnews", "age", "educ", "income", "vote"]].to_numpy(), rng, missing)
    answers = survey[["selfLR", "ClinLR", "DoleLR", "PID"]].to_numpy()
    gains = []
    for fitting, held_out in KFold(5, shuffle=True, random_state=0).split(features):
        estimator.fit(features[fitting], hide(answers[fitting], rng, missing))
        means, distributions = (
            estimator.predict(features[held_out]),
            estimator.predict_distributions(features[held_out]),
        )
        for known, truth, mean, own in zip(
            answers[fitting].T, answers[held_out].T, means.T, distributions, strict=True
        ):
            levels, counts = np.unique(known, return_counts=True)
            marginal = np.tile(counts / counts.sum(), (len(truth), 1))
            by_log_loss = log_loss(truth, marginal, labels=levels) - log_loss(truth, own, labels=levels)
            gains.append([by_log_loss, mean_squared_error(truth, marginal @ levels) - mean_squared_error(truth, mean)])
    by_output = np.reshape(gains, (5, 4, 2)).mean(axis=0)
    assert (by_output.mean(axis=0) > [0.1, 0.7]).all()
    assert missing or (by_output > 0).all()


def test_one_output_is_the_ordered_probit_of_statsmodels():
    features, targets = ratings()
    fitted = OrderedModel(targets[:, 1], features, distr="probit").fit(method="bfgs", disp=False)
    estimator = CopulaOrdinalRegressor(penalty=0).fit(features, targets[:, 1])
    assert_allclose(estimator.predict_distributions(features)[0], fitted.predict(features), atol=0.01)
    assert_allclose(estimator.predict(features), fitted.predict(features) @ SCALES[1], atol=0.01)


def test_every_option_reaches_the_model_and_levels_from_zero_give_the_engines_numbers():
    features, targets = ratings()
    levels = np.column_stack([targets[:, 1] - 1, (targets[:, 1] + targets[:, 0]).clip(1, 5) - 1])
    options = {"variant": "lit", "penalty": (0.5, 3), "gamma": 2.0, "lasso_penalty": 0.2, "balance": True}
    expected = cor.infer(fit_cor(features, levels, level_count=5, seed=3, **options), features, 0 * features)
    cases = [(CopulaOrdinalRegressor(random_state=3, **options), expected)]
    options = {"state_count": 4, "min_variance": 0.1, "structure_rows": 300, "min_gain": 0.05, "max_steps": 3}
    options |= {"sibling_tolerance": 0.01, "tolerance": 1e-6}
    expected = tree.infer(fit_tree(features, levels, level_count=5, seed=3, **options), features)
    cases += [(LatentTreeRegressor(random_state=3, **options), expected)]
    for estimator, (intensity, variance, likeliest) in cases:
        mean, deviation = estimator.fit(features, levels).predict(features, return_std=True)
        assert_allclose([mean, deviation**2], [intensity, variance], atol=1e-10)
        assert_array_equal(estimator.predict_levels(features), likeliest)


@pytest.mark.parametrize("seed", range(3))
def test_each_output_stays_on_its_own_scale_whatever_is_missing_or_extreme(estimator, seed):
    rng = np.random.default_rng(seed)
    features, targets = ratings(seed=seed)
    estimator.fit(hide(features, rng, 0.2), hide(targets, rng, 0.3))
    assert [list(levels) for levels in estimator.levels_] == list(SCALES)
    assert estimator.score(*ratings(seed=9)) > 0.5

    wild = hide(features * 10.0 ** rng.integers(0, 9, (len(features), 1)), rng, rng.random((len(features), 1)))
    mean, deviation = estimator.predict(wild, return_std=True)
    likeliest = estimator.predict_levels(wild)
    for output, (scale, probabilities) in enumerate(zip(SCALES, estimator.predict_distributions(wild), strict=True)):
        assert (probabilities >= 0).all()
        assert_allclose(probabilities.sum(axis=1), 1)
        assert_allclose(mean[:, output], probabilities @ scale, atol=1e-9)
        assert_allclose(deviation[:, output] ** 2, probabilities @ np.square(scale) - mean[:, output] ** 2, atol=1e-8)
        assert set(likeliest[:, output]) == set(scale)


def test_a_row_without_features_gets_the_marginal_distribution(estimator):
    features, targets = ratings(2000)
    distributions = estimator.fit(features, targets).predict_distributions(np.full((1, 6), np.nan))
    for column, (probabilities,) in zip(targets.T, distributions, strict=True):
        assert_allclose(probabilities, np.unique(column, return_counts=True)[1] / len(column), atol=0.03)


def test_grid_search_over_a_pipeline_with_missing_values_in_data_frames(estimator):
    rng = np.random.default_rng(0)
    features, targets = (pd.DataFrame(hide(table, rng, 0.1)).convert_dtypes() for table in ratings(300))
    name, useless, sound = ("penalty", 1e6, 1.0) if hasattr(estimator, "penalty") else ("state_count", 1, 5)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    search = GridSearchCV(pipeline, {f"model__{name}": [useless, sound]}, cv=2, error_score="raise")
    assert search.fit(features, targets).best_params_ == {f"model__{name}": sound}
    assert search.best_score_ > 0.5
    assert search.predict(features).shape == targets.shape


def test_score_is_r2_on_the_known_cells(estimator):
    features, targets = ratings()
    predicted, weights = estimator.fit(features, targets).predict(features), np.arange(len(features))
    assert estimator.score(features, targets, weights) == pytest.approx(
        r2_score(targets, predicted, sample_weight=weights)
    )
    targets[100:, 0] = targets[1:, 2] = np.nan
    expected = (r2_score(targets[:100, 0], predicted[:100, 0]) + r2_score(targets[:, 1], predicted[:, 1])) / 2
    assert estimator.score(features, targets) == pytest.approx(expected)


def test_a_constant_output_and_an_empty_feature_do_no_harm(estimator):
    features, targets = ratings()
    features[:, 3], targets[:, 0] = np.nan, 7
    mean, deviation = estimator.fit(features, targets).predict(features, return_std=True)
    assert_array_equal([mean[:, 0], estimator.predict_levels(features)[:, 0]], 7)
    assert_array_equal(deviation[:, 0], 0)
    assert r2_score(targets[:, 1:], mean[:, 1:]) > 0.5


@pytest.mark.parametrize("seed", range(10))
def test_pooled_levels_keep_the_order_and_stand_for_their_means(seed):
    rng = np.random.default_rng(seed)
    column, max_levels = rng.standard_normal(500).clip(rng.normal(-1)).round(rng.integers(4)), rng.integers(2, 15)
    scale = Scale.of(np.append(column, np.nan), max_levels)
    levels = scale.levels(column)
    assert min(2, len(set(column))) <= len(scale.values) <= max_levels
    assert (np.diff(levels[column.argsort()]) >= 0).all()
    assert_allclose(scale.values, pd.Series(column).groupby(levels).mean(), atol=1e-12)


def test_dependence_has_the_sign_of_the_shared_noise():
    features, targets = ratings(2000)
    targets[:, 2] *= -1
    dependence = CopulaOrdinalRegressor("full").fit(features, targets).dependence_
    assert_array_equal(np.sign(dependence), [[0, 1, -1], [1, 0, -1], [-1, -1, 0]])


def test_the_tree_fills_in_what_is_missing_and_keeps_the_rest():
    rng = np.random.default_rng(0)
    features, targets = ratings(2000)
    estimator = LatentTreeRegressor().fit(features, targets)
    given = hide(features, rng, 0.3), hide(targets, rng, 0.3)
    for part, filled in zip(given, estimator.sample(*given, random_state=0), strict=True):
        assert np.isfinite(filled).all()
        assert_array_equal(filled[~np.isnan(part)], part[~np.isnan(part)])

    drawn = estimator.sample(y=targets, random_state=0)[0]
    assert_allclose(np.corrcoef(drawn[:, 1], targets[:, 1]), np.corrcoef(features[:, 1], targets[:, 1]), atol=0.05)
    assert_array_equal(estimator.sample(y=targets, random_state=0)[0], drawn)
    assert [sorted(set(column)) for column in estimator.sample(features, random_state=0)[1].T] == list(SCALES)
    with pytest.raises(ValueError, match="needs X or y"):
        estimator.sample()
    with pytest.raises(NotFittedError):
        clone(estimator).sample(features)


def test_the_tree_warns_of_an_output_that_no_feature_informs():
    features, targets = ratings(3000)
    targets[:, 0] = np.random.default_rng(1).permutation(targets[:, 0])
    with pytest.warns(UserWarning, match=r"ties outputs \[0\] to no feature") as caught:
        assert LatentTreeRegressor().fit(features, targets).unconnected_outputs_ == [0]
    assert caught[0].filename == __file__


def test_mistakes_are_named(estimator):
    features, targets = ratings(50)
    with pytest.raises(ValueError, match="column 1 of y is all NaN"):
        estimator.fit(features, targets * [1, np.nan, 1])
    with pytest.raises(NotFittedError):
        estimator.predict(features)
    with pytest.raises(ValueError, match="y has 2 outputs"):
        estimator.fit(features, targets).score(features, targets[:, :2])
    with pytest.raises(ValueError, match="infinity"):
        estimator.predict(features + np.inf)
    with pytest.raises(ValueError, match="max_levels"):
        estimator.set_params(max_levels=1).fit(features, targets)
