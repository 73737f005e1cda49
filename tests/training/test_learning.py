import random
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from boxadjuster import Refiner
from boxadjuster.imaging.geometry import iou
from boxadjuster.models.engines import open_engine
from boxadjuster.models.readings import Reading
from boxadjuster.models.repository import SHIPPED, ModelError, read_card, write_model
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import jitter
from boxadjuster.training.export import check_parity, export, load_weights, to_onnx
from boxadjuster.training.feed import replayed
from boxadjuster.training.networks import boxdqn, crnn, finder, paper, rlst
from boxadjuster.training.run import Schedule, fit
from boxadjuster.training.stages.algorithm_1 import algorithm_1, warm_start_losses
from boxadjuster.training.stages.dense import dense_losses
from boxadjuster.training.stages.replay import ReplayMemory, TargetNetwork, confidences
from boxadjuster.training.stages.reward_regression import reward_losses
from boxadjuster_client import InputError
from drawing import EXAMPLES, ROUGH_MARKET, SIGN, rectangle
from servers import cli


def bars(rng):
    """The toy task: a dark bar on a light ground, which the box must fit."""
    while True:
        image, (width, height) = np.full((80, 220), 220, np.uint8), (rng.randint(40, 100), rng.randint(14, 24))
        image[30 : 30 + height, 60 : 60 + width] = 40
        yield Example(image, np.float32(rectangle(60, 30, 60 + width, 30 + height)) - 0.5, "bar")


def test_the_agent_learns_a_toy_task_and_its_export_plays_it(tmp_path):
    torch.manual_seed(0)
    model, rng = boxdqn.BoxDQN(), random.Random(1)
    fit(model, lambda rng: dense_losses(model, rng, bars(rng)), Schedule(70, rate=6e-3), tmp_path / "toy.pt")
    export(model, boxdqn.CARD, tmp_path / "models")
    cases = [(bar, jitter(rng, bar.quad, 0.4, 0.15, 0.05)) for bar in islice(bars(rng), 60)]
    episodes = roll_out(open_engine(tmp_path / "models"), [(bar.image, start) for bar, start in cases])
    before, after = (
        np.mean([iou(bar.quad, e.path[i]) for (bar, _), e in zip(cases, episodes, strict=True)]) for i in (0, -1)
    )
    assert before < 0.72 and after > 0.85


class Fit:
    """A recognizer for the toy task: it is the surer, the better a box fits the bar under it."""

    def read(self, boxes):
        def fit(image, quad):
            x, y, width, height = cv2.boundingRect((image < 128).view(np.uint8))
            return iou(np.float32(rectangle(x, y, x + width, y + height)) - 0.5, quad)

        return [Reading("bar", [fit(*box)] * 3) for box in boxes]


def gain_on_bars(models, policy):
    """The mean IoU that a policy's whole path adds, before any recognizer has a say."""
    rng = random.Random(1)
    cases = [(bar, jitter(rng, bar.quad, 0.3, 0.15, 0.03)) for bar in islice(bars(rng), 40)]
    with Refiner(models) as refiner:
        results = [refiner.refine(bar.image, [start], policy=policy, details=True).boxes[0] for bar, start in cases]
    ends = [np.float32([start, *result.trajectory][-1]) for (_, start), result in zip(cases, results, strict=True)]
    return np.mean([iou(bar.quad, end) - iou(bar.quad, start) for (bar, start), end in zip(cases, ends, strict=True)])


def test_the_papers_agent_learns_the_toy_task(tmp_path):
    torch.manual_seed(0)
    model = paper.PaperDQN()
    fit(model, lambda rng: warm_start_losses(model, rng, bars(rng)), Schedule(70, 6e-3), tmp_path / "warm.pt")
    fit(model, lambda rng: algorithm_1(model, rng, bars(rng), [Fit()], 20), Schedule(20, 2e-5), tmp_path / "toy.pt")
    export(model, paper.CARD, tmp_path / "models")
    assert gain_on_bars(tmp_path / "models", "paper") > 0.05


def test_rlst_learns_the_toy_task(tmp_path):
    torch.manual_seed(0)
    model = rlst.ProgressiveAttention()
    fit(model, lambda rng: reward_losses(model, rng, bars(rng)), Schedule(100, 6e-3), tmp_path / "toy.pt")
    export(model, rlst.CARD, tmp_path / "models")
    assert gain_on_bars(tmp_path / "models", "rlst") > 0.05


def test_a_gpus_feed_replays_batches_from_differently_seeded_processes():
    rng = random.Random(0)
    batches = replayed(iter(lambda: (np.array([rng.random()]),), None), rng, torch.device("cpu"), workers=2)
    first = [value.item() for (value,) in islice(batches, 8)]
    batches.close()
    assert len(set(first)) == 8


def test_an_action_towards_a_goal_reaches_it():
    torch.manual_seed(0)
    ends, goal = boxdqn.at_rest(torch.zeros(2, 50, 2, 2, 2)) + 0.1 * torch.randn(2, 50, 2, 2, 2)
    assert torch.allclose(boxdqn.act(ends, boxdqn.action_towards(ends, goal)), goal, atol=1e-5)


