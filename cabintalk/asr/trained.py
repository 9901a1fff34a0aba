"""Audio to words with one of our own models."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from cabintalk.asr.alignment import Aligned, align
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.frame_search import ctc_search, transducer_search
from cabintalk.asr.guides import LmGuide, make_guides
from cabintalk.asr.heads import CtcHead
from cabintalk.asr.joint_search import joint_search, rescore
from cabintalk.asr.model import model_inputs
from cabintalk.asr.prefixes import Guide, Hypothesis, PrefixTree
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Alternative, Piece
from cabintalk.data.audio import to_samples
from cabintalk.data.fbank import FRAME_SHIFT, fbank
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import InputError
from cabintalk.lm.model import lms_by_language
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.fronts import STRIDE
from cabintalk.nn.layers import length_mask
from cabintalk.nn.padding import pad_clips
from cabintalk.training.hardware import describe_software, named_device

BEAM = 8
LANGUAGE_BEAM = 8.0  # nats
FOREIGN = -100.0  # the log-probability of another language's unit
STATE_SECONDS = STRIDE * FRAME_SHIFT
LONGEST_TOKEN = 8  # states by which a word may outlast the start of its last token
NEEDED_HEAD = {"transducer": "transducer", "rescoring": "attention", "joint": "attention", "ctc": "ctc"}

log = logging.getLogger(__name__)


class TrainedRecogniser(Recogniser):
    batch_seconds = 80.0

    def __init__(self, folder: Path, settings: SearchSettings) -> None:
        self.settings, self.device, experiment = settings, named_device(settings.device), Experiment(folder)
        (self.model, self.tokens), self.languages = experiment.load(), experiment.languages
        self.model.to(self.device)
        possible = [name for name, head in NEEDED_HEAD.items() if head in self.model.settings.head_weights]
        self.method = possible[0] if settings.search == "auto" else settings.search
        if self.method not in possible:
            raise InputError(f"{folder} has no head for --search {self.method}; take {' or '.join(possible)}")
        self.beam, units = max(settings.beam or BEAM, settings.language_nbest), self.model.settings.units
        lms = lms_by_language(Path(settings.lm)) if settings.lm else {}
        if lms and not (self.languages.names and lms.keys() >= set(self.languages.names)):
            raise InputError(
                f"{settings.lm} has a model for each of {', '.join(lms)}, but {folder} has other languages"
            )
        if settings.language_nbest > 1 and not (lms and self.model.decoders):
            raise InputError("--language-nbest needs a model with a decoder for each language, and an --lm for each")
        self.guides = make_guides(replace(settings, lm="") if lms else settings, self.tokens, units)
        self.language_guides = {
            name: make_guides(replace(settings, lm=str(lm)), self.tokens, units) for name, lm in lms.items()
        }
        self.foreign = {name: self.languages.foreign(name, self.tokens) for name in self.languages.names}
        log.info("%s search; %s", self.method, describe_software(self.device))

    def __call__(self, clips: Sequence[Clip]) -> list[list[Piece]]:
        if self.model.settings.needs_anchor:  # before a long clip is cut, so that all its pieces follow one talker
            clips = [clip._replace(anchor=clip.samples) if clip.anchor is None else clip for clip in clips]
            anchors = {id(clip.anchor): clip.anchor for clip in clips if clip.anchor is not None}  # turns share them
            self.context_of = dict(zip(anchors, self.contexts(list(anchors.values())), strict=True)) if clips else {}
        return super().__call__(clips)

    @torch.inference_mode()
    def contexts(self, anchors: Sequence[np.ndarray]) -> Tensor:
        """Of each anchor's first seconds, after any digital silence."""
        length = to_samples(self.model.settings.mixing.anchor_seconds)
        features = [fbank(own[(own != 0).argmax() :][:length]) for own in anchors]
        return self.model.context(*(part.to(self.device) for part in pad_clips(features)))

    @torch.inference_mode()
    def recognise(self, batch: list[Clip]) -> list[Piece]:
        samples = [clip.samples for clip in batch]
        inputs = model_inputs([fbank(own) for own in samples], samples if self.model.ssl else ())
        inputs = {name: value.to(self.device) for name, value in inputs.items()}
        if self.model.settings.needs_anchor:
            inputs["context"] = torch.stack([self.context_of[id(clip.anchor)] for clip in batch])
        encoded = self.model.encode(past=None, **inputs)
        if self.model.decoders:
            languages, pieces = self._by_surest_decoder(encoded)
        else:
            pieces, lists = self._pieces(encoded, "", self.guides)
            languages = self._languages(encoded, lists)
        for name in self.language_guides.keys() & languages:  # once more, with each language's own model
            rows = [at for at, own in enumerate(languages) if own == name]
            for at, piece in zip(
                rows, self._pieces(_rows(encoded, rows), name, self.language_guides[name])[0], strict=True
            ):
                pieces[at] = piece
        return [replace(piece, language=name) for piece, name in zip(pieces, languages, strict=True)]

    def search(
        self, encoded: Encoded, log_probs: Tensor, heads: Any, guides: Sequence[Guide] = ()
    ) -> list[list[Hypothesis]]:
        beam, weight, tree = self.beam, self.settings.ctc_weight, PrefixTree(len(self.tokens), guides)
        if self.method == "transducer":
            return transducer_search(heads.transducer, encoded.states, encoded.lengths, beam, tree, encoded.blank_boost)
        if self.method == "joint":
            return joint_search(heads.attention, encoded, log_probs, beam, weight, tree)
        lists = ctc_search(log_probs, encoded.lengths, beam, tree)
        return rescore(heads.attention, encoded, lists, weight) if self.method == "rescoring" else lists

    def _pieces(
        self, encoded: Encoded, language: str, guides: Sequence[Guide]
    ) -> tuple[list[Piece], list[list[Hypothesis]]]:
        log_probs, lengths = self._ctc(encoded, language), encoded.lengths.cpu().numpy()
        lists = self.search(encoded, log_probs, self.model.heads_of(language), guides)
        places = align(log_probs.cpu().numpy(), lengths, [own[0].tokens for own in lists])
        pieces = [
            Piece(self._timed_words(own[0].tokens, aligned, length), list(map(self._alternative, own)))
            for own, aligned, length in zip(lists, places, lengths.tolist(), strict=True)
        ]
        return pieces, lists

    def _ctc(self, encoded: Encoded, language: str) -> Tensor:
        """A language's own decoder writes only that language's units."""
        log_probs = cast(CtcHead, self.model.heads_of(language)["ctc"]).log_probs(encoded.states, encoded.blank_boost)
        return (
            log_probs.masked_fill(torch.tensor(self.foreign[language], device=self.device), FOREIGN)
            if self.model.decoders
            else log_probs
        )

    def _languages(self, encoded: Encoded, lists: list[list[Hypothesis]]) -> list[str]:
        if self.model.classifier:
            return [self.languages.names[at] for at in self.model.classifier(encoded).argmax(1).tolist()]
        return [self.languages.of([self.tokens.symbols[token] for token in own[0].tokens]) for own in lists]

    def _by_surest_decoder(self, encoded: Encoded) -> tuple[list[str], list[Piece]]:
        """All decoders share the states. One searches a clip only if its best CTC path is near the best of all."""
        names, valid = self.languages.names, length_mask(encoded.lengths, encoded.states.shape[1])
        greedy = torch.stack([(self._ctc(encoded, name).amax(2) * valid).sum(1) for name in names])
        found: list[list[tuple[float, str, Piece]]] = [[] for _ in encoded.lengths]
        for name, is_near in zip(names, greedy >= greedy.amax(0) - LANGUAGE_BEAM, strict=True):
            if rows := is_near.nonzero()[:, 0].tolist():
                for at, piece in zip(rows, self._pieces(_rows(encoded, rows), name, self.guides)[0], strict=True):
                    found[at].append((self._confidence(piece.nbest, name), name, piece))
        best = [max(own, key=lambda entry: entry[0]) for own in found]
        return [name for _, name, _ in best], [piece for *_, piece in best]

    def _confidence(self, nbest: Sequence[Alternative], language: str) -> float:
        """The best entry's score; or, of several, the best after rescoring by the language's own model."""
        if self.settings.language_nbest == 1:
            return nbest[0].score
        nbest, guide = nbest[: self.settings.language_nbest], cast(LmGuide, self.language_guides[language][0])
        log_probs = guide.model.text_log_probs([own.text for own in nbest])
        return max(own.score + guide.weight * log_prob for own, log_prob in zip(nbest, log_probs, strict=True))

    def _alternative(self, hypothesis: Hypothesis) -> Alternative:
        text = join_words(word.text for word in self.tokens.words(hypothesis.tokens))
        return Alternative(
            text, round(hypothesis.score, 4), {name: round(own, 4) for name, own in hypothesis.parts.items()}
        )

    def _timed_words(self, tokens: Sequence[int], aligned: list[Aligned], frames: int) -> list[TimedWord]:
        """A word's confidence is the peak CTC probability of its weakest token."""
        edges = [*(token.start for token in aligned), frames]
        return [
            TimedWord(
                word.text,
                edges[word.first] * STATE_SECONDS,
                min(edges[word.last + 1], edges[word.last] + LONGEST_TOKEN) * STATE_SECONDS,
                min(token.peak for token in aligned[word.first : word.last + 1]),
            )
            for word in self.tokens.words(tokens)
        ]


def _rows(encoded: Encoded, rows: list[int]) -> Encoded:
    boost = encoded.blank_boost
    return Encoded(encoded.states[rows], encoded.lengths[rows], [], None if boost is None else boost[rows])
