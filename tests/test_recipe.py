"""The pretraining recipe's parts that the shipped model silently depends on."""

from importlib.util import find_spec

import numpy as np
import pytest

import liveau
from liveau.engine.features import Region, RegionTransform
from liveau.engine.shape import describe
from liveau.records import track_of_points
from liveau.vision.tracker import Tracker
from tests.conftest import require
from tools.faces.actor import UNITS, Expression
from tools.faces.camera import Shot


def test_the_engine_computes_what_the_trainer_trains(demo_frames):
    require(find_spec("torch"), "PyTorch, of the extra `pretrain`, is not installed")
    import torch

    from tools.pretrain.region_training import TrainableRegion

    torch.manual_seed(0)
    shape = liveau.load_model().transform.regions[1].shape
    points = np.array([Tracker(1).update(demo_frames[frame], 0.0)[0].points for frame in (0, 42, 95, 245)])
    visible = np.random.default_rng(0).random((4, 478)) > np.array([[0], [0.1], [0.2], [0]])
    trainable = TrainableRegion(shape.input_count, len(shape.evidence))
    trainable.reader_last.bias.data += 2  # clear of the engine's floor at zero
    transform = RegionTransform([Region(shape, trainable.export(None))])
    views, neutral = transform.view(track_of_points(points, visible)), transform.unknown_neutral()
    neutral.add(views)
    neutral.resting = np.zeros(transform.feature_count)

    evidence = transform.evidence(views, neutral)

    inputs, hidden_variances = describe(shape, points, visible)
    with torch.no_grad():
        features, log_variances = trainable(torch.from_numpy(inputs)[None], torch.ones(1, 4, 4), torch.ones(1, 4))
    np.testing.assert_allclose(evidence.features, features[0], atol=1e-4)
    np.testing.assert_allclose(evidence.variances, log_variances[0].exp().numpy() + hidden_variances, rtol=1e-4)


@pytest.mark.parametrize(("levels", "parted"), [({}, False), ({12: 4}, False), ({26: 3}, True), ({10: 5}, True)])
def test_au25_is_labelled_from_the_gap_whatever_opened_it(actor, levels, parted):
    labels = actor.perform(Expression(levels), Shot(64, 64, 2))[1]
    assert (labels[UNITS.index(25)] > 1) == parted
    assert all(labels[UNITS.index(unit)] == level for unit, level in levels.items())
