"""Each kind of sherpa-onnx folder, with a tiny graph that has the published interface and a fixed answer."""

import numpy as np
import onnx
import pytest
from helpers import talk

from cabintalk.asr.decode import find_model
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.errors import InputError
from cabintalk.seeding import rng_for

SYMBOLS = ["<blk>", "<s>", "</s>", "你", "好", "▁GO", "sto@@", "p", "<|zh|>", "<|NEUTRAL|>", "<|Speech|>", "<|woitn|>"]
SIZE = len(SYMBOLS)
STACKED = {"vocab_size": SIZE, "lfr_window_size": 7, "lfr_window_shift": 6}
STACKED |= {"neg_mean": ",".join("0" * 560), "inv_stddev": ",".join("1" * 560)}


def save(path, signature, body, **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> graph {signature} {{ {body} }}')
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    (path.parent / "tokens.txt").write_text("".join(f"{symbol} {number}\n" for number, symbol in enumerate(SYMBOLS)))


def scores(name, tokens):
    """A node whose value (1, frames, vocabulary) picks these tokens."""
    values = ",".join(map(str, (20.0 * np.eye(SIZE)[tokens] - 20).ravel()))
    return f"{name} = Constant <value = float[1,{len(tokens)},{SIZE}] {{{values}}}> ()"


def decode(folder, **settings):
    (pieces,) = find_model(str(folder)).load(SearchSettings(**settings))([Clip(talk(2, rng_for("sherpa")))])
    assert all(0 <= word.start <= word.end <= 2 for piece in pieces for word in piece.words)
    return text_of(pieces)


@pytest.mark.parametrize("beam", [1, 4])
def test_transducer(tmp_path, beam):
    body = scores("out", [3, 0, 4, 5]) + " out_lens = Constant <value = int64[1] {4}> ()"
    signature = f"(float[N,T,80] x, int64[N] x_lens) => (float[1,4,{SIZE}] out, int64[1] out_lens)"
    save(tmp_path / "encoder-epoch-9.onnx", signature, body, model_type="zipformer2")
    body = f"""f = Cast <to = 1> (y) w = Constant <value = float[2,{SIZE}] {{{",".join("0" * 2 * SIZE)}}}> ()
        out = MatMul(f, w)"""
    save(
        tmp_path / "decoder-epoch-9.onnx",
        f"(int64[N,2] y) => (float[N,{SIZE}] out)",
        body,
        context_size=2,
        vocab_size=SIZE,
    )
    signature = f"(float[N,{SIZE}] a, float[N,{SIZE}] b) => (float[N,{SIZE}] out)"
    save(tmp_path / "joiner-epoch-9.onnx", signature, "out = Add(a, b)", joiner_dim=SIZE)
    (tmp_path / "joiner-epoch-9.int8.onnx").touch()
    assert decode(tmp_path, beam=beam) == "你好GO"


def test_paraformer(tmp_path):
    body = scores("logits", [3, 6, 7, 7, 4, 2]) + " token_num = Constant <value = int32[1] {6}> ()"
    signature = f"(float[N,T,560] speech, int32[N] speech_lengths) => (float[1,6,{SIZE}] logits, int32[1] token_num)"
    save(tmp_path / "model.int8.onnx", signature, body, model_type="paraformer", **STACKED)
    assert decode(tmp_path) == "你stop p好"


def test_sense_voice(tmp_path):
    languages = {f"lang_{name}": number for number, name in enumerate(["auto", "zh", "en", "ja", "ko", "yue"])}
    notes = STACKED | languages | {"normalize_samples": 0, "with_itn": 14, "without_itn": 15}
    signature = (
        f"(float[N,T,560] x, int32[N] x_length, int32[N] language, int32[N] text_norm) => (float[1,48,{SIZE}] out)"
    )
    save(
        tmp_path / "model.onnx",
        signature,
        scores("out", [8, 9, 10, 11, 3, 0, 4, 5] + [0] * 40),
        model_type="sense_voice_ctc",
        **notes,
    )
    assert decode(tmp_path, language="zh") == "你好GO"
    with pytest.raises(InputError, match="no language `fr`"):
        decode(tmp_path, language="fr")


@pytest.mark.parametrize(
    ("metadata", "message"), [({"model_type": "vits"}, "model_type `vits`"), ({"decode_chunk_len": 32}, "streaming")]
)
def test_other_kinds_are_refused_by_name(tmp_path, metadata, message):
    save(tmp_path / "model.onnx", "(float[1] x) => (float[1] y)", "y = Identity(x)", **metadata)
    with pytest.raises(InputError, match=message):
        decode(tmp_path)
    (tmp_path / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="git lfs pull"):
        decode(tmp_path)
