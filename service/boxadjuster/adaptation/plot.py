"""Draws how a run of the loop went."""

import json
from pathlib import Path

from matplotlib.figure import Figure

_LOGS = {"Detector": "detector.jsonl", "Recognizer": "crnn.jsonl"}


def plot(rounds: list[Path], scores: dict[str, dict[str, float]], out: Path) -> Path | None:
    """The reference spotter's losses in each round, and the test figures. None, if there are neither."""
    logs = {title: paths for title, log in _LOGS.items() if (paths := [r / log for r in rounds if (r / log).exists()])}
    if not (count := len(logs) + bool(scores)):
        return None
    figure = Figure((4.4 * count, 3.6), layout="constrained")
    panels = figure.subplots(1, count, squeeze=False)[0]
    for panel, (title, paths) in zip(panels, logs.items(), strict=False):
        panel.set(title=title, xlabel="step", ylabel="loss")
        for path in paths:
            rows = [json.loads(line) for line in path.read_text().splitlines()]
            panel.plot([row["step"] for row in rows], [row["loss"] for row in rows], "o-", label=path.parent.name)
            panel.legend()
    for name in next(iter(scores.values()), ()):
        panels[-1].plot(list(scores), [figures[name] for figures in scores.values()], "o-", label=name)
        panels[-1].set(title="Test images", ylabel="%")
        panels[-1].legend()
    figure.savefig(out)
    return out
