"""What each released format version wrote must open for ever. Add folders to tests/stored; never change one."""

import pytest
from helpers import ROOT, run_script

from cabintalk.jobs.step import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_decodes_a_stored_data_directory(tmp_path, version):
    run_script("steps/decode.py", "exp", "data", tmp_path / "out", cwd=ROOT / "tests" / "stored" / f"format{version}")
    expected = "car_01 1 A 0.000 0.800 GO STOP\ncar_01 1 Li_Wei 1.800 3.000 左左右\n"
    assert (tmp_path / "out" / "hyp.stm").read_text() == expected
