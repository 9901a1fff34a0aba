#!/usr/bin/env python3
"""Training steps and joint beam search against ESPnet's, on the same real batches and one thread.

It needs `pip install --no-deps espnet typeguard humanfriendly torch_complex`. EXP has an attention decoder, and DATA is
transcribed speech that it did not train on.
"""

import functools
import itertools
import logging
import types
from pathlib import Path
from typing import Any

import torch
from espnet.nets.batch_beam_search import BatchBeamSearch
from espnet.nets.scorer_interface import BatchScorerInterface
from espnet.nets.scorers.ctc import CTCPrefixScorer
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.asr.encoder.e_branchformer_encoder import EBranchformerEncoder
from measure import cpu_time, use_one_thread
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.heads import ctc_cost
from cabintalk.asr.model import AsrModel
from cabintalk.asr.settings import ModelSettings, SearchSettings
from cabintalk.asr.trained import TrainedRecogniser
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import BINS, FRAME_SHIFT, fbank
from cabintalk.data.tokens import BLANK, EDGE, join_words
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.nn.decoder import DecoderState
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.padding import length_batches, pad_clips, pad_targets
from cabintalk.report.table import markdown_table
from cabintalk.scoring.error_rate import score

BATCH_FRAMES = 4000
TIMED_BATCHES = 4
BEAM = 10

Batch = tuple[Tensor, Tensor, Tensor, Tensor]


class EspnetModel(nn.Module):
    """The ICMC-ASR baseline's sizes, which are also our defaults, with the same two losses."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        sizes = {"num_blocks": 16, "cgmlp_linear_units": 1024, "linear_units": 1024, "merge_conv_kernel": 31}
        self.encoder = EBranchformerEncoder(BINS, 256, use_ffn=True, macaron_ffn=True, **sizes)
        self.decoder, self.ctc = TransformerDecoder(vocabulary, 256), nn.Linear(256, vocabulary)

    def forward(self, features: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor) -> dict[str, Tensor]:
        states, lengths, _ = self.encoder(features[:, : lengths.max()], lengths)
        ctc = ctc_cost(self.ctc(states).float().log_softmax(-1), lengths, targets, target_lengths)
        targets = targets[:, : target_lengths.max()]
        logits, _ = self.decoder(states, lengths, functional.pad(targets, (1, 0), value=EDGE), target_lengths + 1)
        wanted = functional.pad(targets, (0, 1)).scatter(1, target_lengths[:, None], EDGE)
        attention = functional.cross_entropy(
            logits.mT, wanted, ignore_index=BLANK, reduction="sum", label_smoothing=0.1
        )
        return {"loss": 0.3 * ctc + 0.7 * attention}


def training_rate(model: nn.Module, batches: list[Batch]) -> float:
    """Whole updates in bfloat16, with the same optimiser. Each shape is run once before it is timed."""
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    def run() -> None:
        for batch in batches:
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(*batch)["loss"]
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    run()
    return sum(int(batch[1].sum()) for batch in batches) * FRAME_SHIFT / cpu_time(run)[1]


class OurDecoder(BatchScorerInterface):
    """Our decoder, with its caches, under ESPnet's search: the weights are the same, and only the searches differ."""

    def __init__(self, model: AsrModel) -> None:
        self.decoder = model.attention.decoder

    def batch_init_state(self, states: Tensor) -> None:
        self.begun = self.decoder.begin(states[None], torch.tensor([len(states)]))

    def batch_score(self, prefixes: Tensor, pasts: list[Any], _: Tensor) -> tuple[Tensor, list[Any]]:
        past = (
            [list(own) for own in torch.stack(pasts, dim=2)] if pasts[0] is not None else [[] for _ in self.begun.past]
        )
        state = DecoderState(self.begun.memory, self.begun.heard, past, prefixes.shape[1] - 1)
        log_probs = self.decoder(prefixes[:, -1:], state)[:, 0].log_softmax(-1)
        return log_probs, list(torch.stack([torch.stack(own) for own in state.past]).unbind(2))


def espnet_search(recogniser: TrainedRecogniser, batches: list[Encoded]) -> list[list[int]]:
    model, weight = recogniser.model, recogniser.settings.ctc_weight
    ctc = CTCPrefixScorer(types.SimpleNamespace(log_softmax=model.ctc.log_probs), EDGE)
    scorers, weights = {"decoder": OurDecoder(model), "ctc": ctc}, {"decoder": 1 - weight, "ctc": weight}
    search = BatchBeamSearch(scorers, weights, BEAM, len(recogniser.tokens), EDGE, EDGE, pre_beam_score_key="full")
    clips = (own[:length] for batch in batches for own, length in zip(batch.states, batch.lengths, strict=True))
    return [search(own)[0].yseq[1:-1].tolist() for own in clips]


def our_search(recogniser: TrainedRecogniser, batches: list[Encoded]) -> list[list[int]]:
    lists = (
        recogniser.search(own, recogniser.model.ctc.log_probs(own.states), recogniser.model.heads) for own in batches
    )
    return [list(own[0].tokens) for own in itertools.chain(*lists)]


SEARCHES = {"ESPnet": espnet_search, "ours": our_search}


def main() -> None:
    use_one_thread()
    parser = plain_parser(__doc__)
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    recogniser = TrainedRecogniser(args.exp, SearchSettings(beam=BEAM, search="joint"))
    pairs = list(DataDir(args.data).recorded_turns())
    features, texts = [fbank(own.load_turn(turn)) for own, turn in pairs], [turn.text or "" for _, turn in pairs]
    groups = list(length_batches(list(map(len, features)), BATCH_FRAMES))
    targets = [recogniser.tokens.encode(text, recogniser.model.settings.units) for text in texts]
    batches = [(*pad_clips([features[at] for at in own]), *pad_targets([targets[at] for at in own])) for own in groups]

    timed, size = batches[:: max(1, len(batches) // TIMED_BATCHES)][:TIMED_BATCHES], len(recogniser.tokens)
    models = {"ESPnet": EspnetModel(size), "ours": AsrModel(size, ModelSettings())}
    rates = {name: training_rate(model, timed) for name, model in models.items()}
    millions = {name: sum(own.numel() for own in model.parameters()) / 1e6 for name, model in models.items()}
    lines = [
        [name, f"{millions[name]:.1f}", f"{own:.1f}", f"{own / rates['ESPnet']:.1f}x"] for name, own in rates.items()
    ]
    print(markdown_table(["training", "million parameters", "s of audio a CPU second", "speed"], lines), end="\n\n")

    with torch.inference_mode():
        encoded = [recogniser.model.encode(*batch[:2]) for batch in batches]
        found = {name: cpu_time(functools.partial(run, recogniser, encoded)) for name, run in SEARCHES.items()}
    references, lines = {str(at): texts[at] for at in itertools.chain(*groups)}, []
    for name, (sequences, seconds) in found.items():
        words = (join_words(word.text for word in recogniser.tokens.words(own)) for own in sequences)
        rate = score("wer", references, dict(zip(references, words, strict=True))).summary()["percent"]
        lines.append([name, f"{rate:.1f}", f"{seconds:.2f}", f"{found['ESPnet'][1] / seconds:.1f}x"])
    print(markdown_table([f"joint search, beam {BEAM}", "WER, %", "CPU s", "speed"], lines))


if __name__ == "__main__":
    run_command(main)
