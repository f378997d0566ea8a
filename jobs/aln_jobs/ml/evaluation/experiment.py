"""Compares the conversion rates of two experiment arms. All confidence intervals are 95% intervals."""

import math
from statistics import NormalDist
from typing import NamedTuple

from aln_jobs.ml.evaluation.metrics import Estimate

_Z_CONFIDENCE = NormalDist().inv_cdf(0.975)
_Z_POWER = NormalDist().inv_cdf(0.8)


class Arm(NamedTuple):
    """The outcome of one experiment arm."""

    user_count: int
    converter_count: int

    @property
    def conversion_rate(self) -> Estimate:
        """The rate with its Wilson interval, which remains valid for few conversions."""
        rate = self.converter_count / self.user_count
        shift = _Z_CONFIDENCE**2 / self.user_count
        center = rate + shift / 2
        half_width = math.sqrt(shift * rate * (1 - rate) + shift**2 / 4)
        low = max(0, center - half_width) / (1 + shift) if rate else 0.0
        return Estimate(rate, low, (center + half_width) / (1 + shift))


def estimate_difference(treatment: Arm, control: Arm) -> Estimate:
    """Return the difference of the conversion rates, with Newcombe's interval."""
    treatment_rate = treatment.conversion_rate
    control_rate = control.conversion_rate
    difference = treatment_rate.value - control_rate.value
    lower_margin = math.hypot(treatment_rate.value - treatment_rate.low, control_rate.high - control_rate.value)
    upper_margin = math.hypot(treatment_rate.high - treatment_rate.value, control_rate.value - control_rate.low)
    return Estimate(difference, difference - lower_margin, difference + upper_margin)


def estimate_lift(treatment: Arm, control: Arm) -> Estimate:
    """Return the ratio of the conversion rates minus 1.

    The bounds are the ratios r at which Newcombe's interval of `treatment - r * control` reaches zero. The interval
    therefore excludes zero exactly when that of `estimate_difference` does.
    """
    treatment_rate = treatment.conversion_rate
    control_rate = control.conversion_rate
    ratio = treatment_rate.value / control_rate.value if control_rate.value else math.inf
    min_ratio = _compute_min_ratio(treatment_rate, control_rate)
    min_inverse_ratio = _compute_min_ratio(control_rate, treatment_rate)
    return Estimate(ratio - 1, min_ratio - 1, 1 / min_inverse_ratio - 1 if min_inverse_ratio else math.inf)


def compute_detectable_lift(control_rate: float, treatment_size: int, control_size: int) -> float:
    """Return the minimum lift that is detected with 80% power, or infinity if there is none."""
    effect_size = (_Z_CONFIDENCE + _Z_POWER) / 2 * math.sqrt(1 / treatment_size + 1 / control_size)
    angle = math.asin(math.sqrt(control_rate)) + effect_size
    return math.sin(angle) ** 2 / control_rate - 1 if control_rate and angle < math.pi / 2 else math.inf


def _compute_min_ratio(numerator: Estimate, denominator: Estimate) -> float:
    """Return the lower confidence bound of `numerator / denominator`, the smaller root of a quadratic."""
    product = numerator.value * denominator.value
    constant_term = numerator.low * (2 * numerator.value - numerator.low)
    discriminant = product**2 - constant_term * denominator.high * (2 * denominator.value - denominator.high)
    return constant_term / (product + math.sqrt(max(0, discriminant))) if constant_term else 0.0
