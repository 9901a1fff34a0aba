"""The step that exports a trained model's encoder and CTC head to ONNX, as a folder that sherpa-onnx runs."""

import logging
import shutil
import warnings
from pathlib import Path

from cabintalk.asr.experiment import TOKENS, Experiment
from cabintalk.errors import require_extra
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

# sherpa-onnx knows a model by this name as: fbank and lengths in, log-probabilities and lengths out, 40 ms a frame.
METADATA = {"model_type": "zipformer2_ctc", "version": "1", "comment": "cabintalk E-Branchformer CTC"}

log = logging.getLogger(__name__)


def export_ctc(source: Path, out: Path, options: RunOptions) -> None:
    require_extra("onnx", "onnx", "onnxscript")
    experiment = Experiment(source)

    def body(workspace: Workspace) -> None:
        _write_onnx(experiment, workspace.dir / "model.onnx")
        shutil.copyfile(source / TOKENS, workspace.dir / TOKENS)
        log.info("%s: model.onnx and %s", out, TOKENS)

    Step("export", out, inputs=experiment.files).run(body, options)


def _write_onnx(experiment: Experiment, path: Path) -> None:
    import torch

    from cabintalk.asr.model import CtcOnly
    from cabintalk.data.fbank import BINS

    batch, frames = torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            CtcOnly(experiment.load()[0]).eval().requires_grad_(False),
            (torch.zeros(2, 100, BINS), torch.tensor([100, 80])),
            input_names=["x", "x_lens"],
            output_names=["log_probs", "log_probs_len"],
            dynamic_shapes=({0: batch, 1: frames}, {0: batch}),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(METADATA)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path)
