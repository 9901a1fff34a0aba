import json
import os
import subprocess

import pytest
import torch
from helpers import ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_training import Toy, collate, train

from cabintalk.errors import InputError
from cabintalk.training.launch import training_resources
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
    command = [*training_resources(cores=2, gpus=2).python, ROOT / "tests" / "toy_training.py", tmp_path]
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
