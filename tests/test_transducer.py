import ast
import importlib.util
import itertools
import json
import logging
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT
from k2_values import CASES, evaluate

from cabintalk.asr.settings import ModelSettings, TransducerSettings
from cabintalk.asr.transducer import TransducerHead
from cabintalk.asr.transducer_loss import transducer_losses
from cabintalk.errors import InputError


@pytest.mark.parametrize("case", range(len(CASES)))
@pytest.mark.parametrize("use_k2", [False, *[True] * bool(importlib.util.find_spec("k2"))])
def test_losses_and_gradients_are_those_that_real_k2_gave(case, use_k2):
    """benchmarks/k2_values.py wrote the file, with k2 1.23.4."""
    expected = json.loads((ROOT / "tests" / "stored" / "k2_values.json").read_text())[case]
    np.testing.assert_allclose(evaluate(case, use_k2), expected, atol=1e-4)


def test_without_pruning_the_loss_sums_every_alignment():
    acoustic, linguistic = torch.randn(2, 1, 5, 4, generator=torch.manual_seed(0))
    symbols, linguistic = torch.tensor([[2, 2, 1]]), linguistic[:, :4]
    log_probs = (acoustic[0, :, None] + linguistic[0]).log_softmax(2)
    paths = [
        sum(
            log_probs[time, done := sum(at < time for at in times), symbols[0, done] if time in times else 0]
            for time in range(5)
        )
        for times in itertools.combinations(range(5), 3)
    ]
    losses = transducer_losses(
        acoustic,
        linguistic,
        lambda at: acoustic[:, :, None] + linguistic[0, at],
        symbols,
        torch.tensor([5]),
        torch.tensor([3]),
        9,
        0,
        False,
    )
    assert list(map(float, losses)) == pytest.approx([-float(torch.stack(paths).logsumexp(0))] * 2, rel=1e-5)


def test_the_loss_module_stands_alone_in_python_3_9():
    tree = ast.parse((ROOT / "cabintalk" / "asr" / "transducer_loss.py").read_text(), feature_version=(3, 9))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {(getattr(node, "module", None) or node.names[0].name).split(".")[0] for node in imports}
    assert modules == {"__future__", "collections", "torch", "k2"}


def test_the_log_names_the_path_and_a_setting_insists_on_k2(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "k2", None)
    with caplog.at_level(logging.INFO):
        TransducerHead(5, ModelSettings()).choose_loss()
    assert "our own recursion, as k2 does not import" in caplog.text
    with pytest.raises(InputError, match="install the k2 wheel"):
        TransducerHead(5, ModelSettings(transducer=TransducerSettings(loss="k2"))).choose_loss()
