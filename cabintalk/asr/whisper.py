"""Whisper, on CTranslate2."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import kaldi_native_fbank as knf
import numpy as np
import opencc
import tokenizers

from cabintalk.asr.guards import is_steady, without_loop
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Alternative, Piece
from cabintalk.data.audio import RATE, fit_length
from cabintalk.data.text import language_code
from cabintalk.data.tokens import group_words, join_words
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import InputError

WINDOW_FRAMES = 3000  # the encoder always hears 30 s
STATE_SECONDS = 0.02
WORD_SECONDS, LETTER_SECONDS = 0.25, 0.08  # the longest that a word after a pause is taken to last
MOST_TOKENS = 220  # half of the decoder's context, less the prompt
TOKENS_PER_SECOND = 10  # more than anybody says in English or Mandarin; other scripts take more tokens a sound
NEW_LANGUAGE = 0.1  # the prior of one that has not been heard yet, beside up to 1 for those that have
NO_SPEECH_ABOVE, UNSURE_BELOW = 0.6, -1.0  # Whisper's own test for silence: both must hold

log = logging.getLogger(__name__)


class WhisperRecogniser(Recogniser):
    batch_seconds = 240.0

    def __init__(self, folder: Path, settings: SearchSettings) -> None:
        self.settings = settings
        if (device := settings.device) == "cuda" and not ctranslate2.get_cuda_device_count():
            raise InputError("CTranslate2 sees no CUDA device; use --device cpu")
        self.batch_size = 8 if device == "cuda" else 2  # on a CPU, more only spill attention out of the cache
        precision = "auto" if device == "cuda" else "int8"
        self.model = ctranslate2.models.Whisper(str(folder), device, compute_type=precision)
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.simplify = opencc.OpenCC("t2s").convert
        numerals = [number for token, number in self.tokenizer.get_vocab(False).items() if re.search("[0-9]", token)]
        self.suppressed = [-1, *numerals] if settings.spell_numbers else [-1]  # -1: the model's own list
        log.info("CTranslate2 %s on %s, %s", ctranslate2.__version__, device, self.model.compute_type)

    def __call__(self, clips: Sequence[Clip]) -> list[list[Piece]]:
        self.detected: Counter[str] = Counter()  # samples of each language so far; the longest clips come first
        return super().__call__(clips)

    def recognise(self, batch: list[Clip]) -> list[Piece]:
        """Steady noise never reaches the model, which would invent a sentence for it."""
        heard, pieces = [row for row, clip in enumerate(batch) if not is_steady(clip.samples)], {}
        if heard:
            pieces = dict(zip(heard, self._transcribe([batch[row] for row in heard]), strict=True))
        return [pieces.get(row, Piece([], [])) for row in range(len(batch))]

    def _languages(self, clips: list[Clip], states: Any) -> list[str]:
        if not self.model.is_multilingual:
            return ["en"] * len(clips)
        codes = [language_code(self.settings.language or clip.language) for clip in clips]
        for code in filter(None, codes):
            if self.tokenizer.token_to_id(f"<|{code}|>") is None:
                raise InputError(f"Whisper knows no language `{code}`; give --language a code such as zh or en")
        for row, guesses in enumerate([] if all(codes) else self.model.detect_language(states)):
            if not codes[row]:  # a short turn says little, so the languages heard before it count too
                total = max(1, self.detected.total())
                odds = {name[2:-2]: own * (NEW_LANGUAGE + self.detected[name[2:-2]] / total) for name, own in guesses}
                codes[row] = max(odds, key=odds.__getitem__)
                self.detected[codes[row]] += len(clips[row].samples)
        return codes

    def _encode(self, clips: list[np.ndarray]) -> Any:
        features = np.stack([log_mel(samples, self.model.n_mels) for samples in clips])
        return self.model.encode(ctranslate2.StorageView.from_array(features))

    def _prompt(self, language: str) -> list[Any]:
        names = ["startoftranscript", *([language, "transcribe"] if self.model.is_multilingual else []), "notimestamps"]
        return [self.tokenizer.token_to_id(f"<|{name}|>") for name in names]

    def _transcribe(self, batch: list[Clip]) -> list[Piece]:
        clips = [clip.samples for clip in batch]
        states = self._encode(clips)
        languages = self._languages(batch, states)
        prompts = list(map(self._prompt, languages))
        rates = [TOKENS_PER_SECOND * (1 if language in ("en", "zh") else 4) for language in languages]
        limits = [min(MOST_TOKENS, 12 + round(rate * len(own) / RATE)) for rate, own in zip(rates, clips, strict=True)]
        results = self.model.generate(
            states,
            prompts,
            beam_size=self.settings.beam or 1,
            max_length=2 * (max(limits) + len(prompts[0])),  # CTranslate2 generates at most half of this
            suppress_tokens=self.suppressed,
            return_scores=True,
            return_no_speech_prob=True,
        )
        sequences = [_guarded(result, limit) for result, limit in zip(results, limits, strict=True)]
        filler = self.tokenizer.encode(".", add_special_tokens=False).ids  # an empty sequence cannot be aligned
        frames = [len(samples) // (RATE // 100) for samples in clips]
        texts = [tokens or filler for tokens in sequences]
        # One call takes one prompt for its whole batch.
        aligned = {own: self.model.align(states, self._prompt(own)[:-1], texts, frames) for own in set(languages)}
        return [self._piece(sequences[row], aligned[own][row], own) for row, own in enumerate(languages)]

    def _piece(self, tokens: list[int], alignment: Any, language: str) -> Piece:
        if not tokens:
            return Piece([], [])
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        # A character may span several tokens: it comes out with the last of them, and starts with the first.
        texts = [stream.step(self.tokenizer, token) or "" for token in tokens]
        ends = [position + 1 for position, text in enumerate(texts) if text]
        symbols = [text for text in texts if text]
        if language == "zh":
            symbols = self._simplified(symbols)
        path = np.array(alignment.alignments)  # rows of token and frame, both rising
        times = path[np.searchsorted(path[:, 0], range(len(tokens) + 1)).clip(max=len(path) - 1), 1] * STATE_SECONDS
        probs = np.array(alignment.text_token_probs)
        words: list[TimedWord] = []
        for word in group_words(symbols):
            first, last = [0, *ends][word.first], ends[word.last]
            start, end = float(times[first]), float(times[last])
            if not words or not words[-1].text[-1].isalnum():  # alignment gives a pause to the word after it
                start = max(start, end - WORD_SECONDS - LETTER_SECONDS * len(word.text))
            words.append(TimedWord(word.text, start, end, float(probs[first:last].min())))
        score = round(float(np.log(probs + 1e-30).sum()), 4)
        return Piece(words, [Alternative(join_words(word.text for word in words), score, {"whisper": score})])

    def _simplified(self, symbols: list[str]) -> list[str]:
        """Converted as a whole, since the right character can depend on its word. Lengths do not change."""
        characters = iter(self.simplify("".join(symbols)))
        return ["".join(itertools.islice(characters, len(symbol))) for symbol in symbols]


def _guarded(result: Any, limit: int) -> list[int]:
    tokens: list[int] = result.sequences_ids[0]
    if result.no_speech_prob > NO_SPEECH_ABOVE and result.scores[0] < UNSURE_BELOW:
        return []
    return without_loop(tokens[:limit], ran_out=len(tokens) >= limit)


def log_mel(samples: np.ndarray, bins: int) -> np.ndarray:
    """Whisper's input (bins, WINDOW_FRAMES): 80 dB of mel power, with silence after the clip."""
    options = knf.WhisperFeatureOptions()
    options.dim = bins
    # Kaldi centres frame t on sample 160 t + 80, and Whisper on 160 t.
    computer = knf.OnlineWhisperFbank(options)
    computer.accept_waveform(RATE, np.pad(samples, (80, 400)).tolist())
    computer.input_finished()
    power = np.array([computer.get_frame(index) for index in range(min(computer.num_frames_ready, WINDOW_FRAMES))])
    levels = np.log10(np.maximum(fit_length(power.T, WINDOW_FRAMES), 1e-10))
    return np.ascontiguousarray(np.maximum(levels, levels.max() - 8) / 4 + 1)
