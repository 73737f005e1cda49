"""The stages of `boxadjuster train`: what each learns from, and where its model goes."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn

from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.decoding import decode
from boxadjuster.models.calibration import fit_calibration
from boxadjuster.models.engines import open_engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.models.repository import Card, model_folders, write_model
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.tuning import Tuning
from boxadjuster.synthesis.dataset import SceneFolder, find_photographs
from boxadjuster.training.data import examples
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mining import Unlabelled, degraded, harvest
from boxadjuster.training.data.mistakes import jitter
from boxadjuster.training.export import Network, export, load_weights
from boxadjuster.training.networks import boxdqn, crnn, paper, rlst, selector
from boxadjuster.training.run import Losses, Schedule, fit
from boxadjuster.training.stages.algorithm_1 import algorithm_1, warm_start_losses
from boxadjuster.training.stages.ctc import ctc_losses
from boxadjuster.training.stages.dense import dense_losses
from boxadjuster.training.stages.qlearning import q_losses
from boxadjuster.training.stages.reward_regression import reward_losses

_REAL_SHARE = 0.1
_SHOWINGS_OF_A_WORD = 150  # on average at most, so that a few harvested words are not learnt by heart


@dataclass
class Recipe:
    """`out` starts as a whole repository, and each stage replaces one model in it."""

    out: Path
    work: Path  # checkpoints
    scenes_folder: Path
    backgrounds: list[Path]
    own: tuple[Path, Path] | None  # images, and a spotter's boxes on them
    teacher: Path | None  # the repository that reads those images
    scratch: bool  # start from random weights, and read no image
    seed: int

    @cached_property
    def scenes(self) -> SceneFolder:
        return SceneFolder(self.scenes_folder)

    @cached_property
    def unlabelled(self) -> Unlabelled:
        if not self.own:
            return Unlabelled()
        found = harvest(
            None if self.scratch else RefinementLoop(open_engine(self.teacher)), *self.own, random.Random(self.seed)
        )
        print(f"{len(found.words):,} words of your images are read surely enough to learn from.")
        return found

    @cached_property
    def photographs(self) -> list[tuple[Image, Quad]]:
        empty = [
            (decode(path.read_bytes()).grey, np.zeros((0, 4, 2), np.float32))
            for path in find_photographs(self.backgrounds)
        ]
        return self.unlabelled.pictures + empty

    def examples(self, rng: random.Random, phrases: float, clutter: float, showings: int = 0) -> Iterator[Example]:
        """`showings` is how many examples the stage draws in all; without it, none are harvested words."""
        words = self.unlabelled.words
        real = min(_REAL_SHARE, _SHOWINGS_OF_A_WORD * len(words) / showings) if showings else 0
        return examples.mixed(
            rng,
            (1 - clutter - real, examples.synthetic(rng, self.scenes, phrases)),
            (clutter * bool(self.photographs), examples.clutter(rng, self.photographs)),
            (real, degraded(rng, words)),
        )

    def recognizers(self) -> list[Recognizer]:
        engine = open_engine(self.out)
        return [Recognizer(engine, name) for name, card in engine.cards.items() if card.kind == "recognizer"]

    def _network(self, kind: type[Network], card: Card, fresh: bool) -> Network:
        torch.manual_seed(self.seed)
        return kind() if fresh else load_weights(kind(), model_folders(self.out)[card.name])

    def _fit(self, stage: str, model: nn.Module, card: Card, losses: Losses, schedule: Schedule) -> None:
        fit(model, losses, replace(schedule, seed=self.seed), self.work / f"{stage}.pt")
        export(model, card.model_copy(update={"numbers": self._numbers(card)}), self.out)

    def _numbers(self, card: Card) -> dict[str, float]:
        return Tuning.of(open_engine(self.out)).model_dump() if card.name == "boxdqn" else {}

    def crnn(self, steps: int) -> None:
        model = self._network(crnn.CRNN, crnn.CARD, self.scratch)

        def losses(rng: random.Random) -> Iterator[tuple[torch.Tensor, dict[str, float]]]:
            return ctc_losses(model, rng, self.examples(rng, 0.22, 0.02, 85 * steps))

        self._fit("crnn", model, crnn.CARD, losses, self._schedule(steps))
        self.calibrate(min(steps * 4, 6000))

    def calibrate(self, count: int) -> None:
        rng = random.Random(f"{self.seed}/calibration")
        drawn = list(islice(self.examples(rng, 0.1, 0.1), count))
        quads = [jitter(rng, example.quad, 0.05, 0.05, 0.03) for example in drawn]
        engine = open_engine(self.out)
        readings = Recognizer(engine, "crnn").read([(e.image, quad) for e, quad in zip(drawn, quads, strict=True)])
        card = engine.card("crnn").model_copy(
            update={"calibration": fit_calibration(readings, [e.text for e in drawn])}
        )
        write_model(self.out / "crnn", card, (self.out / "crnn" / "1" / "model.onnx").read_bytes())

    def dense(self, steps: int) -> None:
        model = self._network(boxdqn.BoxDQN, boxdqn.CARD, self.scratch)

        def losses(rng: random.Random) -> Iterator[tuple[torch.Tensor, dict[str, float]]]:
            return dense_losses(model, rng, self.examples(rng, 0.3, 0.1, 55 * steps))

        self._fit("dense", model, boxdqn.CARD, losses, self._schedule(steps))

    def qlearning(self, steps: int) -> None:
        model, recognizers = self._network(boxdqn.BoxDQN, boxdqn.CARD, fresh=False), self.recognizers()

        def losses(rng: random.Random) -> Iterator[tuple[torch.Tensor, dict[str, float]]]:
            return q_losses(model, rng, self.examples(rng, 0.3, 0.1, 16 * steps), recognizers)

        self._fit("qlearning", model, boxdqn.CARD, losses, Schedule(steps, rate=2e-5, cooldown=1))

    def selector(self, steps: int) -> None:
        model, rng = self._network(selector.Selector, selector.CARD, fresh=True), random.Random(f"{self.seed}/selector")
        table = selector.collect(open_engine(self.out), rng, self.examples(rng, 0.2, 0.2), 10 * steps)
        self._fit(
            "selector",
            model,
            selector.CARD,
            lambda rng: selector.selector_losses(model, rng, table),
            Schedule(steps, 1e-2),
        )

    def paper(self, steps: int, foreground_only: bool = False) -> None:
        """A dense warm start of `steps`, then a quarter as many steps of Algorithm 1."""
        torch.manual_seed(self.seed)
        model, recognizers = paper.PaperDQN(foreground_only), self.recognizers()
        warm = Schedule(steps, seed=self.seed)
        fit(
            model,
            lambda rng: warm_start_losses(model, rng, self.examples(rng, 0.1, 0)),
            warm,
            self.work / "paper-warm.pt",
        )
        schedule = Schedule(count := max(steps // 4, 1), rate=2e-5, cooldown=1, checkpoint_every=count)
        self._fit(
            "paper",
            model,
            paper.CARD,
            lambda rng: algorithm_1(model, rng, self.examples(rng, 0.1, 0), recognizers, count),
            schedule,
        )

    def rlst(self, steps: int) -> None:
        model = self._network(rlst.ProgressiveAttention, rlst.CARD, fresh=True)
        self._fit(
            "rlst", model, rlst.CARD, lambda rng: reward_losses(model, rng, self.examples(rng, 0.1, 0)), Schedule(steps)
        )

    def _schedule(self, steps: int) -> Schedule:
        """A short run from trained weights gets a low rate, or it would undo more than it adds."""
        return Schedule(
            steps,
            rate=3e-3 if self.scratch else min(2e-3, 1.5e-7 * steps + 1e-4),
            cooldown=0.6 if self.scratch else 0.8,
        )
