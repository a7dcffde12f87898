"""The pretraining recipe's parts that the shipped model silently depends on."""

from importlib.util import find_spec

import numpy as np
import pytest

import liveau
from liveau.engine.features import Region, RegionTransform, Skin
from liveau.engine.region import SkinSummary
from liveau.engine.shape import describe
from liveau.files import PRETRAINED_APPEARANCE, appearance_digest
from liveau.records import track_of_points
from liveau.vision import appearance
from liveau.vision.mesh import Mesh
from liveau.vision.window import Window
from tests.conftest import require
from tools.faces.actor import UNITS, Expression
from tools.faces.camera import Shot
from tools.faces.coded import Codes
from tools.pretrain.corpus import COMPONENTS, SITE_COUNT, SiteBasis
from tools.pretrain.regions import PLANS
from tools.pretrain.subjects import list_subjects


def test_the_kernels_compute_what_the_trainer_trains(demo_frames, tmp_path):
    """Untrained networks, in PyTorch and then exported: from the mesh's features to cover, gaze and evidence."""
    require(find_spec("torch"), "PyTorch, of the extra `pretrain`, is not installed")
    import torch

    from tools.pretrain import appearance_training as vision
    from tools.pretrain.batches import RegionData
    from tools.pretrain.region_training import TrainableRegion, TrainableSkin

    torch.manual_seed(0)
    random, anchors, mesh = np.random.default_rng(0), len(appearance.ANCHORS), Mesh()
    axes = random.normal(0, 0.05, (SITE_COUNT, appearance.ANCHOR_CHANNELS, COMPONENTS)).astype(np.float32)
    axes[anchors:, appearance.CELL_CHANNELS :] = 0
    spreads = np.ones((SITE_COUNT, COMPONENTS), np.float32)
    basis = SiteBasis(random.normal(size=axes.shape[:2]).astype(np.float32), axes, spreads)
    skins = [TrainableSkin(plan, spreads) for plan in PLANS]
    cover, person = vision.Cover(spreads).eval(), vision.Descriptor(spreads).eval()
    eyes = vision.EyeReader(spreads, 96 + 9 * torch.randn(999, len(appearance.GAZE_POINTS), 3)).eval()
    cover.nearby.data.normal_(0, 0.2), cover.anchor_bias.data.normal_(), eyes.last.bias.data[2].sub_(9)
    points = mesh.fit(demo_frames[0], Window(320, 240, 400, 0)).points.astype(float)
    network = vision.assemble([skin.export() for skin in skins], cover, person, eyes, basis, points)
    appearance.save_appearance(tmp_path / "a.npz", network, appearance.Appearance(PRETRAINED_APPEARANCE).mean_face)
    reader, readings, crops, features = (
        appearance.Appearance(tmp_path / "a.npz"),
        [],
        [],
        np.zeros((4, *axes.shape[:2]), "f4"),
    )
    for frame, sampled in zip((0, 42, 95, 245), features, strict=True):
        mesh.fit(demo_frames[frame], Window(320, 240, 400, 0))
        appearance.read_sites(mesh.crop_points, *mesh.feature_maps, *(found := appearance.empty_sites()))
        sampled[:anchors], sampled[anchors:, : appearance.CELL_CHANNELS] = found
        readings.append(reader.read(mesh)), crops.append(mesh.crop_points.copy())
    looks, covered, descriptors, gazes, yaws = map(np.array, zip(*readings, strict=True))
    sites, crops = torch.from_numpy(basis.components(features)), np.array(crops)

    with torch.no_grad():
        logits, yaw = cover(sites)
        np.testing.assert_allclose(covered, logits.sigmoid() @ torch.from_numpy(network.cover_spread[:-1]), atol=2e-3)
        np.testing.assert_allclose(yaws, appearance.DEGREES * yaw, atol=0.01)
        np.testing.assert_allclose(descriptors, person(sites[:, :anchors], logits.sigmoid()), atol=1e-3)
        gaze = eyes(sites[:, anchors + 16 :], torch.from_numpy(crops[:, appearance.GAZE_POINTS]))[:, :2]
        np.testing.assert_allclose(gazes, appearance.DEGREES * gaze, atol=0.05)

    plan, shape = PLANS[1], liveau.load_model().transform.regions[1].shape
    rows = track_of_points(crops, random.random((4, 478)) > np.array([[0], [0.1], [0.15], [0]]))
    rows["appearance"] = looks
    trainable = [TrainableRegion(shape.input_count, len(shape.evidence), skin).eval() for skin in (None, skins[1])]
    for each in trainable:
        each.reader_last.bias.data += 2  # clear of the engine's floor at zero
    skin = Skin(SkinSummary(*plan.appearance_places(), skins[1].export().summariser), trainable[1].export())
    transform = RegionTransform([Region(shape, trainable[0].export())], [skin], appearance_digest())
    views, neutral = transform.view(rows), transform.unknown_neutral()
    transform.learn(views, neutral)
    neutral.resting = np.zeros(transform.feature_count)
    evidence = transform.evidence(views, neutral)

    described = map(torch.from_numpy, describe(shape, crops, rows["visible"].copy()))
    arrays = *described, sites[:, plan.sites], torch.from_numpy(rows["visible"][:, plan.gates])
    data = RegionData._make(array[None].float() for array in arrays)
    with torch.no_grad():
        values, log_variances = zip(
            *(each(data, torch.ones(1, 4, 4), torch.ones(1, 4)) for each in trainable), strict=True
        )
    np.testing.assert_allclose(evidence.features, torch.cat(values, 2)[0], atol=1e-3)
    np.testing.assert_allclose(
        evidence.variances, torch.cat([v.exp() + data.variances for v in log_variances], 2)[0], rtol=1e-3
    )


@pytest.mark.parametrize(("levels", "parted"), [({}, False), ({12: 4}, False), ({26: 3}, True), ({10: 5}, True)])
def test_au25_is_labelled_from_the_gap_whatever_opened_it(actor, levels, parted):
    labels = actor.perform(Expression(levels), Shot(64, 64, 2))[1]
    assert (labels[UNITS.index(25)] > 1) == parted
    assert all(labels[UNITS.index(unit)] == level for unit, level in levels.items())


def test_codes_become_bounds():
    levels = dict.fromkeys(UNITS, 0.0) | {12: 3.0, 7: np.nan, 5: np.nan, 2: 2.0}
    codes = Codes(np.array(list(levels.values())), "12C+7?+R2B", frozenset({"eyes"}), frozenset({"left", "down"}))
    bounds = dict(zip(UNITS, np.transpose(codes.bounds()).tolist(), strict=True))
    assert [bounds[unit] for unit in (12, 7, 5, 2, 4)] == [[2.7, 3.3], [0, 1.3], [0, 6], [0, 6], [0, 0]]
    assert (codes.gaze_bounds(mirrored=False) < 0).all()
    assert np.sign(codes.gaze_bounds(mirrored=True)).tolist() == [[-1, 1], [-1, 1]]


def test_the_model_was_trained_on_everyone_but_the_test_people(data):
    subjects = list_subjects(data)
    assert sum(subject.is_test for subject in subjects) == 436 + 29
    assert liveau.load_model().about["people"] == sum(not subject.is_test for subject in subjects)
