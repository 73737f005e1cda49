"""Fits a recognizer's confidences to how often it is right."""

from collections.abc import Sequence

import numpy as np

from boxadjuster.models.recognizer import Reading, plain


def fit_calibration(readings: Sequence[Reading], texts: Sequence[str]) -> list[float]:
    """Logistic regression on `Reading.features` by Newton's method, drawn lightly towards usual weights."""
    pairs = [(reading, text) for reading, text in zip(readings, texts, strict=True) if reading.text]
    prior = np.array([-1, 0.3, 0.6, 0, 0])
    x = np.array([reading.features for reading, _ in pairs]).reshape(-1, len(prior))
    right = np.array([plain(reading.text) == plain(text) for reading, text in pairs])
    weights, pull = np.zeros(len(prior)), 3 * np.eye(len(prior))
    for _ in range(25):
        p = 0.5 + np.tanh(x @ weights / 2) / 2
        weights -= np.linalg.solve((x.T * (p * (1 - p))) @ x + pull, x.T @ (p - right) + pull @ (weights - prior))
    return [round(float(weight), 4) for weight in weights]
