import os
from pathlib import Path

import pytest
from helpers import ROOT, run_script, talk
from hypothesis import settings

from cabintalk.data.audio import write_audio
from cabintalk.seeding import rng_for


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run whole recipes and build the wheel")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
        items[:] = [item for item in items if "slow" not in item.keywords]


def pytest_configure():
    settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Public speech and scoring data, which is no part of the repository."""
    folder = Path(os.environ.get("CABINTALK_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real data: set CABINTALK_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def speech_folder(tmp_path_factory):
    """Twelve speakers with three speech-like utterances each."""
    folder, rows = tmp_path_factory.mktemp("speech"), ["id\taudio\tspeaker\tlanguage\ttext"]
    for speaker in range(12):
        for number, text in enumerate(["前面左转，对吧？", "打开车窗。", "温度25度"]):
            name = f"P{speaker:04d}-{number}"
            write_audio(folder / f"{name}.wav", talk(1.2, rng_for(name)))
            rows.append(f"{name}\t{name}.wav\tP{speaker:04d}\tzh\t{text}")
    (folder / "utterances.tsv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory, speech_folder):
    """A small corpus in ICMC-ASR's layout. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("stand_in")
    scenes = "[{talkers: 2, music: 1}, {name: hard, talkers: 4, overlap: 0.45}]"
    (folder / "conf.yaml").write_text(f"train: {scenes}\ntest: {scenes}\nnoise_seconds: 2\nunlabelled: 0.2")
    run_script("local/simulate_corpus.py", "--conf", folder / "conf.yaml", speech_folder, folder / "corpus")
    return folder / "corpus"
