"""sherpa-onnx model folders: icefall transducers and CTC models, Paraformer and SenseVoice."""

import math
import re
from pathlib import Path
from typing import Any

import onnx
import sherpa_onnx
from google.protobuf.message import DecodeError

from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Alternative, Piece
from cabintalk.data.audio import RATE
from cabintalk.data.text import language_code
from cabintalk.data.tokens import group_words, join_words
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import InputError

LONGEST_TOKEN = 0.32  # seconds by which a word may outlast the start of its last token


class SherpaRecogniser(Recogniser):
    batch_size = 1  # no faster in batches on one thread, and some models' results depend on the padding

    def __init__(self, folder: Path, settings: SearchSettings) -> None:
        self.model = _open(folder, settings)

    def recognise(self, batch: list[Clip]) -> list[Piece]:
        streams = [self.model.create_stream() for _ in batch]
        for stream, clip in zip(streams, batch, strict=True):
            stream.accept_waveform(RATE, clip.samples)
        self.model.decode_streams(streams)
        return [_piece(stream.result, len(clip.samples) / RATE) for stream, clip in zip(streams, batch, strict=True)]


def _open(folder: Path, settings: SearchSettings) -> Any:
    """sherpa-onnx ends the process on a model of the wrong kind, so the kind is read from the model first."""
    build, tokens = sherpa_onnx.OfflineRecognizer, str(folder / "tokens.txt")
    is_transducer = any(folder.glob("*joiner*.onnx"))
    main = _file(folder, "encoder" if is_transducer else "")
    try:
        notes = {entry.key: entry.value for entry in onnx.load(main, load_external_data=False).metadata_props}
    except DecodeError:
        raise InputError(f"{main}: not an ONNX model; download it again (after git clone, with git lfs pull)") from None
    kind = notes.get("model_type", "")
    if "decode_chunk_len" in notes or (not is_transducer and any(folder.glob("*decoder*.onnx"))):
        raise InputError(f"{folder} is a streaming or encoder-decoder model; take one that sherpa-onnx calls offline")
    if is_transducer:
        search = "modified_beam_search" if (settings.beam or 1) > 1 else "greedy_search"
        parts = main, _file(folder, "decoder"), _file(folder, "joiner")
        return build.from_transducer(*parts, tokens, decoding_method=search, max_active_paths=settings.beam or 1)
    if "sense_voice" in kind:
        language = language_code(settings.language)
        if language and f"lang_{language}" not in notes:
            raise InputError(f"{folder} knows no language `{language}`; leave --language out")
        return build.from_sense_voice(main, tokens, language=language)
    if "lfr_window_size" in notes:
        return build.from_paraformer(main, tokens)
    if kind == "zipformer2_ctc":
        return build.from_zipformer_ctc(main, tokens)
    raise InputError(
        f"{main} has model_type `{kind}`; give an icefall transducer or CTC model, Paraformer or SenseVoice"
    )


def _file(folder: Path, part: str) -> str:
    """Published folders hold a float and an int8 form of each part; the float one is taken."""
    files = sorted(folder.glob(f"*{part}*.onnx" if part else "*.onnx"))
    files = [file for file in files if not re.search("int8|fp16", file.name)] or files
    if len(files) != 1:
        raise InputError(f"{folder} needs one {part or 'model'} .onnx file, and has {len(files)}; keep one model in it")
    return str(files[0])


def _piece(result: Any, seconds: float) -> Piece:
    """Where a model gives no times its tokens are spread evenly; where it gives no confidences they are 1."""
    tokens = list(result.tokens)
    count = len(tokens)
    starts = list(result.timestamps) if len(result.timestamps) == count else [seconds * i / count for i in range(count)]
    log_probs = list(result.ys_log_probs) if len(result.ys_log_probs) == count else [0.0] * count
    if not any(token.startswith((" ", "▁")) for token in tokens) and " " in result.text.strip():
        # Paraformer marks the pieces that a word goes on after, not those that start one.
        goes_on = [False, *(token.endswith("@@") for token in tokens)]
        tokens = [("" if joined else " ") + token for token, joined in zip(tokens, goes_on, strict=False)]
    edges = [min(time, seconds) for time in (*starts, seconds)]
    words = [
        TimedWord(
            word.text,
            edges[word.first],
            min(edges[word.last + 1], edges[word.last] + LONGEST_TOKEN),
            math.exp(min(log_probs[word.first : word.last + 1])),
        )
        for word in group_words([token.removesuffix("@@") for token in tokens])
    ]
    return Piece(words, [Alternative(join_words(word.text for word in words), round(sum(log_probs), 4), {})])
