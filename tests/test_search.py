"""Every search against the exact probabilities of all short sequences."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from cabintalk.asr.alignment import align
from cabintalk.asr.frame_search import ctc_search, transducer_search
from cabintalk.asr.guides import HotWords, LmGuide
from cabintalk.asr.heads import AttentionHead
from cabintalk.asr.joint_search import joint_search, rescore
from cabintalk.asr.prefixes import PrefixTree
from cabintalk.asr.settings import ModelSettings, TransducerSettings
from cabintalk.asr.transducer import TransducerHead
from cabintalk.data.tokens import EDGE, Tokens
from cabintalk.lm.ngram import estimate_ngram
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.padding import pad_targets
from cabintalk.nn.settings import DecoderSettings, EncoderSettings
from cabintalk.seeding import rng_for

TOKENS = Tokens.of_units(["▁A", "▁B"])
SETTINGS = ModelSettings(
    encoder=EncoderSettings(width=8, heads=2), decoder=DecoderSettings(2, 8), transducer=TransducerSettings(8)
)
LM = estimate_ngram([["A", "B"], ["B", "B", "A"], ["A"]], 3)
LENGTHS = torch.tensor([4, 2, 3])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def posteriors(seed):
    probs = np.full((3, 4, 5), 1e-30)
    probs[..., [0, 3, 4]] = rng_for(seed).dirichlet([3, 3, 3], (3, 4))
    return torch.tensor(np.log(probs), dtype=torch.float32)


def exact_ctc(log_probs):
    truth = Counter()
    for path in itertools.product([0, 3, 4], repeat=len(log_probs)):
        tokens = tuple(token for token, _ in itertools.groupby(path) if token)
        truth[tokens] += math.exp(log_probs[range(len(path)), path].sum())
    return {tokens: math.log(prob) for tokens, prob in truth.items()}


def lm_score(tokens):
    return 0.7 * LM.log_prob([TOKENS.symbols[token][1:] for token in tokens])


def guided():
    return PrefixTree(5, [LmGuide(LM, TOKENS, 0.7)])


def scores(hypotheses):
    assert [own.score for own in hypotheses] == sorted((own.score for own in hypotheses), reverse=True)
    assert len({own.tokens for own in hypotheses}) == len(hypotheses)
    return {own.tokens: own.score for own in hypotheses}


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_ctc_beam_is_exact_for_each_clip_of_a_batch(seed):
    log_probs = posteriors(seed)
    plain, steered = (ctc_search(log_probs, LENGTHS, 40, tree) for tree in (PrefixTree(5), guided()))
    for clip, length in enumerate(LENGTHS):
        truth = exact_ctc(log_probs[clip, :length])
        assert scores(plain[clip]) == pytest.approx(truth, abs=1e-4)
        assert scores(steered[clip]) == pytest.approx({own: truth[own] + lm_score(own) for own in truth}, abs=1e-4)


def test_wide_joint_search_and_rescoring_are_exact():
    head, log_probs = AttentionHead(5, SETTINGS).eval(), posteriors(0)
    encoded = Encoded(torch.randn(3, 4, 8), LENGTHS, [])
    joint = joint_search(head, encoded, log_probs, 16, 0.3, guided())
    rescored = rescore(head, encoded, ctc_search(log_probs, LENGTHS, 40, guided()), 0.3)
    for clip, length in enumerate(LENGTHS):
        alone = Encoded(encoded.states[clip, None, :length], length[None], [])
        truth = {
            tokens: 0.3 * ctc - 0.7 * head.costs(alone, *pad_targets([tokens])).item() + lm_score(tokens)
            for tokens, ctc in exact_ctc(log_probs[clip, :length]).items()
        }
        assert scores(rescored[clip]) == pytest.approx(truth, abs=1e-3)
        assert joint[clip][0].tokens == max(truth, key=truth.get) and len(joint[clip]) > 2
        assert scores(joint[clip]) == pytest.approx({own.tokens: truth[own.tokens] for own in joint[clip]}, abs=1e-3)


def test_a_wide_transducer_beam_is_exact_and_a_beam_of_one_is_greedy():
    head, states = TransducerHead(5, SETTINGS).eval(), 3 * torch.randn(3, 4, 8)
    head.joiner.output.bias.copy_(torch.tensor([0, -30, -30, 0, 0]))

    def step(clip, time, tokens):
        context = torch.tensor([-1, 0, *tokens][-2:])
        return head.joiner(head.project(states[clip, time]), head.predictor(context)).log_softmax(0)

    wide, narrow = (transducer_search(head, states, LENGTHS, beam, PrefixTree(5)) for beam in (40, 1))
    for clip, length in enumerate(LENGTHS.tolist()):
        truth, greedy = Counter(), ()
        for path in itertools.product([0, 3, 4], repeat=length):
            steps = (step(clip, time, filter(None, path[:time]))[token] for time, token in enumerate(path))
            truth[tuple(filter(None, path))] += math.exp(sum(steps))
        for time in range(length):
            greedy += tuple(filter(None, [int(step(clip, time, greedy).argmax())]))
        assert scores(wide[clip]) == pytest.approx({own: math.log(prob) for own, prob in truth.items()}, abs=1e-4)
        assert [own.tokens for own in narrow[clip]] == [greedy]


@given(strategies.lists(strategies.integers(3, 6), max_size=12))
def test_hot_words_keep_their_bonus_only_when_whole(tokens):
    phrases, (state, total) = [(3, 3, 4), (5,), (5, 6, 6)], (None, 0.0)
    guide = HotWords(phrases, 7, 2.0)
    for token, following in itertools.pairwise([EDGE, *tokens, EDGE]):
        (state,), bonus = guide.advance([state], [token])
        total += bonus[0, following]
    spans = [
        range(at, at + len(own)) for own in phrases for at in range(12) if tuple(tokens[at : at + len(own)]) == own
    ]
    assert total == 2 * len(set().union(*spans))


def test_alignment_finds_each_tokens_start_and_peak():
    path = [0, 3, 3, 0, 3, 4, 0, 0]
    probs = np.full((2, 8, 5), 0.02)
    probs[:, range(8), path] = [0.9, 0.6, 0.8, 0.9, 0.7, 0.9, 0.9, 0.9]
    first, crowded = align(np.log(probs), np.array([8, 2]), [(3, 3, 4), (3, 3)])
    np.testing.assert_allclose(first, [(1, 0.8), (4, 0.7), (5, 0.9)])
    assert [own.start for own in crowded] == [0, 1] and align(np.log(probs), np.array([8, 0]), [(), ()]) == [[], []]
