import numpy as np
import pytest
import torch
from helpers import ROOT, beep_data, beeps, run_script, score_rows
from hypothesis import given, strategies
from msgspec.structs import replace
from start_mucs import RecipeSettings

from cabintalk.asr.guides import LmGuide
from cabintalk.asr.languages import Languages
from cabintalk.asr.model import AsrModel, model_inputs
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.trained import TrainedRecogniser
from cabintalk.asr.transcript import Alternative, Piece, text_of, write_decode_dir
from cabintalk.config import load_settings
from cabintalk.data.directory import DataDir, write_data_dir
from cabintalk.data.tokens import EDGE, Tokens, join_words, learn_pieces
from cabintalk.data.transcripts import TimedWord, read_kaldi_text
from cabintalk.jobs.command import RunOptions
from cabintalk.lm.ngram import estimate_ngram
from cabintalk.lm.settings import LmSettings
from cabintalk.lm.train import train_lm
from cabintalk.nn.encoder import Encoder
from cabintalk.nn.lstm_decoder import LstmDecoder
from cabintalk.nn.padding import pad_targets
from cabintalk.nn.settings import DecoderSettings, EncoderSettings

STORED = ROOT / "tests" / "stored" / "format1" / "multilingual"
ENCODER = EncoderSettings("vgg", "blstm", 4, 12, 2, 2)
WORDS = {"en": ("GO", "STOP"), "zh": ("左", "右")}
PIECES = Tokens.of_units(learn_pieces(["आज मौसम अच्छा है", "आज कल मौसमी फल", "GOING GONE"] * 9, 40))


@pytest.fixture(scope="module")
def bilingual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bilingual")
    parts = {name: DataDir(beep_data(folder / name, 30, words)) for name, words in WORDS.items()}
    sessions = [
        replace(own, turns=[replace(own.turns[0], language=name)]) for name in parts for own in parts[name].sessions()
    ]
    write_data_dir(folder / "data", sessions)
    return folder / "data"


def test_a_blstm_gives_a_clip_the_same_states_in_any_batch():
    encoder, clips = Encoder(80, ENCODER).eval(), [np.random.default_rng(n).standard_normal((n, 80)) for n in (50, 800)]
    alone, together = (encoder(*model_inputs(own).values()) for own in (clips[:1], clips))
    torch.testing.assert_close(alone.states[0, :13], together.states[0, :13], atol=1e-4, rtol=0)


def test_the_lstm_decoder_steps_as_it_trains_and_hears_no_padding():
    decoder = LstmDecoder(9, ENCODER, DecoderSettings(2, kind="lstm")).eval()
    memory, lengths, tokens = torch.randn(2, 20, 12), torch.tensor([20, 7]), torch.randint(9, (6, 5))
    whole, state = decoder(tokens, decoder.begin(memory, lengths)), decoder.begin(memory, lengths)
    decoder(tokens[[2, 0, 1, 5, 3, 4], :2], state)
    state.keep(torch.tensor([1, 2, 0, 4, 5, 3]))
    torch.testing.assert_close(torch.cat([decoder(tokens[:, at, None], state) for at in (2, 3, 4)], 1), whole[:, 2:])
    torch.testing.assert_close(decoder(tokens[3:], decoder.begin(memory[1:, :7], lengths[1:])), whole[3:])


@given(strategies.lists(strategies.text("आजमौसकलGOINE", min_size=1, max_size=30), max_size=5))
def test_pieces_spell_any_word_of_known_letters(words):
    assert join_words(word.text for word in PIECES.words(PIECES.encode(" ".join(words), "pieces"))) == " ".join(words)


def test_frequent_words_become_few_pieces():
    assert len(PIECES.encode("आज मौसम", "pieces")) <= 4 < len("आज मौसम")


def test_a_language_is_known_by_its_tag_or_else_by_its_units():
    languages = Languages({"hi": {"आज": 5, "दो": 5, "<hi>": 5}, "mr": {"आज": 5, "दोन": 5}})
    assert [languages.of(own.split()) for own in ("आज दोन", "आज दो", "<hi> दोन दोन")] == ["mr", "hi", "hi"]


def test_a_language_model_passes_over_a_tag():
    guide = LmGuide(estimate_ngram([["A", "B"], ["B"]], 3), Tokens.of_units(["<hi>", "▁A", "▁B"]), 1.0)
    states, plain = guide.advance([None], [EDGE])
    assert plain[0, 3] == 0 and (guide.advance(states, [3])[1] == plain).all()


