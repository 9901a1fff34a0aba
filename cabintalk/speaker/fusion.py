"""The step that fuses systems' scores: each list is standardised, and the lists are averaged with weights."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cabintalk.data.trials import METHOD, SCORES, Trials, read_scores, read_trials, scores_file, write_scores
from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.scoring.detection import target_labels
from cabintalk.speaker.trials import standardised

WEIGHTS = "weights.json"
PULL = 1e-3  # of the learned weights towards zero; it keeps them finite on a dev set that has no errors

log = logging.getLogger(__name__)


def fuse_scores(
    systems: Sequence[Path], out: Path, weights: Sequence[float] | None, learn_on: Path | None, options: RunOptions
) -> None:
    """`systems` are score files or folders of one. Without `weights` or a list to learn them on, all count alike."""
    files = list(map(scores_file, systems))
    if weights is not None and (len(weights) != len(files) or min(weights) < 0 or not 0 < sum(weights) < np.inf):
        raise InputError(f"{len(files)} systems need as many weights, none below zero and not all zero")

    def body(workspace: Workspace) -> None:
        trials = read_trials(learn_on) if learn_on else read_scores(files[0])
        scores = np.column_stack([standardised(read_scores(file).values_for(trials)) for file in files])
        shares = learn_weights(scores, trials) if learn_on else np.array(weights or [1.0] * len(files))
        shares = shares / shares.sum()
        write_scores(workspace.dir / SCORES, trials.with_values(scores @ shares))
        write_json(workspace.dir / WEIGHTS, shares.tolist())
        if (method := files[0].with_name(METHOD)).exists():
            write_json(workspace.dir / METHOD, read_json(method, dict[str, str]))
        log.info("%s: weights %s", out, ", ".join(f"{share:.2f}" for share in shares))

    Step("fuse_scores", out, {"weights": weights}, [*files, *filter(None, [learn_on])]).run(body, options)


def learn_weights(scores: np.ndarray, trials: Trials) -> np.ndarray:
    """Logistic regression on (trials, systems), with both classes weighted alike and no weight below zero."""
    from scipy import optimize, special

    is_target = target_labels(trials)
    signed = np.column_stack([scores, np.ones(len(scores))]) * np.where(is_target, 1, -1)[:, None]
    shares = 0.5 / np.where(is_target, is_target.sum(), (~is_target).sum())
    pull = np.append(np.full(scores.shape[1], PULL), 0)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signed @ weights
        slope = 2 * pull * weights - (shares * special.expit(-margins)) @ signed
        return float(pull @ weights**2 - shares @ special.log_expit(margins)), slope

    bounds = [(1e-6, None)] * scores.shape[1] + [(None, None)]
    return optimize.minimize(cost, np.ones(len(pull)), jac=True, bounds=bounds, method="L-BFGS-B").x[:-1]
