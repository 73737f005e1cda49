"""Fits probabilities to how often things turn out right."""

from collections.abc import Sequence

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.alphabet import FOREIGN, folded
from boxadjuster.models.readings import Reading, calibration_features, probabilities

_USUAL = (-1, 0.3, 0.6, 0, 0)


def fit_logistic(
    features: Array, outcomes: Array, prior: Array, counts: Array | float = 1, pull: float = 3
) -> list[float]:
    """Logistic regression by Newton's method, drawn lightly towards `prior`. Outcomes may lie between 0 and 1."""
    weights = np.zeros(len(prior))
    for _ in range(30):
        p = probabilities(features @ weights)
        curvature = (features.T * (counts * p * (1 - p))) @ features + pull * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, features.T @ (counts * (p - outcomes)) + pull * (weights - prior))
    return [round(float(weight), 4) for weight in weights]


def fit_calibration(readings: Sequence[Reading], texts: Sequence[str]) -> list[float]:
    """For `Reading.probability`, on exact matches."""
    pairs = [(r, text) for r, text in zip(readings, texts, strict=True) if r.text and FOREIGN not in r.text]
    columns = np.array([(len(r.text), min(r.confidences), r.path) for r, _ in pairs]).reshape(-1, 3).T
    features = calibration_features(*columns)
    return fit_logistic(features, np.array([r.text == folded(text) for r, text in pairs]), np.array(_USUAL))
