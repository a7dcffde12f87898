import zipfile
from dataclasses import replace

import numpy as np
import pytest

import liveau
from liveau.engine.features import Evidence
from liveau.engine.model_file import save_model
from liveau.engine.tree import posteriors, sample
from liveau.training.adaptation import adapt
from liveau.training.data.loading import Landmarking, load_rows
from liveau.training.heads import NINETY_PERCENT, fit_fusion
from liveau.training.jobs import Data, train
from liveau.training.metrics import icc
from liveau.training.trainer import Plan, train_model
from tests.test_model_file import array_change
from tests.training.drawn import Listener, drawn_rows

QUICK = {"penalty": 1.0, "state_count": 4, "structure_rows": 60}


@pytest.fixture(scope="module")
def base():
    return liveau.load_model()


@pytest.fixture(scope="module")
def videos(study, tmp_path_factory):
    return Data(study, Landmarking(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def own_points_model(base):
    return train_model(drawn_rows(), Plan(base, "papers", **QUICK), Listener()).model


@pytest.fixture(scope="module")
def imagined(base):
    """Features and levels drawn from the pretrained tree."""
    nothing = np.full((1500, base.transform.feature_count), np.nan)
    features, levels = sample(base.tree, nothing, None, np.random.default_rng(0))
    return Evidence(features, np.full_like(features, 0.05), np.ones_like(features)), levels.astype(float)


@pytest.mark.usefixtures("heights_only")
@pytest.mark.parametrize(
    "options",
    [
        {"adapt": True},
        {"cor": "full", "tree": "sep", "penalty": 30.0, "structure_rows": 60},
        {"features": "papers", "cor": "ld", **QUICK},
        {"features": "points49", "cor": "sor", "tree": "single", **QUICK},
    ],
    ids=["adapted", "learned", "papers", "components"],
)
def test_train_save_load_and_annotate_gives_the_numbers_of_the_model_in_memory(videos, base, options, tmp_path):
    model = train(videos, Plan(base, **options), Listener()).model
    save_model(model, tmp_path / "mine.liveau")

    table = liveau.annotate(videos.path.with_name("ann.avi"), model=tmp_path / "mine.liveau")

    rows = load_rows(videos.open(Listener()), videos.landmarking, Listener(), transform=model.transform)
    values = model.infer(rows[rows.subjects == 0].evidence, "fused")
    for row, suffix in enumerate(["", "_level", "_sd", "_seen"]):
        np.testing.assert_allclose(
            table[[unit + suffix for unit in model.units]].astype(float), values[:, row], atol=1e-3
        )
    np.testing.assert_array_equal(
        liveau.load_model(tmp_path / "mine.liveau").infer(rows.evidence, "fused")[:60], values
    )
    assert icc(rows.labels[:60], table[["AU01", "AU12"]].to_numpy(float)).min() > 0.7


def test_a_model_on_the_papers_features_runs_live_but_takes_no_neutral_face(videos, base, demo_frames):
    model = train(videos, Plan(base, "points49", **QUICK), Listener()).model
    analyzer = liveau.Analyzer(model=model)
    rest, smile = (analyzer.process(demo_frames[frame], frame / 30).faces[0] for frame in (0, 42))
    assert rest.intensities["AU12"] < 1 < 2.5 < smile.intensities["AU12"]
    with pytest.raises(liveau.ModelError, match="no neutral face"):
        liveau.Analyzer(model=model, neutral=videos.path.with_name("ann.avi"))


def test_lbp_features_alone_tell_the_units_apart_in_batch_and_live(videos, base, tmp_path, demo_frames):
    model = train(videos, Plan(base, "lbp", tree="single", **QUICK), Listener()).model
    save_model(model, tmp_path / "lbp.liveau")
    loaded = liveau.load_model(tmp_path / "lbp.liveau")
    rows = load_rows(videos.open(Listener()), videos.landmarking, Listener(), transform=loaded.transform, textured=True)
    intensities = loaded.infer(rows.evidence, "fused")[:, 0]
    assert icc(rows.labels, intensities).min() > 0.7
    table = liveau.annotate(videos.path.with_name("ann.avi"), model=loaded)
    np.testing.assert_allclose(table[list(loaded.units)].astype(float), intensities[:60], atol=1e-3)
    analyzer = liveau.Analyzer(model=loaded)
    rest, smile = (analyzer.process(demo_frames[n][::2, ::2].copy(), n / 30).faces[0].intensities for n in (0, 42))
    assert rest["AU12"] < 1 < 2 < smile["AU12"]


def test_a_model_on_a_sets_own_points_takes_those_and_refuses_video(own_points_model, tmp_path):
    save_model(own_points_model, tmp_path / "aam.liveau")
    loaded, new = liveau.load_model(tmp_path / "aam.liveau"), drawn_rows(1, seed=1)
    assert icc(new.labels, np.array([loaded.estimate(points).values[0] for points in new.points])).min() > 0.85
    assert set(loaded.estimate(np.full((66, 2), np.nan)).seen.values()) == {0}
    with pytest.raises(liveau.ModelError, match="own aam-66 landmarks, so it cannot read videos"):
        liveau.Analyzer(model=loaded)


@pytest.mark.parametrize(
    "damage",
    [
        array_change(lambda array: array[:-1]),
        array_change(lambda array: array * np.nan if array.dtype.kind == "f" else array + 10**6),
    ],
    ids=["shorter", "out of range"],
)
def test_damage_to_the_papers_features_is_refused(own_points_model, tmp_path, damage):
    save_model(own_points_model, tmp_path / "whole")
    with zipfile.ZipFile(tmp_path / "whole") as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    targets = [name for name in members if name.startswith(("components/", "coordinates/", "inputs/"))]
    assert len(targets) == 9
    for target in targets:
        with zipfile.ZipFile(tmp_path / "damaged", "w") as damaged:
            for name, content in members.items():
                damaged.writestr(name, damage(content) if name == target else content)
        with pytest.raises(liveau.ModelError, match="damaged is not a whole liveau model"):
            liveau.load_model(tmp_path / "damaged")


def test_the_seed_decides_the_file(base, tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        plan = Plan(base, "points49", tree="single", state_count=4, seed=seed)
        save_model(train_model(drawn_rows(), plan, Listener()).model, tmp_path / name)
    a, b, c = (liveau.load_model(tmp_path / name) for name in "abc")
    assert a.digest == b.digest
    assert not np.array_equal(a.tree.means, c.tree.means)


def test_units_that_cannot_be_learned_are_named(base, listener):
    rows = drawn_rows()
    rare, unrelated = np.arange(len(rows)) < 3, np.zeros(len(rows))
    labels = np.column_stack([rows.labels, rare, unrelated, np.full(len(rows), np.nan)])
    rows = replace(rows, units=(*rows.units, "AU28", "AU38", "AU39"), labels=labels)
    model = train_model(rows, Plan(base, "points49", **QUICK), listener).model
    said = "\n".join(listener.warnings)
    assert "AU28 has too few examples to trust: 3 active frames, of 1 subject" in said
    assert "AU38 has no path to any landmark" in said
    assert "AU39 is left out" in said
    assert "AU12" not in said
    assert model.units == rows.units[:-1]


def test_adapting_follows_a_stricter_coder_and_leaves_other_units_alone(base, imagined):
    """The coder gives AU12 without sides, so it holds for both."""
    (evidence, levels), smile = imagined, base.units.index("AU12")
    sides, labels = base.sources[smile], np.full((len(levels), len(base.units)), np.nan)
    labels[:1000, smile] = (levels[:1000, sides].max(1) - 1).clip(0)
    stricter = (posteriors(base.tree, evidence.features[1000:]).labels[:, sides] @ [0, 0, 1, 2, 3, 4]).max(1)

    adapted, stubborn = adapt(base, evidence, labels, 3.0), adapt(base, evidence, labels, 1e9)

    for method in "cor", "lt":
        before, after, same = (model.infer(evidence, method)[1000:, 0] for model in (base, adapted, stubborn))
        assert np.mean((after[:, smile] - stricter) ** 2) < 0.5 * np.mean((before[:, smile] - stricter) ** 2)
        np.testing.assert_allclose(same, before, atol=0.01)
    np.testing.assert_array_equal(np.delete(adapted.cor.weights, sides, 1), np.delete(base.cor.weights, sides, 1))
    np.testing.assert_array_equal(
        np.delete(adapted.tree.label_tables, sides, 0), np.delete(base.tree.label_tables, sides, 0)
    )


def test_fusion_finds_the_true_mixture_and_covers_nine_in_ten(base, imagined):
    evidence, lips = imagined[0], base.units.index("AU25")
    by_cor, by_tree = (base.infer(evidence, method)[:, 0] for method in ("cor", "lt"))
    truth = 0.3 * by_cor + 0.7 * by_tree
    np.testing.assert_allclose(fit_fusion(base, evidence, truth).fusion.cor_shares, 0.3)

    truth += np.random.default_rng(0).normal(0, 0.5, truth.shape)
    intensity, _, sd, _ = fit_fusion(base, evidence, truth).infer(evidence, "fused")[:, :, lips].T
    inside = np.abs(intensity - truth[:, lips]) <= NINETY_PERCENT * sd
    assert inside[np.maximum(intensity, truth[:, lips]) >= 1].mean() == pytest.approx(0.9, abs=0.02)