def test_the_parity_check_fails_on_a_mismatch():
    model = load_weights(crnn.CRNN(full=True), SHIPPED / "crnn")
    graph = to_onnx(model, model.card)
    check_parity(model, model.card, graph)
    with torch.no_grad():
        model.classify.bias[0] -= 2
    with pytest.raises(ModelError, match="disagrees with torch"):
        check_parity(model, model.card, graph)


@pytest.mark.parametrize("graph", ["model.onnx", "model.fp16.onnx"])
@pytest.mark.parametrize("name", ["crnn", "boxdqn", "finder"])
def test_the_shipped_graphs_are_the_shipped_weights(name, graph, refine, tmp_path):
    """In int8 and in half precision, they give the labels that the weights give in float32."""
    model = {"crnn": lambda: crnn.CRNN(full=True), "boxdqn": boxdqn.BoxDQN, "finder": finder.Finder}[name]()
    card, results = read_card(SHIPPED / name), []
    for data in (to_onnx(load_weights(model, SHIPPED / name), card), (SHIPPED / name / "1" / graph).read_bytes()):
        write_model(tmp_path / name, card, data)
        with Refiner(tmp_path) as using:
            results.append(refine(SIGN, [ROUGH_MARKET], using, unit="word", find=True).boxes[:2])
    for exact, rounded in zip(*results, strict=True):
        assert exact.text == rounded.text and np.abs(np.subtract(exact.points, rounded.points)).max() < 1
        assert exact.p_label == pytest.approx(rounded.p_label, abs=0.03)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    table, schedule = torch.rand(99, 27), Schedule(30, checkpoint_every=10)

    def train(folder, breaks_at=None, schedule=schedule):
        torch.manual_seed(0)
        model, steps = torch.nn.Linear(27, 20), iter(range(99))

        def losses(rng):
            while True:
                if next(steps) == breaks_at:
                    raise KeyboardInterrupt
                yield model(table[torch.randint(99, (8,))]).square().mean(), {}

        fit(model, losses, schedule, tmp_path / folder / "run.pt")
        return torch.nn.utils.parameters_to_vector(model.parameters())

    with pytest.raises(KeyboardInterrupt):
        train("broken", breaks_at=15)
    assert torch.equal(train("broken", breaks_at=25), train("whole"))  # 20 steps are left, so it does not break again
    with pytest.raises(InputError, match="other settings"):
        train("whole", schedule=Schedule(40))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"schedule": Trap()}, tmp_path / "run.pt")
    with pytest.raises(Exception, match="Weights only"):
        fit(torch.nn.Linear(1, 1), None, Schedule(1), tmp_path / "run.pt")
    assert not (tmp_path / "ran").exists()


def test_replay_forgets_the_oldest_and_the_target_lags():
    memory, online = ReplayMemory(4), torch.nn.Linear(1, 1)
    for start in (0, 3):
        memory.add(torch.arange(start, start + 3))
    assert set(memory.sample(200)[0].tolist()) == {2, 3, 4, 5}
    target, seen = TargetNetwork(online, period=2), []
    for value in range(4):
        torch.nn.init.constant_(online.bias, value)
        seen.append(target.get().bias.item())
    assert seen == [0, 0, 2, 2]


def test_the_reward_averages_eq_1_over_recognizers():
    class Reads:
        def __init__(self, reading):
            self.read = lambda boxes: [reading] * len(boxes)

    quad = np.float32(rectangle(0, 0, 40, 10))
    both = Reads(Reading("EXIT", [1] * 4)), Reads(Reading("EX", [1, 0.6]))
    assert confidences(both, [Example(None, quad, "EXIT")] * 2, np.stack([quad, quad[::-1]])) == pytest.approx([0.7, 0])


def test_every_stage_runs_on_unlabelled_images_and_writes_a_repository_that_refines(fonts, tmp_path, refiner):
    stages = [
        word
        for name in ("crnn=4", "dense=4", "qlearning=4", "finder=3", "scoring=20", "paper=8", "rlst=4")
        for word in ("--stage", name)
    ]
    command = [
        "train",
        EXAMPLES / "images",
        EXAMPLES / "boxes",
        "--fonts",
        fonts,
        "--out",
        tmp_path / "mine",
        *stages,
    ]
    done = cli(*command)
    assert done.returncode == 0, done.stderr[-2000:]
    assert int(done.stdout.split()[0]) > 40  # words mined
    cards = open_engine(tmp_path / "mine").cards
    assert all(card.digest != refiner.loop.engine.cards[name].digest for name, card in cards.items())
    assert cards["boxdqn"].numbers != refiner.loop.engine.cards["boxdqn"].numbers
    assert "differs in its --seed" in cli(*command, "--seed", 5).stderr
    assert cli(*command).returncode == 0 and open_engine(tmp_path / "mine").cards == cards
    refined = cli(
        "refine", EXAMPLES / "images", EXAMPLES / "boxes", "--out", tmp_path / "out", "--models", tmp_path / "mine"
    )
    assert int(refined.stdout.split("Verdicts: ")[1].split()[0]) > 120
