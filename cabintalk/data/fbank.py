"""Log-mel features, with the options that lhotse, icefall and sherpa-onnx share."""

import kaldi_native_fbank as knf
import numpy as np

from cabintalk.data.audio import RATE

BINS = 80
FRAME_SHIFT = 0.01  # seconds


def fbank(samples: np.ndarray) -> np.ndarray:
    """(frames, BINS) from mono samples in [-1, 1]; frame t is centred on (t + 1/2) * FRAME_SHIFT."""
    options = knf.FbankOptions()
    options.frame_opts.samp_freq = RATE
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = BINS
    options.mel_opts.high_freq = -400
    computer = knf.OnlineFbank(options)
    computer.accept_waveform(RATE, samples.tolist())
    computer.input_finished()
    frames = [computer.get_frame(index) for index in range(computer.num_frames_ready)]
    return np.array(frames, np.float32).reshape(-1, BINS)
