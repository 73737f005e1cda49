"""For each of RLST's actions, the F1 of predicting that it is the best one, on jittered real boxes.

python benchmarks/rlst_actions.py IMAGES GT JITTER
"""

import sys
from pathlib import Path

import numpy as np
import torch

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation.accuracy import labelled
from boxadjuster.imaging.decoding import decode
from boxadjuster.imaging.geometry import iou, is_sound
from boxadjuster.models.repository import SHIPPED
from boxadjuster.refinement.policies.stepping import aligned_frame, observe
from boxadjuster.training.export import load_weights
from boxadjuster.training.networks.rlst import ACTIONS, ProgressiveAttention
from boxadjuster.training.stages.reward_regression import true_rewards

index, model = ImageIndex(Path(sys.argv[1])), load_weights(ProgressiveAttention(), SHIPPED / "rlst").eval()
truth, counts = dict(labelled(index, Path(sys.argv[2]))), np.zeros((len(ACTIONS), len(ACTIONS)))
for name, regions in labelled(index, Path(sys.argv[3])):
    image = decode((index.root / name).read_bytes()).grey
    words = [np.array(region.points, np.float32) for region in truth[name] if not region.ignore]
    for start in filter(is_sound, (np.array(region.points, np.float32) for region in regions)):
        frames, goal = aligned_frame(start)[None], max(words, key=lambda word: iou(word, start))
        patch, quad, to_patch = map(torch.from_numpy, observe([image], frames, start[None]).values())
        best = true_rewards(model, quad, (goal - frames[:, None, :, 2]).astype(np.float32)).argmax()
        counts[best, model.rewards(model.survey(patch), quad, to_patch).argmax()] += 1
for action, hits, true, predicted in zip(ACTIONS, counts.diagonal(), counts.sum(1), counts.sum(0), strict=True):
    print(f"{action}: F1 {2 * hits / max(true + predicted, 1):.2f}, best for {true:.0f} boxes")
