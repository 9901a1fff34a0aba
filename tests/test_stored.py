"""What each released format version wrote must open for ever. Add folders to tests/stored; never change one."""

import numpy as np
import pytest
from helpers import ROOT, run_script

from cabintalk.diarization.model import Diarizer
from cabintalk.diarization.refine import Refiner
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.diarization.voices import Voices
from cabintalk.jobs.step import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_decodes_a_stored_data_directory(tmp_path, version):
    run_script("steps/decode.py", "exp", "data", tmp_path / "out", cwd=ROOT / "tests" / "stored" / f"format{version}")
    expected = "car_01 1 A 0.000 0.800 GO STOP\ncar_01 1 Li_Wei 1.800 3.000 左左右\n"
    assert (tmp_path / "out" / "hyp.stm").read_text() == expected


def test_a_stored_transducer_decodes(tmp_path):
    run_script("steps/decode.py", "transducer", "data", tmp_path / "out", cwd=ROOT / "tests" / "stored" / "format1")
    assert (tmp_path / "out" / "hyp.stm").read_text().startswith("car_01 1 A 0.000 0.800 GO STOP\n")


def test_a_stored_diarizer_opens_and_its_speaker_models_embed_as_they_did():
    diarizer = Diarizer(ROOT / "tests" / "stored" / "format1" / "diarizer")
    voices = Voices(diarizer.speaker_models)
    chirp = 0.1 * np.sin(np.arange(16000) ** 2 / 80000) + 0.01 * np.random.RandomState(0).randn(16000)
    expected = [0.59, 0.02, -0.07, 0.76, 0.27, 0.1, -0.09, 0.52, -0.49, 0.65, -0.22]
    np.testing.assert_allclose(voices([chirp.astype(np.float32)])[0], expected, atol=0.02)
    assert Refiner(diarizer.path, voices, DiarizeSettings()).network.settings.width == 16


@pytest.mark.parametrize("name", ["anchored", "multilingual", "hybrid"])
def test_stored_models_of_the_other_recipes_decode(tmp_path, name):
    run_script("steps/decode.py", name, "data", tmp_path / "out", cwd=ROOT / "tests" / "stored" / "format1")
    assert (tmp_path / "out" / "hyp.stm").read_text().startswith("car_01 1 A 0.000 0.800 GO STOP\n")
