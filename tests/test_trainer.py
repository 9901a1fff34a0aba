import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from helpers import ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_training import Numbers, Toy, collate, train

from cabintalk.errors import InputError
from cabintalk.training.hardware import World
from cabintalk.training.launch import training_resources
from cabintalk.training.settings import TrainingSettings
from cabintalk.training.trainer import Trainer, learning_rate
from cabintalk.training.weights import load_weights, take_matching


def test_it_learns_and_draws_curves(tmp_path):
    _, dev, _ = train(tmp_path, epochs=20)
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert dev["loss"] < 0.1 < curves.Scalars("dev/loss")[0].value
    assert [(point.step, point.value) for point in curves.Scalars("train/ones")] == [(50, 1), (100, 1)]


@pytest.mark.parametrize("stop_after", [3, 5, 8])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, stop_after):
    monkeypatch.setattr("cabintalk.training.trainer.CHECKPOINT_SECONDS", 0)

    def watched(seen, limit=None):
        def watching(numbers):
            if len(numbers) > 1:  # not dev
                if len(seen) == limit:
                    raise KeyboardInterrupt
                seen.append(numbers)
            return collate(numbers)

        return watching

    whole, pieces = [], []
    expected = train(tmp_path / "whole", watched(whole), average_epochs=2)[0]
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "pieces", watched(pieces, stop_after), average_epochs=2)
    torch.testing.assert_close(
        train(tmp_path / "pieces", watched(pieces), average_epochs=2)[0], expected, atol=0, rtol=0
    )
    assert pieces == whole and len(whole) == 10


def test_two_ranks_equal_one_that_accumulates(tmp_path):
    command = [*training_resources(2, 2, TrainingSettings()).python, ROOT / "tests" / "toy_training.py", tmp_path]
    subprocess.run(command, check=True, timeout=120, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    weights, dev, _ = train(tmp_path / "one", batches_per_update=2)
    for rank in (0, 1):
        torch.testing.assert_close(load_weights(tmp_path / f"{rank}.safetensors"), weights)
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == pytest.approx(dev)


def test_loader_processes_change_nothing(tmp_path):
    torch.testing.assert_close(train(tmp_path / "a", loader_workers=1)[0], train(tmp_path / "b")[0], atol=0, rtol=0)


def test_the_result_is_the_mean_of_the_last_epochs(tmp_path):
    weights = train(tmp_path, epochs=4, average_epochs=3, precision="bfloat16")[0]
    kept = [load_weights(tmp_path / "scratch" / f"epoch-{epoch}.safetensors")["head.weight"] for epoch in (2, 3, 4)]
    torch.testing.assert_close(weights["head.weight"], sum(kept) / 3)
    assert not torch.equal(kept[0], kept[2])


def test_frozen_parts_stay(tmp_path):
    weights, start = train(tmp_path, frozen=("body",))[0], Toy().state_dict()
    assert [name for name in start if torch.equal(weights[name], start[name])] == ["body.0.weight", "body.0.bias"]
    with pytest.raises(InputError, match=r"names tail.*it has body"):
        train(tmp_path, frozen=("tail",))


def test_initial_weights_are_taken_where_they_fit():
    model, before = Toy(), Toy().state_dict()
    take_matching(model, {"head.bias": torch.tensor([7.0]), "head.weight": torch.zeros(1, 9), "tail": torch.zeros(1)})
    assert model.head.bias.item() == 7 and torch.equal(model.head.weight, before["head.weight"])
    with pytest.raises(InputError, match="no initial weight fits"):
        take_matching(model, {"tail": torch.zeros(1)})


def test_a_gradient_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="not finite at batch 1 of epoch 1"):
        train(tmp_path, lambda numbers: {"x": collate(numbers)["x"] * torch.nan})
    names = (tmp_path / "not-finite" / "batch-1.txt").read_text().split()
    assert list(map(int, names)) == next(Numbers(14).epoch(0))
    assert load_weights(tmp_path / "not-finite" / "batch-1.safetensors")["x"].isnan().all()


def test_sigterm_saves_the_update_in_hand(tmp_path):
    seen = []

    def stopping(numbers):
        seen.append(numbers)
        if len(seen) == 3:
            signal.raise_signal(signal.SIGTERM)
        return collate(numbers)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "pieces", stopping)
    torch.testing.assert_close(train(tmp_path / "pieces", stopping)[0], train(tmp_path / "whole")[0], atol=0, rtol=0)
    assert sum(len(numbers) > 1 for numbers in seen) == 10


def test_the_largest_batch_is_tried_first_and_teaches_nothing(tmp_path):
    def fit(folder, load, largest):
        trainer = Trainer(Toy(), load, TrainingSettings(epochs=1), folder, folder, World(torch.device("cpu")))
        return trainer.fit(Numbers(14), largest=largest)

    def cramped(numbers):
        assert len(numbers) == 9
        raise torch.OutOfMemoryError

    torch.testing.assert_close(fit(tmp_path / "a", collate, range(9)), fit(tmp_path / "b", collate, ()), atol=0, rtol=0)
    with pytest.raises(InputError, match="lower `batch_seconds`"):
        fit(tmp_path / "c", cramped, range(9))


def test_one_cycle_rises_and_falls_along_cosines():
    settings = TrainingSettings(learning_rate=2, warmup=0.3, schedule="one-cycle")
    rates = [learning_rate(done, settings) for done in (0, 0.1, 0.3, 0.65, 1)]
    assert rates == pytest.approx([0, 0.5, 2, 1, 0])


def test_two_nodes_meet_through_the_launchers_variables(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        meeting = {"PET_RDZV_ENDPOINT": f"127.0.0.1:{probe.getsockname()[1]}", "PET_LOCAL_ADDR": "127.0.0.1"}
    environment = os.environ | meeting | {"PET_NNODES": "2", "PET_NPROC_PER_NODE": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "cabintalk.training.torchrun", "2", ROOT / "tests" / "toy_training.py", tmp_path]
    nodes = [subprocess.Popen(command, env=environment) for _ in range(2)]
    assert [node.wait(120) for node in nodes] == [0, 0]
    torch.testing.assert_close(
        load_weights(tmp_path / "1.safetensors"), train(tmp_path / "one", batches_per_update=2)[0]
    )
