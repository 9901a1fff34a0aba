import pytest
from helpers import ROOT, results, run_script, scores_again, submitted


@pytest.mark.slow
def test_the_default_run_learns_at_every_stage(tmp_path):
    run_script("run.sh", "--work", tmp_path)
    kind, rows = results(tmp_path)
    for name in ("dev", "eval"):
        rate = {(system, metric): row["percent"] for (system, own, metric), row in rows.items() if own == name}
        assert all(rate[system, "cer"] < 15 for system in ("headset", "M1", "M2", "M3", "M4", "M5", "transducer"))
        assert rate["gss", "cer"] < 0.8 * rate["seat-mic", "cer"] and rate["M6", "cer"] < rate["M0", "cer"]
        assert all(rate[f"PLG{number}", "cer"] < 15 for number in range(4))
        assert rate["ts-vad", "der"] < rate["clustering", "der"] < rate["M0", "der"]
        assert rate["M6", "cpcer"] < min(10, rate["M0", "cpcer"])
    scores_again(tmp_path, {key: row for key, row in rows.items() if key[0] in ("M6", "ts-vad")})
    hours = [rows[f"PLG{number}", "dev", "cer"]["training_hours"] for number in range(4)]
    assert hours == sorted(set(hours)) and all(not row.get("pretrained") for row in rows.values())
    assert kind == "synthetic" and len(submitted(tmp_path, 2)) > 100 and (tmp_path / "report.html").exists()
    (tmp_path / "beam.yaml").write_text(f"{{base: '{ROOT}/conf/mini.yaml', decode: {{beam: 2}}}}")
    again = run_script("run.sh", "--work", tmp_path, "--conf", tmp_path / "beam.yaml", "--stop-stage", "4").stderr
    assert "decode/dev_gss: " in again and "training " not in again
