"""The stages of `boxadjuster train`: what each learns from, and where its model goes."""

import random
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array
from boxadjuster.models.agent_contract import HISTORY, TOKEN
from boxadjuster.models.alphabet import CHARSET
from boxadjuster.models.calibration import fit_calibration
from boxadjuster.models.engines import open_engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.models.repository import Card, model_folders, read_card, write_card
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning
from boxadjuster.training.data.examples import Example, mixed
from boxadjuster.training.data.known_words import Sheet, Sheets, known_words
from boxadjuster.training.data.mining import degraded
from boxadjuster.training.data.mistakes import mistaken, nearly_right
from boxadjuster.training.data.sources import Sources
from boxadjuster.training.export import Network, export, load_weights
from boxadjuster.training.feed import batch_scale
from boxadjuster.training.held_out import Comparison, compare
from boxadjuster.training.networks import boxdqn, crnn, finder, paper, rlst
from boxadjuster.training.networks.crnn import CRNN
from boxadjuster.training.networks.finder import Finder
from boxadjuster.training.run import Losses, Schedule, Step, best_device, fit
from boxadjuster.training.stages import scoring
from boxadjuster.training.stages.algorithm_1 import algorithm_1, warm_start_losses
from boxadjuster.training.stages.ctc import ctc_losses
from boxadjuster.training.stages.dense import dense_losses
from boxadjuster.training.stages.finding import finder_losses
from boxadjuster.training.stages.qlearning import q_losses
from boxadjuster.training.stages.reward_regression import reward_losses
from boxadjuster.training.stages.scoring import Sample
from boxadjuster_client import InputError

_TYPICAL = 256  # examples, from which int8 takes its ranges
_SYNTHETIC_WEIGHT = 0.1  # of a drawn box in the scoring, against a real one


