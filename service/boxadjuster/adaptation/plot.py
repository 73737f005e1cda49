"""Draws how a run of the loop went."""

import json
from pathlib import Path

from matplotlib.figure import Figure


def plot(rounds: list[Path], scores: dict[str, dict[str, float]], out: Path) -> None:
    """Each round's losses, and the test figures of each spotter if there are any."""
    figure = Figure((13 if scores else 9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2 + bool(scores))
    for panel, title, log in zip(panels, ("Detector", "Recognizer"), ("detector.jsonl", "crnn.jsonl"), strict=False):
        panel.set(title=title, xlabel="step", ylabel="loss")
        for path in filter(Path.exists, (folder / log for folder in rounds)):
            rows = [json.loads(line) for line in path.read_text().splitlines()]
            panel.plot([row["step"] for row in rows], [row["loss"] for row in rows], "o-", label=path.parent.name)
            panel.legend()
    for name in next(iter(scores.values()), ()):
        panels[2].plot(list(scores), [figures[name] for figures in scores.values()], "o-", label=name)
        panels[2].set(title="Test images", ylabel="%")
        panels[2].legend()
    figure.savefig(out)
