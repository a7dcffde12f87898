"""The exponential and the logarithm that run on whole vectors, against decimal arithmetic."""

from decimal import Decimal, localcontext

import numpy as np

from liveau.compiled import exact_kernel
from liveau.compiled.series import decay_and_mean, log1p_ratio


@exact_kernel
def evaluate(values):
    results = np.empty((3, len(values)))
    for i in range(len(values)):
        results[0, i], results[1, i] = decay_and_mean(values[i])
        results[2, i] = log1p_ratio(values[i])
    return results


def test_each_is_exact_to_a_few_units_in_the_last_place():
    random = np.random.default_rng(0)
    seams = np.outer([np.log(2) / 2, 2**0.5 - 1, 2**1.5 - 1], [1 - 1e-15, 1, 1 + 1e-15]).ravel()
    values = np.concatenate([10 ** random.uniform(-40, 2.8, 300), random.uniform(0, 3, 300), seams])
    with localcontext(prec=80):
        expected = [((-x).exp(), (1 - (-x).exp()) / x, (1 + x).ln() / x) for x in map(Decimal, values)]
    np.testing.assert_allclose(evaluate(values), np.array(expected, float).T, rtol=1e-15)


def test_the_ends_of_the_range():
    (decay, mean, ratio), far = evaluate(np.array([0.0, 1e300])), 1e300
    assert (decay[0], mean[0], ratio[0]) == (1, 1, 1)
    assert decay[1] < 1e-300
    np.testing.assert_allclose([mean[1], ratio[1]], [1 / far, np.log(far) / far], rtol=1e-15)
