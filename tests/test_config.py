import pytest
from helpers import ROOT
from start_run import RecipeSettings

from cabintalk.asr.settings import AsrSettings
from cabintalk.config import load_settings, save_settings
from cabintalk.errors import InputError
from cabintalk.frontend.settings import EnhanceSettings, WpeSettings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model:\n  encoder:\n    layer: 3\n", r"a.yaml:3: unknown key `layer`; the nearest known one is `layers`"),
        ("training:\n  seed: 1\n  epochs: 0\n", r"a.yaml:3: .*>= 1.*training.epochs"),
        ("training:\n  epochs: 2\n  epochs: 3\n", r"a.yaml:3: `epochs` is set twice"),
        ("training:\n\tepochs: 2\n", r"a.yaml:2: not valid YAML"),
        ("model:\n  encoder: {width: 30, heads: 4}\n", r"a.yaml:2: `width` must be a multiple"),
        ("training:\n  learning_rate: .nan\n", r"a.yaml:2: "),
        ("model: absent.yaml\n", r"absent.yaml: No such file"),
        ("- 1\n", r"a.yaml:1: expected lines of `key: value`"),
    ],
)
def test_errors_name_the_line(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "a.yaml", AsrSettings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sections_come_from_other_files_however_saved(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("training: b.yaml\r\nmodel:\r\n", encoding)
    (tmp_path / "b.yaml").write_text("learning_rate: 2e-3\r\n", encoding)
    assert load_settings(tmp_path / "a.yaml", AsrSettings).training.learning_rate == 0.002


def test_a_partly_given_section_keeps_its_other_defaults(tmp_path):
    (tmp_path / "a.yaml").write_text("enhance: {gss: {reverberant_wpe: {taps: 12}}}")
    wpe = load_settings(tmp_path / "a.yaml", RecipeSettings).enhance.gss.reverberant_wpe
    assert (wpe.taps, wpe.iterations) == (12, 3)


@pytest.mark.parametrize("name", ["mini", "speech", "full"])
def test_recipe_settings_survive_saving(tmp_path, name):
    settings = load_settings(ROOT / "conf" / f"{name}.yaml", RecipeSettings)
    save_settings(tmp_path / "saved.yaml", settings)
    assert load_settings(tmp_path / "saved.yaml", RecipeSettings) == settings != RecipeSettings()


def test_a_base_fills_in_at_any_depth_and_a_circle_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("{gss: {dry_wpe: {delay: 3}, stride: 2}, block: 30}")
    (tmp_path / "b.yaml").write_text("{base: a.yaml, gss: {dry_wpe: {stride: 9}}}")
    found = load_settings(tmp_path / "b.yaml", EnhanceSettings, **{"gss.stride": 5})
    assert (found.block, found.gss.stride, found.gss.dry_wpe) == (30, 5, WpeSettings(taps=4, delay=3, stride=9))
    (tmp_path / "a.yaml").write_text("base: b.yaml")
    with pytest.raises(InputError, match="its own `base`"):
        load_settings(tmp_path / "b.yaml", EnhanceSettings)
