"""Trains the source spotter, on synthetic scenes and photographs without text."""

from dataclasses import replace
from pathlib import Path

import cv2
import torch

from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.tiles import collages
from boxadjuster.adaptation.train_detector import detector_losses
from boxadjuster.synthesis.dataset import SceneFolder, load_photographs
from boxadjuster.training.run import Schedule, fit


def train_detector(scenes: SceneFolder, backgrounds: list[Path], steps: int, work: Path, seed: int) -> Detector:
    cv2.setNumThreads(0)
    torch.manual_seed(seed)
    model, photographs = Detector().pretrained(), load_photographs(backgrounds)
    schedule = Schedule(steps, seed=seed, checkpoint_every=200)
    fit(model, lambda rng: detector_losses(model, collages(rng, scenes, photographs)), schedule, work / "detector.pt")
    return model