@dataclass
class Recipe:
    """`out` starts as a whole repository, and each stage replaces one model in it."""

    out: Path
    work: Path  # checkpoints
    sources: Sources
    scratch: bool  # start from random weights
    seed: int

    def _start(self, model: Network, name: str, fresh: bool) -> Network:
        return model if fresh else load_weights(model, model_folders(self.out)[name])

    def _fit(self, stage: str, model: nn.Module, losses: Losses, schedule: Schedule) -> None:
        fit(model, losses, replace(schedule, seed=self.seed), self.work / f"{stage}.pt")

    def _rng(self, purpose: str) -> random.Random:
        torch.manual_seed(self.seed)
        return random.Random(f"{self.seed}/{purpose}")

    def crnn(self, steps: int, full: bool = True) -> None:
        """Goes on with the network that its checkpoint or the repository has, which may be one for ASCII."""
        rng, showings = self._rng("crnn"), 85 * steps * batch_scale(best_device())
        if resumed := (checkpoint := self.work / "crnn.pt").exists():
            full = len(torch.load(checkpoint, "cpu", weights_only=True)["model"]["classify.bias"]) == len(CHARSET)
        elif not self.scratch:
            full = read_card(model_folders(self.out)["crnn"]).charset == CHARSET
        model = self._start(CRNN(full), "crnn", self.scratch or resumed)
        self._fit(
            "crnn",
            model,
            lambda rng: ctc_losses(model, rng, self.sources.for_recognizer(rng, showings)),
            self._schedule(steps),
        )
        self.export_recognizer(model, rng, min(steps * 4, 6000))

    def export_recognizer(self, model: CRNN, rng: random.Random, count: int) -> None:
        """And calibrates it, on `count` drawn words."""
        drawn = list(islice(self.sources.examples(rng, 0.1, 0.03), max(count, _TYPICAL)))
        boxes = [(example.image, nearly_right(rng, example.quad)) for example in drawn]
        crops = views.crops(boxes[:_TYPICAL], crnn.HEIGHT, 4 * crnn.HEIGHT)
        export(model, model.card, self.out, _in_batches(crops=crops))
        calibration = fit_calibration(Recognizer(open_engine(self.out), "crnn").read(boxes), [e.text for e in drawn])
        write_card(self.out / "crnn", read_card(self.out / "crnn").model_copy(update={"calibration": calibration}))

    def dense(self, steps: int) -> None:
        rng, showings = self._rng("dense"), 48 * steps * batch_scale(best_device())
        model = self._start(boxdqn.BoxDQN(), "boxdqn", self.scratch)
        self._fit(
            "dense",
            model,
            lambda rng: dense_losses(model, rng, self.sources.for_agent(rng, showings)),
            self._schedule(steps),
        )
        self.export_agent(model, rng, self.sources.examples(rng, 0.3, 0.1))

    def qlearning(self, steps: int, own: Sheets | None = None) -> Comparison:
        """On the user's images, or else on drawn ones. The agent is replaced only if it does better on others."""
        rng, old = self._rng("qlearning"), RefinementLoop(open_engine(self.out))
        learnt, held = own or (self._drawn_sheets(rng, steps), self._drawn_sheets(rng, steps))
        words = list(islice((word for sheet in learnt for word in known_words(old, sheet)), 6 * steps))
        if not words:
            raise InputError("no word of these images is read reliably, so there is no reward to learn from")
        model, dense = (self._start(boxdqn.BoxDQN(), "boxdqn", False) for _ in range(2))

        def losses(rng: random.Random) -> Iterator[Step]:
            examples = mixed(rng, (1, degraded(rng, words)), (1, iter(lambda: rng.choice(words), None)))
            return q_losses(model, dense, rng, examples, old.kit.recognizers)

        self._fit("qlearning", model, losses, Schedule(steps, rate=1e-3, cooldown=1))
        trial = replace(self, out=shutil.copytree(self.out, self.work / "qlearning", dirs_exist_ok=True))
        trial.export_agent(model, rng, degraded(rng, words))
        comparison = compare(old, RefinementLoop(open_engine(trial.out)), held)
        if comparison.is_a_gain:
            shutil.copytree(trial.out / "boxdqn", self.out / "boxdqn", dirs_exist_ok=True)
            write_card(self.out / "boxdqn", read_card(trial.out / "boxdqn"))
        return comparison

    def _drawn_sheets(self, rng: random.Random, count: int) -> Iterator[Sheet]:
        samples = scoring.synthetic_samples(rng, self.sources.scenes.stream(rng), 1)
        return (Sheet(sample.picture, sample.boxes) for sample in islice(samples, count))

    def export_agent(self, model: boxdqn.BoxDQN, rng: random.Random, examples: Iterator[Example]) -> None:
        drawn = list(islice(examples, _TYPICAL))
        quads = np.array([mistaken(rng, e.quad, e.text) if e.text else e.quad for e in drawn])
        frames = views.end_frames(quads)
        typical = _in_batches(
            windows=views.end_windows([e.image for e in drawn], frames),
            origin=views.to_frames(quads, frames),
            length=views.lengths(frames),
            history=np.zeros((len(drawn), HISTORY - 1, 2, TOKEN), np.float32),
        )
        export(model, _with(boxdqn.CARD, Tuning.of(open_engine(self.out))), self.out, typical)

    def finder(self, steps: int) -> None:
        rng = self._rng("finder")
        model = self._start(Finder(), "finder", self.scratch)
        self._fit(
            "finder", model, lambda rng: finder_losses(model, rng, self.sources.for_finder(rng)), self._schedule(steps)
        )
        self.export_finder(model, rng)

    def export_finder(self, model: Finder, rng: random.Random) -> None:
        images = np.array([image for image, *_ in islice(self.sources.for_finder(rng), _TYPICAL // 4)])
        export(model, finder.CARD, self.out, _in_batches(image=images))

    def scoring(self, scenes: int, labelled: Sequence[Sample] = ()) -> None:
        """Without `labelled` real images the present weights, which have seen some, give way only slowly."""
        rng, loop = self._rng("scoring"), RefinementLoop(open_engine(self.out))
        drawn = scoring.synthetic_samples(rng, self.sources.scenes.stream(rng), _SYNTHETIC_WEIGHT)
        rows: list[scoring.Row] = []
        for find in (False, True):
            rows += scoring.observe(loop, [*labelled, *islice(drawn, scenes // 2)], find)
        rows += scoring.observe(loop, [sample._replace(boxes=[], weight=0.5) for sample in labelled], find=True)
        rows += scoring.observe(loop, map(scoring.as_people_drew, labelled), find=False)
        tuning = scoring.refit(loop.kit.tuning, rows, pull=3 if labelled else _SYNTHETIC_WEIGHT * len(rows) / 2.5)
        write_card(self.out / "boxdqn", _with(read_card(self.out / "boxdqn"), tuning))

    def paper(self, steps: int, foreground_only: bool = False) -> None:
        """A dense warm start of `steps`, then a quarter as many steps of Algorithm 1."""
        torch.manual_seed(self.seed)
        model, recognizers, count = (
            paper.PaperDQN(foreground_only),
            Toolkit.of(open_engine(self.out)).recognizers,
            max(steps // 4, 1),
        )
        self._fit("paper-warm", model, lambda rng: warm_start_losses(model, rng, self._words(rng)), Schedule(steps))
        schedule = Schedule(count, rate=2e-5, cooldown=1, checkpoint_every=count)
        self._fit("paper", model, lambda rng: algorithm_1(model, rng, self._words(rng), recognizers, count), schedule)
        export(model, paper.CARD, self.out)

    def rlst(self, steps: int) -> None:
        torch.manual_seed(self.seed)
        model = rlst.ProgressiveAttention()
        self._fit("rlst", model, lambda rng: reward_losses(model, rng, self._words(rng)), Schedule(steps))
        export(model, rlst.CARD, self.out)

    def _words(self, rng: random.Random) -> Iterator[Example]:
        return self.sources.examples(rng, 0.1, 0)

    def _schedule(self, steps: int) -> Schedule:
        """A short run from trained weights gets a low rate, or it would undo more than it adds."""
        if self.scratch:
            return Schedule(steps, cooldown=0.4)
        return Schedule(steps, rate=min(1.5e-3, 3e-8 * steps + 2e-5), cooldown=0.8)


def _with(card: Card, tuning: Tuning) -> Card:
    return card.model_copy(update={"numbers": tuning.model_dump()})


def _in_batches(**inputs: Array) -> list[dict[str, Array]]:
    count = len(next(iter(inputs.values())))
    return [{name: array[start : start + 16] for name, array in inputs.items()} for start in range(0, count, 16)]
