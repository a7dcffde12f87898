"""Exponentials and logarithms without calls or branches, so that a loop over them runs on whole vectors.

Each is exact to a few units in the last place, also where the plain formula would cancel.
"""

import math

import numpy as np

from liveau.compiled import formula

_LN2_HEAD = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)  # short enough for its multiples to be exact
_LN2_TAIL = -4.2009150726810846e-11
_LARGEST = 700.0  # beyond it, a decay would leave the range of doubles
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
# Taylor's coefficients, the highest first.
_MEAN_DECAY = tuple((-1) ** power / math.factorial(power + 1) for power in reversed(range(14)))
_ATANH_RATIO = tuple(1 / (2 * power + 1) for power in reversed(range(10)))


@formula
def decay_and_mean(x: float) -> tuple[float, float]:
    """exp(-x) and its mean over [0, x], which is (1 - exp(-x)) / x, for x from 0 on."""
    halvings = np.int64(min(x, _LARGEST) * (1 / math.log(2)) + 0.5)
    rest = min(x, _LARGEST) - halvings * _LN2_HEAD - halvings * _LN2_TAIL
    mean = _polynomial(_MEAN_DECAY, rest)
    decay = (1 - rest * mean) * _halved(halvings)
    return decay, (1 - decay) / x if halvings else mean


@formula
def log1p_ratio(x: float) -> float:
    """ln(1 + x) / x, for x from 0 on."""
    halvings = (np.float64((1 + x) * math.sqrt(2)).view(np.int64) >> _FRACTION_BITS) - _EXPONENT_BIAS
    rest = (1 + x) * _halved(halvings) - 1 if halvings else x
    inverse = 1 / (2 + rest)
    ratio = 2 * inverse * _polynomial(_ATANH_RATIO, (rest * inverse) ** 2)
    return (halvings * math.log(2) + rest * ratio) / x if halvings else ratio


@formula
def _halved(times: np.int64) -> float:
    return float(np.int64((_EXPONENT_BIAS - times) << _FRACTION_BITS).view(np.float64))


@formula
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """For an even number of coefficients. The odd and even powers are summed apart, so that neither waits."""
    odd, even = coefficients[0], coefficients[1]
    for at in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[at], even * (x * x) + coefficients[at + 1]
    return odd * x + even
