import math

import numpy as np
import pytest
from helpers import run_script
from hypothesis import given, strategies

from cabintalk.errors import InputError
from cabintalk.lm.model import START, load_lm
from cabintalk.lm.ngram import estimate_ngram, read_arpa, write_arpa

SENTENCE = strategies.lists(strategies.sampled_from("ABCD"), max_size=6)
ARPA = """made by hand
\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.3 go -0.25
-0.6 stop

\\2-grams:
-0.1\t<s> go
-0.2\tgo stop
\\end\\
"""


@given(strategies.lists(SENTENCE, min_size=1, max_size=40), strategies.integers(1, 4), SENTENCE)
def test_every_context_sums_to_one_and_survives_the_file(tmp_path_factory, sentences, order, history):
    model, states = estimate_ngram(sentences, order), [None]
    for word in (START, *history):
        states, log_probs = model.advance(states, [model.number(word)])
        assert np.exp(log_probs).sum() == pytest.approx(1, abs=1e-4)
    write_arpa(path := tmp_path_factory.getbasetemp() / "lm.arpa", model)
    assert read_arpa(path).log_prob(history) == pytest.approx(model.log_prob(history), abs=1e-3)


def test_kneser_ney_backs_off_to_words_with_many_contexts():
    model = estimate_ngram([["SAN", "FRANCISCO"]] * 9 + [[word, "GLASSES"] for word in "ABC"] + [["X"]], 2)
    assert model.log_prob(["X", "GLASSES"]) > model.log_prob(["X", "FRANCISCO"])


def test_an_arpa_file_backs_off_as_the_format_says(tmp_path):
    (tmp_path / "lm").write_text(ARPA)
    model = load_lm(tmp_path / "lm")
    assert model.log_prob(["GO", "STOP"]) / math.log(10) == pytest.approx(-0.1 - 0.2 - 1)
    assert model.log_prob(["STOP", "GO"]) / math.log(10) == pytest.approx(-0.5 - 0.6 - 0.3 - 0.25 - 1)
    for text, message in (ARPA[:-8], "whole ARPA file"), (ARPA.replace("-0.6", "x"), "lm:10: expected"):
        (tmp_path / "lm").write_text(text)
        with pytest.raises(InputError, match=message):
            load_lm(tmp_path / "lm")


@pytest.mark.parametrize("kind", ["ngram", "lstm"])
def test_a_trained_model_prefers_its_own_sentences(tmp_path, kind):
    (tmp_path / "text").write_text("Turn left, now!\n打开车窗。\n\n" * 20)
    (tmp_path / "conf.yaml").write_text("{width: 16, batch_tokens: 30, training: {epochs: 8, learning_rate: 0.05}}")
    run_script("steps/train_lm.py", "--conf", "conf.yaml", "--model", kind, "text", "lm", cwd=tmp_path)
    model = load_lm(tmp_path / "lm")
    assert model.log_prob("打开车窗") > -1.5 and model.log_prob(["TURN", "LEFT", "NOW"]) > -1.5
    assert model.log_prob(["LEFT", "TURN", "NOW"]) < -5
