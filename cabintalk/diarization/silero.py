"""Whether a sound is speech, by Silero's VAD, whose package holds the model."""

import functools
from typing import Any

import numpy as np

from cabintalk.data.audio import fit_length
from cabintalk.diarization.vad import STFT
from cabintalk.frontend.arrays import windows

HOP, CONTEXT = 512, 64  # samples
LEVEL = 0.3  # to which a clip's loud samples are brought


def speech_probability(samples: np.ndarray) -> np.ndarray:
    """In the frames of our VAD."""
    samples = samples * (LEVEL / (np.quantile(np.abs(samples[::7]), 0.999) + 1e-9))
    hops = -(-len(samples) // HOP)
    framed = windows(np.pad(fit_length(samples, hops * HOP), (CONTEXT, 0)), CONTEXT + HOP, HOP)
    state = np.zeros((1, 1, 128), np.float32)
    (found,) = _model().run(["speech_probs"], {"input": framed.astype(np.float32), "h": state, "c": state})
    return found.ravel()[np.arange(0, len(samples), STFT.shift) // HOP]


@functools.cache
def _model() -> Any:
    """The package's own loader would import torch."""
    from importlib import metadata

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    file = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