@pytest.mark.parametrize("nbest", [1, 20])
def test_the_surest_decoder_wins_and_the_encoder_runs_once(bilingual, tmp_path, nbest):
    train_lm([bilingual], tmp_path, LmSettings(units="pieces"), RunOptions(), 0, STORED / "tokens.txt", True)
    settings = SearchSettings(search="joint", lm=str(tmp_path), language_nbest=nbest)
    recogniser, calls = TrainedRecogniser(STORED, settings), []
    recogniser.model.encoder.register_forward_hook(lambda *_: calls.append(1))
    found = recogniser([Clip(beeps(words)) for words in WORDS.values()])
    assert [(own[0].language, text_of(own)) for own in found] == [("en", "GO STOP"), ("zh", "左右")] and calls == [1]


def test_each_language_has_its_own_models_in_search_and_rescoring(bilingual, tmp_path):
    run_script("steps/train_lm.py", "--per-language", "--like", STORED, bilingual, tmp_path / "lm")
    assert "左" not in (tmp_path / "lm/languages/en/lm.arpa").read_text()
    run_script("steps/decode.py", "--nj", "1", "--lm", "lm", STORED, bilingual, "first", cwd=tmp_path)
    run_script("steps/rescore.py", "--lm", "lm", "first", "second", cwd=tmp_path)
    run_script("steps/score_language.py", bilingual, "second", "languages", cwd=tmp_path)
    (row,) = score_rows(tmp_path / "languages")
    assert (row["metric"], row["percent"], row["chance"]) == ("accuracy", 100, 50)
    error = run_script(
        "steps/decode.py", "--lm", "lm", STORED.parent / "exp", bilingual, "out", fails=True, cwd=tmp_path
    ).stderr
    assert "has a model for each of en, zh" in error


@pytest.mark.slow
@pytest.mark.parametrize("way", ["token", "classifier"])
def test_a_model_learns_to_name_the_language(bilingual, tmp_path, way):
    model = (
        f"{{languages: {way}, decoder: {{kind: lstm, layers: 1}}, ctc_weight: 0.7, spec_augment: {{frequency_masks: 0}}"
    )
    encoder = "{front: vgg, backbone: blstm, front_channels: 4, width: 16, layers: 1, heads: 2}"
    training = "{epochs: 8, batch_seconds: 6, learning_rate: 0.015}"
    (tmp_path / "c.yaml").write_text(f"{{model: {model}, encoder: {encoder}}}, training: {training}}}")
    run_script("steps/make_features.py", "--nj", "1", bilingual, "fbank", cwd=tmp_path)
    run_script(
        "steps/train_asr.py", "--nj", "1", "--conf", "c.yaml", "--init", STORED, "fbank", "fbank", "exp", cwd=tmp_path
    )
    clips = [Clip(beeps(words)) for words in WORDS.values()]
    found = TrainedRecogniser(tmp_path / "exp", SearchSettings())(clips)
    assert [own[0].language for own in found] == list(WORDS) and "<" not in text_of(found[0])
    assert ("<zh>" in (tmp_path / "exp" / "tokens.txt").read_text()) == (way == "token")


def test_the_mean_over_languages_is_unweighted(bilingual, tmp_path):
    sessions = list(DataDir(bilingual).sessions())[:33]
    write_data_dir(tmp_path / "data", sessions)
    wrong = [Piece([TimedWord("", 0, 1, 1)], [Alternative("", 0, {})])]
    right = {own.turns[0].id: [Piece([TimedWord(own.turns[0].text, 0, 1, 1)], [])] for own in sessions[:30]}
    write_decode_dir(tmp_path / "out", [(own.turns[0], right.get(own.turns[0].id, wrong)) for own in sessions])
    run_script("steps/score_decode.py", "--by", "language", "--whole", "mean", "data", "out", cwd=tmp_path)
    rows = score_rows(tmp_path / "out")
    assert [(row.get("condition"), row["percent"]) for row in rows] == [
        (None, 50),
        ({"language": "en"}, 0),
        ({"language": "zh"}, 100),
    ]
    assert len(read_kaldi_text(tmp_path / "out" / "score" / rows[2]["ref"])) == 3
    assert (
        "has no snr"
        in run_script("steps/score_decode.py", "--by", "snr", "data", "out", fails=True, cwd=tmp_path).stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["B0", "B1", "C0", "L0"])
def test_every_full_size_model_takes_a_step(name):
    model = AsrModel(
        400,
        getattr(load_settings(ROOT / "egs/mucs/conf/full.yaml", RecipeSettings), name).model,
        languages=["hi", "ta"],
    )
    losses = model(torch.randn(1, 32, 80), torch.tensor([32]), *pad_targets([[5, 6]]), languages=torch.tensor([1]))
    losses["loss"].backward()
    assert model.encoder.front.output.weight.grad.isfinite().all()
