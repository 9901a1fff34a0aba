import os
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, TINY_RECIPE, run_script, talk
from hypothesis import settings

from cabintalk.data.audio import write_audio
from cabintalk.seeding import rng_for

LONGEST = ["test_default_run", "test_recipe_egs", "test_recipe", "test_speaker_steps", "test_survival"]  # start first


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run whole recipes and build the wheel")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
        items[:] = [item for item in items if "slow" not in item.keywords]
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))


def pytest_configure():
    settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
    settings.load_profile("seeded")
    # Each worker keeps to its own cores, or every step would start a job for each core, and each of those load torch.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for workers, which load it before this runs; its threads would spin
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(worker[2:]) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])] or cores)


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


@pytest.fixture(scope="session")
def speaker_models(tmp_path_factory, speech_folder):
    """A folder with barely trained `ivector`, `ecapa` (on a recogniser's fbank) and `ssl` models, and `tiny_ssl`."""
    folder = tmp_path_factory.mktemp("speakers")
    run_script("utils/import_data.py", "table", speech_folder, folder / "data")
    small = (
        "network: {channels: 8, pooled_channels: 8, embedding: 6, stride: 2}, crop_seconds: 1, training: {epochs: 1}"
    )
    settings = {
        "tiny_ssl": "{crop_seconds: 1, training: {epochs: 1}}",
        "ivector": "{model: ivector, features: {kind: mfcc}, backend: {scoring: plda, lda: 5},"
        " ivector: {gaussians: 4, dimensions: 8, ubm_iterations: 1, iterations: 2}}",
        "ecapa": f"{{features: {{window: povey}}, augment: {{speeds: [0.9, 1], distortion: {{noise: 1}}}}, {small}}}",
        "ssl": f"{{model: xvector, features: {{kind: ssl, stored: true}}, ssl: {{model: tiny_ssl}}, {small}}}",
    }
    for name, text in settings.items():
        (folder / "conf.yaml").write_text(text)
        script = "steps/adapt_ssl.py" if name == "tiny_ssl" else "steps/train_speaker.py"
        run_script(script, "--nj", "1", "--conf", "conf.yaml", "data", name, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, stand_in):
    """The options of a recipe run of under a minute, and the work folder of one that nothing disturbed."""
    folder = tmp_path_factory.mktemp("tiny_run")
    (folder / "tiny.yaml").write_text(TINY_RECIPE)
    options = "--corpus", stand_in, "--conf", folder / "tiny.yaml", "--stop-stage", "4", "--nj", "2"
    run_script("run.sh", *options, "--work", folder / "work")
    return options, folder / "work"


@pytest.fixture(scope="session")
def browser():
    """`browser(path)` opens a page in Chromium, and lists its console errors and requests beyond this disk."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    problems = []

    def show(path):
        page = running.new_page()
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.goto(path.as_uri())
        return page, problems

    with sync_playwright() as playwright:
        running = playwright.chromium.launch(
            executable_path=chromium, args=["--autoplay-policy=no-user-gesture-required"]
        )
        yield show
        running.close()
