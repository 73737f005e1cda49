"""Trains the source spotter, on synthetic scenes and photographs without text."""

from pathlib import Path

import torch

from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.spotter import Spotter
from boxadjuster.adaptation.tiles import collages
from boxadjuster.adaptation.train_detector import detector_losses
from boxadjuster.synthesis.dataset import SceneFolder, load_photographs, write_scenes
from boxadjuster.training.data.mining import Unlabelled
from boxadjuster.training.data.sources import Sources
from boxadjuster.training.export import load_weights
from boxadjuster.training.networks.crnn import CRNN
from boxadjuster.training.recipe import Recipe
from boxadjuster.training.run import Schedule, fit

_SCENES_FOR_A_STEP = 30
_RECOGNIZER_STEPS_FOR_A_STEP = 2.25


def train_source(steps: int, fonts: list[Path], backgrounds: list[Path], seed: int, work: Path) -> Spotter:
    """`steps` are the detector's. The number of scenes and the recognizer's steps follow from them."""
    torch.manual_seed(seed)
    detector, scenes = Detector().pretrained(), work / "scenes"
    if not (scenes / "layouts.jsonl").exists():
        write_scenes(scenes, _SCENES_FOR_A_STEP * steps, fonts, backgrounds, seed)
    recipe = Recipe(work / "models", work, Sources(fonts, backgrounds, Unlabelled(), scenes), scratch=True, seed=seed)
    drawn = SceneFolder(scenes)
    photographs, schedule = load_photographs(backgrounds), Schedule(steps, seed=seed, checkpoint_every=200)
    fit(
        detector,
        lambda rng: detector_losses(detector, collages(rng, drawn, photographs)),
        schedule,
        work / "detector.pt",
    )
    recipe.crnn(round(_RECOGNIZER_STEPS_FOR_A_STEP * steps), full=False)
    return Spotter(detector, load_weights(CRNN(), recipe.out / "crnn"))
