#!/usr/bin/env python3
"""Run both paths of the transducer loss beside real k2, and print k2's values as JSON, for the tests.

It needs only torch, NumPy and k2, and runs in Python 3.9: `pip install k2==1.23.4 "numpy<2"`.
"""

from __future__ import annotations

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import torch

LOSS = runpy.run_path(str(Path(__file__).resolve().parents[1] / "cabintalk" / "asr" / "transducer_loss.py"))
CASES = (  # frames and symbols of each clip, and the pruning range
    ([9, 6, 4], [5, 2, 0], 3),
    ([12, 12], [8, 7], 4),
    ([5, 1], [2, 1], 5),
)
VOCABULARY = 5


def evaluate(case: int, use_k2: bool) -> np.ndarray:
    """Both losses, and then their sum's gradient with respect to every input."""
    frames, lengths, prune_range = CASES[case]
    rng = np.random.RandomState(case)  # the one generator whose draws never change
    shapes = [(len(frames), size, VOCABULARY) for size in 2 * (max(frames), max(lengths) + 1)]
    inputs = [torch.tensor(rng.standard_normal(shape), dtype=torch.float32, requires_grad=True) for shape in shapes]
    symbols = torch.tensor(rng.randint(1, VOCABULARY, (len(frames), max(lengths))))

    def join(ranges: torch.Tensor) -> torch.Tensor:
        return 3 * torch.tanh(inputs[2][:, :, None] + inputs[3][torch.arange(len(frames))[:, None, None], ranges])

    sizes = torch.tensor(frames), torch.tensor(lengths)
    losses = LOSS["transducer_losses"](*inputs[:2], join, symbols, *sizes, prune_range, 0.25, use_k2)
    gradients = torch.autograd.grad(losses[0] + losses[1], inputs)
    return torch.cat([own.flatten() for own in (*losses, *gradients)]).detach().double().numpy()


def main() -> None:
    values = []
    for case in range(len(CASES)):
        theirs, own = evaluate(case, use_k2=True), evaluate(case, use_k2=False)
        np.testing.assert_allclose(own, theirs, atol=1e-4, rtol=1e-5)
        print(f"case {case}: ours is within {np.abs(own - theirs).max():.1e} of k2", file=sys.stderr)
        values.append(theirs.round(5).tolist())
    print(json.dumps(values, separators=(",", ":")))


if __name__ == "__main__":
    main()
