"""Each unit's ordinal probit distribution (Eq. 1 and 2), with missing features integrated out."""

import math

import numpy as np

from liveau.compiled import exact_kernel, kernel
from liveau.records import Floats


@kernel
def integrate_out(
    weights: Floats, precision: Floats, features: Floats, folded: Floats, hidden: Floats, work: Floats
) -> None:
    """Fill `folded` (D, Q) with the weights that act on the observed features, and `hidden` (Q,) with beta' S beta.

    Given all the others, a missing feature is linear in them plus noise of variance 1 / precision. So its weight passes
    to them and its noise to `hidden`. Doing that for one after another is Gaussian conditioning, without an inverse.
    `work` is (D, D).
    """
    feature_count, unit_count = weights.shape
    for unit in range(unit_count):
        hidden[unit] = 0.0
    for feature in range(feature_count):
        for unit in range(unit_count):
            folded[feature, unit] = weights[feature, unit]
        if math.isnan(features[feature]):
            for other in range(feature_count):
                work[feature, other] = precision[feature, other]
    for feature in range(feature_count):
        if not math.isnan(features[feature]):
            continue
        noise = 1.0 / work[feature, feature]
        for unit in range(unit_count):
            hidden[unit] += noise * folded[feature, unit] * folded[feature, unit]
        for other in range(feature_count):
            missing = math.isnan(features[other])
            if missing and other <= feature:
                continue
            slope = noise * work[feature, other]
            for unit in range(unit_count):
                folded[other, unit] -= slope * folded[feature, unit]
            if missing:
                for column in range(feature_count):
                    work[other, column] -= slope * work[feature, column]


@exact_kernel
def level_probabilities(thresholds: Floats, location: Floats, variance: Floats, probabilities: Floats) -> None:
    """Fill `probabilities` (Q, L) from each unit's latent normal, taking differences in the nearer tail."""
    unit_count, threshold_count = thresholds.shape
    for unit in range(unit_count):
        inverse_scale = 1.0 / math.sqrt(2.0 * variance[unit])
        last_below, last_above = 0.0, 1.0
        for level in range(threshold_count):
            z = (thresholds[unit, level] - location[unit]) * inverse_scale
            tail = 0.5 * math.erfc(abs(z))
            below, above = (tail, 1.0 - tail) if z < 0.0 else (1.0 - tail, tail)
            probabilities[unit, level] = abs(below - last_below if z < 0.0 else last_above - above)
            last_below, last_above = below, above
        probabilities[unit, threshold_count] = last_above


@exact_kernel
def centred_probabilities(probabilities: Floats, level_sd: float, centred: Floats) -> None:
    """Fill `centred` (Q, L) with ordinal probits on the level scale itself, each located at its unit's expectation.

    An uncertain AU is "either absent or clear", and the mode of that jumps from 0 to 3. These have their mode beside
    the expectation, which is the better guess when a miss by three levels costs more than a miss by one.
    """
    unit_count, level_count = probabilities.shape
    halfway, expectation, variance = np.empty((unit_count, level_count - 1)), np.empty(unit_count), np.empty(unit_count)
    for unit in range(unit_count):
        expectation[unit], variance[unit] = 0.0, level_sd * level_sd
        for level in range(1, level_count):
            halfway[unit, level - 1] = level - 0.5
            expectation[unit] += level * probabilities[unit, level]
    level_probabilities(halfway, expectation, variance, centred)
