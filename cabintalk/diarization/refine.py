"""The passes of TS-VAD over a session."""

from pathlib import Path

import numpy as np
import torch

from cabintalk.config import load_settings
from cabintalk.diarization.first_pass import Evidence
from cabintalk.diarization.inputs import enrol, features, scaled_cues
from cabintalk.diarization.network import TsVad
from cabintalk.diarization.settings import DiarizeSettings, TsVadSettings
from cabintalk.diarization.turns import decide
from cabintalk.diarization.vad import Microphones
from cabintalk.diarization.voices import Voices
from cabintalk.speaker.model import SETTINGS, WEIGHTS
from cabintalk.training.hardware import named_device
from cabintalk.training.weights import load_into

WINDOW, CONTEXT = 1200, 100  # frames that the network decides at once, and that it also sees on either side


class Refiner:
    def __init__(self, folder: Path, voices: Voices, settings: DiarizeSettings) -> None:
        self.voices, self.settings, self.device = voices, settings, named_device(settings.device)
        network = TsVad(voices.size, load_settings(folder / SETTINGS, TsVadSettings))
        self.network = load_into(network, folder / WEIGHTS).to(self.device)

    def __call__(self, microphones: Microphones, evidence: Evidence, activity: np.ndarray) -> np.ndarray:
        """Better activity (speakers, T). Each pass takes its embeddings from the turns of the one before."""
        heard, evidence = features(microphones), evidence._replace(cues=scaled_cues(evidence.cues, activity))
        for _ in range(self.settings.passes):
            embeddings = enrol(microphones, activity, evidence.nearest, self.voices, self.settings)
            activity = decide(self.posteriors(heard, embeddings, evidence), self.settings.ts_vad)
        return activity

    @torch.inference_mode()
    def posteriors(self, heard: np.ndarray, embeddings: np.ndarray, evidence: Evidence) -> np.ndarray:
        frames, parts = heard.shape[1], []
        nearest = torch.tensor([evidence.nearest], device=self.device)
        for first in range(0, frames, WINDOW):
            start, end = max(0, first - CONTEXT), min(frames, first + WINDOW + CONTEXT)
            times = np.arange(start, end + (end - start) % 2).clip(max=frames - 1)
            inputs = heard[:, times], embeddings, evidence.cues[..., times]
            sound, voices, cues = (torch.from_numpy(own[None]).float().to(self.device) for own in inputs)
            logits = self.network.logits(sound, voices, cues, nearest)
            parts.append(logits[0, :, first - start : min(frames, first + WINDOW) - start].sigmoid().cpu().numpy())
        return np.hstack(parts)
