"""A model's parts as ONNX graphs, with the names and metadata that sherpa-onnx looks for."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from cabintalk.asr.model import AsrModel
from cabintalk.data.fbank import BINS


class EncoderAnd(nn.Module):
    """fbank and lengths to what a head makes of the states, and their lengths."""

    def __init__(self, model: AsrModel, head: Callable[[AsrModel, Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self.head = model, head

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.model.encode(features, lengths)
        return self.head(self.model, encoded.states), encoded.lengths


def write_onnx(model: AsrModel, head: str, folder: Path) -> None:
    """sherpa-onnx knows models by the Zipformer's names: they promise fbank in, and 40 ms a frame out."""
    heard = {"x": torch.zeros(2, 100, BINS), "x_lens": torch.tensor([100, 80])}
    if head == "ctc":
        ctc = EncoderAnd(model, lambda own, states: own.ctc.log_probs(states))
        _write(folder / "model.onnx", ctc, heard, ["log_probs", "log_probs_len"], model_type="zipformer2_ctc")
        return
    parts, encoder = model.transducer, EncoderAnd(model, lambda own, states: own.transducer.project(states))
    context, width = parts.settings.context, parts.settings.width
    _write(folder / "encoder.onnx", encoder, heard, ["encoder_out", "encoder_out_lens"], model_type="zipformer2")
    sizes = {"context_size": context, "vocab_size": parts.joiner.output.out_features}
    _write(folder / "decoder.onnx", parts.predictor, {"y": torch.ones(2, context).long()}, ["decoder_out"], **sizes)
    both = {"encoder_out": torch.zeros(2, width), "decoder_out": torch.ones(2, width)}
    _write(folder / "joiner.onnx", parts.joiner, both, ["logit"], joiner_dim=width)


def _write(path: Path, module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], **metadata: object) -> None:
    """The float graph, and beside it one whose weight matrices are int8. The batch and time axes are free."""
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval().requires_grad_(False),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple({0: free, 1: free} if name == "x" else {0: free} for name in inputs),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    notes = {"version": 1, "comment": "cabintalk", **metadata}
    program.model.metadata_props.update({name: str(value) for name, value in notes.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path)
    graph = onnx.load(path)
    del graph.graph.value_info[:]  # the quantiser transposes some weights and would keep their old shapes
    logging.disable(logging.WARNING)  # it advises a preprocessing step that the exporter has done
    quantize_dynamic(graph, path.with_suffix(".int8.onnx"), ["MatMul"], weight_type=QuantType.QInt8)
    logging.disable(logging.NOTSET)
