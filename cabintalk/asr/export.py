"""The step that exports a trained model to ONNX, in icefall's layout, as a folder that sherpa-onnx runs."""

import logging
import shutil
from pathlib import Path

from cabintalk.asr.experiment import TOKENS, Experiment
from cabintalk.errors import InputError, require_extra
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

log = logging.getLogger(__name__)


def export_model(source: Path, out: Path, head: str | None, options: RunOptions) -> None:
    """The transducer if the model has one, or else the CTC head, unless `head` says which."""
    require_extra("onnx", "onnx", "onnxscript")
    experiment = Experiment(source)
    settings = experiment.settings.model
    head = head or ("transducer" if settings.transducer_weight else "ctc")
    if head not in settings.head_weights:
        raise InputError(f"{source} has no {head} head; leave --head out")
    if settings.ssl.model:
        raise InputError(f"{source} has an SSL front end, and sherpa-onnx feeds a model fbank; export one without")

    if settings.languages == "decoders":
        raise InputError(f"{source} has a decoder for each language, and sherpa-onnx runs only one; export another")
    if settings.needs_anchor:
        raise InputError(f"{source} needs an anchor, and sherpa-onnx feeds a model only fbank; export one without")

    def body(workspace: Workspace) -> None:
        from cabintalk.asr.onnx_parts import write_onnx

        write_onnx(experiment.load()[0], head, workspace.dir)
        shutil.copyfile(source / TOKENS, workspace.dir / TOKENS)
        sizes = (f"{file.name} ({file.stat().st_size / 1e6:.1f} MB)" for file in sorted(workspace.dir.glob("*.onnx")))
        log.info("%s: %s and %s", out, ", ".join(sizes), TOKENS)

    Step("export", out, {"head": head}, experiment.files).run(body, options)
